// The fill loop of the generators that give each thread a stream.
//
// The sequence is a row of packets, dealt to the streams in turn. A `Streams` class has:
//
//     Word, Packet, State, takes_offset
//     Streams(seed, first_packet, lanes)
//     view(first_packet)       for one launch, in which lane i makes packet first_packet + i; with
//         open(lane), next(state, lanes), close(lane, state)
#pragma once

#include "generator.hpp"

namespace tune::bundled {

template <class Streams, class Grid, class Shape>
struct FillFromThreads {
    static constexpr u32 threads = Grid::threads, vectors_per_thread = Grid::vectors_per_thread;
    using Shared = typename Shape::Shared;
    using State = typename Streams::State;
    using Packet = typename Streams::Packet;
    static constexpr u32 packet_vectors = sizeof(Packet) / sizeof(Vector);

    typename Streams::View streams;
    Shape shape;
    Output output;
    u64 unchecked_bytes;  // whole passes that need no test of bounds or alignment
    u64 touched;          // packets that give some output
    u64 spent;            // the same, or one fewer if the next call takes the rest of the last
    u32 skipped;          // bytes of the first packet that are used already

    TUNE_DEVICE void operator()(Block<threads> block, Shared& shared) const {
        const u32 lanes = Grid::block_count(block.count) * threads;
        const u32 first_lane = block.index * block.width;

        PerThread<State, threads> states;
        block.each([&](u32 thread) { states[thread] = streams.open(first_lane + thread); });
        shape.prepare(block, shared);

        const u64 round_bytes = u64{lanes} * sizeof(Packet);
        u64 start = u64{first_lane} * sizeof(Packet);  // of this block's part of the round
        for (; start < unchecked_bytes; start += round_bytes * vectors_per_thread) {
            block.each([&](u32 thread) {
                u64 at = start + thread * sizeof(Packet);
                TUNE_GPU_UNROLL
                for (u32 round = 0; round < vectors_per_thread; ++round, at += round_bytes) {
                    const Packet bits = streams.next(states[thread], lanes);
                    TUNE_GPU_UNROLL
                    for (u32 i = 0; i < packet_vectors; ++i) {
                        output.store(at + i * sizeof(Vector), shape(bits.vector[i], shared));
                    }
                }
            });
        }

        TUNE_NO_UNROLL
        for (u64 first = start / sizeof(Packet); first < touched; first += lanes) {
            block.each([&](u32 thread) {
                const u64 packet = first + thread, at = packet * sizeof(Packet) - skipped;
                if (packet >= touched) return;
                State state = states[thread];
                const Packet bits = streams.next(state, lanes);
                if (packet < spent) states[thread] = state;
                TUNE_GPU_UNROLL
                for (u32 i = 0; i < packet_vectors; ++i) {
                    output.store_clipped(at + i * sizeof(Vector), shape(bits.vector[i], shared));
                }
            });
        }

        block.each([&](u32 thread) { streams.close(first_lane + thread, states[thread]); });
    }
};

template <class Streams, class GridType = BuiltGrid>
class ThreadSequence {
    static constexpr u32 threads = GridType::threads;
    static constexpr u32 word_bytes = sizeof(typename Streams::Word);

public:
    using Grid = GridType;
    template <class Other>
    using On = ThreadSequence<Streams, Other>;
    static constexpr bool has_uint64 = word_bytes == 8, takes_offset = Streams::takes_offset;
    static constexpr u32 lane_bytes = sizeof(typename Streams::Packet);

    ThreadSequence(u64 seed, u64 offset, u32 blocks)
        : blocks_(blocks),
          packet_(offset / (lane_bytes / word_bytes)),
          used_(offset % (lane_bytes / word_bytes) * word_bytes),
          streams_(seed, packet_, blocks * threads) {}

    template <class Shape>
    void fill(Output output, u32 grain, const Shape& shape, hipStream_t stream) {
        const u32 skipped = u32(divide_up(used_, grain)) * grain;
        const u64 end = skipped + output.bytes, touched = divide_up(end, lane_bytes);
        // A call of a ragged length drops the rest of its last packet. If the next call took it,
        // that call and all later ones would be out of step with their buffers, and slow.
        const u64 spent = output.bytes % lane_bytes == 0 ? end / lane_bytes : touched;
        const bool in_step = skipped == 0 && output.is_aligned(0, sizeof(Vector));
        const u64 pass_bytes = u64{lane_bytes} * threads * blocks_ * Grid::vectors_per_thread;
        const u64 unchecked_bytes = in_step ? output.bytes / pass_bytes * pass_bytes : 0;

        const FillFromThreads<Streams, Grid, Shape> kernel{
            streams_.view(packet_), shape, output, unchecked_bytes, touched, spent, skipped};
        // A call of one round needs only some lanes, and narrow blocks spread those more widely.
        constexpr u32 narrow = threads < 256 ? threads : 256;
        const u64 needed = divide_up(touched, narrow);
        if (needed * narrow <= u64{threads} * blocks_) {
            launch<threads>(kernel, u32(needed), stream, narrow);
        } else {
            launch<threads>(kernel, blocks_, stream);
        }
        packet_ += spent;
        used_ = spent < touched ? skipped : 0;
    }

private:
    u32 blocks_;
    u64 packet_;  // the first packet with bytes left
    u32 used_;    // how many of its bytes are gone; only an offset starts within a packet
    Streams streams_;
};

}  // namespace tune::bundled
