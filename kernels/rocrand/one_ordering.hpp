// rocRAND compiles every kernel twice, for dynamic and for other orderings. This file drops the
// half that a build never launches. Include it before any generator's header.
#pragma once

#include <type_traits>

#include "dispatch_check.hpp"

namespace rocrand_impl::host {

#if defined(TUNE_STOCK_CONFIG)

// The tree's own dispatch still runs, so that a bug in it is detected.
template <class Launch>
auto dispatch_one_ordering(rocrand_ordering order, Launch&& launch) {
    tune::rocrand::require_static_kernels(order);
    return launch(std::false_type{});
}

#else

// Tuned values apply to the dynamic kernels, and our provider gives both kinds the same config.
template <class Launch>
auto dispatch_one_ordering(rocrand_ordering, Launch&& launch) {
    return launch(std::true_type{});
}

#endif

}  // namespace rocrand_impl::host

#define dynamic_dispatch dispatch_one_ordering
