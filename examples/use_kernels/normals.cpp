// This program fills a buffer with normal floats, on a GPU or on the CPU. README.md shows how to
// build it.
#include <cstdio>

#include <rocrand_tune.hpp>

int main() {
    tune::Xorwow generator(/* seed */ 42);
    tune::DeviceArray<float> values(1'000'000);
    generator.normal(values.data(), values.size(), /* mean */ 10, /* deviation */ 2);

    double sum = 0;
    for (const float value : tune::to_host(values)) sum += value;
    std::printf("mean %.3f, from %u threads x %u blocks\n", sum / values.size(),
                generator.threads(), generator.blocks());
}
