// The HIP calls that rocRAND makes, for a machine with no HIP runtime.
//
// Memory is the host's, and a host function runs at once. A kernel does not run at all. While a log
// is open, it notes each piece of work with its stream, and each call that would wait for a device.
#pragma once

#include <hip/hip_runtime.h>

#include <cstdio>
#include <cstring>
#include <new>

#include "../platform/runtime.hpp"

namespace tune::rocrand {

constexpr std::align_val_t alignment{256};  // as on a GPU

inline char work_log[1 << 16];
inline int logged_bytes = -1;  // while no log is open

inline hipError_t log_work(const char* kind, hipStream_t stream = nullptr) {
    if (logged_bytes >= 0 && logged_bytes + 64 < int{sizeof work_log}) {
        const u64 number = reinterpret_cast<u64>(stream);
        logged_bytes += std::snprintf(work_log + logged_bytes, 64, "%s %llu\n", kind, number);
    }
    return hipSuccess;
}

inline thread_local struct Configuration {
    dim3 grid, block;
    hipStream_t stream;
} launch;

}  // namespace tune::rocrand

TUNE_EXPORT void tune_open_log() { tune::rocrand::work_log[tune::rocrand::logged_bytes = 0] = 0; }

TUNE_EXPORT const char* tune_close_log() {
    tune::rocrand::logged_bytes = -1;
    return tune::rocrand::work_log;
}

// The device code that a host-only build lacks.
asm(".pushsection .rodata\n.globl __hip_fatbin\n.hidden __hip_fatbin\n__hip_fatbin: .quad 0\n"
    ".popsection");
#if __clang_major__ < 20  // which also expects these two, with an empty id at their end
asm(".set __hip_fatbin_, __hip_fatbin\n.local __hip_gpubin_handle_\n"
    ".comm __hip_gpubin_handle_, 8, 8");
#endif

extern "C" {

hipError_t hipDeviceSynchronize() { return tune::rocrand::log_work("hipDeviceSynchronize"); }
const char* hipGetErrorName(hipError_t) { return "hipErrorOutOfMemory"; }
const char* hipGetErrorString(hipError_t) { return "out of memory"; }

hipError_t hipMalloc(void** memory, size_t bytes) {
    (void)tune::rocrand::log_work("hipMalloc");
    // mt19937 asks for zero bytes here and hands them to delete[], which only null survives.
    *memory = bytes ? operator new[](bytes, tune::rocrand::alignment, std::nothrow) : nullptr;
    return *memory || !bytes ? hipSuccess : hipErrorOutOfMemory;
}

hipError_t hipFree(void* memory) {
    operator delete[](memory, tune::rocrand::alignment);
    return tune::rocrand::log_work("hipFree");
}

hipError_t hipHostMalloc(void** memory, size_t bytes, unsigned) { return hipMalloc(memory, bytes); }
hipError_t hipHostFree(void* memory) { return hipFree(memory); }

hipError_t hipMemcpy(void* to, const void* from, size_t bytes, hipMemcpyKind) {
    std::memcpy(to, from, bytes);
    return tune::rocrand::log_work("hipMemcpy");
}

hipError_t hipMemcpyAsync(void* to, const void* from, size_t bytes, hipMemcpyKind,
                          hipStream_t stream) {
    std::memcpy(to, from, bytes);
    return tune::rocrand::log_work("copy", stream);
}

hipError_t hipLaunchHostFunc(hipStream_t stream, hipHostFn_t function, void* argument) {
    function(argument);
    return tune::rocrand::log_work("function", stream);
}

hipError_t __hipPushCallConfiguration(dim3 grid, dim3 block, size_t, hipStream_t stream) {
    tune::rocrand::launch = {grid, block, stream};
    return hipSuccess;
}

hipError_t __hipPopCallConfiguration(dim3* grid, dim3* block, size_t*, hipStream_t* stream) {
    const auto& launch = tune::rocrand::launch;
    *grid = launch.grid, *block = launch.block, *stream = launch.stream;
    return hipSuccess;
}

tune::u64 tune_last_launch[3];  // its kernel, threads and blocks

hipError_t hipLaunchKernel(const void* kernel, dim3 grid, dim3 block, void**, size_t,
                           hipStream_t stream) {
    tune_last_launch[0] = reinterpret_cast<tune::u64>(kernel);
    tune_last_launch[1] = block.x * block.y * block.z;
    tune_last_launch[2] = tune::u64{grid.x} * grid.y * grid.z;
    return tune::rocrand::log_work("kernel", stream);
}

void** __hipRegisterFatBinary(const void*) { return nullptr; }
void __hipRegisterFunction() {}
void __hipRegisterVar() {}
void __hipUnregisterFatBinary(void**) {}

// From 7.2 on, every generator asks for its device's architecture. rocRAND takes a name that it
// does not know as `target_arch::unknown`.
hipError_t hipGetDevice(int* device) {
    *device = 0;
    return hipSuccess;
}

int hipGetStreamDeviceId(hipStream_t) { return 0; }

const char* tune_arch_name = "cpu";

hipError_t hipGetDeviceProperties(hipDeviceProp_t* properties, int) {
    *properties = {};
    std::strcpy(properties->gcnArchName, tune_arch_name);
    return hipSuccess;
}

// Generators that support hipGraph ask whether their work is being captured. Here it runs at once.
hipError_t hipStreamIsCapturing(hipStream_t, hipStreamCaptureStatus* status) {
    *status = hipStreamCaptureStatusNone;
    return hipSuccess;
}

hipError_t hipStreamGetFlags(hipStream_t, unsigned* flags) {
    *flags = hipStreamDefault;
    return hipSuccess;
}

hipError_t hipStreamSynchronize(hipStream_t) {
    return tune::rocrand::log_work("hipStreamSynchronize");
}

hipError_t hipGetLastError() { return hipSuccess; }

}  // extern "C"
