// Includes rocrand_kernel.h, and wraps each of its distribution functions in a common signature.
#pragma once

#include "c_calls.hpp"

// The library defines engines with the same names, whose states lack the saved normal values.
// Renaming the namespace keeps the two sets of definitions apart.
#define rocrand_device rocrand_device_of_program
#include "rocrand/rocrand_common.h"

#if defined(TUNE_ROCRAND_ON_HOST)
// mtgp32's functions exist only in device code. Here they run as a block of one thread, which
// produces a state's words in the same order as a larger block.
#undef __device__
#define __device__
#define __HIP_DEVICE_COMPILE__ 1
#define threadIdx dim3(0, 0, 0)
#define blockDim dim3(1, 1, 1)
#define __syncthreads()
#include "rocrand/rocrand_mtgp32.h"
#undef __HIP_DEVICE_COMPILE__
#undef threadIdx
#undef blockDim
#undef __syncthreads
#endif

#include "rocrand/rocrand_kernel.h"

namespace tune::rocrand {

struct Arguments {
    double location, scale;
    rocrand_discrete_distribution table;
    unsigned draws = 1;
};

// Describes the requests that a function serves. A function that draws from a discrete table serves
// Poisson requests while a table is set.
template <class T, Distribution D, unsigned Form, bool HasTable = false>
struct Serves {
    using Value = T;
    static constexpr Distribution distribution = D;
    static constexpr unsigned form = Form;
    static constexpr bool has_table = HasTable;
};

template <class T, class Vector>
TUNE_DEVICE void unpack(Vector drawn, T (&values)[1]) {
    values[0] = static_cast<T>(drawn);
}

template <class T, class Vector>
TUNE_DEVICE void unpack(Vector drawn, T (&values)[2]) {
    values[0] = drawn.x, values[1] = drawn.y;
}

template <class T, class Vector>
TUNE_DEVICE void unpack(Vector drawn, T (&values)[4]) {
    values[0] = drawn.x, values[1] = drawn.y, values[2] = drawn.z, values[3] = drawn.w;
}

}  // namespace tune::rocrand

// Defines a class that calls `function`. The variadic part is the function's argument list, which
// may use `state`, `given` and the type `T`.
#define TUNE_DEVICE_FUNCTION(function, Value, distribution, form, has_table, ...)               \
    struct call_##function                                                                      \
        : tune::rocrand::Serves<Value, tune::Distribution::distribution, form, has_table> {     \
        using T = Value;                                                                        \
        static TUNE_DEVICE void draw(State* state, const tune::rocrand::Arguments& given,       \
                                     T (&values)[form]) {                                       \
            tune::rocrand::unpack(::function(__VA_ARGS__), values);                             \
        }                                                                                       \
    };

#define TUNE_DEVICE_uniform(function, T, form) \
    TUNE_DEVICE_FUNCTION(function, T, uniform, form, false, state)
#define TUNE_DEVICE_normal(function, T, form) \
    TUNE_DEVICE_FUNCTION(function, T, normal, form, false, state)
#define TUNE_DEVICE_log_normal(function, T, form) \
    TUNE_DEVICE_FUNCTION(function, T, log_normal, form, false, state, \
                         static_cast<T>(given.location), static_cast<T>(given.scale))
#define TUNE_DEVICE_poisson(function, T, form) \
    TUNE_DEVICE_FUNCTION(function, T, poisson, form, false, state, given.location)
#define TUNE_DEVICE_discrete(function, T, form) \
    TUNE_DEVICE_FUNCTION(function, T, poisson, form, true, state, given.table)
