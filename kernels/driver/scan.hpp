// How a probe walks an array and adds up what its threads found.
#pragma once

#include "../platform/launch.hpp"

namespace tune::driver {

// A processor's caches want one thread to read a whole stretch, also where it emulates a GPU.
#if defined(TUNE_CPU) || defined(TUNE_EMULATED)
constexpr unsigned scan_threads = 1, scan_blocks = 64;
#else
constexpr unsigned scan_threads = 256, scan_blocks = 1024;
#endif

#if defined(TUNE_CPU)

template <class T>
TUNE_DEVICE T compare_and_swap(T* place, T expected, T desired) {
    __atomic_compare_exchange(place, &expected, &desired, false, __ATOMIC_RELAXED,
                              __ATOMIC_RELAXED);
    return expected;
}
TUNE_DEVICE void add(u64* total, u64 amount) { __atomic_fetch_add(total, amount, __ATOMIC_RELAXED); }

template <class T, class Update>
TUNE_DEVICE void update(T* place, Update next) {
    T seen, wanted;
    __atomic_load(place, &seen, __ATOMIC_RELAXED);
    do {
        wanted = next(seen);
    } while (!__atomic_compare_exchange(place, &seen, &wanted, true, __ATOMIC_RELAXED,
                                        __ATOMIC_RELAXED));
}
TUNE_DEVICE void add(double* total, double amount) {
    update(total, [=](double seen) { return seen + amount; });
}
TUNE_DEVICE void raise_to(u64* highest, u64 value) {
    update(highest, [=](u64 seen) { return seen > value ? seen : value; });
}
TUNE_DEVICE u32 set_bits(u32* word, u32 bits) {
    return __atomic_fetch_or(word, bits, __ATOMIC_RELAXED);
}

#else

template <class T>
TUNE_DEVICE T compare_and_swap(T* place, T expected, T desired) {
    return atomicCAS(place, expected, desired);
}
TUNE_DEVICE void add(u64* total, u64 amount) { atomicAdd(total, amount); }
TUNE_DEVICE void add(double* total, double amount) { atomicAdd(total, amount); }
TUNE_DEVICE void raise_to(u64* highest, u64 value) { atomicMax(highest, value); }
TUNE_DEVICE u32 set_bits(u32* word, u32 bits) { return atomicOr(word, bits); }

#endif

using ScanBlock = Block<scan_threads>;

// Calls visit(i) for this thread's share of [0, count): one stretch for each block, which suits
// the CPU's caches, and interleaved within it, which suits a GPU's memory.
template <class Visit>
TUNE_DEVICE void scan(ScanBlock block, unsigned thread, u64 count, Visit visit) {
    const u64 steps = (count + u64{block.count} * scan_threads - 1) / block.count / scan_threads;
    const u64 begin = steps * scan_threads * block.index;
    const u64 end = begin + steps * scan_threads < count ? begin + steps * scan_threads : count;
    for (u64 i = begin + thread; i < end; i += scan_threads) visit(i);
}

// A launch as small as `count` allows, since most probes see tiny arrays.
template <class Kernel>
void launch_scan(const Kernel& kernel, u64 count) {
    const u64 blocks = count / 16384 + 1;
    launch<scan_threads>(kernel, blocks < scan_blocks ? blocks : scan_blocks, nullptr);
}

// How often something was seen, and where first. All zeros stands for never, so the position is
// kept complemented and the highest wins.
struct Tally {
    u64 count;
    u64 first_complement;

    TUNE_DEVICE void note(u64 position) {
        if (count++ == 0) first_complement = ~position;
    }
    TUNE_DEVICE void add_to(Tally& total) const {
        if (count == 0) return;
        add(&total.count, count);
        raise_to(&total.first_complement, first_complement);
    }
};

// Shared memory in which the threads of a block pool N sums.
template <unsigned N>
struct Sums {
    double of_thread[N][scan_threads];

    TUNE_DEVICE void store(unsigned thread, const double (&sums)[N]) {
        for (unsigned k = 0; k < N; ++k) of_thread[k][thread] = sums[k];
    }
    TUNE_DEVICE void add_to(unsigned thread, double* totals) const {
        for (unsigned k = thread; k < N; k += scan_threads) {
            double sum = 0;
            for (unsigned t = 0; t < scan_threads; ++t) sum += of_thread[k][t];
            add(totals + k, sum);
        }
    }
};

// Shared memory in which the threads of a block pool N counters.
template <unsigned N>
struct Counters {
    u32 of_block[N];

    TUNE_DEVICE void clear(unsigned thread) {
        for (unsigned k = thread; k < N; k += scan_threads) of_block[k] = 0;
    }
    TUNE_DEVICE void count(unsigned k) {
#if defined(TUNE_CPU) || defined(TUNE_EMULATED)
        ++of_block[k];
#else
        atomicAdd(of_block + k, 1u);
#endif
    }
    TUNE_DEVICE void add_to(unsigned thread, u64* totals) const {
        for (unsigned k = thread; k < N; k += scan_threads) {
            if (of_block[k]) add(totals + k, of_block[k]);
        }
    }
};

}  // namespace tune::driver
