// Records the memory that rocRAND allocates with `new`, and exports the total that it holds.
//
// Libraries are linked with -Bsymbolic and loaded with RTLD_LOCAL, so these operators serve only
// the library that defines them. Include this in exactly one of its files.
#pragma once

#include <cstdlib>
#include <new>

#include "ledger.hpp"

namespace tune::rocrand {

inline void* recorded_new(size_t bytes, size_t alignment = alignof(std::max_align_t)) noexcept {
    void* memory = nullptr;
    if (posix_memalign(&memory, alignment, bytes ? bytes : 1) == 0) ledger.add(memory, bytes);
    return memory;
}

inline void recorded_delete(void* memory) noexcept {
    ledger.remove(memory);
    std::free(memory);
}

}  // namespace tune::rocrand

#if !defined(__HIP_DEVICE_COMPILE__)
void* operator new(size_t bytes) {
    if (void* memory = tune::rocrand::recorded_new(bytes)) return memory;
    throw std::bad_alloc();
}
void* operator new[](size_t bytes) { return operator new(bytes); }
void* operator new[](size_t bytes, const std::nothrow_t&) noexcept {
    return tune::rocrand::recorded_new(bytes);
}
void* operator new[](size_t bytes, std::align_val_t alignment, const std::nothrow_t&) noexcept {
    return tune::rocrand::recorded_new(bytes, size_t(alignment));
}
void operator delete(void* memory) noexcept { tune::rocrand::recorded_delete(memory); }
void operator delete(void* memory, size_t) noexcept { operator delete(memory); }
void operator delete[](void* memory) noexcept { operator delete(memory); }
void operator delete[](void* memory, size_t) noexcept { operator delete(memory); }
void operator delete[](void* memory, std::align_val_t) noexcept { operator delete(memory); }
#endif

// A library that is already built cannot be linked with `--wrap`, so the stub runtime counts for it.
#if defined(TUNE_BUILT_LIBRARY)
extern "C" tune::u64 tune_stub_allocated_bytes();
#endif

TUNE_EXPORT tune::Error tune_held_bytes(tune::u64* bytes) {
    return tune::guarded([&] {
        *bytes = tune::rocrand::ledger.total_bytes();
#if defined(TUNE_BUILT_LIBRARY)
        *bytes += tune_stub_allocated_bytes();
#endif
    });
}
