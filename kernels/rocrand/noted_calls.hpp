// Includes rocrand.hpp in such a way that each of its calls of the C API can be logged.
//
// While calls are logged, nothing is generated, so no generator is seeded. Generators are destroyed
// only at the end, so that a double destroy is logged instead of crashing.
#pragma once

#include <algorithm>
#include <sstream>
#include <vector>

#include "c_calls.hpp"

// The library defines engines with the same names, whose states lack the saved normal values.
// Renaming the namespace keeps the two sets of definitions apart.
#define rocrand_device rocrand_device_of_program
#include "rocrand/rocrand_kernel.h"

namespace tune::rocrand {

struct CallLog {
    std::ostringstream text;  // Each line holds a call's name, generator number and arguments.
    std::vector<rocrand_generator> created;

    void begin_line(const char* name, rocrand_generator generator) {
        const auto position = std::find(created.begin(), created.end(), generator);
        const auto number = position == created.end() ? 0 : position - created.begin() + 1;
        text << '\n' << name << ' ' << number;
    }

    template <class T>
    void add(T value) {
        if constexpr (std::is_pointer_v<T>) {
            text << ' ' << reinterpret_cast<u64>(value);
        } else if constexpr (std::is_same_v<T, uint4>) {
            text << ' ' << value.x << ' ' << value.y << ' ' << value.z << ' ' << value.w;
        } else if constexpr (std::is_same_v<T, __half>) {
            text << ' ' << __half2float(value);
        } else {
            text << ' ' << value;
        }
    }
};

inline thread_local CallLog* active_log = nullptr;

template <class... Parameters, class... Arguments>
rocrand_status logged(const char* name,
                      rocrand_status (*function)(rocrand_generator, Parameters...),
                      rocrand_generator generator, Arguments... arguments) {
    if (!active_log) return function(generator, arguments...);
    active_log->begin_line(name, generator);
    (active_log->add(static_cast<Parameters>(arguments)), ...);
    const bool is_setter = std::strncmp(name, "rocrand_set_", 12) == 0;
    if (is_setter) return function(generator, arguments...);
    return generator ? ROCRAND_STATUS_SUCCESS : ROCRAND_STATUS_NOT_CREATED;
}

inline rocrand_status logged_create(rocrand_generator* generator, rocrand_rng_type type) {
    if (!active_log) return create_here(generator, type);
    const rocrand_status status = rocrand_create_generator(generator, type);
    if (status == ROCRAND_STATUS_SUCCESS) active_log->created.push_back(*generator);
    active_log->begin_line("rocrand_create_generator", *generator);
    active_log->add(type);
    return status;
}

// Appends to `log` the line "# name", the calls that `action` makes, and any status that it throws.
template <class Error, class Action>
void log_calls(std::string& log, const std::string& name, Action action) {
    CallLog calls;
    active_log = &calls;
    try {
        action();
    } catch (const Error& error) {
        calls.text << "\nthrows 0 " << error.error_code();
    }
    active_log = nullptr;
    for (rocrand_generator generator : calls.created) (void)rocrand_destroy_generator(generator);
    log += "# " + name + calls.text.str() + '\n';
}

}  // namespace tune::rocrand

// Logs a condition that does not hold.
#define TUNE_REQUIRE(...) \
    if (!(__VA_ARGS__)) ::tune::rocrand::active_log->text << "\nviolates 0 " #__VA_ARGS__

#define TUNE_NOTED(function, ...) ::tune::rocrand::logged(#function, function, __VA_ARGS__)
#define rocrand_create_generator ::tune::rocrand::logged_create
#define rocrand_destroy_generator(...) TUNE_NOTED(rocrand_destroy_generator, __VA_ARGS__)
#define rocrand_generate(...) TUNE_NOTED(rocrand_generate, __VA_ARGS__)
#define rocrand_generate_char(...) TUNE_NOTED(rocrand_generate_char, __VA_ARGS__)
#define rocrand_generate_log_normal(...) TUNE_NOTED(rocrand_generate_log_normal, __VA_ARGS__)
#define rocrand_generate_log_normal_double(...) \
    TUNE_NOTED(rocrand_generate_log_normal_double, __VA_ARGS__)
#define rocrand_generate_log_normal_half(...) \
    TUNE_NOTED(rocrand_generate_log_normal_half, __VA_ARGS__)
#define rocrand_generate_long_long(...) TUNE_NOTED(rocrand_generate_long_long, __VA_ARGS__)
#define rocrand_generate_normal(...) TUNE_NOTED(rocrand_generate_normal, __VA_ARGS__)
#define rocrand_generate_normal_double(...) TUNE_NOTED(rocrand_generate_normal_double, __VA_ARGS__)
#define rocrand_generate_normal_half(...) TUNE_NOTED(rocrand_generate_normal_half, __VA_ARGS__)
#define rocrand_generate_poisson(...) TUNE_NOTED(rocrand_generate_poisson, __VA_ARGS__)
#define rocrand_generate_short(...) TUNE_NOTED(rocrand_generate_short, __VA_ARGS__)
#define rocrand_generate_uniform(...) TUNE_NOTED(rocrand_generate_uniform, __VA_ARGS__)
#define rocrand_generate_uniform_double(...) \
    TUNE_NOTED(rocrand_generate_uniform_double, __VA_ARGS__)
#define rocrand_generate_uniform_half(...) TUNE_NOTED(rocrand_generate_uniform_half, __VA_ARGS__)
#define rocrand_set_offset(...) TUNE_NOTED(rocrand_set_offset, __VA_ARGS__)
#define rocrand_set_ordering(...) TUNE_NOTED(rocrand_set_ordering, __VA_ARGS__)
#define rocrand_set_quasi_random_generator_dimensions(...) \
    TUNE_NOTED(rocrand_set_quasi_random_generator_dimensions, __VA_ARGS__)
#define rocrand_set_seed(...) TUNE_NOTED(rocrand_set_seed, __VA_ARGS__)
#define rocrand_set_seed_uint4(...) TUNE_NOTED(rocrand_set_seed_uint4, __VA_ARGS__)
#define rocrand_set_stream(...) TUNE_NOTED(rocrand_set_stream, __VA_ARGS__)

#include "rocrand/rocrand.hpp"
