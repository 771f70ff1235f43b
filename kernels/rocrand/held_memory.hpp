// Keeps account of all memory that the library takes: on the device, pinned, and from `new`.
// Include it before any of rocRAND's headers, and in only one file of a library.
#pragma once

#include <cstdlib>
#include <mutex>
#include <new>

#include "../platform/interface.hpp"

namespace tune::rocrand {

// A plain array, since a container would itself call `new`. A generator holds some ten blocks.
class Ledger {
public:
    void add(void* memory, size_t bytes) {
        const std::lock_guard lock(mutex_);
        if (count_ < capacity) blocks_[count_++] = {memory, bytes};
    }

    void remove(void* memory) {
        const std::lock_guard lock(mutex_);
        for (size_t k = count_; k-- > 0;) {
            if (blocks_[k].memory != memory) continue;
            blocks_[k] = blocks_[--count_];
            return;
        }
    }

    u64 bytes() {
        const std::lock_guard lock(mutex_);
        if (count_ == capacity) throw std::runtime_error("the library holds too many allocations");
        u64 sum = 0;
        for (size_t k = 0; k < count_; ++k) sum += blocks_[k].bytes;
        return sum;
    }

private:
    static constexpr size_t capacity = 1 << 16;
    struct {
        void* memory;
        size_t bytes;
    } blocks_[capacity]{};
    size_t count_ = 0;
    std::mutex mutex_;
};

inline Ledger ledger;

inline void* held_new(size_t bytes, size_t alignment = alignof(std::max_align_t)) noexcept {
    void* memory = nullptr;
    if (posix_memalign(&memory, alignment, bytes ? bytes : 1) == 0) ledger.add(memory, bytes);
    return memory;
}

inline void held_delete(void* memory) noexcept {
    ledger.remove(memory);
    std::free(memory);
}

}  // namespace tune::rocrand

// Our stand-in for HIP's runtime takes its memory from `new`.
#if !defined(TUNE_ROCRAND_ON_HOST)
namespace tune::rocrand {

template <class T>
hipError_t held_malloc(T** memory, size_t bytes) {
    const hipError_t error = hipMalloc(memory, bytes);
    if (error == hipSuccess && *memory) ledger.add(*memory, bytes);
    return error;
}

template <class T, class... Flags>
hipError_t held_host_malloc(T** memory, size_t bytes, Flags... flags) {
    const hipError_t error = hipHostMalloc(memory, bytes, flags...);
    if (error == hipSuccess && *memory) ledger.add(*memory, bytes);
    return error;
}

inline hipError_t held_free(void* memory) {
    ledger.remove(memory);
    return hipFree(memory);
}

inline hipError_t held_host_free(void* memory) {
    ledger.remove(memory);
    return hipHostFree(memory);
}

}  // namespace tune::rocrand

#undef hipMalloc
#undef hipHostMalloc
#undef hipFree
#undef hipHostFree
#define hipMalloc ::tune::rocrand::held_malloc
#define hipHostMalloc ::tune::rocrand::held_host_malloc
#define hipFree ::tune::rocrand::held_free
#define hipHostFree ::tune::rocrand::held_host_free
#endif

// Libraries are linked with -Bsymbolic and loaded apart, so these serve this one alone.
#if !defined(__HIP_DEVICE_COMPILE__)
void* operator new(size_t bytes) {
    if (void* memory = tune::rocrand::held_new(bytes)) return memory;
    throw std::bad_alloc();
}
void* operator new[](size_t bytes) { return operator new(bytes); }
void* operator new[](size_t bytes, const std::nothrow_t&) noexcept {
    return tune::rocrand::held_new(bytes);
}
void* operator new[](size_t bytes, std::align_val_t alignment, const std::nothrow_t&) noexcept {
    return tune::rocrand::held_new(bytes, size_t(alignment));
}
void operator delete[](void* memory, std::align_val_t) noexcept {
    tune::rocrand::held_delete(memory);
}
void operator delete(void* memory) noexcept { tune::rocrand::held_delete(memory); }
void operator delete(void* memory, size_t) noexcept { tune::rocrand::held_delete(memory); }
void operator delete[](void* memory) noexcept { tune::rocrand::held_delete(memory); }
void operator delete[](void* memory, size_t) noexcept { tune::rocrand::held_delete(memory); }
#endif

TUNE_EXPORT tune::Error tune_held_bytes(tune::u64* bytes) {
    return tune::guarded([&] { *bytes = tune::rocrand::ledger.bytes(); });
}
