// The C interface of one variant: one generator, built for a number of threads per block.
//
// A variant's generated source defines TUNE_THREADS (and TUNE_BLOCKS when the number of blocks is
// fixed at compile time), names a class `Generator`, and includes this file. That class has:
//
//     static constexpr bool has_uint64, takes_offset;
//     Generator(u64 seed, u64 offset, unsigned blocks);  // seeds every stream
//     void set_stream(hipStream_t);                      // the caller orders its streams
//     template <class T> Layout layout(Distribution) const;
//     template <class T> void uniform(T*, size_t);
//     template <class T> void normal(T*, size_t, double mean, double deviation);
//     template <class T> void log_normal(T*, size_t, double mean, double deviation);
//     void poisson(u32*, size_t, double lambda);
//
// Its methods queue work without waiting for it, and throw on failure.
//
// It may have `void set_seed(u64)`, which starts it anew. With TUNE_SHAPER defined, there is also a
// class `Shaper` with the same distributions, whose seed is the address of the words to use. With
// TUNE_QUASI defined, it has `void set_dimensions(unsigned)`.
//
// TUNE_THREADS may be a list, if the constructor takes the wanted one as a fourth argument.
// TUNE_CASES is a mask of the cases to build, with a bit for each type and distribution.
#pragma once

#include <type_traits>

#include "interface.hpp"

#if !defined(TUNE_CASES)
#define TUNE_CASES ~0u
#endif

namespace tune {

template <class T, Distribution D>
constexpr bool is_built() {
    constexpr bool types[] = {std::is_same_v<T, u8>,   std::is_same_v<T, u16>,
                              std::is_same_v<T, u32>,  std::is_same_v<T, u64>,
                              std::is_same_v<T, Half>, std::is_same_v<T, float>};
    int type = 0;
    while (type < 6 && !types[type]) ++type;
    return (TUNE_CASES >> (4 * type + int(D))) & 1;
}

template <class G>
G* create(u64 seed, u64 offset, unsigned blocks, unsigned threads) {
    if constexpr (std::is_constructible_v<G, u64, u64, unsigned, unsigned>) {
        return new G(seed, offset, blocks, threads);
    } else {
        return new G(seed, offset, blocks);
    }
}

template <class G, class = void>
constexpr bool takes_new_seed = false;
template <class G>
constexpr bool takes_new_seed<G, std::void_t<decltype(&G::set_seed)>> = true;

template <class G>
void set_seed(G& generator, u64 seed) {
    if constexpr (takes_new_seed<G>) return generator.set_seed(seed);
    throw std::invalid_argument("this generator takes no new seed");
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

}  // namespace tune

TUNE_EXPORT int tune_takes_offset() { return Generator::takes_offset; }

TUNE_EXPORT int tune_takes_new_seed() { return tune::takes_new_seed<Generator>; }

TUNE_EXPORT tune::Error tune_create(tune::u64 seed, tune::u64 offset, unsigned blocks,
                                    void** generator, unsigned threads = 0) {
    return tune::guarded([&] {
        if (offset != 0 && !Generator::takes_offset) {
            throw std::invalid_argument("this generator takes no offset");
        }
        *generator = tune::create<Generator>(seed, offset, blocks, threads);
    });
}

TUNE_EXPORT tune::Error tune_allocated_bytes(tune::u64* bytes) {
    *bytes = tune::allocated_bytes;
    return nullptr;
}

TUNE_EXPORT tune::Error tune_destroy(void* generator) {
    return tune::guarded([&] { delete static_cast<Generator*>(generator); });
}

TUNE_EXPORT tune::Error tune_set_seed(void* generator, tune::u64 seed) {
    return tune::guarded([&] { tune::set_seed(*static_cast<Generator*>(generator), seed); });
}

TUNE_EXPORT tune::Error tune_set_stream(void* generator, hipStream_t stream) {
    return tune::guarded([&] { static_cast<Generator*>(generator)->set_stream(stream); });
}

TUNE_EXPORT tune::Error tune_layout(void* generator, const tune::Request* request,
                                    tune::Layout* layout) {
    return tune::guarded([&] {
        tune::with_type(request->type, [&](auto value) {
            *layout = static_cast<Generator*>(generator)->template layout<decltype(value)>(
                request->distribution);
        });
    });
}

TUNE_EXPORT tune::Error tune_generate(void* generator, const tune::Request* request, void* output) {
    return tune::guarded([&] {
        tune::with_type(request->type, [&](auto value) {
            tune::generate(*static_cast<Generator*>(generator), *request,
                           static_cast<decltype(value)*>(output));
        });
    });
}

#if defined(TUNE_QUASI)
TUNE_EXPORT tune::Error tune_set_dimensions(void* generator, unsigned count) {
    return tune::guarded([&] { static_cast<Generator*>(generator)->set_dimensions(count); });
}
#endif

#if defined(TUNE_SHAPER)
// Puts given words through the distributions: each 16 bytes of words give 16 bytes of values.
TUNE_EXPORT tune::Error tune_shape(tune::u64 words, const tune::Request* request, void* output) {
    return tune::guarded([&] {
        Shaper shaper(words, 0, 1);
        tune::with_type(request->type, [&](auto value) {
            tune::generate(shaper, *request, static_cast<decltype(value)*>(output));
        });
        tune::check(hipDeviceSynchronize(), "a kernel failed");
    });
}
#endif
