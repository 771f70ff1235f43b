// MT19937: Matsumoto and Nishimura, "Mersenne Twister: a 623-dimensionally equidistributed uniform
// pseudo-random number generator". Block b starts b x 2^128 steps into the sequence of the seed.
#pragma once

#include "block_sequence.hpp"
#include "jump.hpp"

namespace tune::bundled {

class Mt19937Twister {
public:
    // 227 new words are independent; 224 of them make whole warps.
    static constexpr u32 state_words = 624, width = 224;
    using Jump = LinearJump<Mt19937Polynomial>;

    static TUNE_ANYWHERE u32 next_word(const u32* x) {
        const u32 y = (x[0] & 0x80000000) | (x[1] & 0x7fffffff);
        return x[397] ^ y >> 1 ^ (x[1] & 1) * 0x9908b0df;
    }

    // All blocks follow one rule, so the view is that rule.
    struct View {
        using Shared = NoSharedMemory;

        TUNE_DEVICE View open(Block<threads>, Shared&) const { return {}; }

        TUNE_DEVICE Twist operator()(const u32* x, const Shared&) const {
            const u32 word = next_word(x);
            u32 y = word ^ word >> 11;
            y ^= y << 7 & 0x9d2c5680;
            y ^= y << 15 & 0xefc60000;
            return {word, y ^ y >> 18};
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
