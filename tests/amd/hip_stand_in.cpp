// A stand-in for libamdhip64 with one gfx942. It runs no kernel and gives no time: it appends each
// launch to the file $STAND_IN_LAUNCHES, which hip_stand_in.py holds against the code objects.
#include <dlfcn.h>
#include <hip/hip_runtime_api.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <string>

namespace {

constexpr size_t memory_bytes = size_t{192} << 30;

struct Kernel {
    std::string library, name;
};

// Libraries register their kernels while they load, and this is never destroyed before them.
std::map<const void*, Kernel>& kernels() {
    static auto* known = new std::map<const void*, Kernel>;
    return *known;
}

thread_local struct {
    dim3 grid, block;
    size_t shared_bytes;
    hipStream_t stream;
} configuration;

thread_local hipError_t last_error = hipSuccess;

hipError_t fail(hipError_t error) { return last_error = error; }

template <class Handle>
hipError_t create(Handle* handle, unsigned flags) {
    *handle = reinterpret_cast<Handle>(new unsigned(flags));
    return hipSuccess;
}

}  // namespace

extern "C" {

// What clang's generated code calls.

void** __hipRegisterFatBinary(const void* code) { return new void*(const_cast<void*>(code)); }
void __hipUnregisterFatBinary(void** module) { delete module; }
void __hipRegisterVar(void**, void*, char*, char*, int, size_t, int, int) {}

void __hipRegisterFunction(void** module, const void* handle, char*, const char* name, unsigned,
                           void*, void*, void*, void*, int*) {
    Dl_info library;
    if (dladdr(*module, &library)) kernels()[handle] = {library.dli_fname, name};
}

hipError_t __hipPushCallConfiguration(dim3 grid, dim3 block, size_t bytes, hipStream_t stream) {
    configuration = {grid, block, bytes, stream};
    return hipSuccess;
}

hipError_t __hipPopCallConfiguration(dim3* grid, dim3* block, size_t* bytes, hipStream_t* stream) {
    *grid = configuration.grid;
    *block = configuration.block;
    *bytes = configuration.shared_bytes;
    *stream = configuration.stream;
    return hipSuccess;
}

hipError_t hipLaunchKernel(const void* handle, dim3 grid, dim3 block, void**, size_t, hipStream_t) {
    static FILE* const log = std::fopen(std::getenv("STAND_IN_LAUNCHES"), "a");
    const auto found = kernels().find(handle);
    const Kernel kernel = found == kernels().end() ? Kernel{"", "unregistered"} : found->second;
    std::fprintf(log, "%s\t%s\t%u\t%zu\n", kernel.library.c_str(), kernel.name.c_str(),
                 block.x * block.y * block.z, size_t{grid.x} * grid.y * grid.z);
    std::fflush(log);  // the worker is killed, not ended
    return hipSuccess;
}

// The device.

hipError_t hipGetDeviceCount(int* count) {
    *count = 1;
    return hipSuccess;
}

hipError_t hipGetDevice(int* device) {
    *device = 0;
    return hipSuccess;
}

hipError_t hipSetDevice(int device) { return device ? fail(hipErrorInvalidDevice) : hipSuccess; }
int hipGetStreamDeviceId(hipStream_t) { return 0; }

hipError_t hipGetDeviceProperties(hipDeviceProp_t* properties, int device) {
    *properties = {};
    std::strcpy(properties->name, "HIP stand-in");
    std::strcpy(properties->gcnArchName, "gfx942:sramecc+:xnack-");
    properties->totalGlobalMem = memory_bytes;
    properties->multiProcessorCount = 304;
    properties->warpSize = 64;
    properties->maxThreadsPerBlock = 1024;
    properties->l2CacheSize = 4 << 20;
    properties->pciDomainID = 0xffff;  // so that no real card's sensor or lock is taken for it
    properties->pciBusID = 0xc1;
    return hipSetDevice(device);
}

hipError_t hipRuntimeGetVersion(int* version) {
    *version = HIP_VERSION;
    return hipSuccess;
}

// Memory, which is the host's.

hipError_t hipMemGetInfo(size_t* free, size_t* total) {
    *free = *total = memory_bytes;
    return hipSuccess;
}

hipError_t hipMalloc(void** memory, size_t bytes) {
    constexpr size_t alignment = 256;
    return posix_memalign(memory, alignment, bytes) ? fail(hipErrorOutOfMemory) : hipSuccess;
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

hipError_t hipMemcpyAsync(void* to, const void* from, size_t bytes, hipMemcpyKind kind,
                          hipStream_t) {
    return hipMemcpy(to, from, bytes, kind);
}

hipError_t hipMemset(void* to, int value, size_t bytes) {
    std::memset(to, value, bytes);
    return hipSuccess;
}

hipError_t hipMemsetAsync(void* to, int value, size_t bytes, hipStream_t) {
    return hipMemset(to, value, bytes);
}

// Streams and events. All work is done at once, so there is nothing to wait for.

hipError_t hipStreamCreateWithFlags(hipStream_t* stream, unsigned flags) {
    return create(stream, flags);
}

hipError_t hipStreamGetFlags(hipStream_t stream, unsigned* flags) {
    *flags = stream ? *reinterpret_cast<unsigned*>(stream) : 0;
    return hipSuccess;
}

hipError_t hipStreamIsCapturing(hipStream_t, hipStreamCaptureStatus* status) {
    *status = hipStreamCaptureStatusNone;
    return hipSuccess;
}

hipError_t hipLaunchHostFunc(hipStream_t, hipHostFn_t function, void* argument) {
    function(argument);
    return hipSuccess;
}

hipError_t hipEventCreateWithFlags(hipEvent_t* event, unsigned flags) {
    return create(event, flags);
}

hipError_t hipEventCreate(hipEvent_t* event) { return create(event, 0); }
hipError_t hipEventDestroy(hipEvent_t) { return hipSuccess; }
hipError_t hipEventRecord(hipEvent_t, hipStream_t) { return hipSuccess; }
hipError_t hipEventSynchronize(hipEvent_t) { return hipSuccess; }
hipError_t hipStreamWaitEvent(hipStream_t, hipEvent_t, unsigned) { return hipSuccess; }
hipError_t hipStreamSynchronize(hipStream_t) { return hipSuccess; }
hipError_t hipDeviceSynchronize() { return hipSuccess; }

hipError_t hipEventElapsedTime(float*, hipEvent_t, hipEvent_t) {
    return fail(hipErrorNotSupported);
}

// Errors.

hipError_t hipGetLastError() {
    const hipError_t error = last_error;
    last_error = hipSuccess;
    return error;
}

const char* hipGetErrorString(hipError_t error) {
    return error == hipErrorNotSupported ? "the stand-in gives no times" : "the stand-in refused";
}

const char* hipGetErrorName(hipError_t error) { return hipGetErrorString(error); }

}  // extern "C"
