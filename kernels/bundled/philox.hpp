// Philox4x32-10 is from Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as easy as 1, 2,
// 3".
#pragma once

#include "counter_streams.hpp"

namespace tune::bundled {

class PhiloxCipher {
public:
    using Word = u32;
    static constexpr u32 words = 4;

    // The host computes the round keys once. A kernel would recompute them for every cipher block.
    explicit PhiloxCipher(u64 key) {
        for (u32 round = 0; round < rounds; ++round) {
            keys_[round][0] = u32(key) + round * 0x9e3779b9;
            keys_[round][1] = u32(key >> 32) + round * 0xbb67ae85;
        }
    }

    TUNE_DEVICE void operator()(u32 (&x)[words]) const {
        TUNE_UNROLL
        for (u32 round = 0; round < rounds; ++round) {
            const u64 first = u64{0xd2511f53} * x[0], second = u64{0xcd9e8d57} * x[2];
            x[0] = u32(second >> 32) ^ x[1] ^ keys_[round][0];
            x[1] = u32(second);
            x[2] = u32(first >> 32) ^ x[3] ^ keys_[round][1];
            x[3] = u32(first);
        }
    }

private:
    static constexpr u32 rounds = 10;
    u32 keys_[rounds][2];
};

using Philox4x32 = CounterGenerator<PhiloxCipher>;

}  // namespace tune::bundled
