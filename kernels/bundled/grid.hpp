// This file defines the launch config that a generator is built for, and the unrolling macros.
#pragma once

#include "../platform/launch.hpp"

// A thread makes this many vectors in one iteration of its loop. A higher number gives the
// scheduler more independent work, and costs registers or shared memory. It does not change the
// output.
#ifndef VECTORS_PER_THREAD
#define VECTORS_PER_THREAD 2
#endif

// TUNE_UNROLL marks loops that must be fully unrolled, so that their arrays stay in registers.
// TUNE_GPU_UNROLL unrolls only on a GPU, because on the CPU it would only lengthen the build.
// TUNE_NO_UNROLL marks paths that rarely run.
#if defined(TUNE_CPU)
#define TUNE_UNROLL _Pragma("GCC unroll 32")
#define TUNE_GPU_UNROLL _Pragma("GCC unroll 1")
#define TUNE_GPU_UNROLL_TWICE _Pragma("GCC unroll 1")
#define TUNE_NO_UNROLL _Pragma("GCC unroll 1")
#elif defined(__HIP_DEVICE_COMPILE__)
#define TUNE_UNROLL _Pragma("unroll")
#define TUNE_GPU_UNROLL _Pragma("unroll")
#define TUNE_GPU_UNROLL_TWICE _Pragma("unroll 2")
#define TUNE_NO_UNROLL _Pragma("unroll 1")
#else
#define TUNE_UNROLL
#define TUNE_GPU_UNROLL
#define TUNE_GPU_UNROLL_TWICE
#define TUNE_NO_UNROLL
#endif

// TUNE_TABLE declares a table of constants. nvcc rebuilds a literal double at each use, which takes
// two instructions. Reading it from constant memory takes at most one.
#if defined(__CUDACC__)
#define TUNE_TABLE static __constant__
#else
#define TUNE_TABLE static constexpr
#endif

// TUNE_ONE_COPY marks a long or rarely used function. On the CPU it is not inlined, which keeps the
// build short. On a GPU it is inlined, because a call would cost registers.
#if defined(TUNE_CPU)
#define TUNE_ONE_COPY __attribute__((noinline))
#else
#define TUNE_ONE_COPY TUNE_DEVICE
#endif

namespace tune::bundled {

// A Grid is a launch config. If Blocks is 0, the number of blocks is given at run time.
template <u32 Threads, u32 VectorsPerThread, u32 Blocks = 0>
struct Grid {
    static constexpr u32 threads = Threads, vectors_per_thread = VectorsPerThread;
    static_assert(Threads >= 1 && Threads <= 1024, "a block has 1 to 1024 threads");
    static_assert(VectorsPerThread >= 1, "VECTORS_PER_THREAD must be positive");

    static TUNE_ANYWHERE u32 block_count(u32 at_run_time) { return Blocks ? Blocks : at_run_time; }

    static u32 checked_block_count(u32 at_run_time) {
        const u32 blocks = block_count(at_run_time);
        // This limit lets the sum of two thread indices fit in 32 bits.
        if (blocks == 0 || u64{blocks} * threads > u64{1} << 31) {
            throw std::invalid_argument("threads x blocks must be between 1 and 2^31");
        }
        return blocks;
    }
};

// BuiltGrid is the config that the harness defines for a variant, or else the default config.
#if defined(TUNE_BLOCKS)
using BuiltGrid = Grid<TUNE_THREADS, VECTORS_PER_THREAD, TUNE_BLOCKS>;
#elif defined(TUNE_THREADS)
using BuiltGrid = Grid<TUNE_THREADS, VECTORS_PER_THREAD>;
#else
using BuiltGrid = Grid<256, VECTORS_PER_THREAD>;
#endif

constexpr u64 divide_up(u64 value, u64 divisor) { return (value + divisor - 1) / divisor; }

}  // namespace tune::bundled
