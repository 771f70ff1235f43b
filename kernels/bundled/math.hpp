// These are the elementary functions that Box-Muller needs, valid only for the arguments that it
// passes. They omit the math library's handling of zero, infinity, subnormals and large angles,
// which costs no accuracy here.
//
// Every product that feeds a sum is an explicit fma. Otherwise a compiler may fuse one copy of a
// loop and not another, and a value would depend on how the output was split into calls.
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

// Evaluate a polynomial by Horner's rule. The constant term comes first.
template <class Real, u32 Terms>
TUNE_DEVICE Real polynomial(const Real (&coefficients)[Terms], Real x) {
    Real sum = coefficients[Terms - 1];
    TUNE_UNROLL
    for (u32 i = 2; i <= Terms; ++i) sum = std::fma(sum, x, coefficients[Terms - i]);
    return sum;
}

// `root` and `quotient` take finite, normal numbers, and are accurate to about one unit in the last
// place. NVIDIA's correctly rounded versions contain branches, which prevent a thread from
// overlapping the work on independent values.
#if defined(__CUDA_ARCH__)
TUNE_DEVICE float root(float x) {
    asm("sqrt.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}

// Both double versions refine the hardware's 20-bit estimate with one third-order step.
TUNE_DEVICE double root(double x) {
    // Adding 2^-1000 affects only x = 0, whose root then comes out as 0 instead of NaN.
    double inverse;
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

// Return sqrt(-2 ln u) for u in (0, 1]. The hardware's logarithm is not accurate enough: its error
// is absolute, so the small radii, which come from u near 1, would lose most of their digits.
//
// Both versions split u into a power of two and a mantissa between sqrt(1/2) and sqrt(2).
TUNE_DEVICE float radius(float u) {
    constexpr u32 sqrt_half_bits = 0x3f3504f3, exponent_field = 0xff800000;
    const u32 bits = bit_cast<u32>(u);
    const u32 exponent = (bits - sqrt_half_bits) & exponent_field;
    const float mantissa_minus_one = bit_cast<float>(bits - exponent) - 1;
    const float mantissa_term = mantissa_minus_one * polynomial(log1p_ratio, mantissa_minus_one);
    return root(fmaf(float(int(exponent)), float(-2 * ln_2 * 0x1p-23), mantissa_term));
}

TUNE_DEVICE double radius(double u) {
    // These constants apply to the upper 32 bits of a double.
    constexpr u32 sqrt_half_bits = 0x3fe6a09e, exponent_field = 0xfff00000;
    const u64 bits = bit_cast<u64>(u);
    const u32 exponent = (u32(bits >> 32) - sqrt_half_bits) & exponent_field;
    const double mantissa = bit_cast<double>(bits - (u64{exponent} << 32));
    const double s = quotient(mantissa - 1, mantissa + 1);
    const double mantissa_term = s * polynomial(atanh_ratio, s * s);
    return root(fma(double(int(exponent)), -2 * ln_2 * 0x1p-20, mantissa_term));
}

// Return the cosine and sine of pi * t, for |t| <= 1/2.
TUNE_DEVICE Pair<double> half_circle(double t) {
    return {polynomial(cos_pi, t * t), t * polynomial(sin_pi_ratio, t * t)};
}

// Return the cosine and sine of an angle of `steps` * `turns` full turns, which must be between
// -1/2 and 1/2.
TUNE_DEVICE Pair<float> circle(float steps, double turns) {
#if defined(TUNE_CPU)
    // The double-angle formulas need no branch. A CPU cannot predict a branch on random bits.
    const auto [x, y] = half_circle(steps * turns);
    return {float(fma(-2 * y, y, 1.0)), float(2 * x * y)};
#else
    // Use the hardware's sine and cosine, as rocRAND and cuRAND do.
    const float angle = steps * float(2 * pi * turns);
    return {__cosf(angle), __sinf(angle)};
#endif
}

// Return 2^exponent. `Ordinary` promises that |exponent| < 126, which gives the same result with
// less work.
template <bool Ordinary>
TUNE_DEVICE float power_of_two(float exponent) {
#if defined(__CUDA_ARCH__)
    if constexpr (Ordinary) asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(exponent));
    return Ordinary ? exponent : exp2f(exponent);
#else
    return exp2f(exponent);
#endif
}

// This is the same for a double, whose exponent must be within the range of an int.
template <bool Ordinary>
TUNE_DEVICE double power_of_two(double exponent) {
    // Adding this constant rounds to an integer, and leaves it in the lower 32 bits of the sum.
    constexpr double rounder = 0x1.8p52;
    const double sum = exponent + rounder;
    const double fraction = polynomial(two_to, exponent - (sum - rounder));
    int integer = int(bit_cast<u64>(sum));
    if (Ordinary) {
        return bit_cast<double>(bit_cast<u64>(fraction) + (u64{u32(integer) << 20} << 32));
    }
    integer = integer < -2000 ? -2000 : integer;
    integer = integer > 2000 ? 2000 : integer;
    // Scale in two halves. Each stays in range, and their product overflows or underflows
    // correctly.
    const u32 first = u32(integer >> 1), second = u32(integer) - first;
    return bit_cast<double>(bit_cast<u64>(fraction) + (u64{first << 20} << 32)) *
           bit_cast<double>(u64{(second + 1023) << 20} << 32);
}

#if defined(TUNE_CPU)
// Round a float to the nearest half in software, and return the half's bits.
TUNE_DEVICE u32 half_bits(float value) {
    constexpr u32 smallest_normal = 113 << 23, overflow = 143 << 23, extra_digits = 13 << 23;
    const u32 bits = bit_cast<u32>(value);
    const u32 magnitude = (bits & 0x7fffffff) < overflow ? bits & 0x7fffffff : overflow;
    const u32 exponent = magnitude < smallest_normal ? smallest_normal : magnitude & 0x7f800000;
    // The last bit of this sum is worth as much as the half's last bit, so the addition rounds.
    const u32 pad = exponent + extra_digits;
    const u32 digits = bit_cast<u32>(bit_cast<float>(magnitude) + bit_cast<float>(pad)) - pad;
    return (bits >> 16 & 0x8000) | (((exponent - smallest_normal) >> 13) + digits);
}
#endif

// Round two floats to the nearest halves, and pack those into one word.
TUNE_DEVICE u32 to_halves(Pair<float> values) {
#if defined(TUNE_CPU) && defined(__F16C__)
    // Call the builtin directly, because including <immintrin.h> would slow down every build.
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
