// What comes before the tree's `rocrand.cpp` and one `generator_type_*.cpp` in the library of one
// generator. subjects/rocrand/entry_points.py writes the rest of that source.
#pragma once

#if defined(TUNE_ROCRAND_ON_HOST)
#include "host_runtime.hpp"
#else
#include "counted_memory.hpp"
#endif
#include "poisoned_tables.hpp"
// It wraps the functions of those above.
#include "held_memory.hpp"
// These use all of them.
#include "../platform/requests.hpp"
#include "rng/generator_type.hpp"
#include "shaper.hpp"

// rocrand.cpp hands out the tables of every Sobol generator. Those that are not built are null.
#include "rocrand/rocrand_scrambled_sobol32_constants.h"
#include "rocrand/rocrand_scrambled_sobol32_precomputed.h"
#include "rocrand/rocrand_scrambled_sobol64_constants.h"
#include "rocrand/rocrand_scrambled_sobol64_precomputed.h"
#include "rocrand/rocrand_sobol32_precomputed.h"
#include "rocrand/rocrand_sobol64_precomputed.h"
// The directive names the symbol, so the namespace of its declaration does not matter.
#if !defined(__HIP_DEVICE_COMPILE__)
asm(".weak rocrand_h_scrambled_sobol32_direction_vectors");
asm(".weak rocrand_h_scrambled_sobol64_direction_vectors");
asm(".weak rocrand_h_sobol32_direction_vectors");
asm(".weak rocrand_h_sobol64_direction_vectors");
#endif

namespace tune::rocrand {

#if !defined(TUNE_ROCRAND_ON_HOST)
// If this list grew while the library is watched, that would look like a leak.
inline const bool has_room_to_count = (allocations.reserve(1 << 12), true);
#endif

// rocrand.cpp gets these names in the place of the generators that are not built.
struct NotBuilt;
template <bool>
using NotBuiltOnHost = NotBuilt;

// The class that rocrand.cpp then makes. It is derived from a real one only so as to be complete.
template <class Built>
struct Refusal : rocrand_impl::host::generator_type<Built> {
    Refusal() { throw ROCRAND_STATUS_TYPE_ERROR; }
};

template <class Shapes, unsigned CounterWords>
u64 lane_bytes(Type type, Distribution distribution) {
    u64 bytes = 0;
    with_type(type, [&](auto value) {
        bytes = sizeof value * values_a_store<Shapes, CounterWords, decltype(value)>(distribution);
    });
    return bytes;
}

}  // namespace tune::rocrand

// For a generator whose seeding takes too long for its output to be compared.
TUNE_EXPORT tune::u64 tune_seed_of(rocrand_generator generator) { return generator->get_seed(); }
