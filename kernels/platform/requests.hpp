// Dispatches a `Request` to the matching distribution method of a generator (see variant.hpp).
#pragma once

#include <type_traits>

#include "interface.hpp"

#if !defined(TUNE_CASES)
#define TUNE_CASES ~0u
#endif

namespace tune {

template <class T, Distribution D>
constexpr bool is_built() {
    return (TUNE_CASES >> (4 * int(type_of<T>()) + int(D))) & 1;
}

template <class G, class T>
void generate(G& generator, const Request& request, T* output) {
    constexpr bool is_real = !std::is_integral_v<T>;
    switch (request.distribution) {
        case Distribution::uniform:
            if constexpr ((G::has_uint64 || !std::is_same_v<T, u64>) &&
                          is_built<T, Distribution::uniform>()) {
                return generator.uniform(output, request.count);
            }
            break;
        case Distribution::normal:
            if constexpr (is_real && is_built<T, Distribution::normal>()) {
                return generator.normal(output, request.count, request.location, request.scale);
            }
            break;
        case Distribution::log_normal:
            if constexpr (is_real && is_built<T, Distribution::log_normal>()) {
                return generator.log_normal(output, request.count, request.location, request.scale);
            }
            break;
        case Distribution::poisson:
            if constexpr (std::is_same_v<T, u32> && is_built<T, Distribution::poisson>()) {
                return generator.poisson(output, request.count, request.location);
            }
            break;
    }
    throw std::invalid_argument("this generator has no such output type and distribution");
}

// Passes the given words through a distribution: each 16 bytes of words give 16 bytes of values. A
// Shaper has a generator's distribution methods, and takes the words' address in place of a seed.
template <class Shaper>
Error shape(u64 words, const Request& request, void* output) {
    return guarded([&] {
        Shaper shaper(words, 0, 1);
        with_type(request.type, [&](auto value) {
            generate(shaper, request, static_cast<decltype(value)*>(output));
        });
        check(hipDeviceSynchronize(), "a kernel failed");
    });
}

}  // namespace tune
