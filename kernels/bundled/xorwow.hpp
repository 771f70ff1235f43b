// XORWOW is from Marsaglia, "Xorshift RNGs". It adds a Weyl sequence to a five-word xorshift.
#pragma once

#include "state_streams.hpp"

namespace tune::bundled {

// This is the state of one stream. state_streams.hpp describes the interface.
struct alignas(8) XorwowEngine {
    static constexpr u32 vector_steps = 4, weyl_step = 362437;
    u32 x[5], weyl;

    // The seed does not change the fifth word, so no seed gives the all-zero state.
    static XorwowEngine seeded(u64 seed) {
        XorwowEngine engine{{123456789, 362436069, 521288629, 88675123, 5783321}, 6615241};
        for (u32 i = 0; i < 4; ++i) engine.x[i] += seed_word(seed, i);
        engine.weyl += seed_word(seed, 4);
        return engine;
    }

    TUNE_ANYWHERE u32 step() {
        const u32 t = x[0] ^ x[0] >> 2;
        *this = {{x[1], x[2], x[3], x[4], x[4] ^ x[4] << 4 ^ t ^ t << 1}, weyl + weyl_step};
        return x[4] + weyl;
    }

    TUNE_ANYWHERE Vector next() { return {{step(), step(), step(), step()}}; }

    TUNE_ANYWHERE void operator^=(const XorwowEngine& other) {
        TUNE_UNROLL
        for (u32 i = 0; i < 5; ++i) x[i] ^= other.x[i];
    }

    struct Jump {
        LinearJump<XorwowPolynomial> xorshift;
        u32 weyl;

        static Jump steps(u64 count) {
            return {LinearJump<XorwowPolynomial>::steps(count), u32(count) * weyl_step};
        }
        Jump twice() const { return {xorshift.twice(), 2 * weyl}; }

        TUNE_ANYWHERE XorwowEngine operator()(const XorwowEngine& engine) const {
            XorwowEngine result = xorshift(engine);
            result.weyl = engine.weyl + weyl;
            return result;
        }
    };

    // Streams are 2^67 xorshift steps apart, which would give them all the same Weyl phase. The
    // linear relations between a thread's successive vectors would then add up to a correlation of
    // about 0.002 over a launch. Each stream therefore also advances the Weyl sequence by the
    // golden ratio of its period. The two periods are coprime, so the state is still on the
    // generator's one cycle.
    static Jump stream_jump() { return {long_jump<Jump>(1, 67).xorshift, 0x9e3779b9}; }
};

using Xorwow = StateGenerator<XorwowEngine>;

}  // namespace tune::bundled
