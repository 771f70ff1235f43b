// MT19937 is from Matsumoto and Nishimura, "Mersenne Twister: a 623-dimensionally equidistributed
// uniform pseudo-random number generator". Block b starts b * 2^128 steps into the seed's sequence.
#pragma once

#include "block_sequence.hpp"
#include "jump.hpp"

namespace tune::bundled {

// This class implements the `Twister` interface of block_sequence.hpp.
class Mt19937Twister {
public:
    static constexpr u32 state_words = 624, middle = 397;
    static constexpr bool tempers_at_once = false;
    using Jump = LinearJump<Mt19937Polynomial>;

    static TUNE_ANYWHERE u32 twisted(const u32* x) {
        const u32 y = (x[0] & 0x80000000) | (x[1] & 0x7fffffff);
        return y >> 1 ^ (x[1] & 1) * 0x9908b0df;
    }

    static TUNE_ANYWHERE u32 next_word(const u32* x) { return x[middle] ^ twisted(x); }

    // All blocks use the same recurrence, so the view also serves as the rule.
    struct View {
        template <u32>
        using Shared = NoSharedMemory;

        template <u32 Threads>
        TUNE_DEVICE View open(Block<Threads>, NoSharedMemory&) const {
            return {};
        }

        // A new word depends on only one other new word, the one 227 places before it. One thread
        // makes each such chain and keeps that word in a register, so a block makes up to 623 words
        // between two barriers.
        template <u32 Threads>
        TUNE_DEVICE void extend(Block<Threads> block, u32* window, u32 oldest,
                                NoSharedMemory&) const {
            constexpr u32 tile_words = 4 * Threads;
            constexpr u32 chains = state_words - middle, max_words = state_words - 1;
            TUNE_GPU_UNROLL
            for (u32 done = 0; done < tile_words; done += max_words) {
                const u32 count = tile_words - done < max_words ? tile_words - done : max_words;
                TUNE_GPU_UNROLL
                for (u32 first_chain = 0; first_chain < chains; first_chain += Threads) {
                    block.each([&](u32 thread) {
                        const u32 chain = first_chain + thread;
                        if (chain >= chains || chain >= count) return;
                        u32* const x = window + oldest + done + chain;
                        u32 word = x[middle];
                        TUNE_UNROLL
                        for (u32 link = 0; link < max_words; link += chains) {
                            if (chain + link < count) {
                                x[link + state_words] = word ^= twisted(x + link);
                            }
                        }
                    });
                }
                block.sync();
            }
        }

        TUNE_DEVICE Vector tempered(const u32* window, u32 at, const NoSharedMemory&) const {
            Vector words = *reinterpret_cast<const Vector*>(window + state_words + at);
            TUNE_UNROLL
            for (u32 i = 0; i < 4; ++i) {
                u32 y = words.word[i] ^ words.word[i] >> 11;
                y ^= y << 7 & 0x9d2c5680;
                y ^= y << 15 & 0xefc60000;
                words.word[i] = y ^ y >> 18;
            }
            return words;
        }
    };

    // In this kernel, block b applies a jump to state b of `from`, and writes the result to state b
    // of `to`. The state after i steps is the sequence from word i on, so thread t sums word i + t
    // over the terms x^i of the jump.
    struct Leap {
        // A batch is a quarter of the jump's terms, so that its words fit in shared memory.
        static constexpr u32 batch_terms = 4992;
        // This many successive words are independent of each other, and it divides a batch.
        static constexpr u32 batch_width = 208;
        struct Shared {
            u32 window[state_words + batch_terms];
        };

        Jump jump;
        const u32* from;
        u32* to;

        TUNE_DEVICE void operator()(Block<state_words> block, Shared& shared) const {
            const u64 first = u64{block.index} * state_words;
            u32* const window = shared.window;
            PerThread<u32, state_words> sums;
            block.each([&](u32 thread) {
                window[thread] = from[first + thread];
                sums[thread] = 0;
            });
            for (u32 batch = 0; batch < Jump::degree; batch += batch_terms) {
                block.sync();
                extend(block, window);
                for (u32 term = 0; term < batch_terms; term += 32) {
                    const u32 bits = jump.coefficients[(batch + term) / 32];
                    TUNE_GPU_UNROLL
                    for (u32 bit = 0; bit < 32; ++bit) {
                        if ((bits >> bit & 1) == 0) continue;
                        const u32* const x = window + term + bit;
                        block.each([&](u32 thread) { sums[thread] ^= x[thread]; });
                    }
                }
                block.sync();
                block.each([&](u32 thread) { window[thread] = window[batch_terms + thread]; });
            }
            block.each([&](u32 thread) { to[first + thread] = sums[thread]; });
        }

        // Append one batch of words to the state at the start of the window.
        static TUNE_DEVICE void extend(Block<state_words> block, u32* window) {
            for (u32* x = window; x < window + batch_terms; x += batch_width) {
                block.each([&](u32 thread) {
                    if (thread < batch_width) x[state_words + thread] = next_word(x + thread);
                });
                block.sync();
            }
        }
    };

    Mt19937Twister(u64 seed, u32 blocks) : states_(u64{blocks} * state_words) {
        u32 first[state_words] = {u32(seed)};
        for (u32 i = 1; i < state_words; ++i) first[i] = next_seed_word(first[i - 1], i, seed);
        check(hipMemcpy(states(), first, sizeof first, hipMemcpyHostToDevice), "hipMemcpy");

        // Each launch doubles the number of seeded streams, so every stream costs one jump.
        static const Jump between_streams = long_jump<Jump>(1, 128);
        Jump jump = between_streams;
        for (u32 done = 1; done < blocks; done *= 2, jump = jump.twice()) {
            launch<state_words>(Leap{jump, states(), states() + u64{done} * state_words},
                                done < blocks - done ? done : blocks - done, nullptr);
        }
    }

    u32* states() const { return states_.data(); }
    View view() const { return {}; }

private:
    DeviceArray<u32> states_;
};

using Mt19937 = BasicGenerator<BlockSequence<Mt19937Twister>>;

}  // namespace tune::bundled
