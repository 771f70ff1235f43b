// Counts the device memory that rocRAND takes. Include it before any of rocRAND's headers.
#pragma once

#include <vector>

#include "../platform/runtime.hpp"

namespace tune::rocrand {

struct Allocation {
    void* memory;
    size_t bytes;
};
inline std::vector<Allocation> allocations;

template <class T>
hipError_t counted_malloc(T** memory, size_t bytes) {
    const hipError_t error = hipMalloc(memory, bytes);
    if (error == hipSuccess) {
        allocations.push_back({*memory, bytes});
        allocated_bytes += bytes;
    }
    return error;
}

inline hipError_t counted_free(void* memory) {
    for (Allocation& allocation : allocations) {
        if (allocation.memory != memory) continue;
        allocated_bytes -= allocation.bytes;
        allocation = allocations.back();
        allocations.pop_back();
        break;
    }
    return hipFree(memory);
}

}  // namespace tune::rocrand

#undef hipMalloc
#undef hipFree
#define hipMalloc ::tune::rocrand::counted_malloc
#define hipFree ::tune::rocrand::counted_free
