// Chebyshev approximations, each as accurate as the rounding of its type.
// Written by tools/make_kernel_tables.py.
#pragma once

#include "../../platform/runtime.hpp"

namespace tune::bundled {

// -2 ln(1 + x) / x, for x in [-0.293, 0.4143].
TUNE_DEVICE float approximate_log1p_ratio(float x) {
    float sum = -1.74917065e-01f;
    sum = fmaf(sum, x, 2.87589783e-01f);
    sum = fmaf(sum, x, -2.98987959e-01f);
    sum = fmaf(sum, x, 3.31208639e-01f);
    sum = fmaf(sum, x, -3.99138474e-01f);
    sum = fmaf(sum, x, 5.00043252e-01f);
    sum = fmaf(sum, x, -6.66683700e-01f);
    sum = fmaf(sum, x, 9.99999739e-01f);
    sum = fmaf(sum, x, -1.99999995e+00f);
    return sum;
}

// -4 atanh(s) / s with x = s^2, for x in [0, 0.0295].
TUNE_DEVICE double approximate_atanh_ratio(double x) {
    double sum = -2.9627434349445642e-01;
    sum = fma(sum, x, -3.0624279404467275e-01);
    sum = fma(sum, x, -3.6367292828009512e-01);
    sum = fma(sum, x, -4.4444393561812900e-01);
    sum = fma(sum, x, -5.7142857526555813e-01);
    sum = fma(sum, x, -7.9999999998580829e-01);
    sum = fma(sum, x, -1.3333333333333532e+00);
    sum = fma(sum, x, -4.0000000000000000e+00);
    return sum;
}

// cos(pi t) with x = t^2, for x in [0, 0.25].
TUNE_DEVICE double approximate_cos_pi(double x) {
    double sum = 4.1495780270571206e-06;
    sum = fma(sum, x, -1.0456656706174584e-04);
    sum = fma(sum, x, 1.9295562780374169e-03);
    sum = fma(sum, x, -2.5806888738177582e-02);
    sum = fma(sum, x, 2.3533063012967062e-01);
    sum = fma(sum, x, -1.3352627688434560e+00);
    sum = fma(sum, x, 4.0587121264164976e+00);
    sum = fma(sum, x, -4.9348022005446763e+00);
    sum = fma(sum, x, 1.0000000000000000e+00);
    return sum;
}

// sin(pi t) / t with x = t^2, for x in [0, 0.25].
TUNE_DEVICE double approximate_sin_pi_ratio(double x) {
    double sum = 7.6978472755902840e-07;
    sum = fma(sum, x, -2.1903499125519212e-05);
    sum = fma(sum, x, 4.6629981702308817e-04);
    sum = fma(sum, x, -7.3704305060932254e-03);
    sum = fma(sum, x, 8.2145886573123550e-02);
    sum = fma(sum, x, -5.9926452931894603e-01);
    sum = fma(sum, x, 2.5501640398773007e+00);
    sum = fma(sum, x, -5.1677127800499694e+00);
    sum = fma(sum, x, 3.1415926535897931e+00);
    return sum;
}

}  // namespace tune::bundled
