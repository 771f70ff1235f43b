// Makes rocRAND treat a non-AMD device as a gfx942, so that it uses a config header's values. The
// tree's own name parser and its chain of `#elif`s still have to recognise that name. Include this
// before any of rocRAND's headers.
#pragma once

#include "../platform/runtime.hpp"

#undef USE_DEVICE_DISPATCH
#define USE_DEVICE_DISPATCH 1
#undef TUNE_ARCH
#define TUNE_ARCH gfx942

// Only config_types.hpp may see `__gfx942__`. These headers would use AMD instructions if they saw
// it, so they are included first.
#include "rng/common.hpp"
#include "rocrand/rocrand.h"

namespace tune::rocrand {

struct PretendedProperties {
    const char* gcnArchName = "gfx942:sramecc+:xnack-";
};

}  // namespace tune::rocrand

#pragma push_macro("hipDeviceProp_t")
#pragma push_macro("hipGetDeviceProperties")
#undef hipDeviceProp_t
#undef hipGetDeviceProperties
#define hipDeviceProp_t ::tune::rocrand::PretendedProperties
#define hipGetDeviceProperties(properties, device) hipSuccess
#define hipGetStreamDeviceId(stream) 0
#define __gfx942__ 1

#include "rng/config_types.hpp"

#undef __gfx942__
#undef hipGetStreamDeviceId
#pragma pop_macro("hipGetDeviceProperties")
#pragma pop_macro("hipDeviceProp_t")
