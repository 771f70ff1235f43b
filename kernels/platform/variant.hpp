// Defines the C interface of a variant, which is one generator built for one block size.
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
// It may have `void set_seed(u64)`, which restarts it, and `void expect(const Request&)`, which
// is called before each request. With TUNE_QUASI defined, it has `void set_dimensions(unsigned)`.
// With TUNE_SHAPER defined, there is also a class `Shaper`, which requests.hpp describes.
//
// TUNE_THREADS may be a list, if the constructor takes the wanted one as a fourth argument.
// TUNE_CASES is a mask of the cases to build, with a bit for each type and distribution.
#pragma once

#include <type_traits>

#include "requests.hpp"

namespace tune {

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

template <class G, class = void>
constexpr bool has_expect_method = false;
template <class G>
constexpr bool has_expect_method<G, std::void_t<decltype(&G::expect)>> = true;

template <class G>
G& ready_for(void* generator, const Request& request) {
    if constexpr (has_expect_method<G>) static_cast<G*>(generator)->expect(request);
    return *static_cast<G*>(generator);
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
            *layout = tune::ready_for<Generator>(generator, *request)
                          .template layout<decltype(value)>(request->distribution);
        });
    });
}

TUNE_EXPORT tune::Error tune_generate(void* generator, const tune::Request* request, void* output) {
    return tune::guarded([&] {
        tune::with_type(request->type, [&](auto value) {
            tune::generate(tune::ready_for<Generator>(generator, *request), *request,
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
TUNE_EXPORT tune::Error tune_shape(tune::u64 words, const tune::Request* request, void* output) {
    return tune::shape<Shaper>(words, *request, output);
}
#endif
