// Adapts an engine of rocrand.hpp and its distributions to the interface of platform/variant.hpp.
// `uses_of` exercises them in each way that checks/wrapper.py expects, and logs their C API calls.
#pragma once

// Nothing here is timed, and optimising it would double the build.
#if defined(__clang__)
#pragma clang optimize off
#endif

#include <limits>
#include <set>
#include <utility>

#include "noted_calls.hpp"

namespace tune::rocrand {

template <class T>
using UniformOf =
    std::conditional_t<std::is_integral_v<T>, rocrand_cpp::uniform_int_distribution<T>,
                       rocrand_cpp::uniform_real_distribution<T>>;

template <class Engine>
constexpr bool is_quasi = Engine::type() >= ROCRAND_RNG_QUASI_DEFAULT;

template <class Engine, bool TakesOffset>
class Wrapper {
public:
    static constexpr bool has_uint64 = true;  // If it has not, the library returns an error.
    static constexpr bool takes_offset = TakesOffset;

    // If `threads` is 0, the engine is constructed with its default arguments.
    Wrapper(u64 seed, u64 offset, unsigned blocks, unsigned threads)
        : threads_(u64{threads} * blocks), engine_(threads ? construct(seed, offset) : Engine()) {}

    void set_dimensions(unsigned count) { engine_.dimensions(count); }
    void set_stream(hipStream_t stream) { engine_.stream(stream); }

    template <class T>
    Layout layout(Distribution distribution) const {
        return library_layout<T>(distribution, threads_);
    }

    template <class T>
    void uniform(T* output, size_t count) {
        UniformOf<Native<T>>()(engine_, native(output), count);
    }

    template <class T>
    void normal(T* output, size_t count, double mean, double deviation) {
        using Normal = rocrand_cpp::normal_distribution<Native<T>>;
        Normal(to_native<T>(mean), to_native<T>(deviation))(engine_, native(output), count);
    }

    template <class T>
    void log_normal(T* output, size_t count, double mean, double deviation) {
        using LogNormal = rocrand_cpp::lognormal_distribution<Native<T>>;
        LogNormal(to_native<T>(mean), to_native<T>(deviation))(engine_, native(output), count);
    }

    void poisson(u32* output, size_t count, double lambda) {
        rocrand_cpp::poisson_distribution<u32>{lambda}(engine_, output, count);
    }

private:
    static Engine construct(u64 seed, u64 offset) {
        const u64 first = is_quasi<Engine> ? 1 : seed;  // Sobol takes its dimension count first.
        if constexpr (TakesOffset) return Engine(first, offset);
        else return Engine(first);
    }

    u64 threads_;
    Engine engine_;
};

// checks/wrapper.py expects these argument values in the log.
constexpr u64 given_seed = 0x0123456789abcdef, given_offset = (u64{5} << 32) + 7;
constexpr unsigned given_dimensions = 3, given_count = 12, given_output = 4096;

template <class T>
T* dummy_output() {
    return reinterpret_cast<T*>(given_output);
}

template <class Engine, bool TakesOffset>
class Uses {
public:
    std::string run_all() {
        use_constructors();
        use_setters();
        use_moves();
        use_distributions();
        use_errors_and_version();
        log_ += "# limits\nmin 0 " + std::to_string(Engine::min()) + "\nmax 0 " +
                std::to_string(Engine::max()) + '\n';
        return log_;
    }

private:
    using Word = typename Engine::result_type;
    static constexpr u64 first = is_quasi<Engine> ? given_dimensions : given_seed;
    static constexpr auto ordering =
        is_quasi<Engine> ? ROCRAND_ORDERING_QUASI_DEFAULT : ROCRAND_ORDERING_PSEUDO_LEGACY;
    static constexpr auto refused =
        is_quasi<Engine> ? ROCRAND_ORDERING_PSEUDO_LEGACY : ROCRAND_ORDERING_QUASI_DEFAULT;
    static constexpr bool has_four_seeds = Engine::type() == ROCRAND_RNG_PSEUDO_LFSR113;

    template <class Action>
    void use(const std::string& name, Action action) {
        log_calls<rocrand_cpp::error>(log_, name, action);
    }

    static Engine construct(rocrand_ordering order) {
        if constexpr (TakesOffset) return Engine(first, given_offset, order);
        else return Engine(first, order);
    }

    static void draw(Engine&& engine) {
        UniformOf<Word>()(engine, dummy_output<Word>(), given_count);
    }

    // In 6.4.3 the call operator has a template parameter that nothing deduces.
    static void call(Engine& engine) {
        if constexpr (std::is_invocable_v<Engine&, Word*, size_t>) {
            engine(dummy_output<Word>(), given_count);
        } else {
            engine.template operator()<void>(dummy_output<Word>(), given_count);
        }
    }

    void use_constructors() {
        use("default arguments", [] { draw(Engine()); });
        use("one argument", [] { draw(Engine(first)); });
        use("all arguments", [] { draw(construct(ordering)); });
        use("a refused ordering", [] { draw(construct(refused)); });
        if constexpr (has_four_seeds) {
            use("four seeds", [] { draw(Engine(uint4{11, 22, 33, 444}, ordering)); });
        }
        use("a given generator", [] {
            rocrand_generator generator = nullptr;
            (void)rocrand_create_generator(&generator, Engine::type());
            draw(Engine(generator));
            (void)rocrand_destroy_generator(generator);  // The engine took it over and left null.
        });
        use("a null generator", [] {
            rocrand_generator generator = nullptr;
            draw(Engine(generator));
        });
    }

    void use_setters() {
        use("setters", [] {
            Engine engine;
            if constexpr (is_quasi<Engine>) engine.dimensions(given_dimensions);
            else engine.seed(given_seed);
            if constexpr (TakesOffset) engine.offset(given_offset);
            engine.order(ordering);
            engine.stream(hipStreamPerThread);
            draw(std::move(engine));
        });
        if constexpr (has_four_seeds) {
            use("four seeds set later", [] {
                Engine engine;
                engine.seed(uint4{11, 22, 33, 444});
                draw(std::move(engine));
            });
        }
        use("a refused setting", [] { Engine().order(refused); });
        use("the call operator", [] {
            Engine engine;
            call(engine);
        });
    }

    void use_moves() {
        use("move construction", [] {
            Engine from(first);
            draw(Engine(std::move(from)));
        });
        use("move assignment", [] {
            Engine from(first), to;
            to = std::move(from);
            draw(std::move(to));
        });
    }

    template <class Shape>
    void use_distribution(const std::string& name, Shape distribution) {
        use(name, [&] {
            Engine engine;
            distribution(engine, dummy_output<typename Shape::result_type>(), given_count);
        });
    }

    // `others` differ from `distribution` in one parameter each.
    template <class Shape>
    void use_members(const std::string& name, Shape distribution, std::vector<Shape> others = {}) {
        using T = typename Shape::result_type;
        // The host cannot compare halves, and they have no `numeric_limits`.
        if constexpr (std::is_arithmetic_v<T>) {
            use(name + " with its other members", [&] {
                Shape copy = distribution;
                copy.reset();
                TUNE_REQUIRE(distribution == copy && !(distribution != copy));
                for (const Shape& other : others) {
                    TUNE_REQUIRE(distribution != other && !(distribution == other));
                }
                using Limits = std::numeric_limits<T>;
                if constexpr (std::is_same_v<Shape, rocrand_cpp::uniform_real_distribution<T>>) {
                    TUNE_REQUIRE(0 < copy.min() && copy.min() < 1e-9 && copy.max() == 1);
                } else if constexpr (std::is_same_v<Shape, rocrand_cpp::normal_distribution<T>>) {
                    TUNE_REQUIRE(copy.min() == Limits::lowest() && copy.max() == Limits::max());
                } else {
                    TUNE_REQUIRE(copy.min() == 0 && copy.max() == Limits::max());
                }
            });
        }
    }

    template <class T>
    void use_uniform(const std::string& type) {
        use_distribution(type + "-uniform", UniformOf<T>());
        use_members(type + "-uniform", UniformOf<T>());
    }

    template <class Shape, class... Values>
    void use_with_parameters(const std::string& name, Values... values) {
        const typename Shape::param_type parameters(values...);
        Shape changed, other(parameters);
        changed.param(other.param());
        use_distribution(name + " with default arguments", Shape());
        use_distribution(name + " with given arguments", Shape(values...));
        use_distribution(name + " with param()", changed);
        if constexpr (sizeof...(Values) == 2) {
            const auto [mean, deviation] = std::pair(values...);
            use_members(name, other, {Shape(mean, mean), Shape(deviation, deviation)});
        } else {
            use_members(name, other, {Shape()});
        }
    }

    template <class T>
    void use_real_distributions(const std::string& type) {
        const auto mean = to_native<T>(0.25), deviation = to_native<T>(3);
        use_uniform<Native<T>>(type);
        use_with_parameters<rocrand_cpp::normal_distribution<Native<T>>>(
            type + "-normal", mean, deviation);
        use_with_parameters<rocrand_cpp::lognormal_distribution<Native<T>>>(
            type + "-log_normal", mean, deviation);
    }

    void use_distributions() {
        use_uniform<u8>("uint8");
        use_uniform<u16>("uint16");
        use_uniform<u32>("uint32");
        use_uniform<u64>("uint64");
        use_with_parameters<rocrand_cpp::poisson_distribution<u32>>("uint32-poisson", 0.25);
        use_real_distributions<Half>("half");
        use_real_distributions<float>("float");
        use_real_distributions<double>("double");
    }

    void use_errors_and_version() {
        use("errors", [] {
            const rocrand_cpp::error success(ROCRAND_STATUS_SUCCESS);
            std::set<std::string> messages{success.what()};
            // The last of these is no status, and gets a message with its number.
            for (int code = ROCRAND_STATUS_VERSION_MISMATCH; code <= 109; ++code) {
                const auto status = rocrand_status(code);
                const rocrand_cpp::error error(status), copy = error;
                const bool message_is_unique = messages.insert(error.what()).second;
                TUNE_REQUIRE(message_is_unique);
                TUNE_REQUIRE(error.error_code() == status && error.error_string() == error.what());
                TUNE_REQUIRE(error == copy && error != success);
            }
        });
        use("the version", [] {
            int version_of_c_api = 0;
            (void)rocrand_get_version(&version_of_c_api);
            TUNE_REQUIRE(rocrand_cpp::version() == version_of_c_api);
        });
    }

    std::string log_;
};

template <class Engine, bool TakesOffset>
const char* uses_of() {
    static std::string text;
    text = Uses<Engine, TakesOffset>().run_all();
    return text.c_str();
}

}  // namespace tune::rocrand

TUNE_EXPORT const char* tune_interface() { return "C++ wrapper"; }
