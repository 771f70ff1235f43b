// This program calls one of rocRAND's generator types back to back, as an application does. It
// alternates between the default config and the tuned one, and shares no code with the tuner.
// tuned_speedup.py includes the generator's header and defines Default, Tuned and WORD_BITS before
// this text.
//
// The arguments are call sizes. For each, it prints one line with the median speed-up of the tuned
// config in every case. The cases are in the order of model/workload.py.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <vector>

template <class Status>
void require(Status status) {
    if (int(status) == 0) return;
    std::fprintf(stderr, "a call failed with status %d\n", int(status));
    std::exit(1);
}

// Make one warm-up call, and return the milliseconds that the next `calls` calls take.
template <class Generator, class Call>
float milliseconds(Generator& generator, int calls, Call call) {
    static hipEvent_t start, stop;
    if (!start) require(hipEventCreate(&start)), require(hipEventCreate(&stop));
    require(call(generator));
    require(hipEventRecord(start));
    for (int n = 0; n < calls; ++n) require(call(generator));
    require(hipEventRecord(stop));
    require(hipEventSynchronize(stop));
    float ms;
    require(hipEventElapsedTime(&ms, start, stop));
    return ms;
}

int main(int count, char** sizes) {
    Default untuned;
    Tuned tuned;
    (void)tuned.set_order(ROCRAND_ORDERING_PSEUDO_DYNAMIC);  // mt19937 refuses this ordering.
    for (int k = 1; k < count; ++k) {
        const size_t bytes = std::strtoull(sizes[k], nullptr, 10);
        const int calls = std::clamp<size_t>((256 << 20) / bytes, 2, 256);
        void* memory;
        require(hipMalloc(&memory, bytes));
        const auto compare = [&](auto call) {
            std::vector<double> ratios;
            for (int turn = 0; turn < 15; ++turn) {
                const double untuned_ms = milliseconds(untuned, calls, call);
                ratios.push_back(untuned_ms / milliseconds(tuned, calls, call));
            }
            std::sort(ratios.begin(), ratios.end());
            std::printf("%.4f ", ratios[ratios.size() / 2]);
        };
        const auto uniform = [&](auto* data) {
            const size_t n = bytes / sizeof *data;
            compare([&](auto& generator) { return generator.generate_uniform(data, n); });
        };
        const auto reals = [&](auto* data, auto zero, auto one) {
            const size_t n = bytes / sizeof *data;
            uniform(data);
            compare([&](auto& generator) { return generator.generate_normal(data, n, zero, one); });
            compare(
                [&](auto& generator) { return generator.generate_log_normal(data, n, zero, one); });
        };
        uniform((unsigned char*)memory);
        uniform((unsigned short*)memory);
        uniform((unsigned*)memory);
#if WORD_BITS == 64
        uniform((unsigned long long*)memory);
#endif
        compare([&](auto& generator) {
            return generator.generate_poisson((unsigned*)memory, bytes / 4, 10.0);
        });
        reals((__half*)memory, __float2half(0), __float2half(1));
        reals((float*)memory, 0.f, 1.f);
        reals((double*)memory, 0., 1.);
        std::printf("\n");
        require(hipFree(memory));
    }
}
