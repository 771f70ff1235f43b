// Kernels that show what the emulator does. Each exported function fills 1,024 words.
#include <hip/hip_runtime.h>

using u32 = unsigned;
constexpr u32 words = 1024;

template <class Launch>
int fill(u32* host, Launch launch) {
    u32* device;
    (void)hipMalloc(&device, words * sizeof(u32));
    (void)hipMemset(device, 0, words * sizeof(u32));
    launch(device);
    const hipError_t error = hipGetLastError();
    (void)hipDeviceSynchronize();
    (void)hipMemcpy(host, device, words * sizeof(u32), hipMemcpyDeviceToHost);
    (void)hipFree(device);
    return error;
}

#define EXPORT(name, ...)                                                      \
    extern "C" __attribute__((visibility("default"))) int name(u32* host) {    \
        return fill(host, [](u32* out) { __VA_ARGS__; });                      \
    }
#define KERNEL(name, ...)                                     \
    __global__ void name##_kernel(u32* out) {                 \
        const u32 t = threadIdx.x, i = blockIdx.x * 256 + t;  \
        __VA_ARGS__;                                          \
    }                                                         \
    EXPORT(name, name##_kernel<<<4, 256, 256 * sizeof(u32)>>>(out))

KERNEL(reverse_each_block, __shared__ u32 held[256]; held[t] = i; __syncthreads();
       out[i] = held[255 - t])

extern __shared__ u32 added[];
extern __shared__ unsigned char added_bytes[];
KERNEL(memory_of_the_launch, added[t] = t; __syncthreads(); out[i] = added_bytes[4 * (255 - t)])

KERNEL(some_end_early, __shared__ u32 held[64]; if (t >= 64) return; held[t] = i + 1;
       __syncthreads(); out[i] = held[63 - t])

KERNEL(sum_of_each_wave, u32 sum = i;
       for (u32 step = warpSize / 2; step; step /= 2) sum += __shfl_xor(sum, step);
       out[i] = sum)

KERNEL(votes_in_each_wave, out[i] = __popcll(__ballot(t % 4 == 0)))

KERNEL(first_of_the_active, if (t % 8 >= 3) out[i] = __builtin_amdgcn_readfirstlane(i))

// Its groups of eight take different numbers of turns, and then all shuffle once more.
KERNEL(groups_drift_apart, u32 x = i;
       for (u32 turn = 0; turn < t / 8 % 3; ++turn) x = __shfl_xor(x, 1, 8) + 10000;
       out[i] = __shfl_xor(x, 2, 8))

__device__ u32 total;
KERNEL(atomics_of_all_blocks, out[atomicAdd(&total, 1u)] += 1 + 0 * i)

__device__ __noinline__ u32 called(const u32* table, u32 k) { return table[k % 4]; }
__constant__ const u32 primes[] = {2, 3, 5, 7};
KERNEL(calls_and_tables, const u32 own[] = {i, t, 0, 1}; out[i] = called(primes, i) + called(own, 0))

KERNEL(picked_bytes, out[i] = __builtin_amdgcn_perm(0x80776655, 0x44332200 + t, 0x0B0C0400))

__device__ u32 target() {
#if defined(__gfx942__)
    return 942;
#elif defined(__gfx1030__)
    unsigned long long sum;
    u32 carry;
    asm volatile("v_mad_u64_u32 %0, %1, %2, %3, %4"
                 : "=v"(sum), "=s"(carry)
                 : "v"(1u << 31), "v"(2058u), "v"(1ull << 32));
    return sum >> 32;
#else
    return 0;
#endif
}
KERNEL(code_of_the_target, out[i] = target())

struct Arguments {
    char small;
    double large;
};
__global__ void place_kernel(unsigned char step, u32* out, Arguments more, bool counts) {
    const u32 block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
    const u32 thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
    const u32 i = block * blockDim.x * blockDim.y * blockDim.z + thread;
    out[i] = i * step + more.small + u32(more.large) + counts;
}
EXPORT(three_dimensions, place_kernel<<<dim3(2, 4, 2), dim3(8, 2, 4)>>>(200, out, {-3, 7.0}, true))

__global__ void __launch_bounds__(64) bounded_kernel(u32* out, u32 value) { out[0] = value; }
EXPORT(too_many_threads, bounded_kernel<<<1, 65>>>(out, 1))
EXPORT(no_blocks, bounded_kernel<<<0, 64>>>(out, 1))

// The last write to be queued comes first, unless its stream waits for the other.
void write_on_two_streams(u32* out, bool waits) {
    hipStream_t stream;
    hipEvent_t event;
    (void)hipStreamCreateWithFlags(&stream, hipStreamNonBlocking);
    (void)hipEventCreate(&event);
    bounded_kernel<<<2000, 64, 0, stream>>>(out + 1, 0);
    bounded_kernel<<<1, 1, 0, stream>>>(out, 1);
    (void)hipEventRecord(event, stream);
    if (waits) (void)hipStreamWaitEvent(nullptr, event, 0);
    bounded_kernel<<<1, 1>>>(out, 2);
}
EXPORT(streams_that_race, write_on_two_streams(out, false))
EXPORT(streams_in_order, write_on_two_streams(out, true))

__global__ void count_kernel(u32* out) { out[threadIdx.x] += threadIdx.x; }
void launch_a_graph_twice(u32* out) {
    hipStream_t stream;
    hipGraph_t graph;
    hipGraphExec_t ready;
    (void)hipStreamCreateWithFlags(&stream, hipStreamNonBlocking);
    (void)hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal);
    count_kernel<<<1, words, 0, stream>>>(out);
    (void)hipStreamEndCapture(stream, &graph);
    (void)hipGraphInstantiateWithFlags(&ready, graph, 0);
    for (int k = 0; k < 2; ++k) (void)hipGraphLaunch(ready, stream);
}
EXPORT(graph_launched_twice, launch_a_graph_twice(out))

KERNEL(unknown_intrinsic, out[i] = __builtin_amdgcn_s_getreg(1))
KERNEL(unknown_assembly, asm volatile("v_mov_b32 %0, 7" : "=v"(out[i])))
KERNEL(failed_assertion, assert(i < 1000); out[i] = 1)
KERNEL(unreached_intrinsic, out[i] = out[i] ? __builtin_amdgcn_s_getreg(1) : 5)
KERNEL(votes_in_two_branches, if (t % 2) { out[i] = __ballot(out[i]); } else {
    __builtin_amdgcn_wave_barrier();
})
