// Includes rocrand.hpp so that each of its calls of the C API can be written down.
//
// While notes are taken, nothing is generated, so nothing is seeded. Generators are destroyed only
// at the end, so that a second destroy is noted and does not crash.
#pragma once

#include <algorithm>
#include <sstream>
#include <vector>

#include "c_calls.hpp"

// The library has engines of the same names, whose states lack the saved normals.
#define rocrand_device rocrand_device_of_program
#include "rocrand/rocrand_kernel.h"

namespace tune::rocrand {

struct Notes {
    std::ostringstream text;  // a line a call: its name, the generator's number, and the rest
    std::vector<rocrand_generator> made;

    void begin_line(const char* name, rocrand_generator generator) {
        const auto found = std::find(made.begin(), made.end(), generator);
        text << '\n' << name << ' ' << (found == made.end() ? 0 : found - made.begin() + 1);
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

inline thread_local Notes* notes = nullptr;

template <class... Parameters, class... Arguments>
rocrand_status noted(const char* name, rocrand_status (*function)(rocrand_generator, Parameters...),
                     rocrand_generator generator, Arguments... arguments) {
    if (!notes) return function(generator, arguments...);
    notes->begin_line(name, generator);
    (notes->add(static_cast<Parameters>(arguments)), ...);
    const bool is_setting = std::strncmp(name, "rocrand_set_", 12) == 0;
    if (is_setting) return function(generator, arguments...);
    return generator ? ROCRAND_STATUS_SUCCESS : ROCRAND_STATUS_NOT_CREATED;
}

inline rocrand_status noted_create(rocrand_generator* generator, rocrand_rng_type type) {
    if (!notes) return create_here(generator, type);
    const rocrand_status status = rocrand_create_generator(generator, type);
    if (status == ROCRAND_STATUS_SUCCESS) notes->made.push_back(*generator);
    notes->begin_line("rocrand_create_generator", *generator);
    notes->add(type);
    return status;
}

// Adds the line "# name", the calls that `action` makes, and "throws STATUS" if it does.
template <class Error, class Action>
void take_notes(std::string& all, const std::string& name, Action action) {
    Notes taken;
    notes = &taken;
    try {
        action();
    } catch (const Error& error) {
        taken.text << "\nthrows 0 " << error.error_code();
    }
    notes = nullptr;
    for (rocrand_generator generator : taken.made) (void)rocrand_destroy_generator(generator);
    all += "# " + name + taken.text.str() + '\n';
}

}  // namespace tune::rocrand

#define TUNE_NOTED(function, ...) ::tune::rocrand::noted(#function, function, __VA_ARGS__)
#define rocrand_create_generator ::tune::rocrand::noted_create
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
