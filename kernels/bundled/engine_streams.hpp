// This file runs a user's own engine, with one stream for each thread. An `Engine` is trivially
// copyable, and provides:
//
//     __device__ Engine(uint64_t seed, uint64_t stream);
//     __device__ uint32_t operator()();           it may return uint64_t instead
//     __device__ void discard(uint64_t words);    optional; it makes offsets possible
#pragma once

#include "state_streams.hpp"

// HIP's header is already included on a GPU. Include it on the CPU too, so that no engine has to.
#if defined(TUNE_CPU)
#include "../platform/cpu/hip/hip_runtime.h"
#endif

namespace tune::bundled {

template <class Engine, class = void>
constexpr bool can_discard = false;
template <class Engine>
constexpr bool can_discard<Engine, std::void_t<decltype(&Engine::discard)>> = true;

// This is a union so that a thread can declare a state without calling the engine's constructor.
template <class Engine, class Word>
union EngineState {
    Engine engine;
    TUNE_DEVICE EngineState() {}

    TUNE_DEVICE Vector next() {
        static_assert(sizeof(engine()) == sizeof(Word),
                      "the engine's words must be as wide as its declaration's word_bits");
        if constexpr (sizeof(Word) == 8) {
            const u64 first = engine();
            return split(first, engine());
        } else {
            return {{u32(engine()), u32(engine()), u32(engine()), u32(engine())}};
        }
    }
};

// This kernel constructs one engine for each stream, and advances it to the offset.
template <class Engine, class Word>
struct SeedEngines {
    static constexpr u32 block_threads = 256;
    using Shared = NoSharedMemory;
    EngineState<Engine, Word>* states;
    u64 seed, first_packet;
    u32 count;

    TUNE_DEVICE void operator()(Block<block_threads> block, Shared&) const {
        block.each([&](u32 thread) {
            const u32 stream = block.index * block_threads + thread;
            if (stream >= count) return;
            Engine engine(seed, u64{stream});
            if constexpr (can_discard<Engine>) {
                // The offset can end within a round. The streams before that point have already
                // given one packet more than the others.
                const u64 packets = first_packet / count + (stream < first_packet % count);
                if (packets) engine.discard(packets * (sizeof(Vector) / sizeof(Word)));
            }
            states[stream].engine = engine;
        });
    }
};

// This class adapts an engine to the `Streams` interface of thread_sequence.hpp.
template <class Engine, unsigned WordBits>
class EngineStreams {
    static_assert(std::is_trivially_copyable_v<Engine>, "an engine must be trivially copyable");

public:
    using Word = std::conditional_t<WordBits == 64, u64, u32>;
    using State = EngineState<Engine, Word>;
    using Packet = bundled::Packet<1>;
    using View = StoredStates<State>;
    static constexpr bool takes_offset = can_discard<Engine>;

    EngineStreams(u64 seed, u64 first_packet, u32 lanes) : states_(lanes), count_(lanes) {
        using Seed = SeedEngines<Engine, Word>;
        launch<Seed::block_threads>(Seed{states_.data(), seed, first_packet, lanes},
                                    u32(divide_up(lanes, Seed::block_threads)), nullptr);
    }

    View view(u64 first_packet) const {
        return {states_.data(), count_, u32(first_packet % count_)};
    }

private:
    DeviceArray<State> states_;
    u32 count_;
};

template <class Engine, unsigned WordBits>
using EngineGenerator = BasicGenerator<ThreadSequence<EngineStreams<Engine, WordBits>>>;

}  // namespace tune::bundled
