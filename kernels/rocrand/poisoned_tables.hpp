// Fills the memory of rocRAND's Poisson tables as it is allocated. A read past a table's end then
// gives the same wild value in every run. Include it before any of rocRAND's headers.
#pragma once

#include <malloc.h>

#include <cstring>

#include "../platform/runtime.hpp"

namespace tune::rocrand {

// As a probability it is negative, and as a value it is far out of range.
constexpr unsigned char table_poison = 0xFE;

// On the host, the tables come from `new`. While this lives, glibc fills what it hands out.
struct PoisonedHeap {
    PoisonedHeap() { mallopt(M_PERTURB, table_poison ^ 0xFF); }
    ~PoisonedHeap() { mallopt(M_PERTURB, 0); }
};

}  // namespace tune::rocrand

// A device's tables are whole copies of pinned host memory.
#if !defined(TUNE_ROCRAND_ON_HOST)
namespace tune::rocrand {

template <class T, class... Flags>
hipError_t poisoned_host_malloc(T** memory, size_t bytes, Flags... flags) {
    const hipError_t error = hipHostMalloc(memory, bytes, flags...);
    if (error == hipSuccess) std::memset(*memory, table_poison, bytes);
    return error;
}

}  // namespace tune::rocrand

#undef hipHostMalloc
#define hipHostMalloc ::tune::rocrand::poisoned_host_malloc
#endif
