// Distributions. Each turns 16 random bytes into 16 bytes of values, and has:
//
//     takes_single_words       whether each word alone gives its four bytes
//     Shared                   what it keeps in shared memory
//     prepare(block, shared)   fills that
//     operator()(bits, shared)
#pragma once

#include <type_traits>

#include "math.hpp"
#include "output.hpp"

namespace tune::bundled {

struct WithoutTable {
    using Shared = NoSharedMemory;
    template <u32 Threads>
    TUNE_DEVICE void prepare(Block<Threads>, Shared&) const {}
};

// All the integer widths, which therefore share a kernel.
struct Bits : WithoutTable {
    static constexpr bool takes_single_words = true;

    TUNE_DEVICE Vector operator()(const Vector& bits, const Shared&) const { return bits; }
};

// (k + 1) / 2^16. Written into the mantissa of 128, k needs no conversion.
TUNE_DEVICE float unit_from_16(u32 k) { return bit_cast<float>(0x43000000 | k) - (128 - 0x1p-16f); }

// (k + 1/2) / 2^32, rounded: never 0, sometimes 1.
TUNE_DEVICE float unit_from_32(u32 k) { return fmaf(float(k), 0x1p-32f, 0x1p-33f); }

// (k + 1) / 2^53 for the upper 53 bits k.
TUNE_DEVICE double unit_from_64(u64 bits) { return fma(double(bits >> 11), 0x1p-53, 0x1p-53); }

template <class T>
struct Uniform : WithoutTable {
    static constexpr bool takes_single_words = sizeof(T) <= 4;

    TUNE_DEVICE Vector operator()(const Vector& bits, const Shared&) const {
        const u32* word = bits.word;
        if constexpr (std::is_same_v<T, double>) {
            return split(bit_cast<u64>(unit_from_64(join(word[0], word[1]))),
                         bit_cast<u64>(unit_from_64(join(word[2], word[3]))));
        } else {
            return {{one(word[0]), one(word[1]), one(word[2]), one(word[3])}};
        }
    }

    static TUNE_DEVICE u32 one(u32 word) {
        if constexpr (std::is_same_v<T, float>) {
            return bit_cast<u32>(unit_from_32(word));
        } else {
            return to_halves({unit_from_16(word & 0xffff), unit_from_16(word >> 16)});
        }
    }
};

// Two independent standard normals: radius * direction.x and radius * direction.y.
template <class Real>
struct Polar {
    Real radius;
    Pair<Real> direction;
};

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

// A normal, or with `Exponential` a log-normal. `Ordinary` is as in power_of_two.
template <class T, bool Exponential, bool Ordinary = false>
class Normal : public WithoutTable {
    using Real = std::conditional_t<std::is_same_v<T, double>, double, float>;
    // Scaling the parameters turns exp into the cheaper exp2 with no further rounding.
    static constexpr double unit = Exponential ? 1 / ln_2 : 1;

public:
    static constexpr bool takes_single_words = false;

    Normal(double mean, double deviation)
        : mean_(Real(mean * unit)), deviation_(Real(deviation * unit)) {}

    TUNE_ONE_COPY Vector operator()(const Vector& bits, const Shared&) const {
        const u32* word = bits.word;
        if constexpr (std::is_same_v<T, double>) {
            const auto [x, y] = shape(box_muller(join(word[0], word[1]), join(word[2], word[3])));
            return split(bit_cast<u64>(x), bit_cast<u64>(y));
        } else if constexpr (std::is_same_v<T, float>) {
            const auto [a, b] = shape(box_muller(word[0], word[1]));
            const auto [c, d] = shape(box_muller(word[2], word[3]));
            return {{bit_cast<u32>(a), bit_cast<u32>(b), bit_cast<u32>(c), bit_cast<u32>(d)}};
        } else {
            Vector values;
            TUNE_GPU_UNROLL
            for (u32 i = 0; i < 4; ++i) values.word[i] = to_halves(shape(box_muller(word[i])));
            return values;
        }
    }

private:
    TUNE_DEVICE Pair<Real> shape(Polar<Real> point) const {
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
