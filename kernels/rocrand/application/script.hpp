// The calls that every trial makes, and a generator that makes them.
#pragma once

#include <vector>

#include "../declared/rocrand/rocrand.h"
#include "guarded_memory.hpp"

// c_calls.hpp defines this.
TUNE_EXPORT int tune_rocrand_generate(rocrand_generator, const tune::Request*, void* output);

namespace tune::application {

#if defined(TUNE_ON_STUB)
constexpr bool is_on_stub = true;
#else
constexpr bool is_on_stub = false;
#endif

struct NamedRequest {
    char function[64];
    Request request;
};

struct Options {
    rocrand_rng_type type;
    int device;
    bool runs_kernels, runs_host_generators;
    std::vector<NamedRequest> requests;  // The first is for the generator's native words.
};

inline Options options;

// Reads the words that checks/conditions.py passes: the options in order, and five for a request.
inline void read_options(const char* text) {
    int type, runs_kernels, runs_host_generators, length = 0;
    std::sscanf(text, "%d %d %d %d%n", &type, &options.device, &runs_kernels, &runs_host_generators,
                &length);
    if (!length) throw std::invalid_argument("the application cannot read its options");
    options.type = rocrand_rng_type(type);
    options.runs_kernels = runs_kernels;
    options.runs_host_generators = runs_host_generators;
    NamedRequest next{};
    int distribution;
    while (std::sscanf(text += length, "%63s %d %d %lf %lf%n", next.function, &type, &distribution,
                       &next.request.location, &next.request.scale, &length) == 5) {
        next.request.type = Type(type);
        next.request.distribution = Distribution(distribution);
        options.requests.push_back(next);
    }
}

struct Step {
    std::string name;
    Request request;
    bool restarts = false;  // It is preceded by a new seed, or for Sobol by a new offset.
    // Even where calls are queued, the application waits for the stream before this one.
    bool waits_first = false;
    bool returns_to_lambda = false;  // Its lambda is that of the last call that was waited for.

    size_t value_bytes() const {
        size_t bytes = 0;
        with_type(request.type, [&](auto value) { bytes = sizeof value; });
        return bytes;
    }
    size_t bytes() const { return request.count * value_bytes(); }
};

// The script has two halves with the same kinds of calls, and with different seeds, lambdas and
// lengths. Each half starts with its seed, so a new generator can make either half alone.
inline std::vector<Step> script;
constexpr size_t max_steps = 64, max_values = 1100;

inline size_t half_of_script() { return script.size() / 2; }

inline void write_script() {
    for (const unsigned half : {0, 1}) {
        const auto add = [&](const std::string& name, Request request) -> Step& {
            request.count = 1001 + 34 * half;  // An odd length leaves a partial vector.
            script.push_back({name, request});
            return script.back();
        };
        const auto add_poisson = [&](unsigned lambda) -> Step& {
            lambda += 3 * half;
            return add("rocrand_generate_poisson at lambda " + std::to_string(lambda),
                       {Type::uint32, Distribution::poisson, double(lambda), 1, 0});
        };
        const NamedRequest& native = options.requests[0];
        add(native.function, native.request).restarts = true;
        add_poisson(10);
        add_poisson(1000).waits_first = true;
        add_poisson(10).returns_to_lambda = true;
        add_poisson(3990);  // This has nearly the largest table.
        add_poisson(100000);
        for (size_t index = 1; index < options.requests.size(); ++index) {
            Request request = options.requests[index].request;
            request.location += half;
            add(options.requests[index].function, request);
        }
        add(native.function, native.request).waits_first = half == 1;
    }
}

// What the script gives if the application waits after every call, and nothing fails.
struct Reference {
    unsigned char output[max_steps][8 * max_values];
    unsigned kernels[max_steps];  // Each step launches this many.
    u64 kept_bytes;  // The process still holds these after the destroy, such as Sobol's tables.
};

struct Kind {
    const char* name;
    rocrand_status (*create)(rocrand_generator*, rocrand_rng_type);
    bool gives_values;  // A device generator gives none where its kernels do not run.
    Reference& reference;

    std::string generator() const { return std::string("a ") + name + " generator"; }
};

inline std::string status_name(int status) {
    switch (status) {
        case ROCRAND_STATUS_SUCCESS: return "ROCRAND_STATUS_SUCCESS";
        case ROCRAND_STATUS_ALLOCATION_FAILED: return "ROCRAND_STATUS_ALLOCATION_FAILED";
        case ROCRAND_STATUS_LAUNCH_FAILURE: return "ROCRAND_STATUS_LAUNCH_FAILURE";
        case ROCRAND_STATUS_INTERNAL_ERROR: return "ROCRAND_STATUS_INTERNAL_ERROR";
    }
    return "status " + std::to_string(status);
}

inline void require_success(int status, const std::string& call) {
    if (status) throw Failure{"refusal", call + " returns " + status_name(status)};
}

inline hipStream_t new_stream(unsigned flags = 0) {
    hipStream_t stream = nullptr;
    check(hipStreamCreateWithFlags(&stream, flags), "hipStreamCreateWithFlags");
    return stream;
}

// A generator with a stream, and a buffer for each step. A trial's process is short-lived, so
// nothing is freed unless the trial asks for it.
class Player {
public:
    Player(const Kind& kind, hipStream_t stream) : kind_(kind), stream_(stream) {
        for (const Step& step : script) outputs_.push_back(new_buffer(step));
        check(hipDeviceSynchronize(), "hipDeviceSynchronize");
    }

    rocrand_generator generator() const { return generator_; }
    void* output(size_t step) const { return outputs_[step]; }

    int try_create() { return kind_.create(&generator_, options.type); }

    void create() {
        require_success(try_create(), "rocrand_create_generator");
        require_success(rocrand_set_stream(generator_, stream_), "rocrand_set_stream");
    }

    // Makes the calls that come before a step's own. A retry does not repeat them.
    void prepare(size_t step) {
        if (!script[step].restarts) return;
        if (options.type >= ROCRAND_RNG_QUASI_DEFAULT) {
            require_success(rocrand_set_offset(generator_, 77 + step), "rocrand_set_offset");
        } else {
            const u64 seed = 0x01A345E789ABCDEF + (step << 8);
            require_success(rocrand_set_seed(generator_, seed), "rocrand_set_seed");
        }
    }

    int try_generate(size_t step) {
        return tune_rocrand_generate(generator_, &script[step].request, outputs_[step]);
    }

    void queue(size_t step) {
        prepare(step);
        require_success(try_generate(step), script[step].name);
    }

    void wait() const { check(hipStreamSynchronize(stream_), "a kernel failed"); }

    void destroy() {
        require_success(rocrand_destroy_generator(generator_), "rocrand_destroy_generator");
    }

    void read(size_t step, void* to) const {
        if constexpr (is_on_stub) {  // The stub's hipMemcpy would run the work that is queued.
            std::memcpy(to, outputs_[step], script[step].bytes());
        } else {
            check(hipMemcpy(to, outputs_[step], script[step].bytes(), hipMemcpyDeviceToHost),
                  "hipMemcpy");
        }
    }

    // Reports a step whose output is not the reference's. `reference` says how that was made.
    void compare(size_t step, const char* reference) const {
        if (!kind_.gives_values) return;
        unsigned char values[8 * max_values];
        read(step, values);
        const size_t width = script[step].value_bytes();
        size_t wrong = 0;
        for (size_t at = 0; at < script[step].bytes(); at += width) {
            wrong += std::memcmp(values + at, kind_.reference.output[step] + at, width) != 0;
        }
        if (!wrong) return;
        char seen[200];
        print_to(seen, "%zu of the %llu values from %s differ from those that it gives %s", wrong,
                 script[step].request.count, script[step].name.c_str(), reference);
        report("values", seen);
    }

private:
    static void* new_buffer(const Step& step) {
        constexpr int poison = 0xA5;
        void* buffer = nullptr;
        if constexpr (is_on_stub) {
            buffer = heap->allocate(step.bytes(), step.value_bytes(), GuardedHeap::Owner::caller);
            if (!buffer) throw std::bad_alloc();
            std::memset(buffer, poison, step.bytes());
        } else {
            check(hipMalloc(&buffer, step.bytes()), "hipMalloc");
            check(hipMemset(buffer, poison, step.bytes()), "hipMemset");
        }
        return buffer;
    }

    const Kind& kind_;
    hipStream_t stream_;
    rocrand_generator generator_ = nullptr;
    std::vector<void*> outputs_;
};

// Runs a trial of this kind of generator, on the device that the options name.
template <class Action>
bool trial_of(const Kind& kind, Action action) {
    situation->generator = kind.name;
    return trial([&] {
        check(hipSetDevice(options.device), "hipSetDevice");
        action();
    });
}

}  // namespace tune::application
