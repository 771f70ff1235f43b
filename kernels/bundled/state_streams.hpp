// A generator with a small state keeps one state for each thread. Successive states are a fixed
// distance apart on the generator's cycle. An `Engine` is such a state, and provides:
//
//     static seeded(seed)      returns the state of stream 0
//     step()                   returns the algorithm's next output
//     next()                   returns a Vector, which takes `vector_steps` steps
//     Jump                     a type with static steps(n), twice() and operator()(engine)
//     static stream_jump()     returns the jump from one stream to the next
#pragma once

#include "jump.hpp"
#include "thread_sequence.hpp"

namespace tune::bundled {

// Return word i of a hash of the seed, made with SplitMix64's finaliser. Seed 0 gives all zeros. An
// engine adds these words to its authors' example state, so seed 0 gives their example output.
inline u32 seed_word(u64 seed, u32 i) {
    u64 z = seed;
    for (u32 round = 0; round <= i / 2; ++round) {
        z *= 0x9e3779b97f4a7c15;
        z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
        z = (z ^ z >> 27) * 0x94d049bb133111eb;
        z ^= z >> 31;
    }
    return u32(z >> i % 2 * 32);
}

// This kernel applies a jump to the first `count` states, and writes them from index `target` on.
template <class Engine>
struct Leap {
    static constexpr u32 block_threads = 256;
    using Shared = NoSharedMemory;
    typename Engine::Jump jump;
    Engine* states;
    u32 target, count;

    TUNE_DEVICE void operator()(Block<block_threads> block, Shared&) const {
        block.each([&](u32 thread) {
            const u32 i = block.index * block_threads + thread;
            if (i < count) states[target + i] = jump(states[i]);
        });
    }
};

// This is a kernel's view of the states in device memory. The mapping from lanes to streams rotates
// from call to call, so that lane 0 always writes first and a wave's stores cover whole cache
// lines.
template <class Engine>
struct StoredStates {
    Engine* states;
    u32 count, first_stream;

    TUNE_DEVICE u32 stream_of(u32 lane) const {
        return first_stream + lane - (first_stream + lane < count ? 0 : count);
    }
    TUNE_DEVICE Engine open(u32 lane) const { return states[stream_of(lane)]; }
    TUNE_DEVICE void close(u32 lane, const Engine& engine) const {
        states[stream_of(lane)] = engine;
    }
    TUNE_DEVICE Packet<1> next(Engine& engine, u32) const { return {{engine.next()}}; }
};

// This class adapts an engine to the `Streams` interface of thread_sequence.hpp.
template <class Engine>
class StateStreams {
public:
    using Word = u32;
    using State = Engine;
    using Packet = bundled::Packet<1>;
    using View = StoredStates<Engine>;
    static constexpr bool takes_offset = true;

    StateStreams(u64 seed, u64 first_packet, u32 lanes) : states_(lanes), count_(lanes) {
        Engine first = Engine::seeded(seed);
        // Skip the offset's whole rounds. The jump is repeated, because rounds * vector_steps may
        // not fit in 64 bits.
        const Jump rounds = Jump::steps(first_packet / lanes);
        for (u32 i = 0; i < Engine::vector_steps; ++i) first = rounds(first);
        check(hipMemcpy(states_.data(), &first, sizeof first, hipMemcpyHostToDevice), "hipMemcpy");

        // Each launch doubles the number of seeded streams, so every stream costs one jump.
        static const Jump between_streams = Engine::stream_jump();
        Jump jump = between_streams;
        for (u32 done = 1; done < lanes; done *= 2, jump = jump.twice()) {
            leap(jump, done, done < lanes - done ? done : lanes - done);
        }
        // The offset can end within a round. The streams before that point skip one more packet.
        leap(Jump::steps(Engine::vector_steps), 0, u32(first_packet % lanes));
    }

    View view(u64 first_packet) const {
        return {states_.data(), count_, u32(first_packet % count_)};
    }

private:
    using Jump = typename Engine::Jump;

    void leap(const Jump& jump, u32 target, u32 count) {
        if (count == 0) return;
        constexpr u32 block_threads = Leap<Engine>::block_threads;
        launch<block_threads>(Leap<Engine>{jump, states_.data(), target, count},
                              u32(divide_up(count, block_threads)), nullptr);
    }

    DeviceArray<Engine> states_;
    u32 count_;
};

template <class Engine>
using StateGenerator = BasicGenerator<ThreadSequence<StateStreams<Engine>>>;

}  // namespace tune::bundled
