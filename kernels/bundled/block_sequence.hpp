// The fill loop of the Mersenne twisters, where the threads of a block advance one stream together.
//
// A block makes a tile of one vector a thread, in the algorithm's own order, and the tiles are
// dealt to the blocks in turn. A `Twister` has:
//
//     state_words
//     tempers_at_once          then `extend` may be given a function that takes the output
//     Twister(seed, blocks)    seeds every state
//     states(), view()         the view has Shared<span> and open(block, shared), for a rule:
//         rule.extend(block, window, oldest, shared)   appends a tile to the state at `oldest`
//         rule.tempered(window, at, shared)            the output of the four words made from `at`
#pragma once

#include "generator.hpp"

namespace tune::bundled {

// The multiplier of the reference seeding of both twisters. The upper half of a seed joins every
// step, so a seed of 32 bits gives the reference state.
inline u32 next_seed_word(u32 previous, u32 index, u64 seed) {
    return 1812433253 * (previous ^ previous >> 30) + index + u32(seed >> 32);
}

template <class Twister, class Grid, class Shape>
struct FillFromBlocks {
    static constexpr u32 threads = Grid::threads, tile_words = 4 * threads;
    static constexpr u32 state_words = Twister::state_words;

    // New words go into a plain array, where every address is a constant away from the last; a
    // ring would need a wrap for each. When the array is full, the state slides back to its start.
    // Moving by three times its length makes that cheap, and all of it must fit in 48 KiB.
    static constexpr u32 least_tiles = divide_up(3 * state_words, tile_words);
    static constexpr u32 most_tiles = 4096 / tile_words;
    static constexpr u32 wanted_tiles =
        Grid::vectors_per_thread < most_tiles ? Grid::vectors_per_thread : most_tiles;
    static constexpr u32 span =
        tile_words * (wanted_tiles > least_tiles ? wanted_tiles : least_tiles);

    struct Shared {
        alignas(Vector) u32 window[state_words + span];
        typename Twister::View::template Shared<span> twister;
        typename Shape::Shared shape;
    };

    u32* states;
    typename Twister::View twister;
    Shape shape;
    Output output;
    u64 unchecked_bytes;  // whole tiles of an aligned buffer

    TUNE_DEVICE void operator()(Block<threads> block, Shared& shared) const {
        constexpr u64 tile_bytes = tile_words * sizeof(u32);
        u64 first = block.index * tile_bytes;
        u32* const state = states + u64{block.index} * state_words;
        copy_state(block, state, shared.window);
        const auto rule = twister.open(block, shared.twister);
        shape.prepare(block, shared.shape);
        block.sync();

        u32 oldest = 0;
        TUNE_GPU_UNROLL_TWICE
        for (; first < output.bytes; first += Grid::block_count(block.count) * tile_bytes) {
            make_tile(block, rule, oldest, first, shared);
            oldest += tile_words;
            if (oldest == span) {
                copy_state(block, shared.window + span, shared.window);
                oldest = 0;
                block.sync();
            }
        }
        copy_state(block, shared.window + oldest, state);
    }

    template <class Rule>
    TUNE_DEVICE void make_tile(Block<threads> block, const Rule& rule, u32 oldest, u64 first,
                               Shared& shared) const {
        // Shared memory bounds such a twister, so where it can, a word goes straight to the buffer.
        if constexpr (Twister::tempers_at_once && Shape::takes_single_words) {
            if (first < unchecked_bytes) {
                u32* const tile = reinterpret_cast<u32*>(output.data + first);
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
            const u64 at = first + thread * sizeof(Vector);
            first < unchecked_bytes ? output.store(at, values) : output.store_clipped(at, values);
        });
    }

    static TUNE_DEVICE void copy_state(Block<threads> block, const u32* from, u32* to) {
        TUNE_GPU_UNROLL
        for (u32 done = 0; done < state_words; done += threads) {
            block.each([&](u32 thread) {
                if (done + thread < state_words) to[done + thread] = from[done + thread];
            });
        }
    }
};

// Every call starts at block 0, and drops what it does not use of its last tile.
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
        const u64 whole_tiles = output.bytes - output.bytes % (lane_bytes * threads);
        const u64 unchecked_bytes = output.is_aligned(0, sizeof(Vector)) ? whole_tiles : 0;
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
