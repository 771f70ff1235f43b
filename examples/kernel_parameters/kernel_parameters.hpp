// Gives rocRAND's kernels the values of their tuned parameters. add_parameters.py copies this file
// into library/src/rng.
#pragma once

#include "config_types.hpp"

namespace rocrand_impl::host::parameters
{

// Defines `name<Provider, T, IsDynamic, Arch>(macro)`, the value of one parameter for one kernel.
//
// The value comes from `function` in the generator's config header if the kernel is rocRAND's own,
// is for the dynamic ordering, and the header has that function. Otherwise it is `macro`. A search
// builds the kernel with a provider of its own, so there the macro always counts.
#define ROCRAND_KERNEL_PARAMETER(name, function)                                                 \
    template<class Provider, class T, target_arch Arch, class = void>                            \
    struct name##_in_header                                                                      \
    {                                                                                            \
        static constexpr bool         exists = false;                                            \
        static constexpr unsigned int value  = 0;                                                \
    };                                                                                           \
                                                                                                 \
    template<rocrand_rng_type Type, class T, target_arch Arch>                                   \
    struct name##_in_header<default_config_provider<Type>, T, Arch,                              \
                            decltype(void(generator_config_selector<Type, T>::function(Arch)))>  \
    {                                                                                            \
        static constexpr bool         exists = true;                                             \
        static constexpr unsigned int value = generator_config_selector<Type, T>::function(Arch); \
    };                                                                                           \
                                                                                                 \
    template<class Provider, class T, bool IsDynamic, target_arch Arch>                          \
    __host__ __device__ constexpr unsigned int name(const unsigned int macro)                    \
    {                                                                                            \
        using in_header = name##_in_header<Provider, T, Arch>;                                   \
        return IsDynamic && in_header::exists ? in_header::value : macro;                        \
    }

// A config header names each function after the macro: `get_` and the macro in lower case.
ROCRAND_KERNEL_PARAMETER(unroll, get_unroll)
ROCRAND_KERNEL_PARAMETER(streaming, get_streaming)
ROCRAND_KERNEL_PARAMETER(early, get_early)

#if defined(__CUDA_ARCH__) || defined(__HIP_DEVICE_COMPILE__)

template<class Word>
__device__ __forceinline__ void stream_word(void* address, const void* source)
{
    Word word;
    memcpy(&word, source, sizeof(word));
    #if defined(__CUDA_ARCH__)
    __stcs(static_cast<Word*>(address), word);
    #else
    __builtin_nontemporal_store(word, static_cast<Word*>(address));
    #endif
}

    #if defined(__CUDA_ARCH__)
using word128 = uint4;
    #else
using word128 = unsigned int __attribute__((ext_vector_type(4)));
    #endif

#endif

// Stores one vector of output. A streaming store tells the GPU that it need not keep the data in
// its caches. The host, and a vector of any other size, use an ordinary store.
template<bool Streaming, class Vector>
__host__ __device__ __forceinline__ void store(Vector& destination, const Vector& value)
{
#if defined(__CUDA_ARCH__) || defined(__HIP_DEVICE_COMPILE__)
    if constexpr(Streaming && sizeof(Vector) == 16)
        stream_word<word128>(&destination, &value);
    else if constexpr(Streaming && sizeof(Vector) == 8)
        stream_word<unsigned long long>(&destination, &value);
    else if constexpr(Streaming && sizeof(Vector) == 4)
        stream_word<unsigned int>(&destination, &value);
    else
#endif
        destination = value;
}

} // namespace rocrand_impl::host::parameters
