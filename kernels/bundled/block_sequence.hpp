// The Mersenne twisters share this fill loop, in which the threads of a block advance one stream
// together.
//
// A block makes one tile at a time, in the algorithm's own order. A tile holds one Vector for each
// thread. Successive tiles of the output go to the blocks in round-robin order. A `Twister`
// provides:
//
//     state_words              the size of one block's state
//     tempers_at_once          whether `extend` can pass each output word to a callback
//     Twister(seed, blocks)    seeds every block's state
//     states()                 the address of the states on the device
//     view()                   the kernel's argument; it has Shared<span> and open(block, shared)
//
// `open` returns the block's recurrence, or rule, which provides:
//
//     extend(block, window, oldest, shared)   appends a tile to the state at window[oldest]
//     tempered(window, at, shared)            returns the output of four new words, from `at` on
#pragma once

#include "generator.hpp"

namespace tune::bundled {

// Return the next word of the initial state, as the reference code of both twisters does. The upper
// half of the seed is added at every step, so a 32-bit seed gives the reference state.
inline u32 next_seed_word(u32 previous, u32 index, u64 seed) {
    return 1812433253 * (previous ^ previous >> 30) + index + u32(seed >> 32);
}

// This kernel fills the output from one stream per block. `Shape` is one of the distributions.
template <class Twister, class Grid, class Shape>
struct FillFromBlocks {
    static constexpr u32 threads = Grid::threads, tile_words = 4 * threads;
    static constexpr u32 state_words = Twister::state_words;

    // New words are appended to a linear window in shared memory, so that all addresses differ by
    // constants. A ring buffer would need a modulo at each access. After `span` new words, the
    // state is copied back to the start of the window. A span of three states or more makes that
    // copy cheap, and all shared memory must fit in 48 KiB.
    static constexpr u32 min_tiles = divide_up(3 * state_words, tile_words);
    static constexpr u32 max_tiles = 4096 / tile_words;
    static constexpr u32 wanted_tiles =
        Grid::vectors_per_thread < max_tiles ? Grid::vectors_per_thread : max_tiles;
    static constexpr u32 span =
        tile_words * (wanted_tiles > min_tiles ? wanted_tiles : min_tiles);

    struct Shared {
        alignas(Vector) u32 window[state_words + span];
        typename Twister::View::template Shared<span> twister;
        typename Shape::Shared shape;
    };

    u32* states;
    typename Twister::View twister;
    Shape shape;
    Output output;
    u64 unchecked_bytes;  // This many bytes, in whole tiles, need no bounds or alignment check.

    TUNE_DEVICE void operator()(Block<threads> block, Shared& shared) const {
        constexpr u64 tile_bytes = tile_words * sizeof(u32);
        u64 tile_start = block.index * tile_bytes;
        u32* const state = states + u64{block.index} * state_words;
        copy_state(block, state, shared.window);
        const auto rule = twister.open(block, shared.twister);
        shape.prepare(block, shared.shape);
        block.sync();

        u32 oldest = 0;  // The current state starts at this index of the window.
        TUNE_GPU_UNROLL_TWICE
        for (; tile_start < output.bytes;
             tile_start += Grid::block_count(block.count) * tile_bytes) {
            make_tile(block, rule, oldest, tile_start, shared);
            oldest += tile_words;
            if (oldest == span) {
                copy_state(block, shared.window + span, shared.window);
                oldest = 0;
                block.sync();
            }
        }
        copy_state(block, shared.window + oldest, state);
    }

    // Advance the state by one tile, and store the tile's values at byte `tile_start`.
    template <class Rule>
    TUNE_DEVICE void make_tile(Block<threads> block, const Rule& rule, u32 oldest, u64 tile_start,
                               Shared& shared) const {
        // Shared-memory traffic limits the speed of such a twister, so each word goes straight to
        // the output buffer where that is possible.
        if constexpr (Twister::tempers_at_once && Shape::takes_single_words) {
            if (tile_start < unchecked_bytes) {
                u32* const tile = reinterpret_cast<u32*>(output.data + tile_start);
                const auto store = [&](u32 i, u32 word) {
                    tile[i] = shape(Vector{{word}}, shared.shape).word[0];
                };
                return rule.extend(block, shared.window, oldest, shared.twister, store);
            }
        }
        rule.extend(block, shared.window, oldest, shared.twister);
        block.each([&](u32 thread) {
            const Vector bits = rule.tempered(shared.window, oldest + 4 * thread, shared.twister);
            const Vector values = shape(bits, shared.shape);
            const u64 at = tile_start + thread * sizeof(Vector);
            tile_start < unchecked_bytes ? output.store(at, values)
                                         : output.store_clipped(at, values);
        });
    }

    static TUNE_DEVICE void copy_state(Block<threads> block, const u32* from, u32* to) {
        TUNE_GPU_UNROLL
        for (u32 copied = 0; copied < state_words; copied += threads) {
            block.each([&](u32 thread) {
                if (copied + thread < state_words) to[copied + thread] = from[copied + thread];
            });
        }
    }
};

// This is the host side of a twister's sequence; generator.hpp describes its interface. Every call
// starts at block 0, and discards the unused part of its last tile.
template <class Twister, class GridType = BuiltGrid>
class BlockSequence {
    static constexpr u32 threads = GridType::threads;

public:
    using Grid = GridType;
    template <class Other>
    using On = BlockSequence<Twister, Other>;
    static constexpr bool has_uint64 = false, takes_offset = false;
    static constexpr u32 lane_bytes = sizeof(Vector);

    BlockSequence(u64 seed, u64, u32 blocks) : blocks_(blocks), twister_(seed, blocks) {}

    template <class Shape>
    void fill(Output output, u32, const Shape& shape, hipStream_t stream) {
        const u64 whole_tile_bytes = output.bytes - output.bytes % (lane_bytes * threads);
        const u64 unchecked_bytes = output.is_aligned(0, sizeof(Vector)) ? whole_tile_bytes : 0;
        const FillFromBlocks<Twister, Grid, Shape> kernel{twister_.states(), twister_.view(), shape,
                                                          output, unchecked_bytes};
        const u64 tiles = divide_up(output.bytes, lane_bytes * threads);
        launch<threads>(kernel, tiles < blocks_ ? u32(tiles) : blocks_, stream);
    }

private:
    u32 blocks_;
    Twister twister_;
};

}  // namespace tune::bundled
