// Implements the part of the HIP runtime that we use, for a plain C++ compiler. Every call is
// synchronous, so streams have no effect and an event is a reading of the clock.
#pragma once

#include <chrono>
#include <cstdlib>
#include <cstring>

enum hipError_t { hipSuccess, hipErrorOutOfMemory };
enum hipMemcpyKind { hipMemcpyHostToDevice, hipMemcpyDeviceToHost, hipMemcpyDeviceToDevice };
using hipStream_t = struct CpuStream*;
using hipEvent_t = std::chrono::steady_clock::time_point*;
constexpr unsigned hipStreamNonBlocking = 1, hipEventDisableSystemFence = 1;

inline const char* hipGetErrorString(hipError_t error) {
    return error == hipSuccess ? "no error" : "out of memory";
}
inline hipError_t hipGetLastError() { return hipSuccess; }
inline hipError_t hipSetDevice(int) { return hipSuccess; }
inline hipError_t hipDeviceSynchronize() { return hipSuccess; }

inline hipError_t hipMalloc(void** memory, std::size_t bytes) {
    constexpr std::size_t gpu_alignment = 256;
    return posix_memalign(memory, gpu_alignment, bytes ? bytes : 1) ? hipErrorOutOfMemory
                                                                    : hipSuccess;
}
inline hipError_t hipFree(void* memory) {
    std::free(memory);
    return hipSuccess;
}
inline hipError_t hipMemcpy(void* to, const void* from, std::size_t bytes, hipMemcpyKind) {
    std::memcpy(to, from, bytes);
    return hipSuccess;
}
inline hipError_t hipMemcpyAsync(void* to, const void* from, std::size_t bytes, hipMemcpyKind kind,
                                 hipStream_t) {
    return hipMemcpy(to, from, bytes, kind);
}
inline hipError_t hipMemsetAsync(void* to, int value, std::size_t bytes, hipStream_t) {
    std::memset(to, value, bytes);
    return hipSuccess;
}

inline hipError_t hipStreamCreateWithFlags(hipStream_t* stream, unsigned) {
    *stream = nullptr;
    return hipSuccess;
}
inline hipError_t hipStreamSynchronize(hipStream_t) { return hipSuccess; }
inline hipError_t hipStreamWaitEvent(hipStream_t, hipEvent_t, unsigned) { return hipSuccess; }

inline hipError_t hipEventCreate(hipEvent_t* event) {
    *event = new std::chrono::steady_clock::time_point;
    return hipSuccess;
}
inline hipError_t hipEventCreateWithFlags(hipEvent_t* event, unsigned) {
    return hipEventCreate(event);
}
inline hipError_t hipEventDestroy(hipEvent_t event) {
    delete event;
    return hipSuccess;
}
inline hipError_t hipEventRecord(hipEvent_t event, hipStream_t) {
    *event = std::chrono::steady_clock::now();
    return hipSuccess;
}
inline hipError_t hipEventElapsedTime(float* ms, hipEvent_t start, hipEvent_t stop) {
    *ms = std::chrono::duration<float, std::milli>(*stop - *start).count();
    return hipSuccess;
}
