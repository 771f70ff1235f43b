// Lets one kernel source run both on a GPU and on CPU threads.
//
// A kernel is a struct with a nested `Shared` (the block's shared memory) and
//     TUNE_DEVICE void operator()(Block<Threads> block, Shared& shared) const;
// Its body describes a whole block in phases: `block.each(f)` calls f(thread) for every thread,
// and `block.sync()` separates two phases. On a GPU each thread runs its own call. On the CPU one
// system thread runs a block's calls in turn, which needs no fibers and no barriers. Code outside
// `each` must therefore be the same for all threads, and a thread's variables that outlive a
// phase belong in a PerThread. A kernel that reads `block.width` may get fewer threads.
#pragma once

#include "runtime.hpp"

#if defined(TUNE_CPU)
#include <sched.h>

#include <atomic>
#include <thread>
#include <vector>
#else
#include <algorithm>
#endif

namespace tune {

struct NoSharedMemory {};

#if defined(TUNE_CPU)

template <unsigned Threads>
struct Block {
    unsigned index;
    unsigned count;
    unsigned width;

    template <class Phase>
    TUNE_DEVICE void each(Phase phase) const {
        const unsigned end = width < Threads ? width : Threads;
        for (unsigned thread = 0; thread < end; ++thread) phase(thread);
    }
    TUNE_DEVICE void sync() const {}
};

template <class T, unsigned Threads>
struct PerThread {
    T values[Threads];
    TUNE_DEVICE T& operator[](unsigned thread) { return values[thread]; }
};

inline unsigned usable_cores() {
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

// This is not a template, because a copy of the thread code for each kernel would slow the build.
inline void run_on_cores(unsigned max_workers, void (*work)(const void*), const void* argument) {
    std::vector<std::thread> helpers;
    for (unsigned core = 1, cores = usable_cores(); core < cores && core < max_workers; ++core) {
        helpers.emplace_back(work, argument);
    }
    work(argument);
    for (std::thread& helper : helpers) helper.join();
}

template <unsigned Threads, class Kernel>
void launch(const Kernel& kernel, unsigned blocks, hipStream_t, unsigned width = Threads) {
    std::atomic<unsigned> next{0};
    const auto run_blocks = [&] {
        const Kernel local = kernel;  // The kernel's stores cannot alias a local copy.
        typename Kernel::Shared shared;
        for (unsigned index = next++; index < blocks; index = next++) {
            local(Block<Threads>{index, blocks, width}, shared);
        }
    };
    using Work = decltype(run_blocks);
    run_on_cores(blocks, [](const void* work) { (*static_cast<Work*>(work))(); }, &run_blocks);
}

#else

template <unsigned Threads>
struct Block {
    unsigned index;
    unsigned count;
    unsigned width;

    template <class Phase>
    TUNE_DEVICE void each(Phase phase) const {
        phase(static_cast<unsigned>(threadIdx.x));
    }
    TUNE_DEVICE void sync() const { __syncthreads(); }
};

template <class T, unsigned Threads>
struct PerThread {
    T value;
    TUNE_DEVICE T& operator[](unsigned) { return value; }
};

// From NVIDIA's sm_90 on, a kernel's blocks can be set up while the kernel before it still runs.
// They touch no memory until that one has ended, so a stream keeps its order. Before CUDA 12.3, a
// graph cannot capture such a launch.
#if defined(__CUDA_ARCH_LIST__)
constexpr bool starts_early = std::min({__CUDA_ARCH_LIST__}) >= 900;
#endif

template <unsigned Threads, class Kernel>
__global__ void __launch_bounds__(Threads) run_kernel(const Kernel kernel) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900 && CUDART_VERSION >= 12030
    cudaGridDependencySynchronize();
    cudaTriggerProgrammaticLaunchCompletion();
#endif
    __shared__ typename Kernel::Shared shared;
    kernel(Block<Threads>{blockIdx.x, gridDim.x, blockDim.x}, shared);
}

template <unsigned Threads, class Kernel>
void launch(const Kernel& kernel, unsigned blocks, hipStream_t stream, unsigned width = Threads) {
#if defined(__CUDA_ARCH_LIST__) && CUDART_VERSION >= 12030
    cudaLaunchAttribute early{};
    early.id = cudaLaunchAttributeProgrammaticStreamSerialization;
    early.val.programmaticStreamSerializationAllowed = 1;
    const cudaLaunchConfig_t config{blocks, width, 0, stream, &early, starts_early ? 1u : 0u};
    (void)cudaLaunchKernelEx(&config, run_kernel<Threads, Kernel>, kernel);
#else
    run_kernel<Threads><<<blocks, width, 0, stream>>>(kernel);
#endif
    check(hipGetLastError(), "kernel launch");
}

#endif

}  // namespace tune
