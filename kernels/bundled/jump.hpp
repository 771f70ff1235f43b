// Jump-ahead for generators that are linear over GF(2), after Haramoto, Matsumoto, Nishimura,
// Panneton and L'Ecuyer, "Efficient jump ahead for F2-linear random number generators".
//
// If x^n = sum of c[i] x^i modulo the characteristic polynomial of the step, then the state n
// steps on is the sum of c[i] times the state i steps on.
#pragma once

#include "grid.hpp"
#include "tables/characteristic.hpp"

namespace tune::bundled {

// The jump of `distance` x 2^doublings steps.
template <class Jump>
Jump long_jump(u64 distance, u32 doublings) {
    Jump jump = Jump::steps(distance);
    while (doublings-- > 0) jump = jump.twice();
    return jump;
}

// x^n modulo a polynomial that is given by its `degree` and its other `exponents`, highest first.
template <class Modulus>
class LinearJump {
public:
    static constexpr u32 degree = Modulus::degree, words = (degree + 31) / 32;
    u32 coefficients[words];

    static LinearJump steps(u64 count) {
        LinearJump power{{1}};
        for (u32 bit = 64; bit-- > 0;) power = power.squared_times_x_to(count >> bit & 1);
        return power;
    }

    LinearJump twice() const { return squared_times_x_to(0); }

    // For a state that fits in registers, with step() and operator^=.
    template <class State>
    TUNE_ANYWHERE State operator()(State state) const {
        State sum{};
        TUNE_UNROLL
        for (u32 word = 0; word < words; ++word) {
            for (u32 bit = 0; bit < 32; ++bit, state.step()) {
                if (coefficients[word] >> bit & 1) sum ^= state;
            }
        }
        return sum;
    }

private:
    LinearJump squared_times_x_to(u32 exponent) const {
        u32 wide[2 * words + 1] = {};
        const auto add = [&wide](u32 bits, u32 at) {
            wide[at / 32] ^= bits << at % 32;
            wide[at / 32 + 1] ^= u32(u64{bits} << at % 32 >> 32);
        };
        const auto read = [&wide](u32 at) {
            return u32((u64{wide[at / 32 + 1]} << 32 | wide[at / 32]) >> at % 32);
        };
        // Over GF(2), squaring only spreads the coefficients out.
        for (u32 i = 0; i < degree; ++i) add(coefficients[i / 32] >> i % 32 & 1, 2 * i + exponent);

        // From the top, 32 terms at a time. Where the modulus has a term close to its highest,
        // some of the 32 come back and need another go.
        for (u32 word = words; word-- > 0;) {
            const u32 at = degree + 32 * word;
            while (const u32 bits = read(at)) {
                add(bits, at);
                for (const u32 term : Modulus::exponents) add(bits, 32 * word + term);
            }
        }
        LinearJump result;
        memcpy(result.coefficients, wide, sizeof coefficients);
        return result;
    }
};

}  // namespace tune::bundled
