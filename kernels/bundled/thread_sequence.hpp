// The generators that give each thread its own stream share this fill loop.
//
// The output is a series of packets, which the streams supply in round-robin order. A lane is a
// thread's index in the whole grid, and a round is one packet from every lane. `Streams` provides:
//
//     Word, Packet, State, takes_offset
//     Streams(seed, first_packet, lanes)
//     view(first_packet)     the argument of a launch in which lane i makes packet first_packet + i
//
// In the kernel, that view provides:
//
//     open(lane)             loads the lane's state
//     next(state, lanes)     returns the next packet
//     close(lane, state)     stores the state
#pragma once

#include "generator.hpp"

namespace tune::bundled {

// This kernel fills the output from one stream per thread. `Shape` is one of the distributions.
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
    u64 unchecked_bytes;   // This many bytes need no bounds or alignment check.
    u64 touched_packets;   // This many packets contribute to the output.
    u64 spent_packets;     // This is one fewer if the next call uses the rest of the last packet.
    u32 skipped_bytes;     // This many bytes of the first packet have already been used.

    TUNE_DEVICE void operator()(Block<threads> block, Shared& shared) const {
        const u32 lanes = Grid::block_count(block.count) * threads;
        const u32 first_lane = block.index * block.width;

        PerThread<State, threads> states;
        block.each([&](u32 thread) { states[thread] = streams.open(first_lane + thread); });
        shape.prepare(block, shared);

        const u64 round_bytes = u64{lanes} * sizeof(Packet);
        // The fast loop stores whole, aligned vectors. `start` is the byte at which this block's
        // part of the current round begins.
        u64 start = u64{first_lane} * sizeof(Packet);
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

        // The slow loop checks every store. It writes the tail, or all of a misaligned buffer.
        TUNE_NO_UNROLL
        for (u64 first = start / sizeof(Packet); first < touched_packets; first += lanes) {
            block.each([&](u32 thread) {
                const u64 packet = first + thread;
                const u64 at = packet * sizeof(Packet) - skipped_bytes;
                if (packet >= touched_packets) return;
                State state = states[thread];
                const Packet bits = streams.next(state, lanes);
                if (packet < spent_packets) states[thread] = state;
                TUNE_GPU_UNROLL
                for (u32 i = 0; i < packet_vectors; ++i) {
                    output.store_clipped(at + i * sizeof(Vector), shape(bits.vector[i], shared));
                }
            });
        }

        block.each([&](u32 thread) { streams.close(first_lane + thread, states[thread]); });
    }
};

// This is the host side of the sequence; generator.hpp describes its interface.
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
          next_packet_(offset / (lane_bytes / word_bytes)),
          used_bytes_(offset % (lane_bytes / word_bytes) * word_bytes),
          streams_(seed, next_packet_, blocks * threads) {}

    template <class Shape>
    void fill(Output output, u32 grain, const Shape& shape, hipStream_t stream) {
        const u32 skipped_bytes = u32(divide_up(used_bytes_, grain)) * grain;
        const u64 end = skipped_bytes + output.bytes;
        const u64 touched_packets = divide_up(end, lane_bytes);
        // A call whose length is not a whole number of packets discards the rest of its last one.
        // If the next call used it, all later calls would be misaligned with their buffers, and
        // slow.
        const u64 spent_packets =
            output.bytes % lane_bytes == 0 ? end / lane_bytes : touched_packets;
        const bool is_aligned = skipped_bytes == 0 && output.is_aligned(0, sizeof(Vector));
        const u64 pass_bytes = u64{lane_bytes} * threads * blocks_ * Grid::vectors_per_thread;
        const u64 unchecked_bytes = is_aligned ? output.bytes / pass_bytes * pass_bytes : 0;

        const FillFromThreads<Streams, Grid, Shape> kernel{
            streams_.view(next_packet_), shape, output, unchecked_bytes,
            touched_packets, spent_packets, skipped_bytes};
        // A call of at most one round needs only some of the lanes. Narrow blocks spread those over
        // more compute units.
        constexpr u32 narrow_threads = threads < 256 ? threads : 256;
        const u64 narrow_blocks = divide_up(touched_packets, narrow_threads);
        if (narrow_blocks * narrow_threads <= u64{threads} * blocks_) {
            launch<threads>(kernel, u32(narrow_blocks), stream, narrow_threads);
        } else {
            launch<threads>(kernel, blocks_, stream);
        }
        next_packet_ += spent_packets;
        used_bytes_ = spent_packets < touched_packets ? skipped_bytes : 0;
    }

private:
    u32 blocks_;
    u64 next_packet_;  // This is the first packet that has unused bytes.
    u32 used_bytes_;   // This many of its bytes are used, which only an offset can cause.
    Streams streams_;
};

}  // namespace tune::bundled
