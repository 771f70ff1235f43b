// Adapts one of rocRAND's generator templates to the interface of platform/variant.hpp. It makes
// the same calls as rocRAND's C API. It never calls `System::launch`, whose signature varies by
// version.
//
// With TUNE_STOCK_CONFIG defined, the tree's own code picks the config, under the default ordering.
#pragma once

#include <type_traits>
#include <variant>

#include "provider.hpp"
#if defined(TUNE_ONE_ORDERING)
#include "one_ordering.hpp"
#endif
#include "rng/system.hpp"
#include "shapes.hpp"

namespace tune::rocrand {

#if defined(TUNE_ROCRAND_ON_HOST)
using System = rocrand_impl::system::host_system<false>;
#else
using System = rocrand_impl::system::device_system;
#endif

#if defined(TUNE_STOCK_CONFIG)
constexpr bool has_stock_config = true;
#else
constexpr bool has_stock_config = false;
#endif

// CounterWords is the number of words from one counter, or 0 if each thread keeps a state. Parsing
// rocRAND's headers takes most of a build's time, so one build serves several block sizes.
template <template <class> class Engine, template <class> class ShapesOf, unsigned CounterWords,
          bool TakesOffset, unsigned... Threads>
class Adapter {
    using Engines = std::variant<std::monostate, Engine<Provider<Threads>>...>;
    using Shapes = ShapesOf<std::variant_alternative_t<1, Engines>>;

public:
    static constexpr bool has_uint64 = sizeof(typename Shapes::Word) == 8;
    static constexpr bool takes_offset = TakesOffset;

    Adapter(u64 seed, u64 offset, unsigned blocks, unsigned threads, bool is_dynamic = !has_stock_config)
        : threads_(threads), blocks_(blocks) {
        if (!(select<Threads>() || ...)) {
            throw std::invalid_argument("this library is built for other threads per block");
        }
        call("init", [&](auto& engine) {
            // Tuned values apply under this ordering. mt19937 and the host system refuse it.
            if (is_dynamic) (void)engine.set_order(ROCRAND_ORDERING_PSEUDO_DYNAMIC);
            engine.set_seed(seed);
            if constexpr (TakesOffset) check_status(engine.set_offset(offset), "set_offset");
            return engine.init();
        });
    }

    void set_seed(u64 seed) {
        call("set_seed", [&](auto& engine) {
            engine.set_seed(seed);
            return ROCRAND_STATUS_SUCCESS;
        });
    }

    void set_dimensions(unsigned count) {
        call("set_dimensions", [&](auto& engine) { return engine.set_dimensions(count); });
    }

    void set_stream(hipStream_t stream) {
        call("set_stream", [&](auto& engine) { return engine.set_stream(stream); });
    }

    template <class T>
    Layout layout(Distribution distribution) const {
        const u64 values = values_a_store<Shapes, CounterWords, T>(distribution);
        return {values * sizeof(T), values * sizeof(T) * threads_ * blocks_};
    }

    template <class T>
    void uniform(T* output, size_t count) {
        call("generate_uniform",
             [&](auto& engine) { return engine.generate_uniform(native(output), count); });
    }

    template <class T>
    void normal(T* output, size_t count, double mean, double deviation) {
        call("generate_normal", [&](auto& engine) {
            return engine.generate_normal(native(output), count, to_native<T>(mean),
                                          to_native<T>(deviation));
        });
    }

    template <class T>
    void log_normal(T* output, size_t count, double mean, double deviation) {
        call("generate_log_normal", [&](auto& engine) {
            return engine.generate_log_normal(native(output), count, to_native<T>(mean),
                                              to_native<T>(deviation));
        });
    }

    template <class T>
    void poisson(T* output, size_t count, double lambda) {
        call("generate_poisson",
             [&](auto& engine) { return engine.generate_poisson(output, count, lambda); });
    }

private:
    template <unsigned Count>
    bool select() {
        if (threads_ == Count) engines_.template emplace<Engine<Provider<Count>>>();
        return threads_ == Count;
    }

    template <class Method>
    void call(const char* name, Method method) {
        current_blocks = blocks_;
        const auto call_if_selected = [&](auto* engine) {
            if (engine) check_status(method(*engine), name);
        };
        (call_if_selected(std::get_if<Engine<Provider<Threads>>>(&engines_)), ...);
    }

    unsigned threads_, blocks_;
    Engines engines_;
};

}  // namespace tune::rocrand
