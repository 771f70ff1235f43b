// MTGP32 with period 2^11213 - 1 is from Saito and Matsumoto, "Variants of Mersenne Twister
// suitable for graphic processors". Each block uses a different one of the published parameter
// sets.
#pragma once

#include <vector>

#include "block_sequence.hpp"
#include "tables/mtgp32_11213.hpp"

namespace tune::bundled {

// This class implements the `Twister` interface of block_sequence.hpp.
class Mtgp32Twister {
public:
    static constexpr u32 state_words = 351;
    static constexpr bool tempers_at_once = true;

    template <u32 Span>
    struct Tables {
        u32 recursion[16], tempering[16];
        // Tempering reads a second word of the state, which is at hand only while the new word is
        // being made. The tempered words are therefore buffered here.
        alignas(Vector) u32 output[Span];
    };

    struct Rule {
        u32 position;  // This is the parameter set's pick-up position.

        template <u32 Threads, u32 Span>
        TUNE_DEVICE void extend(Block<Threads> block, u32* window, u32 oldest,
                                Tables<Span>& tables) const {
            extend(block, window, oldest, tables,
                   [&](u32 i, u32 word) { tables.output[oldest + i] = word; });
        }

        template <u32 Threads, u32 Span, class Consume>
        TUNE_DEVICE void extend(Block<Threads> block, u32* window, u32 oldest,
                                const Tables<Span>& tables, Consume consume) const {
            // The highest pick-up position is 93, so 258 new words are independent.
            constexpr u32 tile_words = 4 * Threads, width = Threads < 256 ? Threads : 256;
            TUNE_GPU_UNROLL
            for (u32 done = 0; done < tile_words; done += width) {
                const u32 count = tile_words - done < width ? tile_words - done : width;
                block.each([&](u32 thread) {
                    if (count < Threads && thread >= count) return;
                    consume(done + thread, make_word(window + oldest + done + thread, tables));
                });
                // A narrow block needs a barrier only once in 256 words, before it would read a
                // word that another thread has made since the last barrier.
                const u32 steps = done / width + 1;
                if (steps % (256 / width) == 0 || done + width >= tile_words) block.sync();
            }
        }

        template <u32 Span>
        TUNE_DEVICE Vector tempered(const u32*, u32 at, const Tables<Span>& tables) const {
            return *reinterpret_cast<const Vector*>(tables.output + at);
        }

        // Append a word to the state that starts at `x`, and return its tempered output. The mask
        // and the shifts are constants, because they are the same in every parameter set.
        template <u32 Span>
        TUNE_DEVICE u32 make_word(u32* x, const Tables<Span>& tables) const {
            u32 y = (x[0] & 0xfff80000) ^ x[1];
            y ^= y << 13 ^ x[position] >> 4;
            const u32 word = y ^ tables.recursion[y & 15];
            u32 t = (x + position)[-1];
            t ^= t >> 16;
            t ^= t >> 8;
            const u32 output = word ^ tables.tempering[t & 15];
            x[state_words] = word;
            return output;
        }
    };

    struct View {
        template <u32 Span>
        using Shared = Tables<Span>;
        const Mtgp32Parameters* parameters;

        template <u32 Threads, u32 Span>
        TUNE_DEVICE Rule open(Block<Threads> block, Tables<Span>& tables) const {
            const Mtgp32Parameters& block_parameters = parameters[block.index];
            block.each([&](u32 thread) {
                for (u32 i = thread; i < 16; i += Threads) {
                    tables.recursion[i] = combine(block_parameters.recursion, i);
                    tables.tempering[i] = combine(block_parameters.tempering, i);
                }
            });
            return {block_parameters.position};
        }

        // Return the XOR of the rows that the bits of `selection` select.
        static TUNE_DEVICE u32 combine(const u32 (&rows)[4], u32 selection) {
            u32 sum = 0;
            for (u32 row = 0; row < 4; ++row) sum ^= rows[row] * (selection >> row & 1);
            return sum;
        }
    };

    Mtgp32Twister(u64 seed, u32 blocks)
        : parameters_(checked_block_count(blocks)), states_(blocks * state_words) {
        std::vector<u32> states(blocks * state_words);
        for (u32 block = 0; block < blocks; ++block) {
            seed_state(&states[block * state_words], mtgp32_parameters[block], seed, block);
        }
        check(hipMemcpy(states_.data(), states.data(), states.size() * sizeof(u32),
                        hipMemcpyHostToDevice),
              "hipMemcpy");
        check(hipMemcpy(parameters_.data(), mtgp32_parameters, blocks * sizeof(Mtgp32Parameters),
                        hipMemcpyHostToDevice),
              "hipMemcpy");
    }

    u32* states() const { return states_.data(); }
    View view() const { return {parameters_.data()}; }

private:
    static u32 checked_block_count(u32 blocks) {
        if (blocks > sizeof mtgp32_parameters / sizeof(Mtgp32Parameters)) {
            throw std::invalid_argument(
                "mtgp32 runs at most 512 blocks: each needs a parameter set of its own");
        }
        return blocks;
    }

    // Fill a state as the authors' code does, with seed + block + 1 as its seed.
    static void seed_state(u32* x, const Mtgp32Parameters& parameters, u64 seed, u32 block) {
        const u32 hidden = parameters.recursion[2] ^ parameters.recursion[3] << 16;
        const u32 sum = hidden + (hidden >> 16);
        const u32 filler = ((sum + (sum >> 8)) & 0xff) * 0x01010101;
        x[0] = u32(seed) + block + 1;
        for (u32 i = 1; i < state_words; ++i) {
            x[i] = (i == 1 ? hidden : filler) ^ next_seed_word(x[i - 1], i, seed);
        }
    }

    DeviceArray<Mtgp32Parameters> parameters_;
    DeviceArray<u32> states_;
};

using Mtgp32 = BasicGenerator<BlockSequence<Mtgp32Twister>>;

}  // namespace tune::bundled
