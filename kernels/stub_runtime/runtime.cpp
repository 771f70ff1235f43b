// A stub for libamdhip64 that serves `--arch=cpu`, the emulator and built libraries. It has one
// device, of the architecture TUNE_GPU_NAME. Its memory is the host's, and it measures no times.
// Through platform/stub_control.hpp, an application can add devices and make calls fail.
//
// A HIP function that is missing here does not stop a link: see build/missing_symbols.py.
#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <map>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "../platform/stub_control.hpp"
#include "call_log.hpp"
#include "streams.hpp"

using namespace tune::stub;

struct ihipStream_t {};

struct ihipEvent_t {
    Mark mark;
};

// Data of the application's that is destroyed when its last reference is released.
struct hipUserObject {
    void* data;
    hipHostFn_t destroy;
    unsigned references;
};

struct ihipGraph {
    std::vector<Work> steps;
    std::vector<std::shared_ptr<hipUserObject>> user_objects;
};

struct hipGraphExec : ihipGraph {};

namespace {

struct Registered {
    const void* code;
    const char* name;
};

struct Allocation {
    size_t bytes;
    int device;
};

struct State {
    std::recursive_mutex mutex;
    std::map<const void*, Registered> kernels;
    std::map<const char*, Allocation, std::greater<>> allocations;
    Streams streams;
    std::map<hipStream_t, Queue*> non_blocking_queues;
    std::map<hipStream_t, int> devices_of_streams;
    CallLog log;
};

// Libraries call the runtime while they load and unload, so this is never destroyed.
State& state() {
    static auto* only = new State;
    return *only;
}

// clang passes this structure when it registers a library's device code.
struct FatBinary {
    unsigned magic, version;
    const void* code;
};

thread_local struct {
    dim3 grid, block;
    size_t shared_bytes;
    hipStream_t stream;
} configuration;

thread_local hipError_t last_error = hipSuccess;
thread_local int current_device = 0;

Control& control = tune_stub_control;

hipError_t fail(hipError_t error) { return last_error = error; }

// Logs a call and shows it to the application. Returns true if the call should fail. The
// application may pause the thread here, so the caller must not hold the mutex yet.
bool announce(const Call& call, hipStream_t stream = nullptr) {
    if (control.should_fail && control.should_fail(call)) return true;
    const std::lock_guard lock(state().mutex);
    state().log.add(call.name, stream);
    return false;
}

// Does the same for a call that cannot be made to fail.
void log_call(const char* name, hipStream_t stream = nullptr) {
    announce({Call::other, name}, stream);
}

bool is_device(int device) { return 0 <= device && device < control.device_count; }

// Blocking streams share the default stream's queue, which keeps every order that HIP guarantees.
// A handle is never dereferenced, so the checks can pass any number as a blocking stream.
Queue& queue_of(hipStream_t stream) {
    const std::lock_guard lock(state().mutex);
    const auto found = state().non_blocking_queues.find(stream);
    const bool is_blocking = found == state().non_blocking_queues.end();
    return is_blocking ? state().streams.default_queue() : *found->second;
}

hipError_t enqueue(hipStream_t stream, Work work, Mark after = {}) {
    const std::lock_guard lock(state().mutex);
    Queue& queue = queue_of(stream);
    if (queue.capture) {
        queue.capture->steps.push_back(std::move(work));
    } else if (defers_work || control.defers_work) {
        queue.steps.push_back({std::move(work), after});
    } else if (work) {
        work();
    }
    return hipSuccess;
}

hipError_t wait_for(hipStream_t stream) {
    const std::lock_guard lock(state().mutex);
    if (queue_of(stream).capture) return fail(hipErrorStreamCaptureUnsupported);
    state().streams.wait_for(queue_of(stream).end());
    return hipSuccess;
}

bool is_allocated_here(const void* memory) {
    const std::lock_guard lock(state().mutex);
    const auto* byte = static_cast<const char*>(memory);
    const auto found = state().allocations.lower_bound(byte);
    return found != state().allocations.end() && byte < found->first + found->second.bytes;
}

void* allocate(size_t bytes) {
    constexpr size_t alignment = 256, huge_page = 2 << 20;
    if (control.allocate) return control.allocate(bytes, alignof(std::max_align_t), false);
    const bool is_large = bytes >= huge_page;
    void* memory = nullptr;
    if (posix_memalign(&memory, is_large ? huge_page : alignment, bytes)) return nullptr;
    // A thread's stores are a whole grid apart, so with small pages each would miss the TLB.
    if (is_large) madvise(memory, bytes, MADV_HUGEPAGE);
    return memory;
}

void release(void* memory) {
    if (!control.release || !control.release(memory)) std::free(memory);
}

size_t bytes_of(int pages) { return sysconf(pages) * sysconf(_SC_PAGESIZE); }

}  // namespace

extern "C" {

// device/rocrand.py and subjects/built/probe.py use these to observe and control the runtime.

Control tune_stub_control;
const char* tune_arch_name = TUNE_GPU_NAME;
std::uint64_t tune_last_launch[3];  // The kernel's address, its threads and its blocks.

void tune_open_log() { state().log.open(); }
const char* tune_close_log() { return state().log.close(); }

std::uint64_t tune_stub_allocated_bytes() {
    const std::lock_guard lock(state().mutex);
    std::uint64_t total = 0;
    for (const auto& [address, allocation] : state().allocations) total += allocation.bytes;
    return total;
}

// The code that clang generates calls these.

void** __hipRegisterFatBinary(const FatBinary* binary) {
    return new void*(const_cast<void*>(binary->code));
}
void __hipUnregisterFatBinary(void** module) { delete module; }
void __hipRegisterVar(void**, void*, char*, char*, int, size_t, int, int) {}

void __hipRegisterManagedVar(void*, void**, void*, const char*, size_t, unsigned) {}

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
    const std::uint64_t threads = block.x * block.y * block.z;
    const std::uint64_t blocks = std::uint64_t{grid.x} * grid.y * grid.z;
    if (announce({Call::kernel, "kernel", 0, handle, threads, blocks}, stream)) {
        return fail(hipErrorLaunchOutOfResources);
    }
    const std::lock_guard lock(state().mutex);
    const auto found = state().kernels.find(handle);
    if (found == state().kernels.end()) return fail(hipErrorInvalidDeviceFunction);
    const auto [code, name] = found->second;
    tune_last_launch[0] = reinterpret_cast<std::uintptr_t>(handle);
    tune_last_launch[1] = threads;
    tune_last_launch[2] = blocks;
    if (control.skips_kernels) return hipSuccess;
    Work work;
    const hipError_t error = prepare({code, name, grid, block, shared_bytes, arguments}, work);
    return error == hipSuccess ? enqueue(stream, std::move(work)) : fail(error);
}

// Devices.

hipError_t hipGetDeviceCount(int* count) {
    *count = control.device_count;
    return hipSuccess;
}

hipError_t hipGetDevice(int* device) {
    *device = current_device;
    return hipSuccess;
}

hipError_t hipSetDevice(int device) {
    if (!is_device(device)) return fail(hipErrorInvalidDevice);
    current_device = device;
    return hipSuccess;
}

int hipGetStreamDeviceId(hipStream_t stream) {
    const std::lock_guard lock(state().mutex);
    const auto found = state().devices_of_streams.find(stream);
    return found == state().devices_of_streams.end() ? current_device : found->second;
}

// Frees all the memory that was allocated on the current device.
hipError_t hipDeviceReset() {
    const std::lock_guard lock(state().mutex);
    state().streams.wait_for_all();
    auto& allocations = state().allocations;
    for (auto next = allocations.begin(); next != allocations.end();) {
        const auto entry = next++;
        if (entry->second.device != current_device) continue;
        release(const_cast<char*>(entry->first));
        allocations.erase(entry);
    }
    return hipSuccess;
}

hipError_t hipGetDeviceProperties(hipDeviceProp_t* properties, int device) {
    if (!is_device(device)) return fail(hipErrorInvalidDevice);
    *properties = {};
    std::strcpy(properties->name, "stub HIP runtime");
    std::strcpy(properties->gcnArchName,
                control.architectures ? control.architectures[device] : tune_arch_name);
    properties->totalGlobalMem = bytes_of(_SC_PHYS_PAGES);
    properties->sharedMemPerBlock = shared_memory_bytes;
    properties->multiProcessorCount = TUNE_COMPUTE_UNITS;
    properties->warpSize = TUNE_WAVE_SIZE;
    properties->maxThreadsPerBlock = 1024;
    properties->l2CacheSize = 4 << 20;
    // No real card has this address, so no real card's sensor or lock is used for this device.
    properties->pciDomainID = 0xffff;
    properties->pciBusID = 0xc1;
    return hipSuccess;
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

static hipError_t allocate_as(const char* name, void** memory, size_t bytes) {
    *memory = nullptr;
    const Call call{bytes ? Call::allocation : Call::other, name, bytes};
    if (announce(call)) return fail(hipErrorOutOfMemory);
    // mt19937 asks for zero bytes and passes the result to delete[], which is safe only for null.
    if (bytes == 0) return hipSuccess;
    *memory = allocate(bytes);
    if (!*memory) return fail(hipErrorOutOfMemory);
    const std::lock_guard lock(state().mutex);
    state().allocations[static_cast<char*>(*memory)] = {bytes, current_device};
    return hipSuccess;
}

hipError_t hipMalloc(void** memory, size_t bytes) { return allocate_as("hipMalloc", memory, bytes); }

hipError_t hipFree(void* memory) {
    log_call("hipFree");
    const std::lock_guard lock(state().mutex);
    if (!memory) return hipSuccess;
    state().streams.wait_for_all();
    if (!state().allocations.erase(static_cast<char*>(memory))) return fail(hipErrorInvalidValue);
    release(memory);
    return hipSuccess;
}

hipError_t hipHostMalloc(void** memory, size_t bytes, unsigned) {
    return allocate_as("hipHostMalloc", memory, bytes);
}

hipError_t hipHostFree(void* memory) { return hipFree(memory); }

hipError_t hipMemcpyAsync(void* to, const void* from, size_t bytes, hipMemcpyKind,
                          hipStream_t stream) {
    log_call("copy", stream);
    (void)enqueue(stream, [=] { std::memmove(to, from, bytes); });
    // As on a GPU, a copy from or to pageable host memory is complete when the call returns.
    const bool is_asynchronous = is_allocated_here(to) && is_allocated_here(from);
    return is_asynchronous ? hipSuccess : wait_for(stream);
}

hipError_t hipMemcpy(void* to, const void* from, size_t bytes, hipMemcpyKind) {
    log_call("hipMemcpy");
    (void)enqueue(nullptr, [=] { std::memmove(to, from, bytes); });
    return wait_for(nullptr);
}

hipError_t hipMemsetAsync(void* to, int value, size_t bytes, hipStream_t stream) {
    log_call("copy", stream);
    return enqueue(stream, [=] { std::memset(to, value, bytes); });
}

hipError_t hipMemset(void* to, int value, size_t bytes) {
    log_call("hipMemset");
    (void)enqueue(nullptr, [=] { std::memset(to, value, bytes); });
    return wait_for(nullptr);
}

// Streams.

hipError_t hipStreamCreateWithFlags(hipStream_t* stream, unsigned flags) {
    const std::lock_guard lock(state().mutex);
    *stream = new ihipStream_t;
    state().devices_of_streams[*stream] = current_device;
    if (flags & hipStreamNonBlocking) {
        state().non_blocking_queues[*stream] = &state().streams.new_queue();
    }
    return hipSuccess;
}

hipError_t hipStreamCreate(hipStream_t* stream) { return hipStreamCreateWithFlags(stream, 0); }

hipError_t hipStreamDestroy(hipStream_t stream) {
    const std::lock_guard lock(state().mutex);
    (void)wait_for(stream);
    state().non_blocking_queues.erase(stream);
    state().devices_of_streams.erase(stream);
    delete stream;
    return hipSuccess;
}

hipError_t hipStreamGetFlags(hipStream_t stream, unsigned* flags) {
    const std::lock_guard lock(state().mutex);
    *flags = state().non_blocking_queues.count(stream) ? hipStreamNonBlocking : hipStreamDefault;
    return hipSuccess;
}

hipError_t hipLaunchHostFunc(hipStream_t stream, hipHostFn_t function, void* argument) {
    if (announce({Call::host_function, "function"}, stream)) {
        return fail(hipErrorLaunchOutOfResources);
    }
    return enqueue(stream, [=] { function(argument); });
}

hipError_t hipStreamSynchronize(hipStream_t stream) {
    log_call("hipStreamSynchronize");
    return wait_for(stream);
}

hipError_t hipDeviceSynchronize() {
    log_call("hipDeviceSynchronize");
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
    queue_of(stream).capture = new ihipGraph;
    return hipSuccess;
}

hipError_t hipStreamIsCapturing(hipStream_t stream, hipStreamCaptureStatus* status) {
    *status = queue_of(stream).capture ? hipStreamCaptureStatusActive : hipStreamCaptureStatusNone;
    return hipSuccess;
}

hipError_t hipStreamGetCaptureInfo_v2(hipStream_t stream, hipStreamCaptureStatus* status,
                                      unsigned long long* id, hipGraph_t* graph,
                                      const hipGraphNode_t** dependencies, size_t* count) {
    const hipGraph_t capture = queue_of(stream).capture;
    if (id) *id = reinterpret_cast<std::uintptr_t>(capture);
    if (graph) *graph = capture;
    if (dependencies) *dependencies = nullptr;
    if (count) *count = 0;
    return hipStreamIsCapturing(stream, status);
}

hipError_t hipStreamEndCapture(hipStream_t stream, hipGraph_t* graph) {
    *graph = std::exchange(queue_of(stream).capture, nullptr);
    return *graph ? hipSuccess : fail(hipErrorInvalidValue);
}

hipError_t hipUserObjectCreate(hipUserObject_t* object, void* data, hipHostFn_t destroy,
                               unsigned references, unsigned) {
    if (!references) return fail(hipErrorInvalidValue);
    *object = new hipUserObject{data, destroy, references};
    return hipSuccess;
}

hipError_t hipUserObjectRelease(hipUserObject_t object, unsigned count) {
    const std::lock_guard lock(state().mutex);
    if (count > object->references) return fail(hipErrorInvalidValue);
    object->references -= count;
    if (object->references == 0) {
        object->destroy(object->data);
        delete object;
    }
    return hipSuccess;
}

// The references are released when the graph and all its instances have been destroyed.
hipError_t hipGraphRetainUserObject(hipGraph_t graph, hipUserObject_t object, unsigned count,
                                    unsigned flags) {
    const std::lock_guard lock(state().mutex);
    if (!graph || !count) return fail(hipErrorInvalidValue);
    if (!(flags & hipGraphUserObjectMove)) object->references += count;
    const auto release = [count](hipUserObject_t held) { (void)hipUserObjectRelease(held, count); };
    graph->user_objects.emplace_back(object, release);
    return hipSuccess;
}

hipError_t hipGraphInstantiateWithFlags(hipGraphExec_t* executable, hipGraph_t graph,
                                        unsigned long long) {
    *executable = new hipGraphExec{*graph};
    return hipSuccess;
}

hipError_t hipGraphLaunch(hipGraphExec_t executable, hipStream_t stream) {
    for (const Work& work : executable->steps) (void)enqueue(stream, work);
    // The user objects must outlive the queued steps, even if the graph is destroyed first.
    return enqueue(stream, [held = executable->user_objects] {});
}

hipError_t hipGraphDestroy(hipGraph_t graph) {
    delete graph;
    return hipSuccess;
}

hipError_t hipGraphExecDestroy(hipGraphExec_t executable) {
    delete executable;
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
        case hipErrorNotSupported: return "the stub runtime measures no times";
        case hipErrorOutOfMemory: return "out of memory";
        case hipErrorInvalidDevice: return "invalid device ordinal";
        case hipErrorInvalidDeviceFunction: return "the device code has no such kernel";
        case hipErrorInvalidConfiguration: return "invalid configuration argument";
        case hipErrorLaunchFailure: return "more threads than the kernel's launch bounds allow";
        case hipErrorLaunchOutOfResources: return "too many resources requested for launch";
        case hipErrorStreamCaptureUnsupported: return "not permitted while a stream is captured";
        default: return "invalid argument";
    }
}

const char* hipGetErrorName(hipError_t error) { return hipGetErrorString(error); }

}  // extern "C"
