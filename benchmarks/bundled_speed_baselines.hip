// This library puts cuRAND and cudaMemset behind a variant's interface, so that the driver times
// them exactly as it times the bundled kernels. bundled_speed_baselines.py builds it.
//
// cuRAND is loaded at run time and called by name, so its headers are not needed.
#include <dlfcn.h>

#include "platform/interface.hpp"

using namespace tune;

namespace {

void* curand;

// Call a cuRAND function by name. The look-up is not timed, because the device is still busy then.
template <class... Arguments>
void call(const char* name, Arguments... arguments) {
    const auto function = reinterpret_cast<int (*)(Arguments...)>(dlsym(curand, name));
    if (!function) throw std::runtime_error(std::string("cuRAND lacks ") + name);
    if (const int status = function(arguments...)) {
        throw std::runtime_error(std::string(name) + " gave status " + std::to_string(status));
    }
}

void generate(void* generator, const Request& request, void* output) {
    const size_t count = request.count;
    const bool is_double = request.type == Type::float64;
    const auto call_normal = [&](const char* for_float, const char* for_double) {
        const double mean = request.location, deviation = request.scale;
        is_double ? call(for_double, generator, output, count, mean, deviation)
                  : call(for_float, generator, output, count, float(mean), float(deviation));
    };
    if (request.type != Type::uint32 && request.type != Type::float32 && !is_double) {
        throw std::invalid_argument("cuRAND has no such output type");
    }
    switch (request.distribution) {
        case Distribution::uniform:
            return call(request.type == Type::uint32 ? "curandGenerate"
                        : is_double                  ? "curandGenerateUniformDouble"
                                                     : "curandGenerateUniform",
                        generator, output, count);
        case Distribution::normal:
            return call_normal("curandGenerateNormal", "curandGenerateNormalDouble");
        case Distribution::log_normal:
            return call_normal("curandGenerateLogNormal", "curandGenerateLogNormalDouble");
        case Distribution::poisson:
            return call("curandGeneratePoisson", generator, output, count, request.location);
    }
}

}  // namespace

TUNE_EXPORT Error load_curand(const char* library, int* version) {
    return guarded([&] {
        curand = dlopen(library, RTLD_NOW);
        if (!curand) throw std::runtime_error(dlerror());
        call("curandGetVersion", version);
    });
}

TUNE_EXPORT Error create_curand(int type, int ordering, void** generator) {
    return guarded([&] {
        call("curandCreateGenerator", generator, type);
        call("curandSetGeneratorOrdering", *generator, ordering);
    });
}

TUNE_EXPORT Error tune_destroy(void* generator) {
    return guarded([&] {
        if (generator) call("curandDestroyGenerator", generator);
    });
}

// With a null generator, this is a cudaMemset of as many 32-bit words.
TUNE_EXPORT Error tune_generate(void* generator, const Request* request, void* output) {
    return guarded([&] {
        if (generator) return generate(generator, *request, output);
        check(hipMemsetAsync(output, 0x5a, request->count * sizeof(u32), nullptr), "cudaMemset");
    });
}
