// Gives the checks access to the private types of a library that is built from rocRAND's own files.
// If this does not compile against a tree, the library is linked without it.
#pragma once

#include "rng/generator_type.hpp"
#include "shaper.hpp"

namespace tune::rocrand {

template <class Shapes, unsigned CounterWords>
u64 lane_bytes(Type type, Distribution distribution) {
    u64 bytes = 0;
    with_type(type, [&](auto value) {
        bytes = sizeof value * values_a_store<Shapes, CounterWords, decltype(value)>(distribution);
    });
    return bytes;
}

}  // namespace tune::rocrand

// The checks read the stored seed of a generator that takes too long to seed on the host.
TUNE_EXPORT tune::u64 tune_seed_of(rocrand_generator generator) { return generator->get_seed(); }
