// The checks call most of the C API through ctypes (see device/rocrand.py). This file wraps the
// calls whose arguments ctypes cannot pass, and the capture of a call in a graph.
#pragma once

#include "calls.hpp"

namespace tune::rocrand {

// Calls the `rocrand_generate*` function for the request's type and distribution.
inline rocrand_status generate_with(rocrand_generator generator, const Request& request, void* to) {
    const size_t count = request.count;
    const auto integers = [&](auto function, auto value) {
        return function(generator, static_cast<decltype(value)*>(to), count);
    };
    const auto reals = [&](auto value, auto uniform, auto normal, auto log_normal) {
        using T = decltype(value);
        auto* output = native(static_cast<T*>(to));
        if (request.distribution == Distribution::uniform) return uniform(generator, output, count);
        const auto function = request.distribution == Distribution::normal ? normal : log_normal;
        return function(generator, output, count, to_native<T>(request.location),
                        to_native<T>(request.scale));
    };
    if (request.distribution == Distribution::poisson) {
        return rocrand_generate_poisson(generator, static_cast<u32*>(to), count, request.location);
    }
    switch (request.type) {
        case Type::uint8: return integers(rocrand_generate_char, u8{});
        case Type::uint16: return integers(rocrand_generate_short, u16{});
        case Type::uint32: return integers(rocrand_generate, u32{});
        case Type::uint64: return integers(rocrand_generate_long_long, u64{});
        case Type::half:
            return reals(Half{}, rocrand_generate_uniform_half, rocrand_generate_normal_half,
                        rocrand_generate_log_normal_half);
        case Type::float32:
            return reals(float{}, rocrand_generate_uniform, rocrand_generate_normal,
                        rocrand_generate_log_normal);
        default:
            return reals(double{}, rocrand_generate_uniform_double, rocrand_generate_normal_double,
                        rocrand_generate_log_normal_double);
    }
}

}  // namespace tune::rocrand

TUNE_EXPORT int tune_rocrand_generate(rocrand_generator generator, const tune::Request* request,
                                      void* output) {
    return tune::rocrand::generate_with(generator, *request, output);
}

TUNE_EXPORT int tune_rocrand_set_seed_uint4(rocrand_generator generator, const unsigned* words) {
    return rocrand_set_seed_uint4(generator, uint4{words[0], words[1], words[2], words[3]});
}

#if !defined(TUNE_ROCRAND_ON_HOST) && !defined(TUNE_NO_GRAPHS)
// Captures one call on the generator's stream, fills the output with `poison`, and runs the graph.
// The poison overwrites the results of any work that escaped the capture.
TUNE_EXPORT tune::Error tune_generate_in_graph(rocrand_generator generator,
                                               const tune::Request* request, void* output,
                                               size_t bytes, int poison, hipStream_t stream) {
    return tune::guarded([&] {
        using tune::check;
        hipGraph_t graph = nullptr;
        hipGraphExec_t runnable = nullptr;
        check(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal), "hipStreamBeginCapture");
        const rocrand_status status = tune::rocrand::generate_with(generator, *request, output);
        const hipError_t capture_status = hipStreamEndCapture(stream, &graph);
        (void)hipGetLastError();
        tune::rocrand::check_status(status, "rocrand_generate");
        check(capture_status, "hipStreamEndCapture");
        check(hipDeviceSynchronize(), "hipDeviceSynchronize");
        check(hipMemsetAsync(output, poison, bytes, stream), "hipMemsetAsync");
        check(hipGraphInstantiateWithFlags(&runnable, graph, 0), "hipGraphInstantiate");
        check(hipGraphLaunch(runnable, stream), "hipGraphLaunch");
        check(hipStreamSynchronize(stream), "the graph failed");
        check(hipGraphExecDestroy(runnable), "hipGraphExecDestroy");
        check(hipGraphDestroy(graph), "hipGraphDestroy");
    });
}
#endif
