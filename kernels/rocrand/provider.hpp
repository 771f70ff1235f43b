// Supplies a candidate config to rocRAND's generator templates, as their config provider.
#pragma once

#include "../platform/interface.hpp"
#include "one_arch.hpp"
#include "rng/config_types.hpp"

namespace tune::rocrand {

// Generators with different block counts share one library, so each sets this before every call.
inline thread_local unsigned current_blocks = 0;

#if defined(TUNE_BLOCKS)

template <unsigned Threads>
using Provider = rocrand_impl::host::static_config_provider<Threads, TUNE_BLOCKS>;

#else

template <unsigned Threads>
struct Provider {
    using Config = rocrand_impl::host::generator_config;

    // Later versions of rocRAND also pass the architecture. The block count here is a placeholder,
    // so a kernel that uses it gives different output from the build with TUNE_BLOCKS.
    template <class T, auto... Arch>
    __host__ __device__ static constexpr Config device_config(bool) {
        return {Threads, 1};
    }

    template <class T>
    static hipError_t host_config(hipStream_t, rocrand_ordering, Config& config) {
        config = {Threads, current_blocks};
        return hipSuccess;
    }
};

#endif

}  // namespace tune::rocrand
