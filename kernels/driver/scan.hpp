// The probes share these helpers for walking an array and combining their threads' results.
#pragma once

#include "../platform/launch.hpp"

namespace tune::driver {

// A CPU's caches work best if one thread reads a contiguous range. That also holds when the CPU
// emulates a GPU.
#if defined(TUNE_CPU) || defined(TUNE_EMULATED)
constexpr unsigned scan_threads = 1, scan_blocks = 64;
#else
constexpr unsigned scan_threads = 256, scan_blocks = 1024;
#endif

#if defined(TUNE_CPU)

template <class T>
TUNE_DEVICE T compare_and_swap(T* address, T expected, T desired) {
    __atomic_compare_exchange(address, &expected, &desired, false, __ATOMIC_RELAXED,
                              __ATOMIC_RELAXED);
    return expected;
}
TUNE_DEVICE void atomic_add(u64* total, u64 amount) {
    __atomic_fetch_add(total, amount, __ATOMIC_RELAXED);
}

template <class T, class Update>
TUNE_DEVICE void atomic_update(T* address, Update next) {
    T current, desired;
    __atomic_load(address, &current, __ATOMIC_RELAXED);
    do {
        desired = next(current);
    } while (!__atomic_compare_exchange(address, &current, &desired, true, __ATOMIC_RELAXED,
                                        __ATOMIC_RELAXED));
}
TUNE_DEVICE void atomic_add(double* total, double amount) {
    atomic_update(total, [=](double current) { return current + amount; });
}
TUNE_DEVICE void atomic_max(u64* highest, u64 value) {
    atomic_update(highest, [=](u64 current) { return current > value ? current : value; });
}
TUNE_DEVICE u32 atomic_or(u32* word, u32 bits) {
    return __atomic_fetch_or(word, bits, __ATOMIC_RELAXED);
}

#else

template <class T>
TUNE_DEVICE T compare_and_swap(T* address, T expected, T desired) {
    return atomicCAS(address, expected, desired);
}
TUNE_DEVICE void atomic_add(u64* total, u64 amount) { atomicAdd(total, amount); }
TUNE_DEVICE void atomic_add(double* total, double amount) { atomicAdd(total, amount); }
TUNE_DEVICE void atomic_max(u64* highest, u64 value) { atomicMax(highest, value); }
TUNE_DEVICE u32 atomic_or(u32* word, u32 bits) { return atomicOr(word, bits); }

#endif

using ScanBlock = Block<scan_threads>;

// Call visit(i) for this thread's share of [0, count). Each block takes one contiguous range, which
// suits a CPU's caches. Its threads are interleaved within that, which coalesces a GPU's reads.
template <class Visit>
TUNE_DEVICE void scan(ScanBlock block, unsigned thread, u64 count, Visit visit) {
    const u64 steps = (count + u64{block.count} * scan_threads - 1) / block.count / scan_threads;
    const u64 begin = steps * scan_threads * block.index;
    const u64 end = begin + steps * scan_threads < count ? begin + steps * scan_threads : count;
    for (u64 i = begin + thread; i < end; i += scan_threads) visit(i);
}

// Launch a probe with no more blocks than its work needs, since most probes see tiny arrays. `work`
// is the number of elements, multiplied by a factor for a probe that does more for each.
template <class Kernel>
void launch_scan(const Kernel& kernel, u64 work) {
    const u64 blocks = work / 16384 + 1;
    launch<scan_threads>(kernel, blocks < scan_blocks ? blocks : scan_blocks, nullptr);
}

// A Tally records how often something occurred, and where it occurred first. The position is stored
// complemented, so that a zeroed Tally means "never" and an atomic maximum keeps the first.
struct Tally {
    u64 count;
    u64 first_complement;

    TUNE_DEVICE void note(u64 position) {
        if (count++ == 0) first_complement = ~position;
    }
    TUNE_DEVICE void add_to(Tally& total) const {
        if (count == 0) return;
        atomic_add(&total.count, count);
        atomic_max(&total.first_complement, first_complement);
    }
};

// The threads of a block combine their sums in this shared memory.
template <unsigned Count>
struct Sums {
    double by_thread[Count][scan_threads];

    TUNE_DEVICE void store(unsigned thread, const double (&sums)[Count]) {
        for (unsigned k = 0; k < Count; ++k) by_thread[k][thread] = sums[k];
    }
    TUNE_DEVICE void add_to(unsigned thread, double* totals) const {
        for (unsigned k = thread; k < Count; k += scan_threads) {
            double sum = 0;
            for (unsigned source = 0; source < scan_threads; ++source) sum += by_thread[k][source];
            atomic_add(totals + k, sum);
        }
    }
};

// The threads of a block share these counters in shared memory.
template <unsigned Count>
struct Counters {
    u32 counters[Count];

    TUNE_DEVICE void clear(unsigned thread) {
        for (unsigned k = thread; k < Count; k += scan_threads) counters[k] = 0;
    }
    TUNE_DEVICE void count(unsigned k) {
#if defined(TUNE_CPU) || defined(TUNE_EMULATED)
        ++counters[k];
#else
        atomicAdd(counters + k, 1u);
#endif
    }
    TUNE_DEVICE void add_to(unsigned thread, u64* totals) const {
        for (unsigned k = thread; k < Count; k += scan_threads) {
            if (counters[k]) atomic_add(totals + k, counters[k]);
        }
    }
};

}  // namespace tune::driver
