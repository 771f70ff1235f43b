// One way to write a kernel that runs on a GPU and on CPU threads.
//
// A kernel is a struct with a nested `Shared` (the block's shared memory) and
//     TUNE_DEVICE void operator()(Block<Threads> block, Shared& shared) const;
// Its body describes a whole block in phases: `block.each(f)` calls f(thread) for every thread,
// and `block.sync()` separates two phases. On a GPU each thread runs its own call. On the CPU one
// system thread runs a block's calls in turn, which needs no fibers and no barriers. Code outside
// `each` must therefore be the same for all threads, and a thread's variables that outlive a
// phase belong in a PerThread.
#pragma once

#include "runtime.hpp"

#if defined(TUNE_CPU)
#include <sched.h>

#include <atomic>
#include <thread>
#include <vector>
#endif

namespace tune {

struct NoSharedMemory {};

#if defined(TUNE_CPU)

template <unsigned Threads>
struct Block {
    unsigned index;
    unsigned count;

    template <class Phase>
    TUNE_DEVICE void each(Phase phase) const {
        for (unsigned thread = 0; thread < Threads; ++thread) phase(thread);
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

// Not a template: a copy of the thread machinery for each kernel is much of a build's time.
inline void run_on_cores(unsigned most, void (*work)(const void*), const void* argument) {
    std::vector<std::thread> helpers;
    for (unsigned core = 1, cores = usable_cores(); core < cores && core < most; ++core) {
        helpers.emplace_back(work, argument);
    }
    work(argument);
    for (std::thread& helper : helpers) helper.join();
}

template <unsigned Threads, class Kernel>
void launch(const Kernel& kernel, unsigned blocks, hipStream_t) {
    std::atomic<unsigned> next{0};
    const auto run_blocks = [&] {
        const Kernel local = kernel;  // a copy that no store of the kernel's can alias
        typename Kernel::Shared shared;
        for (unsigned index = next++; index < blocks; index = next++) {
            local(Block<Threads>{index, blocks}, shared);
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

template <unsigned Threads, class Kernel>
__global__ void __launch_bounds__(Threads) run_kernel(const Kernel kernel) {
    __shared__ typename Kernel::Shared shared;
    kernel(Block<Threads>{blockIdx.x, gridDim.x}, shared);
}

template <unsigned Threads, class Kernel>
void launch(const Kernel& kernel, unsigned blocks, hipStream_t stream) {
    run_kernel<Threads><<<blocks, Threads, 0, stream>>>(kernel);
    check(hipGetLastError(), "kernel launch");
}

#endif

}  // namespace tune
