// What the stand-in for HIP's runtime needs in order to launch a kernel.
#pragma once

#include <hip/hip_runtime_api.h>

#include <functional>

namespace tune::emulator {

using Work = std::function<void()>;

constexpr size_t shared_memory_bytes = 64 << 10;

struct Launch {
    const void* code;  // what the library holds in the place of its GPU code
    const char* kernel;
    dim3 grid, block;
    size_t shared_bytes;
    void** arguments;
};

// Refuses a launch that a GPU would refuse. Otherwise `work` runs it, with the arguments copied.
hipError_t prepare(const Launch& launch, Work& work);

}  // namespace tune::emulator
