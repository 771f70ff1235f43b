// The C interface of one variant: one generator, built for one number of threads per block.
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
#pragma once

#include <type_traits>

#include "interface.hpp"

namespace tune {

template <class G, class T>
void generate(G& generator, const Request& request, T* output) {
    constexpr bool is_real = !std::is_integral_v<T>;
    switch (request.distribution) {
        case Distribution::uniform:
            if constexpr (G::has_uint64 || !std::is_same_v<T, u64>) {
                return generator.uniform(output, request.count);
            }
            break;
        case Distribution::normal:
            if constexpr (is_real) {
                return generator.normal(output, request.count, request.location, request.scale);
            }
            break;
        case Distribution::log_normal:
            if constexpr (is_real) {
                return generator.log_normal(output, request.count, request.location, request.scale);
            }
            break;
        case Distribution::poisson:
            if constexpr (std::is_same_v<T, u32>) {
                return generator.poisson(output, request.count, request.location);
            }
            break;
    }
    throw std::invalid_argument("this generator has no such output type and distribution");
}

}  // namespace tune

TUNE_EXPORT int tune_takes_offset() { return Generator::takes_offset; }

TUNE_EXPORT tune::Error tune_create(tune::u64 seed, tune::u64 offset, unsigned blocks,
                                    void** generator) {
    return tune::guarded([&] {
        if (offset != 0 && !Generator::takes_offset) {
            throw std::invalid_argument("this generator takes no offset");
        }
        *generator = new Generator(seed, offset, blocks);
    });
}

TUNE_EXPORT tune::Error tune_destroy(void* generator) {
    return tune::guarded([&] { delete static_cast<Generator*>(generator); });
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
