// This is the function that stock Kernel Tuner calls for each config. stock_tuner.py puts a
// variant's source and an array `requests` before this text.
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <iterator>

static void require(tune::Error error) {
    if (!error) return;
    std::fprintf(stderr, "%s\n", error);
    std::exit(1);
}

static void require(hipError_t error) {
    require(error == hipSuccess ? nullptr : hipGetErrorString(error));
}

// Time one call of each request, and return the geometric mean in milliseconds. Kernel Tuner calls
// this several times, and the generator is seeded only for the first.
extern "C" __attribute__((visibility("default"))) float time_variant() {
    static void *generator, *output;
    static hipEvent_t start, stop;
    if (!generator) {
        require(hipMalloc(&output, LARGEST_BYTES));
        require(hipEventCreate(&start));
        require(hipEventCreate(&stop));
        require(tune_create(1, 0, TUNE_BLOCKS, &generator, TUNE_THREADS));
    }
    double sum_of_logarithms = 0;
    for (const tune::Request& request : requests) {
        require(hipEventRecord(start));
        require(tune_generate(generator, &request, output));
        require(hipEventRecord(stop));
        require(hipEventSynchronize(stop));
        float milliseconds;
        require(hipEventElapsedTime(&milliseconds, start, stop));
        sum_of_logarithms += std::log(milliseconds);
    }
    return std::exp(sum_of_logarithms / std::size(requests));
}
