// MT19937: Matsumoto and Nishimura, "Mersenne Twister: a 623-dimensionally equidistributed uniform
// pseudo-random number generator". Block b starts b x 2^128 steps into the sequence of the seed.
#pragma once

#include "block_sequence.hpp"
#include "jump.hpp"

namespace tune::bundled {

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

    // All blocks follow one rule, so the view is that rule.
    struct View {
        template <u32>
        using Shared = NoSharedMemory;

        template <u32 Threads>
        TUNE_DEVICE View open(Block<Threads>, NoSharedMemory&) const {
            return {};
        }

        // The only new word that a word needs is the one 227 before it. A thread that makes both
        // has that in a register, so a block makes up to 623 words between two barriers.
        template <u32 Threads>
        TUNE_DEVICE void extend(Block<Threads> block, u32* window, u32 oldest,
                                NoSharedMemory&) const {
            constexpr u32 tile_words = 4 * Threads;
            constexpr u32 chains = state_words - middle, most = state_words - 1;
            TUNE_GPU_UNROLL
            for (u32 done = 0; done < tile_words; done += most) {
                const u32 count = tile_words - done < most ? tile_words - done : most;
                TUNE_GPU_UNROLL
                for (u32 first = 0; first < chains; first += Threads) {
                    block.each([&](u32 thread) {
                        const u32 chain = first + thread;
                        if (chain >= chains || chain >= count) return;
                        u32* const x = window + oldest + done + chain;
                        u32 word = x[middle];
                        TUNE_UNROLL
                        for (u32 n = 0; n < most; n += chains) {
                            if (chain + n < count) x[n + state_words] = word ^= twisted(x + n);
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

    // Block b writes the state that is a jump after from[b] to to[b]. The state i steps on is the
    // sequence from word i, so thread t adds up word i + t for each term x^i of the jump.
    struct Leap {
        static constexpr u32 batch_terms = 4992;  // a quarter, to fit in shared memory
        static constexpr u32 batch_width = 208;   // independent words, and a divisor of the batch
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

        // Each launch doubles the number of streams, so a stream costs one jump.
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
