// Helpers for calling rocRAND: they convert our types to its types, and error statuses to
// exceptions.
#pragma once

#include <type_traits>

#include "../platform/interface.hpp"
#include "rocrand/rocrand.h"

// Returns the bytes that one thread of the library's generator stores contiguously.
// subjects/rocrand/translation_units.py generates the definition.
extern "C" tune::u64 tune_lane_bytes(tune::Type type, tune::Distribution distribution);

namespace tune::rocrand {

template <class T>
using Native = std::conditional_t<std::is_same_v<T, Half>, __half, T>;

template <class T>
Native<T> to_native(double value) {
    if constexpr (std::is_same_v<T, Half>) {
        return __float2half(static_cast<float>(value));
    } else {
        return static_cast<T>(value);
    }
}

template <class T>
Native<T>* native(T* output) {
    return reinterpret_cast<Native<T>*>(output);
}

inline void check_status(rocrand_status status, const char* call) {
    if (status == ROCRAND_STATUS_SUCCESS) return;
    const char* meaning = status == ROCRAND_STATUS_LAUNCH_FAILURE      ? " (launch failure)"
                          : status == ROCRAND_STATUS_ALLOCATION_FAILED ? " (allocation failed)"
                          : status == ROCRAND_STATUS_INTERNAL_ERROR    ? " (internal error)"
                                                                       : "";
    throw std::runtime_error(std::string("rocRAND's ") + call + " returned status " +
                             std::to_string(static_cast<int>(status)) + meaning);
}

// Creates a device generator, or a host generator on a platform that cannot run kernels.
inline rocrand_status create_here(rocrand_generator* generator, rocrand_rng_type type) {
#if defined(TUNE_ROCRAND_ON_HOST)
    return rocrand_create_generator_host_blocking(generator, type);
#else
    return rocrand_create_generator(generator, type);
#endif
}

template <class T>
Layout library_layout(Distribution distribution, u64 threads) {
    const u64 lane_bytes = tune_lane_bytes(type_of<T>(), distribution);
    return {lane_bytes, lane_bytes * threads};
}

}  // namespace tune::rocrand
