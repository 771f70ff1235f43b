// This file implements jump-ahead for generators that are linear over GF(2). The method is from
// Haramoto, Matsumoto, Nishimura, Panneton and L'Ecuyer, "Efficient jump ahead for F2-linear random
// number generators".
//
// Suppose that x^n equals the sum of c[i] x^i modulo the characteristic polynomial of one step.
// Then the state after n steps is the sum of c[i] times the state after i steps.
#pragma once

#include "grid.hpp"
#include "tables/characteristic.hpp"

namespace tune::bundled {

// Return the jump of `distance` * 2^doublings steps.
template <class Jump>
Jump long_jump(u64 distance, u32 doublings) {
    Jump jump = Jump::steps(distance);
    while (doublings-- > 0) jump = jump.twice();
    return jump;
}

// A jump of n steps is stored as x^n modulo the characteristic polynomial. `Modulus` gives that
// polynomial as its `degree` and the `exponents` of its other terms, highest first.
template <class Modulus>
class LinearJump {
public:
    static constexpr u32 degree = Modulus::degree, words = (degree + 31) / 32;
    u32 coefficients[words];

    // Return the jump of `count` steps, by square-and-multiply.
    static LinearJump steps(u64 count) {
        LinearJump power{{1}};
        for (u32 bit = 64; bit-- > 0;) power = power.squared_times_x_to(count >> bit & 1);
        return power;
    }

    LinearJump twice() const { return squared_times_x_to(0); }

    // Apply the jump. The state must fit in registers, and have step() and operator^=.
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
    // Return the square of this polynomial times x^exponent, reduced by the modulus.
    LinearJump squared_times_x_to(u32 exponent) const {
        u32 product[2 * words + 1] = {};
        const auto add_terms = [&product](u32 bits, u32 position) {
            product[position / 32] ^= bits << position % 32;
            product[position / 32 + 1] ^= u32(u64{bits} << position % 32 >> 32);
        };
        const auto read_terms = [&product](u32 position) {
            const u64 two_words = u64{product[position / 32 + 1]} << 32 | product[position / 32];
            return u32(two_words >> position % 32);
        };
        // Over GF(2), squaring moves the coefficient of x^i to x^(2i).
        for (u32 i = 0; i < degree; ++i) {
            add_terms(coefficients[i / 32] >> i % 32 & 1, 2 * i + exponent);
        }

        // Reduce from the top, 32 terms at a time. If the modulus has a term close to its highest,
        // a step sets some of the same 32 terms again, so it is repeated until they are all zero.
        for (u32 word = words; word-- > 0;) {
            const u32 position = degree + 32 * word;
            while (const u32 bits = read_terms(position)) {
                add_terms(bits, position);
                for (const u32 term : Modulus::exponents) add_terms(bits, 32 * word + term);
            }
        }
        LinearJump result;
        memcpy(result.coefficients, product, sizeof coefficients);
        return result;
    }
};

}  // namespace tune::bundled
