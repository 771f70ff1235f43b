// Calls rocRAND's device API from plain C++, as an application's host code does when g++ builds it.
//
// The object is linked into the device API's adapter, and checks/device_on_host.py compares the
// values of the two. It is compiled with -fwhole-program, so that the linker cannot replace any of
// its inline functions with the copy from another compiler.
#pragma once

#include <hip/hip_runtime.h>  // The tables of ROCm 7 use `__device__` without including this.

#include <cstring>

#include "rocrand/rocrand_kernel.h"

#define TUNE_DEVICE inline
#define TUNE_EXPORT extern "C" __attribute__((visibility("default"), externally_visible))

namespace tune {
using u32 = unsigned int;
using u64 = unsigned long long;
}  // namespace tune

#include "device_moves.hpp"

// Defines the one state, and the function that moves it.
#define TUNE_HOST_STATE(State, Word, skips)                                                      \
    static State state;                                                                          \
    TUNE_EXPORT const char* tune_host_move(tune::rocrand::Move move, tune::u64 seed,             \
                                           tune::u64 stream, tune::u64 offset) {                 \
        const Word *vectors = nullptr, *constants = nullptr;                                     \
        if (tune::rocrand::is_sobol<State> &&                                                    \
            tune::rocrand::find_sobol_tables<State>(&vectors, &constants)) {                     \
            return "rocRAND gave no direction vectors";                                          \
        }                                                                                        \
        tune::rocrand::Mover<State, Word, skips>{&state, vectors, constants, move,               \
                                                 seed,   stream,  offset}(0);                    \
        return nullptr;                                                                          \
    }

// Defines `tune_host_<function>`, which fills `output` with `count` values of that function.
#define TUNE_HOST_FUNCTION(function, T, form, ...)                                               \
    TUNE_EXPORT const char* tune_host_##function(T* output, tune::u64 count, double location,    \
                                                 double scale,                                   \
                                                 rocrand_discrete_distribution table) {          \
        for (tune::u64 first = 0; first + form <= count; first += form) {                        \
            tune::rocrand::store(function(__VA_ARGS__), output + first);                         \
        }                                                                                        \
        return nullptr;                                                                          \
    }

namespace tune::rocrand {
// Stores a number, or each element of a vector.
template <class Drawn, class T>
void store(Drawn drawn, T* output) {
    if constexpr (std::is_arithmetic_v<Drawn>) *output = static_cast<T>(drawn);
    else std::memcpy(output, &drawn, sizeof drawn);
}
}  // namespace tune::rocrand

#define TUNE_DEVICE_uniform(function, T, form) TUNE_HOST_FUNCTION(function, T, form, &state)
#define TUNE_DEVICE_normal(function, T, form) TUNE_HOST_FUNCTION(function, T, form, &state)
#define TUNE_DEVICE_log_normal(function, T, form) \
    TUNE_HOST_FUNCTION(function, T, form, &state, static_cast<T>(location), static_cast<T>(scale))
#define TUNE_DEVICE_poisson(function, T, form) \
    TUNE_HOST_FUNCTION(function, T, form, &state, location)
#define TUNE_DEVICE_discrete(function, T, form) TUNE_HOST_FUNCTION(function, T, form, &state, table)
