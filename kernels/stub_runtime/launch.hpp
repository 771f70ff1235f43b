// The part of the stub HIP runtime that differs between its uses: how a kernel is launched.
// emulator/launch.cpp runs kernels on the CPU, and no_kernels.cpp accepts them without running them.
#pragma once

#include <hip/hip_runtime_api.h>

#include <functional>

namespace tune::stub {

using Work = std::function<void()>;

constexpr size_t shared_memory_bytes = 64 << 10;

// Whether a stream holds its work back until the host waits for it. If not, work runs at once.
extern const bool defers_work;

struct Launch {
    const void* code;  // The device code that the library registered.
    const char* kernel;
    dim3 grid, block;
    size_t shared_bytes;
    void** arguments;
};

// Returns an error for a launch that a GPU would refuse. Otherwise it may set `work` to a function
// that runs the kernel with a copy of the arguments.
hipError_t prepare(const Launch& launch, Work& work);

}  // namespace tune::stub
