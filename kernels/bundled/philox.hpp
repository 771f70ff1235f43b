// Philox4x32-10: Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as easy as 1, 2, 3".
#pragma once

#include "counter_streams.hpp"

namespace tune::bundled {

struct PhiloxCipher {
    using Word = u32;
    static constexpr u32 words = 4, key_words = 2;

    static TUNE_DEVICE void encrypt(u32 (&x)[words], const u32 (&key)[key_words]) {
        TUNE_UNROLL
        for (u32 round = 0; round < 10; ++round) {
            const u64 first = u64{0xd2511f53} * x[0], second = u64{0xcd9e8d57} * x[2];
            x[0] = u32(second >> 32) ^ x[1] ^ (key[0] + round * 0x9e3779b9);
            x[1] = u32(second);
            x[2] = u32(first >> 32) ^ x[3] ^ (key[1] + round * 0xbb67ae85);
            x[3] = u32(first);
        }
    }
};

using Philox4x32 = CounterGenerator<PhiloxCipher>;

}  // namespace tune::bundled
