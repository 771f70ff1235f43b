// The driver manages memory and streams, times calls, and runs probes: kernels that inspect a
// generator's output on the device. It is built once for each architecture, and all variants share
// it. device/driver.py wraps these functions and documents their arguments.
#include <type_traits>

#include "overlap.hpp"
#include "statistics.hpp"
#include "structure.hpp"
#include "timing.hpp"

using namespace tune;
using namespace tune::driver;

namespace {

// These resources last as long as the process. They are never freed, because the HIP runtime may
// already be unloaded at exit.
struct Resources {
    explicit Resources(u64 flush_bytes) : timer(flush_bytes) {
        check(hipEventCreate(&ordering_event), "hipEventCreate");
    }
    Timer timer;
    DeviceArray<u64> result{8 * 256};  // CountBytes has the largest result.
    hipEvent_t ordering_event;
};
Resources* resources;

// Zero `count` results on the device, call `launch` with their address, and copy them to `result`.
template <class Result, class Launch>
Error run_probe(Result* result, size_t count, Launch launch) {
    return guarded([&] {
        Result* on_device = reinterpret_cast<Result*>(resources->result.data());
        check(hipMemsetAsync(on_device, 0, count * sizeof(Result), nullptr), "hipMemsetAsync");
        launch(on_device);
        check(hipMemcpy(result, on_device, count * sizeof(Result), hipMemcpyDeviceToHost),
              "a kernel failed");
    });
}

// Call `action` with a value of the 32-bit or 64-bit unsigned type that has this size.
template <class Action>
void with_word_type(u64 bytes, Action action) {
    bytes == 8 ? action(u64{}) : action(u32{});
}

// Do the same for a size of 1, 2, 4 or 8 bytes.
template <class Action>
void with_unsigned_type(u64 bytes, Action action) {
    bytes == 1 ? action(u8{}) : bytes == 2 ? action(u16{}) : with_word_type(bytes, action);
}

}  // namespace

TUNE_EXPORT Error tune_open(int device, u64 flush_bytes) {
    return guarded([&] {
        check(hipSetDevice(device), "hipSetDevice");
        resources = new Resources(flush_bytes);
    });
}

TUNE_EXPORT Error tune_allocate(u64 bytes, void** memory) {
    return guarded([&] { check(hipMalloc(memory, bytes), "hipMalloc"); });
}

TUNE_EXPORT Error tune_free(void* memory) {
    return guarded([&] { check(hipFree(memory), "hipFree"); });
}

#if !defined(TUNE_CPU)
TUNE_EXPORT Error tune_free_bytes(size_t* free) {
    size_t total;
    return guarded([&] { check(hipMemGetInfo(free, &total), "hipMemGetInfo"); });
}
#endif

TUNE_EXPORT Error tune_fill(void* memory, int byte, u64 bytes, hipStream_t stream) {
    return guarded([&] { check(hipMemsetAsync(memory, byte, bytes, stream), "hipMemsetAsync"); });
}

TUNE_EXPORT Error tune_copy_back(void* host, const void* memory, u64 bytes) {
    return guarded(
        [&] { check(hipMemcpy(host, memory, bytes, hipMemcpyDeviceToHost), "a kernel failed"); });
}

TUNE_EXPORT Error tune_copy_in(void* memory, const void* host, u64 bytes) {
    return guarded(
        [&] { check(hipMemcpy(memory, host, bytes, hipMemcpyHostToDevice), "hipMemcpy"); });
}

TUNE_EXPORT Error tune_synchronize() {
    return guarded([&] { check(hipDeviceSynchronize(), "a kernel failed"); });
}

TUNE_EXPORT Error tune_create_stream(hipStream_t* stream) {
    return guarded([&] {
        check(hipStreamCreateWithFlags(stream, hipStreamNonBlocking), "hipStreamCreateWithFlags");
    });
}

// Make the stream `later` wait for the work that is now queued on the stream `earlier`.
TUNE_EXPORT Error tune_order(hipStream_t earlier, hipStream_t later) {
    return guarded([&] {
        check(hipEventRecord(resources->ordering_event, earlier), "hipEventRecord");
        check(hipStreamWaitEvent(later, resources->ordering_event, 0), "hipStreamWaitEvent");
    });
}

TUNE_EXPORT Error tune_stall(hipStream_t stream, u32 steps) {
    return guarded([&] {
        launch<1>(Stall{steps, reinterpret_cast<u32*>(resources->result.data())}, 1, stream);
    });
}

TUNE_EXPORT Error tune_time(const Job* jobs, unsigned count, void* output, float* milliseconds) {
    return guarded([&] { resources->timer.run(jobs, count, output, milliseconds); });
}

// Write `request->count` bytes and do nothing else. This has the signature of tune_generate, so it
// can be timed in the same way. No real generator can be much faster.
TUNE_EXPORT Error tune_overwrite(void*, const Request* request, void* output) {
    return guarded([&] { overwrite(output, request->count); });
}

TUNE_EXPORT Error tune_compare(const void* first, const void* second, u64 count, u64 value_bytes,
                               u64 guard_bytes, Comparison* result) {
    return run_probe(result, 1, [&](Comparison* on_device) {
        with_unsigned_type(value_bytes, [&](auto value) {
            using T = decltype(value);
            launch_scan(
                Compare<T>{(const T*)first, (const T*)second, count, guard_bytes, on_device},
                count);
        });
    });
}

TUNE_EXPORT Error tune_find_poison(const u64* words, u64 count, Tally* result) {
    return run_probe(result, 1, [&](Tally* on_device) {
        launch_scan(FindPoison{words, count, on_device}, count);
    });
}

TUNE_EXPORT Error tune_find_repeats(const void* words, u64 word_bytes, u64 columns, u64 height,
                                    u64 count, u32* slots, u64 slot_count, Repeats* result) {
    return run_probe(result, 1, [&](Repeats* on_device) {
        check(hipMemsetAsync(slots, 0, slot_count * sizeof(u32), nullptr), "hipMemsetAsync");
        with_word_type(word_bytes, [&](auto word) {
            using Word = decltype(word);
            const Windows<Word> windows{(const Word*)words, columns, height};
            launch_scan(FindRepeats<Word>{windows, count, slots, slot_count - 1, on_device},
                        count * 32);
        });
    });
}

TUNE_EXPORT Error tune_find_overlaps(const void* words, u64 word_bytes, u64 columns, u64 height,
                                     u64 count, u32* slots, u64 slot_count, Repeats* result) {
    return run_probe(result, 1, [&](Repeats* on_device) {
        check(hipMemsetAsync(slots, 0, slot_count * sizeof(u32), nullptr), "hipMemsetAsync");
        with_word_type(word_bytes, [&](auto word) {
            using Word = decltype(word);
            const Windows<Word> windows{(const Word*)words, columns, height};
            const u64 mask = slot_count - 1;
            // Insert each column's first window into the hash set, then look up every window.
            launch_scan(FindRepeats<Word>{windows, columns, slots, mask, on_device}, columns * 32);
            check(hipMemsetAsync(on_device, 0, sizeof *on_device, nullptr), "hipMemsetAsync");
            launch_scan(FindStarts<Word>{windows, count, slots, mask, on_device}, count * 8);
        });
    });
}

TUNE_EXPORT Error tune_count_distinct(const u32* words, u64 count, u32* bitmap, Distinct* result) {
    return run_probe(result, 1, [&](Distinct* on_device) {
        check(hipMemsetAsync(bitmap, 0, CountDistinct::bitmap_bytes, nullptr), "hipMemsetAsync");
        launch_scan(CountDistinct{words, count, bitmap, on_device}, count * 2);
    });
}

TUNE_EXPORT Error tune_find_same_columns(const void* words, const void* others, u64 word_bytes,
                                         u64 columns, u64 height, Tally* result) {
    return run_probe(result, 1, [&](Tally* on_device) {
        with_word_type(word_bytes, [&](auto word) {
            using Word = decltype(word);
            const Windows<Word> windows{(const Word*)words, columns, height};
            launch_scan(FindSameColumns<Word>{windows, (const Word*)others, on_device},
                        columns * 8);
        });
    });
}

TUNE_EXPORT Error tune_find_stuck_lanes(const void* words, u64 word_bytes, u64 lanes,
                                        u64 lane_words, u64 rows, Tally* result) {
    return run_probe(result, 1, [&](Tally* on_device) {
        with_word_type(word_bytes, [&](auto word) {
            using Word = decltype(word);
            launch_scan(
                FindStuckLanes<Word>{(const Word*)words, lanes, lane_words, rows, on_device},
                lanes * 32);
        });
    });
}

TUNE_EXPORT Error tune_summarize(Type type, const void* values, u64 count, const Scale* scale,
                                 Summary* result) {
    return run_probe(result, 1, [&](Summary* on_device) {
        with_type(type, [&](auto value) {
            using T = decltype(value);
            launch_scan(Summarize<T>{(const T*)values, count, *scale, on_device}, count * 4);
        });
    });
}

TUNE_EXPORT Error tune_correlate(Type type, const void* values, u64 count, double center,
                                 const u64* lags, unsigned lag_count, double* result) {
    return run_probe(result, lag_count, [&](double* on_device) {
        with_type(type, [&](auto value) {
            using T = decltype(value);
            for (unsigned k = 0; k < lag_count; ++k) {
                const u64 pairs = count - lags[k];
                launch_scan(Correlate<T>{(const T*)values, pairs, lags[k], center, on_device + k},
                            pairs * 4);
            }
        });
    });
}

TUNE_EXPORT Error tune_count_bytes(const u64* words, u64 count, u64* result) {
    return run_probe(result, 8 * 256, [&](u64* on_device) {
        launch_scan(CountBytes{words, count, on_device}, count * 4);
    });
}
