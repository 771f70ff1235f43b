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

}  // extern "C"
