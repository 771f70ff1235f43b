// This file times a generator's calls with device events.
#pragma once

#include <vector>

#include "../platform/interface.hpp"
#include "../platform/launch.hpp"

namespace tune::driver {

// This kernel writes memory as fast as possible. It is used to flush the cache, and to measure the
// bandwidth.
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

// This kernel keeps a stream busy. It counts steps instead of reading a clock, because some AMD
// clocks wrap around within 1 ms.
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

// A Job is a series of back-to-back calls that one pair of events times.
struct Job {
    Generate generate;
    void* generator;
    Request request;
    u32 calls;
    u32 warming_calls;  // These untimed calls come first. If there are none, the cache is flushed.
};

class Timer {
public:
    explicit Timer(u64 flush_bytes) : flush_bytes_(flush_bytes), flush_(flush_bytes) {}

    // Run the jobs in order, and write the milliseconds that each one took.
    void run(const Job* jobs, unsigned count, void* output, float* milliseconds) {
        while (events_.size() < 2 * count) {
            // AMD's default event flushes the cache, which would add to every time.
            check(hipEventCreateWithFlags(&events_.emplace_back(), hipEventDisableSystemFence),
                  "hipEventCreateWithFlags");
        }
        let_host_get_ahead(32);
        for (unsigned k = 0; k < count; ++k) {
            if (jobs[k].warming_calls) {
                let_host_get_ahead(jobs[k].warming_calls + jobs[k].calls + 2);
                for (u32 n = 0; n < jobs[k].warming_calls; ++n) call(jobs[k], output);
            } else {
                overwrite(flush_.data(), flush_bytes_);
            }
            check(hipEventRecord(events_[2 * k], nullptr), "hipEventRecord");
            for (u32 n = 0; n < jobs[k].calls; ++n) call(jobs[k], output);
            check(hipEventRecord(events_[2 * k + 1], nullptr), "hipEventRecord");
        }
        check(hipDeviceSynchronize(), "the timed kernels");
        for (unsigned k = 0; k < count; ++k) {
            check(hipEventElapsedTime(milliseconds + k, events_[2 * k], events_[2 * k + 1]),
                  "hipEventElapsedTime");
        }
    }

private:
    static void call(const Job& job, void* output) {
        if (Error error = job.generate(job.generator, &job.request, output)) {
            throw std::runtime_error(error);
        }
    }

    // Stall the GPU while the host queues the next launches, because a pair of events would also
    // time any wait for the host. The stall is about 3 us for each launch. Together with the
    // launch's own duration, that is longer than the host needs to queue it.
    void let_host_get_ahead([[maybe_unused]] u32 launches) {
#if !defined(TUNE_CPU)
        launch<1>(Stall{1200 * launches, reinterpret_cast<u32*>(flush_.data())}, 1, nullptr);
#endif
    }

    u64 flush_bytes_;
    DeviceArray<u8> flush_;
    std::vector<hipEvent_t> events_;
};

}  // namespace tune::driver
