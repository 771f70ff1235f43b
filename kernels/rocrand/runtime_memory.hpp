// Records the memory that rocRAND allocates through the HIP or CUDA runtime.
//
// The library is linked with `--wrap` for these functions, so rocRAND's own files are compiled as
// they are. Include this in exactly one file of a library.
#pragma once

#include "ledger.hpp"

namespace tune::rocrand {

inline hipError_t record_device_memory(hipError_t error, void** memory, size_t bytes) {
    if (error == hipSuccess && *memory) {
        ledger.add(*memory, bytes);
        allocated_bytes += bytes;
    }
    return error;
}

// A device's Poisson tables are copies of whole pinned buffers. Filling those with poison makes a
// read past a table's end give the same value in every run.
inline hipError_t record_pinned_memory(hipError_t error, void** memory, size_t bytes) {
    if (error == hipSuccess && *memory) {
        ledger.add(*memory, bytes);
        std::memset(*memory, table_poison, bytes);
    }
    return error;
}

}  // namespace tune::rocrand

// Declares the runtime's function, and begins the definition of its replacement.
#define TUNE_WRAP(name, ...)                          \
    extern "C" hipError_t __real_##name(__VA_ARGS__); \
    extern "C" hipError_t __wrap_##name(__VA_ARGS__)

#define TUNE_WRAP_MEMORY(allocate, release, allocate_pinned, release_pinned)                   \
    TUNE_WRAP(allocate, void** memory, size_t bytes) {                                         \
        const hipError_t error = __real_##allocate(memory, bytes);                             \
        return tune::rocrand::record_device_memory(error, memory, bytes);                      \
    }                                                                                          \
    TUNE_WRAP(release, void* memory) {                                                         \
        tune::allocated_bytes -= tune::rocrand::ledger.remove(memory);                         \
        return __real_##release(memory);                                                       \
    }                                                                                          \
    TUNE_WRAP(allocate_pinned, void** memory, size_t bytes, unsigned flags) {                  \
        const hipError_t error = __real_##allocate_pinned(memory, bytes, flags);               \
        return tune::rocrand::record_pinned_memory(error, memory, bytes);                      \
    }                                                                                          \
    TUNE_WRAP(release_pinned, void* memory) {                                                  \
        tune::rocrand::ledger.remove(memory);                                                  \
        return __real_##release_pinned(memory);                                                \
    }

#if defined(__HIP__)
TUNE_WRAP_MEMORY(hipMalloc, hipFree, hipHostMalloc, hipHostFree)
#else
TUNE_WRAP_MEMORY(cudaMalloc, cudaFree, cudaHostAlloc, cudaFreeHost)

TUNE_WRAP(cudaMallocHost, void** memory, size_t bytes) {
    return tune::rocrand::record_pinned_memory(__real_cudaMallocHost(memory, bytes), memory, bytes);
}
#endif
