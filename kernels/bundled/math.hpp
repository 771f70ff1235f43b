// The elementary functions of Box-Muller, for just the arguments that it has. Leaving out the
// library's cases for zero, infinity, subnormals and large angles costs no accuracy.
//
// Every product that feeds a sum is an explicit fma. Left to choose, a compiler may fuse one copy
// of a loop and not another, and a value would then depend on where its call was split.
#pragma once

#include <cmath>
#include <cstring>

#include "grid.hpp"
#include "tables/approximations.hpp"

namespace tune::bundled {

constexpr double pi = 3.14159265358979323846;
constexpr double ln_2 = 0.69314718055994530942;

template <class To, class From>
TUNE_DEVICE To bit_cast(From from) {
    static_assert(sizeof(To) == sizeof(From));
    To to;
    memcpy(&to, &from, sizeof to);
    return to;
}

template <class Real>
struct Pair {
    Real x, y;
};

template <class Real, u32 Terms>
TUNE_DEVICE Real polynomial(const Real (&coefficients)[Terms], Real x) {
    Real sum = coefficients[Terms - 1];
    TUNE_UNROLL
    for (u32 i = 2; i <= Terms; ++i) sum = std::fma(sum, x, coefficients[Terms - i]);
    return sum;
}

// Roots and quotients of ordinary numbers, to about one unit in the last place. NVIDIA's exactly
// rounded ones branch, which keeps a thread's independent values from overlapping.
#if defined(__CUDA_ARCH__)
TUNE_DEVICE float root(float x) {
    asm("sqrt.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}

// Both refine an estimate of 20 bits by one step of the third order.
TUNE_DEVICE double root(double x) {
    double inverse;  // the tiny term changes only x = 0, whose root then comes out as 0, not NaN
    asm("rsqrt.approx.ftz.f64 %0, %1;" : "=d"(inverse) : "d"(x + 0x1p-1000));
    const double estimate = x * inverse, error = fma(-estimate, inverse, 1.0);
    return fma(estimate * error, fma(error, 0.375, 0.5), estimate);
}

TUNE_DEVICE double quotient(double x, double y) {
    double inverse;
    asm("rcp.approx.ftz.f64 %0, %1;" : "=d"(inverse) : "d"(y));
    const double estimate = x * inverse, error = fma(-y, inverse, 1.0);
    return fma(estimate, fma(error, error, error), estimate);
}
#else
TUNE_DEVICE float root(float x) { return sqrtf(x); }
TUNE_DEVICE double root(double x) { return sqrt(x); }
TUNE_DEVICE double quotient(double x, double y) { return x / y; }
#endif

// sqrt(-2 ln u) for u in (0, 1]. The hardware's logarithm will not do: its error is absolute, so
// the small radii, which come from u near 1, would lose most of their digits.
TUNE_DEVICE float radius(float u) {
    constexpr u32 root_half = 0x3f3504f3, exponent_field = 0xff800000;
    const u32 bits = bit_cast<u32>(u);
    const u32 exponent = (bits - root_half) & exponent_field;
    const float f = bit_cast<float>(bits - exponent) - 1;
    const float of_mantissa = f * polynomial(log1p_ratio, f);
    return root(fmaf(float(int(exponent)), float(-2 * ln_2 * 0x1p-23), of_mantissa));
}

TUNE_DEVICE double radius(double u) {
    constexpr u32 root_half = 0x3fe6a09e, exponent_field = 0xfff00000;  // of the upper word
    const u64 bits = bit_cast<u64>(u);
    const u32 exponent = (u32(bits >> 32) - root_half) & exponent_field;
    const double m = bit_cast<double>(bits - (u64{exponent} << 32));
    const double s = quotient(m - 1, m + 1);
    const double of_mantissa = s * polynomial(atanh_ratio, s * s);
    return root(fma(double(int(exponent)), -2 * ln_2 * 0x1p-20, of_mantissa));
}

// The cosine and sine of pi * t, for |t| <= 1/2.
TUNE_DEVICE Pair<double> half_circle(double t) {
    return {polynomial(cos_pi, t * t), t * polynomial(sin_pi_ratio, t * t)};
}

// The cosine and sine of `steps` steps of `turns` turns each, at most half a turn either way.
TUNE_DEVICE Pair<float> circle(float steps, double turns) {
#if defined(TUNE_CPU)
    // Doubling an angle needs no branch, and a CPU cannot predict one that depends on random bits.
    const auto [x, y] = half_circle(steps * turns);
    return {float(fma(-2 * y, y, 1.0)), float(2 * x * y)};
#else
    // The hardware's sine and cosine, which rocRAND and cuRAND use too.
    const float angle = steps * float(2 * pi * turns);
    return {__cosf(angle), __sinf(angle)};
#endif
}

// An `Ordinary` exponent is below 126 in size. The result is then the same, and needs less work.
template <bool Ordinary>
TUNE_DEVICE float power_of_two(float exponent) {
#if defined(__CUDA_ARCH__)
    if constexpr (Ordinary) asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(exponent));
    return Ordinary ? exponent : exp2f(exponent);
#else
    return exp2f(exponent);
#endif
}

// For an exponent within the range of an int.
template <bool Ordinary>
TUNE_DEVICE double power_of_two(double exponent) {
    constexpr double rounder = 0x1.8p52;  // a sum with it has its integer part in its lower word
    const double sum = exponent + rounder;
    const double fraction = polynomial(two_to, exponent - (sum - rounder));
    int whole = int(bit_cast<u64>(sum));
    if (Ordinary) return bit_cast<double>(bit_cast<u64>(fraction) + (u64{u32(whole) << 20} << 32));
    whole = whole < -2000 ? -2000 : whole;
    whole = whole > 2000 ? 2000 : whole;
    // Each half of the scaling stays in range, and their product overflows or underflows rightly.
    const u32 first = u32(whole >> 1), second = u32(whole) - first;
    return bit_cast<double>(bit_cast<u64>(fraction) + (u64{first << 20} << 32)) *
           bit_cast<double>(u64{(second + 1023) << 20} << 32);
}

#if defined(TUNE_CPU)
TUNE_DEVICE u32 half_bits(float value) {
    constexpr u32 smallest_normal = 113 << 23, overflow = 143 << 23, extra_digits = 13 << 23;
    const u32 bits = bit_cast<u32>(value);
    const u32 magnitude = (bits & 0x7fffffff) < overflow ? bits & 0x7fffffff : overflow;
    const u32 exponent = magnitude < smallest_normal ? smallest_normal : magnitude & 0x7f800000;
    // The last place of this sum is the half's last place, so the addition does the rounding.
    const u32 pad = exponent + extra_digits;
    const u32 digits = bit_cast<u32>(bit_cast<float>(magnitude) + bit_cast<float>(pad)) - pad;
    return (bits >> 16 & 0x8000) | (((exponent - smallest_normal) >> 13) + digits);
}
#endif

// Two floats, each rounded to the nearest half, in one word.
TUNE_DEVICE u32 to_halves(Pair<float> values) {
#if defined(TUNE_CPU) && defined(__F16C__)
    // The builtin, because <immintrin.h> would add to every build's time.
    using Floats = float __attribute__((vector_size(16)));
    const auto halves = __builtin_ia32_vcvtps2ph(Floats{values.x, values.y}, 0);
    return bit_cast<Pair<u64>>(halves).x & 0xffffffff;
#elif defined(TUNE_CPU)
    return half_bits(values.x) | half_bits(values.y) << 16;
#else
    return bit_cast<u32>(__half2_raw(__floats2half2_rn(values.x, values.y)));
#endif
}

}  // namespace tune::bundled
