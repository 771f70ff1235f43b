// Timing with device events.
#pragma once

#include <vector>

#include "../platform/interface.hpp"
#include "../platform/launch.hpp"

namespace tune::driver {

// Writes memory as fast as a kernel can: it flushes the cache and measures the bandwidth.
struct Overwrite {
    using Shared = NoSharedMemory;
    struct alignas(16) Vector {
        u64 low, high;
    };
    static constexpr unsigned threads = 256, vectors_per_thread = 8;
    Vector* vectors;
    u64 count;

    TUNE_DEVICE void operator()(Block<threads> block, Shared&) const {
        for (unsigned k = 0; k < vectors_per_thread; ++k) {
            block.each([&](unsigned thread) {
                const u64 i = (u64{block.index} * vectors_per_thread + k) * threads + thread;
                if (i < count) vectors[i] = {i, ~i};
            });
        }
    }
};

inline void overwrite(void* memory, u64 bytes) {
    const u64 count = bytes / sizeof(Overwrite::Vector);
    const u64 blocks = count / (Overwrite::threads * Overwrite::vectors_per_thread) + 1;
    launch<Overwrite::threads>(Overwrite{static_cast<Overwrite::Vector*>(memory), count}, blocks,
                               nullptr);
}

// Keeps a stream busy. It counts instead of reading a clock, as some AMD clocks wrap within 1 ms.
struct Stall {
    using Shared = NoSharedMemory;
    u32 steps;
    u32* sink;

    TUNE_DEVICE void operator()(Block<1> block, Shared&) const {
        block.each([&](unsigned) {
            u32 value = steps;
            for (u32 step = 0; step < steps; ++step) value = value * value + 1;
            *sink = value;
        });
    }
};

// A launch to time.
struct Job {
    Generate generate;
    void* generator;
    Request request;
};

class Timer {
public:
    explicit Timer(u64 flush_bytes) : flush_bytes_(flush_bytes), flush_(flush_bytes) {}

    // Runs the jobs in order, each after a flush, and gives the milliseconds of each.
    void run(const Job* jobs, unsigned count, void* output, float* milliseconds) {
        while (events_.size() < 2 * count) {
            check(hipEventCreate(&events_.emplace_back()), "hipEventCreate");
        }
#if !defined(TUNE_CPU)
        // An event pair also times any wait for the host, so let the host get well ahead first.
        for (int lead = 0; lead < 4; ++lead) overwrite(flush_.data(), flush_bytes_);
#endif
        for (unsigned k = 0; k < count; ++k) {
            overwrite(flush_.data(), flush_bytes_);
            check(hipEventRecord(events_[2 * k], nullptr), "hipEventRecord");
            if (Error error = jobs[k].generate(jobs[k].generator, &jobs[k].request, output)) {
                throw std::runtime_error(error);
            }
            check(hipEventRecord(events_[2 * k + 1], nullptr), "hipEventRecord");
        }
        check(hipDeviceSynchronize(), "the timed kernels");
        for (unsigned k = 0; k < count; ++k) {
            check(hipEventElapsedTime(milliseconds + k, events_[2 * k], events_[2 * k + 1]),
                  "hipEventElapsedTime");
        }
    }

private:
    u64 flush_bytes_;
    DeviceArray<u8> flush_;
    std::vector<hipEvent_t> events_;
};

}  // namespace tune::driver
