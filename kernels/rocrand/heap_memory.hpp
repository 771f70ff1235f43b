// Records the memory that rocRAND allocates with `new`, and exports the total that it holds.
//
// Libraries are linked with -Bsymbolic and loaded with RTLD_LOCAL, so these operators serve only
// the library that defines them. Include this in exactly one of its files.
#pragma once

#include <cstdlib>
#include <new>

#include "../platform/stub_control.hpp"
#include "ledger.hpp"

namespace tune::rocrand {

enum class New { object, array, nothrow_array };

// rocRAND expects a `new` to fail only if it does not throw. A generator's state is allocated that
// way, so an array as large as a state is made to fail in either form.
inline bool is_expected_to_fail(New form, size_t bytes) {
    return form == New::nothrow_array || (form == New::array && bytes >= 1 << 20);
}

inline void* recorded_new(New form, size_t bytes,
                          size_t alignment = alignof(std::max_align_t)) noexcept {
    if (const stub::Control* control = &tune_stub_control; control && control->allocate) {
        using stub::Call;
        const auto kind = is_expected_to_fail(form, bytes) ? Call::allocation : Call::other;
        if (control->should_fail && control->should_fail({kind, "new[]", bytes})) return nullptr;
        return control->allocate(bytes, alignment, form == New::object);
    }
    void* memory = nullptr;
    if (posix_memalign(&memory, alignment, bytes ? bytes : 1) == 0) ledger.add(memory, bytes);
    return memory;
}

inline void* new_or_throw(New form, size_t bytes) {
    if (void* memory = recorded_new(form, bytes)) return memory;
    throw std::bad_alloc();
}

inline void recorded_delete(void* memory) noexcept {
    const stub::Control* control = &tune_stub_control;
    if (control && control->release && control->release(memory)) return;
    ledger.remove(memory);
    std::free(memory);
}

}  // namespace tune::rocrand

#if !defined(__HIP_DEVICE_COMPILE__)
void* operator new(size_t bytes) {
    return tune::rocrand::new_or_throw(tune::rocrand::New::object, bytes);
}
void* operator new[](size_t bytes) {
    return tune::rocrand::new_or_throw(tune::rocrand::New::array, bytes);
}
void* operator new[](size_t bytes, const std::nothrow_t&) noexcept {
    return tune::rocrand::recorded_new(tune::rocrand::New::nothrow_array, bytes);
}
void* operator new[](size_t bytes, std::align_val_t alignment, const std::nothrow_t&) noexcept {
    return tune::rocrand::recorded_new(tune::rocrand::New::nothrow_array, bytes, size_t(alignment));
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
