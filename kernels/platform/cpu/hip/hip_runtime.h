// Replaces HIP's header for a plain C++ compiler, so that a user's engine compiles unchanged on
// every platform. It defines the qualifiers, and the intrinsics for wide products and for
// rotations.
#pragma once

#include "../../runtime.hpp"

#define __host__
#define __device__
#define __forceinline__ inline

inline tune::u32 __umulhi(tune::u32 x, tune::u32 y) { return tune::u64{x} * y >> 32; }

inline tune::u64 __umul64hi(tune::u64 x, tune::u64 y) { return __uint128_t{x} * y >> 64; }

inline tune::u32 __funnelshift_l(tune::u32 low, tune::u32 high, tune::u32 shift) {
    return (tune::u64{high} << 32 | low) << shift % 32 >> 32;
}

inline tune::u32 __funnelshift_r(tune::u32 low, tune::u32 high, tune::u32 shift) {
    return (tune::u64{high} << 32 | low) >> shift % 32;
}
