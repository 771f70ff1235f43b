// Threefry with 20 rounds is from Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as easy
// as 1, 2, 3".
#pragma once

#include "counter_streams.hpp"

namespace tune::bundled {

// `Rotations` lists the rotation distances of eight rounds. A round has one for each pair of words.
template <class WordType, u32... Rotations>
class ThreefryCipher {
public:
    using Word = WordType;
    static constexpr u32 pairs = sizeof...(Rotations) / 8, words = 2 * pairs;

    explicit ThreefryCipher(u64 seed) : seed_(seed) {}

    // The key is the seed padded with zeros. Building it here lets the compiler omit adding them.
    TUNE_DEVICE void operator()(Word (&x)[words]) const {
        Word key[words] = {};
        set_low_words(key, seed_);
        encrypt(x, key);
    }

    static TUNE_DEVICE void encrypt(Word (&x)[words], const Word (&key)[words]) {
        constexpr u32 rotations[] = {Rotations...};
        Word schedule[words + 1];
        schedule[words] = Word(0x1bd11bdaa9fc1a22 >> (64 - word_bits));
        TUNE_UNROLL
        for (u32 i = 0; i < words; ++i) {
            schedule[i] = key[i];
            schedule[words] ^= key[i];
            x[i] += key[i];
        }
        TUNE_UNROLL
        for (u32 round = 0; round < 20; ++round) {
            TUNE_UNROLL
            for (u32 pair = 0; pair < pairs; ++pair) {
                // With four words, the odd ones change partners every round.
                const u32 even = 2 * pair, odd = (even + 1 + 2 * round) % words;
                x[even] += x[odd];
                x[odd] = rotate(x[odd], rotations[round % 8 * pairs + pair]) ^ x[even];
            }
            if (round % 4 == 3) {
                const u32 injection = round / 4 + 1;
                TUNE_UNROLL
                for (u32 i = 0; i < words; ++i) {
                    x[i] += schedule[(injection + i) % (words + 1)] +
                            (i == words - 1 ? injection : 0);
                }
            }
        }
    }

private:
    static constexpr u32 word_bits = 8 * sizeof(Word);

    static TUNE_DEVICE Word rotate(Word value, u32 distance) {
#if defined(__HIP_DEVICE_COMPILE__)
        // Compilers emit three or four instructions for a 64-bit rotation. Two funnel shifts
        // suffice.
        if constexpr (word_bits == 64) {
            const u32 low = u32(value >> (distance & 32)), high = u32(value >> (~distance & 32));
            return join(__funnelshift_l(high, low, distance), __funnelshift_l(low, high, distance));
        }
#endif
        return value << distance | value >> (word_bits - distance);
    }

    u64 seed_;
};

using Threefry2x32Cipher = ThreefryCipher<u32, 13, 15, 26, 6, 17, 29, 16, 24>;
using Threefry2x64Cipher = ThreefryCipher<u64, 16, 42, 12, 31, 16, 32, 24, 21>;
using Threefry4x32Cipher =
    ThreefryCipher<u32, 10, 26, 11, 21, 13, 27, 23, 5, 6, 20, 17, 11, 25, 10, 18, 20>;
using Threefry4x64Cipher =
    ThreefryCipher<u64, 14, 16, 52, 57, 23, 40, 5, 37, 25, 33, 46, 12, 58, 22, 32, 32>;

using Threefry2x32 = CounterGenerator<Threefry2x32Cipher>;
using Threefry2x64 = CounterGenerator<Threefry2x64Cipher>;
using Threefry4x32 = CounterGenerator<Threefry4x32Cipher>;
using Threefry4x64 = CounterGenerator<Threefry4x64Cipher>;

}  // namespace tune::bundled
