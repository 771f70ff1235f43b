// One of rocRAND's generator templates behind the interface of platform/variant.hpp. It makes the
// calls that rocRAND's C API makes, and none of `System::launch`, whose shape varies by version.
#pragma once

#include <algorithm>
#include <type_traits>

#include "provider.hpp"
#include "rng/system.hpp"

#if defined(TUNE_ROCRAND_ON_HOST)
#include "host_runtime.hpp"
#endif

namespace tune::rocrand {

#if defined(TUNE_ROCRAND_ON_HOST)
using System = rocrand_impl::system::host_system<false>;
#else
using System = rocrand_impl::system::device_system;
#endif

inline void check_status(rocrand_status status, const char* call) {
    if (status == ROCRAND_STATUS_SUCCESS) return;
    const char* meaning = status == ROCRAND_STATUS_LAUNCH_FAILURE      ? " (launch failure)"
                          : status == ROCRAND_STATUS_ALLOCATION_FAILED ? " (allocation failed)"
                          : status == ROCRAND_STATUS_INTERNAL_ERROR    ? " (internal error)"
                                                                       : "";
    throw std::runtime_error(std::string("rocRAND's ") + call + " returned status " +
                             std::to_string(static_cast<int>(status)) + meaning);
}

// CounterWords is the number of words from one counter, or 0 where each thread keeps a state.
template <class Engine, unsigned WordBits, unsigned CounterWords, bool TakesOffset>
class Adapter {
public:
    static constexpr bool has_uint64 = WordBits == 64;
    static constexpr bool takes_offset = TakesOffset;

    Adapter(u64 seed, u64 offset, unsigned blocks) : blocks_(blocks) {
        // Tuned values apply under this ordering. mt19937 and the host system refuse it.
        (void)engine().set_order(ROCRAND_ORDERING_PSEUDO_DYNAMIC);
        engine().set_seed(seed);
        if constexpr (TakesOffset) check_status(engine().set_offset(offset), "set_offset");
        check_status(engine().init(), "init");
    }

    void set_stream(hipStream_t stream) { check_status(engine().set_stream(stream), "set_stream"); }

    // A multiple of the true width is as good as the true width, so only the widest store counts.
    template <class T>
    Layout layout(Distribution distribution) const {
        const bool in_pairs =
            distribution == Distribution::normal || distribution == Distribution::log_normal;
        const u64 bytes_per_word = distribution == Distribution::poisson ? 4 : WordBits / 8;
        const u64 lane = std::max<u64>(std::max(CounterWords, 1u) * bytes_per_word,
                                       sizeof(T) * (in_pairs ? 2 : 1));
        return {lane, lane * TUNE_THREADS * blocks_};
    }

    template <class T>
    void uniform(T* output, size_t count) {
        check_status(engine().generate_uniform(native(output), count), "generate_uniform");
    }

    template <class T>
    void normal(T* output, size_t count, double mean, double deviation) {
        check_status(engine().generate_normal(native(output), count, as<T>(mean), as<T>(deviation)),
                     "generate_normal");
    }

    template <class T>
    void log_normal(T* output, size_t count, double mean, double deviation) {
        check_status(
            engine().generate_log_normal(native(output), count, as<T>(mean), as<T>(deviation)),
            "generate_log_normal");
    }

    void poisson(u32* output, size_t count, double lambda) {
        check_status(engine().generate_poisson(output, count, lambda), "generate_poisson");
    }

private:
    Engine& engine() {
        current_blocks = blocks_;
        return engine_;
    }

    template <class T>
    static T* native(T* output) {
        return output;
    }
    static __half* native(Half* output) { return reinterpret_cast<__half*>(output); }

    template <class T>
    static auto as(double value) {
        if constexpr (std::is_same_v<T, Half>) {
            return __float2half(static_cast<float>(value));
        } else {
            return static_cast<T>(value);
        }
    }

    unsigned blocks_;
    Engine engine_;
};

}  // namespace tune::rocrand
