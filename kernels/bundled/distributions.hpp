// A distribution turns 16 random bytes into 16 bytes of values. The fill loops call it a `Shape`.
// It provides:
//
//     takes_single_words         whether each output word depends on only one input word
//     Shared                     its table in shared memory
//     prepare(block, shared)     loads that table
//     operator()(bits, shared)   returns the values
#pragma once

#include <type_traits>

#include "math.hpp"
#include "output.hpp"

namespace tune::bundled {

// This is the base of the distributions that need no shared memory.
struct WithoutTable {
    using Shared = NoSharedMemory;
    template <u32 Threads>
    TUNE_DEVICE void prepare(Block<Threads>, Shared&) const {}
};

// Uniform integers are the random bits themselves, so all integer widths share one kernel.
struct Bits : WithoutTable {
    static constexpr bool takes_single_words = true;

    TUNE_DEVICE Vector operator()(const Vector& bits, const Shared&) const { return bits; }
};

// Return (k + 1) / 2^16. Placing k in the mantissa of 128.0f avoids an integer-to-float conversion.
TUNE_DEVICE float unit_from_16(u32 k) { return bit_cast<float>(0x43000000 | k) - (128 - 0x1p-16f); }

// Return (k + 1/2) / 2^32, rounded to a float. The result is never 0, but it can be 1.
TUNE_DEVICE float unit_from_32(u32 k) { return fmaf(float(k), 0x1p-32f, 0x1p-33f); }

// Return (k + 1) / 2^53, where k is the upper 53 bits.
TUNE_DEVICE double unit_from_64(u64 bits) { return fma(double(bits >> 11), 0x1p-53, 0x1p-53); }

// This distribution gives uniform halves, floats or doubles in (0, 1].
template <class T>
struct Uniform : WithoutTable {
    static constexpr bool takes_single_words = sizeof(T) <= 4;

    TUNE_DEVICE Vector operator()(const Vector& bits, const Shared&) const {
        const u32* word = bits.word;
        if constexpr (std::is_same_v<T, double>) {
            return split(bit_cast<u64>(unit_from_64(join(word[0], word[1]))),
                         bit_cast<u64>(unit_from_64(join(word[2], word[3]))));
        } else {
            return {{convert(word[0]), convert(word[1]), convert(word[2]), convert(word[3])}};
        }
    }

    // Turn one random word into the bits of one float, or of two halves.
    static TUNE_DEVICE u32 convert(u32 word) {
        if constexpr (std::is_same_v<T, float>) {
            return bit_cast<u32>(unit_from_32(word));
        } else {
            return to_halves({unit_from_16(word & 0xffff), unit_from_16(word >> 16)});
        }
    }
};

// A point holds two independent standard normals: radius * direction.x and radius * direction.y.
template <class Real>
struct Polar {
    Real radius;
    Pair<Real> direction;
};

// The three Box-Muller transforms take 16, 32 and 64 bits for each value: for halves, floats and
// doubles.
TUNE_DEVICE Polar<float> box_muller(u32 word) {
    return {radius(unit_from_16(word & 0xffff)), circle(unit_from_16(word >> 16) - 0.5f, 1)};
}

TUNE_DEVICE Polar<float> box_muller(u32 first, u32 second) {
    return {radius(unit_from_32(first)), circle(float(int(second)), 0x1p-32)};
}

TUNE_DEVICE Polar<double> box_muller(u64 first, u64 second) {
    // The lower 52 bits pick a point on the right half of the circle; the top bit mirrors it.
    constexpr u64 sign = u64{1} << 63, mantissa = (u64{1} << 52) - 1, one = u64{0x3ff} << 52;
    const double length = radius(unit_from_64(first));
    return {bit_cast<double>(bit_cast<u64>(length) ^ (second & sign)),
            half_circle(bit_cast<double>(one | (second & mantissa)) - 1.5)};
}

// This distribution gives normals, or log-normals if `Exponential` is true. `Ordinary` promises
// that no exponent overflows or underflows; see power_of_two in math.hpp.
template <class T, bool Exponential, bool Ordinary = false>
class Normal : public WithoutTable {
    using Real = std::conditional_t<std::is_same_v<T, double>, double, float>;
    // Dividing the parameters by ln 2 replaces exp with the cheaper exp2, at no extra rounding.
    static constexpr double unit = Exponential ? 1 / ln_2 : 1;

public:
    static constexpr bool takes_single_words = false;

    Normal(double mean, double deviation)
        : mean_(Real(mean * unit)), deviation_(Real(deviation * unit)) {}

    TUNE_ONE_COPY Vector operator()(const Vector& bits, const Shared&) const {
        const u32* word = bits.word;
        if constexpr (std::is_same_v<T, double>) {
            const auto [x, y] =
                to_values(box_muller(join(word[0], word[1]), join(word[2], word[3])));
            return split(bit_cast<u64>(x), bit_cast<u64>(y));
        } else if constexpr (std::is_same_v<T, float>) {
            const auto [a, b] = to_values(box_muller(word[0], word[1]));
            const auto [c, d] = to_values(box_muller(word[2], word[3]));
            return {{bit_cast<u32>(a), bit_cast<u32>(b), bit_cast<u32>(c), bit_cast<u32>(d)}};
        } else {
            Vector values;
            TUNE_GPU_UNROLL
            for (u32 i = 0; i < 4; ++i) values.word[i] = to_halves(to_values(box_muller(word[i])));
            return values;
        }
    }

private:
    // Apply the mean and the standard deviation to a point, and exponentiate for a log-normal.
    TUNE_DEVICE Pair<Real> to_values(Polar<Real> point) const {
        const Real length = point.radius * deviation_;
        const Real x = std::fma(length, point.direction.x, mean_);
        const Real y = std::fma(length, point.direction.y, mean_);
        if constexpr (Exponential) {
            return {power_of_two<Ordinary>(x), power_of_two<Ordinary>(y)};
        } else {
            return {x, y};
        }
    }

    Real mean_, deviation_;
};

}  // namespace tune::bundled
