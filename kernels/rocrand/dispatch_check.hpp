// Checks that rocRAND picks the right one of the two instantiations of each kernel.
#pragma once

#include <stdexcept>

#include "rng/config_types.hpp"

namespace tune::rocrand {

// Throws if rocRAND would launch the dynamic ordering's kernels under this other ordering.
inline void require_static_kernels(rocrand_ordering order) {
    const auto is_dynamic = [](auto kind) { return bool{kind}; };
    if (rocrand_impl::host::dynamic_dispatch(order, is_dynamic)) {
        throw std::runtime_error("rocRAND picks its dynamic kernels under the default ordering");
    }
}

}  // namespace tune::rocrand
