// Lets a test application control the stub HIP runtime and the library's `new`. With the default
// values, which every other user of the stub keeps, none of this has any effect.
#pragma once

#include <cstddef>
#include <cstdint>

namespace tune::stub {

// A call of the runtime, or of `new`, that is about to be made.
struct Call {
    enum Kind { allocation, kernel, host_function, other } kind;
    const char* name;
    std::size_t bytes = 0;       // An allocation has this size.
    const void* code = nullptr;  // A kernel has this address, and these dimensions.
    std::uint64_t threads = 0, blocks = 0;
};

struct Control {
    bool defers_work = false;    // Streams hold their work back, even where no kernels run.
    bool skips_kernels = false;  // The emulator accepts any kernel, and does not run it.

    // If these are given, there is one device of each architecture.
    const char* const* architectures = nullptr;
    int device_count = 1;

    // This sees each call before it is made, and may make it fail.
    bool (*should_fail)(const Call& call) = nullptr;

    // These replace the heap. `release` returns false for memory that `allocate` did not give.
    // Single objects are marked, because the stub's and the C++ library's own are among them.
    void* (*allocate)(std::size_t bytes, std::size_t alignment, bool is_single_object) = nullptr;
    bool (*release)(void* memory) = nullptr;
};

}  // namespace tune::stub

// Its address is null in a library that runs on a real GPU.
extern "C" __attribute__((weak, visibility("default"))) tune::stub::Control tune_stub_control;
