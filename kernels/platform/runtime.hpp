// Provides the HIP runtime on every platform, and the few names that all our device code shares.
//
// A plain C++ compiler gets cpu.hpp, and nvcc gets our map from HIP to CUDA.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <stdexcept>
#include <string>
#include <utility>

#if !defined(TUNE_CPU) && !defined(__HIP__) && !defined(__CUDACC__)
#define TUNE_CPU
#endif

#if defined(TUNE_CPU)
#include "cpu.hpp"
#define TUNE_DEVICE inline __attribute__((always_inline))
#define TUNE_ANYWHERE inline __attribute__((always_inline))
#else
// On NVIDIA's platform, hipcc calls nvcc and brings its own map.
#if defined(__HIP__) || defined(__HIP_PLATFORM_NVIDIA__)
#include <hip/hip_fp16.h>
#include <hip/hip_runtime.h>
#else
#include "cuda/hip/hip_runtime.h"
#endif
#define TUNE_DEVICE __device__ __forceinline__
#define TUNE_ANYWHERE __host__ __device__ __forceinline__
#endif

#define TUNE_EXPORT extern "C" __attribute__((visibility("default")))

namespace tune {

using std::size_t;
using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned int;
using u64 = unsigned long long;

// Stores an IEEE binary16 value, for which plain C++ has no type.
struct Half {
    u16 bits;
};

inline void check(hipError_t error, const char* what) {
    if (error != hipSuccess) {
        throw std::runtime_error(std::string(what) + ": " + hipGetErrorString(error));
    }
}

// Counts the bytes of device memory that this library's generators hold.
inline std::atomic<u64> allocated_bytes{0};

// Owns an array in device memory, and frees it on destruction.
template <class T>
class DeviceArray {
public:
    explicit DeviceArray(size_t count) : bytes_(count * sizeof(T)) {
        if (count > SIZE_MAX / sizeof(T)) throw std::length_error("DeviceArray: too many values");
        check(hipMalloc(reinterpret_cast<void**>(&data_), bytes_), "hipMalloc");
        allocated_bytes += bytes_;
    }
    // It cannot be copied. A move leaves `other` empty.
    DeviceArray(DeviceArray&& other) noexcept
        : bytes_(std::exchange(other.bytes_, 0)), data_(std::exchange(other.data_, nullptr)) {}
    DeviceArray& operator=(DeviceArray other) noexcept {
        std::swap(bytes_, other.bytes_);
        std::swap(data_, other.data_);
        return *this;
    }
    ~DeviceArray() {
        (void)hipFree(data_);
        allocated_bytes -= bytes_;
    }

    T* data() const { return data_; }
    size_t size() const { return bytes_ / sizeof(T); }

private:
    size_t bytes_;
    T* data_ = nullptr;
};

}  // namespace tune
