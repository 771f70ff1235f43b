// A generator at the config that a tuning run chose for the device at hand, or else its default.
#pragma once

#include <iterator>
#include <string_view>
#include <utility>
#include <variant>

#include "generator.hpp"

namespace tune::bundled {

struct Choice {
    std::string_view generator, arch;
    u32 threads, blocks, vectors_per_thread;
};

// The first is for every generator that has no other. Its blocks are the generator's default.
inline constexpr Choice choices[] = {
    {"", "", BuiltGrid::threads, 0, BuiltGrid::vectors_per_thread},
#if __has_include(<rocrand_tune_choices.hpp>)
#include <rocrand_tune_choices.hpp>
#endif
};

struct Default {
    std::string_view generator;
    u32 blocks;
};

// As `--arch` spells it.
inline std::string current_arch() {
#if defined(TUNE_CPU)
    return "cpu";
#else
    int device;
    check(hipGetDevice(&device), "hipGetDevice");
#if defined(__CUDACC__) && !defined(__HIP__)
    // Asking for all of a device's properties would take milliseconds.
    int major, minor;
    check(hipError_t(cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, device)),
          "cudaDeviceGetAttribute");
    check(hipError_t(cudaDeviceGetAttribute(&minor, cudaDevAttrComputeCapabilityMinor, device)),
          "cudaDeviceGetAttribute");
    return "sm_" + std::to_string(10 * major + minor);
#else
    hipDeviceProp_t properties;
    check(hipGetDeviceProperties(&properties, device), "hipGetDeviceProperties");
    const std::string name = properties.gcnArchName;
    return name.substr(0, name.find(':'));
#endif
#endif
}

template <class Base, const Default& Own, class = std::make_index_sequence<std::size(choices)>>
class Tuned;

// The threads of a block are part of a kernel, so each of the generator's choices has its own.
template <class Base, const Default& Own, size_t... Rows>
class Tuned<Base, Own, std::index_sequence<Rows...>> {
public:
    // Waits for the device. An offset counts the generator's words.
    explicit Tuned(u64 seed, u64 offset = 0) {
        if (offset != 0 && !Base::takes_offset) {
            throw std::invalid_argument(std::string(Own.generator) + " takes no offset");
        }
        const std::string arch = current_arch();
        size_t row = 0;
        for (size_t k = 1; k < std::size(choices); ++k) {
            if (choices[k].generator == Own.generator && choices[k].arch == arch) row = k;
        }
        threads_ = choices[row].threads;
        blocks_ = row ? choices[row].blocks : Own.blocks;
        ((row == Rows ? (void)held_.template emplace<Rows + 1>(seed, offset, blocks_) : void()),
         ...);
    }

    // A move carries the sequence on, and a later call on `other` throws.
    Tuned(Tuned&& other) noexcept
        : held_(std::exchange(other.held_, {})), threads_(other.threads_), blocks_(other.blocks_) {}
    Tuned& operator=(Tuned&& other) noexcept {
        held_ = std::exchange(other.held_, {});
        threads_ = other.threads_;
        blocks_ = other.blocks_;
        return *this;
    }

    u32 threads() const { return threads_; }
    u32 blocks() const { return blocks_; }

    // These four queue their work on the stream, and do not wait for it.
    template <class T>
    void uniform(T* data, size_t count) {
        static_assert((std::is_unsigned_v<T> && !std::is_same_v<T, bool>) || is_real<T>,
                      "a uniform is an unsigned integer, a float, a double or a tune::Half");
        call([&](auto& held) { held.uniform(data, count); });
    }

    template <class T>
    void normal(T* data, size_t count, double mean = 0, double deviation = 1) {
        static_assert(is_real<T>, "a normal is a float, a double or a tune::Half");
        call([&](auto& held) { held.normal(data, count, mean, deviation); });
    }

    template <class T>
    void log_normal(T* data, size_t count, double mean = 0, double deviation = 1) {
        static_assert(is_real<T>, "a log-normal is a float, a double or a tune::Half");
        call([&](auto& held) { held.log_normal(data, count, mean, deviation); });
    }

    template <class T>
    void poisson(T* data, size_t count, double lambda) {
        call([&](auto& held) { held.poisson(data, count, lambda); });
    }

    void set_stream(hipStream_t stream) {
        call([&](auto& held) { held.set_stream(stream); });
    }

private:
    template <class T>
    static constexpr bool is_real =
        std::is_same_v<T, float> || std::is_same_v<T, double> || std::is_same_v<T, Half>;

    template <size_t Row>
    struct At {
        static constexpr Choice choice = choices[choices[Row].generator == Own.generator ? Row : 0];
        using Type = typename Base::template On<Grid<choice.threads, choice.vectors_per_thread>>;
    };

    template <class Method>
    void call(Method method) {
        if (held_.index() == 0) throw std::logic_error("the generator was moved from");
        ((held_.index() == Rows + 1 ? method(std::get<Rows + 1>(held_)) : void()), ...);
    }

    std::variant<std::monostate, typename At<Rows>::Type...> held_;
    u32 threads_, blocks_;
};

}  // namespace tune::bundled
