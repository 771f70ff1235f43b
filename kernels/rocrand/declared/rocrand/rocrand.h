// Declares the part of rocRAND's C API that c_api.hpp and application/ call. The first uses it for
// a built library that came without its headers.
#pragma once

#include <hip/hip_fp16.h>
#include <hip/hip_runtime.h>

using rocrand_generator = struct rocrand_generator_base_type*;
using rocrand_discrete_distribution = struct rocrand_discrete_distribution_st*;

enum rocrand_status : int {
    ROCRAND_STATUS_SUCCESS = 0,
    ROCRAND_STATUS_ALLOCATION_FAILED = 102,
    ROCRAND_STATUS_LAUNCH_FAILURE = 107,
    ROCRAND_STATUS_INTERNAL_ERROR = 108,
};
enum rocrand_rng_type : int { ROCRAND_RNG_QUASI_DEFAULT = 500 };
enum rocrand_ordering : int { ROCRAND_ORDERING_PSEUDO_DYNAMIC = 104 };

#define TUNE_DECLARE(name, ...) \
    extern "C" __attribute__((visibility("default"))) rocrand_status rocrand_##name(__VA_ARGS__)
#define TUNE_DECLARE_FILL(name, T, ...) \
    TUNE_DECLARE(generate##name, rocrand_generator, T*, size_t, ##__VA_ARGS__)
#define TUNE_DECLARE_REALS(ending, T)             \
    TUNE_DECLARE_FILL(_uniform##ending, T);       \
    TUNE_DECLARE_FILL(_normal##ending, T, T, T);  \
    TUNE_DECLARE_FILL(_log_normal##ending, T, T, T)

TUNE_DECLARE(create_generator, rocrand_generator*, rocrand_rng_type);
TUNE_DECLARE(create_generator_host, rocrand_generator*, rocrand_rng_type);
TUNE_DECLARE(create_generator_host_blocking, rocrand_generator*, rocrand_rng_type);
TUNE_DECLARE(initialize_generator, rocrand_generator);
TUNE_DECLARE(destroy_generator, rocrand_generator);

TUNE_DECLARE(set_seed, rocrand_generator, unsigned long long);
TUNE_DECLARE(set_seed_uint4, rocrand_generator, uint4);
TUNE_DECLARE(set_offset, rocrand_generator, unsigned long long);
TUNE_DECLARE(set_ordering, rocrand_generator, rocrand_ordering);
TUNE_DECLARE(set_stream, rocrand_generator, hipStream_t);
TUNE_DECLARE(set_quasi_random_generator_dimensions, rocrand_generator, unsigned);

TUNE_DECLARE(create_poisson_distribution, double, rocrand_discrete_distribution*);
TUNE_DECLARE(create_discrete_distribution, const double*, unsigned, unsigned,
             rocrand_discrete_distribution*);
TUNE_DECLARE(destroy_discrete_distribution, rocrand_discrete_distribution);

TUNE_DECLARE_FILL(_char, unsigned char);
TUNE_DECLARE_FILL(_short, unsigned short);
TUNE_DECLARE_FILL(, unsigned);
TUNE_DECLARE_FILL(_long_long, unsigned long long);
TUNE_DECLARE_FILL(_poisson, unsigned, double);
TUNE_DECLARE_REALS(_half, __half);
TUNE_DECLARE_REALS(, float);
TUNE_DECLARE_REALS(_double, double);
