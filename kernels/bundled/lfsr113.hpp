// LFSR113 is from L'Ecuyer, "Tables of maximally equidistributed combined LFSR generators".
#pragma once

#include "state_streams.hpp"

namespace tune::bundled {

// The state is four shift registers. state_streams.hpp describes the interface.
struct alignas(16) Lfsr113Engine {
    static constexpr u32 vector_steps = 4;
    u32 z[4];

    static Lfsr113Engine seeded(u64 seed) {
        Lfsr113Engine engine;
        for (u32 i = 0; i < 4; ++i) {
            // Each register occupies the upper 25 to 31 bits of its word, and must not be zero.
            const u32 word = 987654321 + seed_word(seed, i);
            engine.z[i] = word < 128 ? word + 128 : word;
        }
        return engine;
    }

    TUNE_ANYWHERE u32 step() {
        z[0] = shifted<31, 6, 18>(z[0]);
        z[1] = shifted<29, 2, 2>(z[1]);
        z[2] = shifted<28, 13, 7>(z[2]);
        z[3] = shifted<25, 3, 13>(z[3]);
        return z[0] ^ z[1] ^ z[2] ^ z[3];
    }

    TUNE_ANYWHERE Vector next() { return {{step(), step(), step(), step()}}; }

    TUNE_ANYWHERE void operator^=(const Lfsr113Engine& other) {
        TUNE_UNROLL
        for (u32 i = 0; i < 4; ++i) z[i] ^= other.z[i];
    }

    using Jump = LinearJump<Lfsr113Polynomial>;

    // Streams are about 2^79 steps apart. The distance is not a power of two, because each
    // register's period is 2^k - 1. A power of two would leave one register of a stream only a few
    // steps from the same register of the next stream.
    static Jump stream_jump() { return long_jump<Jump>(0x9e3779b97f4a7c15, 16); }

private:
    // Advance the register of the trinomial x^K + x^Q + 1 by S bits.
    template <u32 K, u32 Q, u32 S>
    static TUNE_ANYWHERE u32 shifted(u32 word) {
        return (word & ~u32{0} << (32 - K)) << S ^ (word << Q ^ word) >> (K - S);
    }
};

using Lfsr113 = StateGenerator<Lfsr113Engine>;

}  // namespace tune::bundled
