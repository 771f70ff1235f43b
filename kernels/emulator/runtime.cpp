// A stand-in for libamdhip64, with one device of the architecture TUNE_GPU_NAME. Its memory is the
// host's, and it gives no times.
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <map>
#include <memory>
#include <mutex>
#include <utility>

#include "streams.hpp"

using namespace tune::emulator;

struct ihipStream_t {
    Queue& queue;
    unsigned flags;
};

struct ihipEvent_t {
    Mark mark;
};

struct ihipGraph {
    std::vector<Work> steps;
};

struct hipGraphExec : ihipGraph {};

namespace {

struct Registered {
    const void* code;
    const char* name;
};

struct State {
    std::recursive_mutex mutex;
    std::map<const void*, Registered> kernels;
    std::map<const char*, size_t, std::greater<>> allocations;
    Streams streams;
};

// Libraries call the runtime while they load and unload, so this is never destroyed.
State& state() {
    static auto* only = new State;
    return *only;
}

// What clang puts around a library's device code.
struct Wrapper {
    unsigned magic, version;
    const void* code;
};

thread_local struct {
    dim3 grid, block;
    size_t shared_bytes;
    hipStream_t stream;
} configuration;

thread_local hipError_t last_error = hipSuccess;

hipError_t fail(hipError_t error) { return last_error = error; }

Queue& queue_of(hipStream_t stream) {
    const bool is_default = !stream || stream == hipStreamPerThread;
    return is_default ? state().streams.default_queue() : stream->queue;
}

hipError_t enqueue(hipStream_t stream, Work work, Mark after = {}) {
    const std::lock_guard lock(state().mutex);
    Queue& queue = queue_of(stream);
    if (queue.capture) {
        queue.capture->push_back(std::move(work));
    } else {
        queue.steps.push_back({std::move(work), after});
    }
    return hipSuccess;
}

bool is_allocated_here(const void* memory) {
    const std::lock_guard lock(state().mutex);
    const auto* byte = static_cast<const char*>(memory);
    const auto found = state().allocations.lower_bound(byte);
    return found != state().allocations.end() && byte < found->first + found->second;
}

size_t bytes_of(int pages) { return sysconf(pages) * sysconf(_SC_PAGESIZE); }

}  // namespace

extern "C" {

// What clang's generated code calls.

void** __hipRegisterFatBinary(const Wrapper* wrapper) {
    return new void*(const_cast<void*>(wrapper->code));
}
void __hipUnregisterFatBinary(void** module) { delete module; }
void __hipRegisterVar(void**, void*, char*, char*, int, size_t, int, int) {}

void __hipRegisterFunction(void** module, const void* handle, char*, const char* name, unsigned,
                           void*, void*, void*, void*, int*) {
    const std::lock_guard lock(state().mutex);
    state().kernels[handle] = {*module, name};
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

hipError_t hipLaunchKernel(const void* handle, dim3 grid, dim3 block, void** arguments,
                           size_t shared_bytes, hipStream_t stream) {
    const std::lock_guard lock(state().mutex);
    const auto found = state().kernels.find(handle);
    if (found == state().kernels.end()) return fail(hipErrorInvalidDeviceFunction);
    const auto [code, name] = found->second;
    Work work;
    const hipError_t error = prepare({code, name, grid, block, shared_bytes, arguments}, work);
    return error == hipSuccess ? enqueue(stream, std::move(work)) : fail(error);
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
    std::strcpy(properties->gcnArchName, TUNE_GPU_NAME);
    properties->totalGlobalMem = bytes_of(_SC_PHYS_PAGES);
    properties->sharedMemPerBlock = shared_memory_bytes;
    properties->multiProcessorCount = TUNE_COMPUTE_UNITS;
    properties->warpSize = TUNE_WAVE_SIZE;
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

// Memory.

hipError_t hipMemGetInfo(size_t* free, size_t* total) {
    *free = bytes_of(_SC_AVPHYS_PAGES);
    *total = bytes_of(_SC_PHYS_PAGES);
    return hipSuccess;
}

hipError_t hipMalloc(void** memory, size_t bytes) {
    const std::lock_guard lock(state().mutex);
    constexpr size_t huge_page = 2 << 20;
    *memory = nullptr;
    if (bytes == 0) return hipSuccess;
    const bool is_large = bytes >= huge_page;
    if (posix_memalign(memory, is_large ? huge_page : 256, bytes)) return fail(hipErrorOutOfMemory);
    // A lane's stores lie a whole grid apart, so each would need another small page.
    if (is_large) madvise(*memory, bytes, MADV_HUGEPAGE);
    state().allocations[static_cast<char*>(*memory)] = bytes;
    return hipSuccess;
}

hipError_t hipFree(void* memory) {
    const std::lock_guard lock(state().mutex);
    if (!memory) return hipSuccess;
    state().streams.wait_for_all();
    if (!state().allocations.erase(static_cast<char*>(memory))) return fail(hipErrorInvalidValue);
    std::free(memory);
    return hipSuccess;
}

hipError_t hipHostMalloc(void** memory, size_t bytes, unsigned) { return hipMalloc(memory, bytes); }
hipError_t hipHostFree(void* memory) { return hipFree(memory); }

// As on a GPU, a copy from or to the program's own memory is over when the call returns.
hipError_t hipMemcpyAsync(void* to, const void* from, size_t bytes, hipMemcpyKind,
                          hipStream_t stream) {
    (void)enqueue(stream, [=] { std::memmove(to, from, bytes); });
    const bool may_wait = is_allocated_here(to) && is_allocated_here(from);
    return may_wait ? hipSuccess : hipStreamSynchronize(stream);
}

hipError_t hipMemcpy(void* to, const void* from, size_t bytes, hipMemcpyKind kind) {
    (void)hipMemcpyAsync(to, from, bytes, kind, nullptr);
    return hipStreamSynchronize(nullptr);
}

hipError_t hipMemsetAsync(void* to, int value, size_t bytes, hipStream_t stream) {
    return enqueue(stream, [=] { std::memset(to, value, bytes); });
}

hipError_t hipMemset(void* to, int value, size_t bytes) {
    (void)hipMemsetAsync(to, value, bytes, nullptr);
    return hipStreamSynchronize(nullptr);
}

// Streams. One that blocks shares the default stream's queue, which keeps every order it promises.

hipError_t hipStreamCreateWithFlags(hipStream_t* stream, unsigned flags) {
    const std::lock_guard lock(state().mutex);
    Streams& all = state().streams;
    Queue& queue = flags & hipStreamNonBlocking ? all.new_queue() : all.default_queue();
    *stream = new ihipStream_t{queue, flags};
    return hipSuccess;
}

hipError_t hipStreamCreate(hipStream_t* stream) { return hipStreamCreateWithFlags(stream, 0); }

hipError_t hipStreamDestroy(hipStream_t stream) {
    (void)hipStreamSynchronize(stream);
    delete stream;
    return hipSuccess;
}

hipError_t hipStreamGetFlags(hipStream_t stream, unsigned* flags) {
    *flags = stream && stream != hipStreamPerThread ? stream->flags : 0;
    return hipSuccess;
}

hipError_t hipLaunchHostFunc(hipStream_t stream, hipHostFn_t function, void* argument) {
    return enqueue(stream, [=] { function(argument); });
}

hipError_t hipStreamSynchronize(hipStream_t stream) {
    const std::lock_guard lock(state().mutex);
    if (queue_of(stream).capture) return fail(hipErrorStreamCaptureUnsupported);
    state().streams.wait_for(queue_of(stream).end());
    return hipSuccess;
}

hipError_t hipDeviceSynchronize() {
    const std::lock_guard lock(state().mutex);
    state().streams.wait_for_all();
    return hipSuccess;
}

// Events.

hipError_t hipEventCreateWithFlags(hipEvent_t* event, unsigned) {
    *event = new ihipEvent_t;
    return hipSuccess;
}

hipError_t hipEventCreate(hipEvent_t* event) { return hipEventCreateWithFlags(event, 0); }

hipError_t hipEventDestroy(hipEvent_t event) {
    delete event;
    return hipSuccess;
}

hipError_t hipEventRecord(hipEvent_t event, hipStream_t stream) {
    const std::lock_guard lock(state().mutex);
    event->mark = queue_of(stream).end();
    return hipSuccess;
}

hipError_t hipEventSynchronize(hipEvent_t event) {
    const std::lock_guard lock(state().mutex);
    state().streams.wait_for(event->mark);
    return hipSuccess;
}

hipError_t hipStreamWaitEvent(hipStream_t stream, hipEvent_t event, unsigned) {
    return enqueue(stream, nullptr, event->mark);
}

hipError_t hipEventElapsedTime(float*, hipEvent_t, hipEvent_t) {
    return fail(hipErrorNotSupported);
}

// Graphs, each captured from one stream.

hipError_t hipStreamBeginCapture(hipStream_t stream, hipStreamCaptureMode) {
    if (!stream || queue_of(stream).capture) return fail(hipErrorStreamCaptureUnsupported);
    queue_of(stream).capture = new std::vector<Work>;
    return hipSuccess;
}

hipError_t hipStreamIsCapturing(hipStream_t stream, hipStreamCaptureStatus* status) {
    *status = queue_of(stream).capture ? hipStreamCaptureStatusActive : hipStreamCaptureStatusNone;
    return hipSuccess;
}

hipError_t hipStreamEndCapture(hipStream_t stream, hipGraph_t* graph) {
    const std::unique_ptr<std::vector<Work>> steps(std::exchange(queue_of(stream).capture, nullptr));
    if (!steps) return fail(hipErrorInvalidValue);
    *graph = new ihipGraph{*steps};
    return hipSuccess;
}

hipError_t hipGraphInstantiateWithFlags(hipGraphExec_t* ready, hipGraph_t graph,
                                        unsigned long long) {
    *ready = new hipGraphExec{*graph};
    return hipSuccess;
}

hipError_t hipGraphLaunch(hipGraphExec_t ready, hipStream_t stream) {
    for (const Work& work : ready->steps) (void)enqueue(stream, work);
    return hipSuccess;
}

hipError_t hipGraphDestroy(hipGraph_t graph) {
    delete graph;
    return hipSuccess;
}

hipError_t hipGraphExecDestroy(hipGraphExec_t ready) {
    delete ready;
    return hipSuccess;
}

// Errors.

hipError_t hipPeekAtLastError() { return last_error; }

hipError_t hipGetLastError() {
    const hipError_t error = last_error;
    last_error = hipSuccess;
    return error;
}

const char* hipGetErrorString(hipError_t error) {
    switch (error) {
        case hipSuccess: return "no error";
        case hipErrorNotSupported: return "the stand-in gives no times";
        case hipErrorOutOfMemory: return "out of memory";
        case hipErrorInvalidDevice: return "invalid device ordinal";
        case hipErrorInvalidDeviceFunction: return "the device code has no such kernel";
        case hipErrorInvalidConfiguration: return "invalid configuration argument";
        case hipErrorLaunchFailure: return "more threads than the kernel's launch bounds allow";
        case hipErrorStreamCaptureUnsupported: return "not permitted while a stream is captured";
        default: return "invalid argument";
    }
}

const char* hipGetErrorName(hipError_t error) { return hipGetErrorString(error); }

}  // extern "C"
