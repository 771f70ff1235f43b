// Adapts rocRAND's C API to the interface of platform/variant.hpp. It needs only rocrand.h.
#pragma once

#include "c_calls.hpp"

namespace tune::rocrand {

// A generator under the default ordering. The constructor's `blocks` and `threads` do not change
// the launch: they state that ordering's config, from which the output's layout is computed.
template <rocrand_rng_type Kind, bool TakesOffset>
class CApi {
public:
    static constexpr bool has_uint64 = true;  // If it has not, the library returns an error.
    static constexpr bool takes_offset = TakesOffset;

    CApi(u64 seed, u64 offset, unsigned blocks, unsigned threads)
        : threads_(u64{threads} * blocks) {
        check_status(create_here(&owner_.generator, Kind), "rocrand_create_generator");
        set_seed(seed);
        if (offset) check_status(rocrand_set_offset(handle(), offset), "rocrand_set_offset");
        check_status(rocrand_initialize_generator(handle()), "rocrand_initialize_generator");
    }

    void set_seed(u64 seed) {
        if (Kind >= ROCRAND_RNG_QUASI_DEFAULT) return;  // Sobol generators have no seed.
        check_status(rocrand_set_seed(handle(), seed), "rocrand_set_seed");
    }

    void set_dimensions(unsigned count) {
        check_status(rocrand_set_quasi_random_generator_dimensions(handle(), count),
                     "rocrand_set_quasi_random_generator_dimensions");
    }

    void set_stream(hipStream_t stream) {
        check_status(rocrand_set_stream(handle(), stream), "rocrand_set_stream");
    }

    template <class T>
    Layout layout(Distribution distribution) const {
        return library_layout<T>(distribution, threads_);
    }

    template <class T>
    void uniform(T* output, size_t count) {
        generate({type_of<T>(), Distribution::uniform, 0, 1, count}, output);
    }

    template <class T>
    void normal(T* output, size_t count, double mean, double deviation) {
        generate({type_of<T>(), Distribution::normal, mean, deviation, count}, output);
    }

    template <class T>
    void log_normal(T* output, size_t count, double mean, double deviation) {
        generate({type_of<T>(), Distribution::log_normal, mean, deviation, count}, output);
    }

    void poisson(u32* output, size_t count, double lambda) {
        generate({Type::uint32, Distribution::poisson, lambda, 1, count}, output);
    }

private:
    struct Owner {
        rocrand_generator generator = nullptr;
        ~Owner() {
            if (generator) (void)rocrand_destroy_generator(generator);
        }
    };

    rocrand_generator handle() const { return owner_.generator; }

    void generate(const Request& request, void* output) {
        check_status(generate_with(handle(), request, output), "rocrand_generate");
    }

    u64 threads_;
    Owner owner_;
};

}  // namespace tune::rocrand

TUNE_EXPORT const char* tune_interface() { return "C API"; }
