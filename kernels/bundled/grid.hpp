// The launch configuration that a generator is built for.
#pragma once

#include "../platform/launch.hpp"

// How many vectors a thread makes in one pass of its loop. More give the scheduler independent
// work and cost registers or shared memory. The output does not depend on it.
#ifndef VECTORS_PER_THREAD
#define VECTORS_PER_THREAD 2
#endif

// TUNE_UNROLL is for loops that must vanish, so that arrays stay in registers. TUNE_GPU_UNROLL is
// for loops whose copies would only lengthen a CPU build, and TUNE_NO_UNROLL for rare paths.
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

// nvcc builds a literal double anew at each use, in two instructions. From constant memory it
// takes one at most.
#if defined(__CUDACC__)
#define TUNE_TABLE static __constant__
#else
#define TUNE_TABLE static constexpr
#endif

// For a rare or long path: one copy of it keeps a CPU build short. On a GPU a call would
// cost registers.
#if defined(TUNE_CPU)
#define TUNE_ONE_COPY __attribute__((noinline))
#else
#define TUNE_ONE_COPY TUNE_DEVICE
#endif

namespace tune::bundled {

// With no Blocks, their number is given at run time.
template <u32 Threads, u32 VectorsPerThread, u32 Blocks = 0>
struct Grid {
    static constexpr u32 threads = Threads, vectors_per_thread = VectorsPerThread;
    static_assert(Threads >= 1 && Threads <= 1024, "a block has 1 to 1024 threads");
    static_assert(VectorsPerThread >= 1, "VECTORS_PER_THREAD must be positive");

    static TUNE_ANYWHERE u32 block_count(u32 at_run_time) { return Blocks ? Blocks : at_run_time; }

    static u32 checked_block_count(u32 at_run_time) {
        const u32 blocks = block_count(at_run_time);
        // The bound lets the sum of two thread indices fit in 32 bits.
        if (blocks == 0 || u64{blocks} * threads > u64{1} << 31) {
            throw std::invalid_argument("threads x blocks must be between 1 and 2^31");
        }
        return blocks;
    }
};

// That of a variant, or else the default.
#if defined(TUNE_BLOCKS)
using BuiltGrid = Grid<TUNE_THREADS, VECTORS_PER_THREAD, TUNE_BLOCKS>;
#elif defined(TUNE_THREADS)
using BuiltGrid = Grid<TUNE_THREADS, VECTORS_PER_THREAD>;
#else
using BuiltGrid = Grid<256, VECTORS_PER_THREAD>;
#endif

constexpr u64 divide_up(u64 value, u64 divisor) { return (value + divisor - 1) / divisor; }

}  // namespace tune::bundled
