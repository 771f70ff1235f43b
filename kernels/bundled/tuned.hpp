// Tuned is a generator that uses the config which a tuning run recommended for the current device.
// If there is none, it uses the generator's default config.
#pragma once

#include <iterator>
#include <string_view>
#include <utility>
#include <variant>

#include "generator.hpp"

namespace tune::bundled {

// A Choice is one row of rocrand_tune_choices.hpp, which `pytest --tune` writes.
struct Choice {
    std::string_view generator, arch;
    u32 threads, blocks, vectors_per_thread;
};

// Row 0 applies wherever no other row does. Its block count comes from the generator's Default.
inline constexpr Choice choices[] = {
    {"", "", BuiltGrid::threads, 0, BuiltGrid::vectors_per_thread},
#if __has_include(<rocrand_tune_choices.hpp>)
#include <rocrand_tune_choices.hpp>
#endif
};

// This is a generator's name, with the number of blocks that it uses when it is not tuned.
struct Default {
    std::string_view generator;
    u32 blocks;
};

// Return the current device's architecture, spelled as for `--arch`.
inline std::string current_arch() {
#if defined(TUNE_CPU)
    return "cpu";
#else
    int device;
    check(hipGetDevice(&device), "hipGetDevice");
#if defined(__CUDACC__) && !defined(__HIP__)
    // Query just two attributes, because reading all of a device's properties takes milliseconds.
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

template <class Base, const Default& Defaults, class = std::make_index_sequence<std::size(choices)>>
class Tuned;

// The block size is a compile-time constant of a kernel, so each row needs its own instantiation.
// The constructor selects one at run time and keeps it in a std::variant.
template <class Base, const Default& Defaults, size_t... Rows>
class Tuned<Base, Defaults, std::index_sequence<Rows...>> {
public:
    // Seed the generator, and wait for the device. The offset is counted in the generator's words.
    explicit Tuned(u64 seed, u64 offset = 0) {
        if (offset != 0 && !Base::takes_offset) {
            throw std::invalid_argument(std::string(Defaults.generator) + " takes no offset");
        }
        const std::string arch = current_arch();
        size_t row = 0;
        for (size_t candidate = 1; candidate < std::size(choices); ++candidate) {
            const Choice& choice = choices[candidate];
            if (choice.generator == Defaults.generator && choice.arch == arch) row = candidate;
        }
        threads_ = choices[row].threads;
        blocks_ = row ? choices[row].blocks : Defaults.blocks;
        // Alternative 0 of the variant means "moved from", so row r is alternative r + 1.
        ((row == Rows ? (void)generator_.template emplace<Rows + 1>(seed, offset, blocks_)
                      : void()),
         ...);
    }

    // After a move, the new object continues the sequence, and any call on `other` throws.
    Tuned(Tuned&& other) noexcept
        : generator_(std::exchange(other.generator_, {})),
          threads_(other.threads_),
          blocks_(other.blocks_) {}
    Tuned& operator=(Tuned&& other) noexcept {
        generator_ = std::exchange(other.generator_, {});
        threads_ = other.threads_;
        blocks_ = other.blocks_;
        return *this;
    }

    u32 threads() const { return threads_; }
    u32 blocks() const { return blocks_; }

    // The next four methods queue their work on the stream, and return without waiting for it.
    template <class T>
    void uniform(T* data, size_t count) {
        static_assert((std::is_unsigned_v<T> && !std::is_same_v<T, bool>) || is_real<T>,
                      "a uniform is an unsigned integer, a float, a double or a tune::Half");
        call([&](auto& generator) { generator.uniform(data, count); });
    }

    template <class T>
    void normal(T* data, size_t count, double mean = 0, double deviation = 1) {
        static_assert(is_real<T>, "a normal is a float, a double or a tune::Half");
        call([&](auto& generator) { generator.normal(data, count, mean, deviation); });
    }

    template <class T>
    void log_normal(T* data, size_t count, double mean = 0, double deviation = 1) {
        static_assert(is_real<T>, "a log-normal is a float, a double or a tune::Half");
        call([&](auto& generator) { generator.log_normal(data, count, mean, deviation); });
    }

    template <class T>
    void poisson(T* data, size_t count, double lambda) {
        call([&](auto& generator) { generator.poisson(data, count, lambda); });
    }

    void set_stream(hipStream_t stream) {
        call([&](auto& generator) { generator.set_stream(stream); });
    }

private:
    template <class T>
    static constexpr bool is_real =
        std::is_same_v<T, float> || std::is_same_v<T, double> || std::is_same_v<T, Half>;

    // This names the generator type for a row. Other generators' rows reuse the type of row 0.
    template <size_t Row>
    struct ForRow {
        static constexpr Choice choice =
            choices[choices[Row].generator == Defaults.generator ? Row : 0];
        using Type = typename Base::template On<Grid<choice.threads, choice.vectors_per_thread>>;
    };

    // Call `method` with the instantiation that the constructor selected.
    template <class Method>
    void call(Method method) {
        if (generator_.index() == 0) throw std::logic_error("the generator was moved from");
        ((generator_.index() == Rows + 1 ? method(std::get<Rows + 1>(generator_)) : void()), ...);
    }

    std::variant<std::monostate, typename ForRow<Rows>::Type...> generator_;
    u32 threads_, blocks_;
};

}  // namespace tune::bundled
