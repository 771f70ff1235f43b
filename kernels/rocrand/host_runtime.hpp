// The HIP calls that rocRAND makes even on its host system, for a machine with no HIP runtime.
#pragma once

#include <hip/hip_runtime.h>

#include <cstdlib>
#include <cstring>

extern "C" {

hipError_t hipDeviceSynchronize() { return hipSuccess; }
const char* hipGetErrorName(hipError_t) { return "hipErrorOutOfMemory"; }
const char* hipGetErrorString(hipError_t) { return "out of memory"; }

hipError_t hipMalloc(void** memory, size_t bytes) {
    // mt19937 asks for zero bytes here and hands them to delete[], which only null survives.
    *memory = bytes ? std::malloc(bytes) : nullptr;
    return *memory || !bytes ? hipSuccess : hipErrorOutOfMemory;
}

hipError_t hipFree(void* memory) {
    std::free(memory);
    return hipSuccess;
}

hipError_t hipHostMalloc(void** memory, size_t bytes, unsigned) { return hipMalloc(memory, bytes); }
hipError_t hipHostFree(void* memory) { return hipFree(memory); }

hipError_t hipMemcpy(void* to, const void* from, size_t bytes, hipMemcpyKind) {
    std::memcpy(to, from, bytes);
    return hipSuccess;
}

// From 7.2 on, every generator asks for its device's architecture. rocRAND takes a name that it
// does not know as `target_arch::unknown`.
hipError_t hipGetDevice(int* device) {
    *device = 0;
    return hipSuccess;
}

int hipGetStreamDeviceId(hipStream_t) { return 0; }

hipError_t hipGetDeviceProperties(hipDeviceProp_t* properties, int) {
    *properties = {};
    std::strcpy(properties->gcnArchName, "cpu");
    return hipSuccess;
}

// Generators that support hipGraph ask whether their work is being captured. Here it runs at once.
hipError_t hipStreamIsCapturing(hipStream_t, hipStreamCaptureStatus* status) {
    *status = hipStreamCaptureStatusNone;
    return hipSuccess;
}

hipError_t hipStreamSynchronize(hipStream_t) { return hipSuccess; }
hipError_t hipGetLastError() { return hipSuccess; }

}  // extern "C"
