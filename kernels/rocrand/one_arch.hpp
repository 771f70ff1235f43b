// From 7.2 on, rocRAND compiles each kernel once for every architecture in a list, and all but one
// of the copies are empty. This file shortens the build by leaving only TUNE_ARCH in the list.
// Include it before system.hpp.
#pragma once

#include <type_traits>

#include "rng/config_types.hpp"

#if defined(TUNE_HAS_ARCH_LIST) && defined(TUNE_ARCH)

namespace rocrand_impl::host {

template <class Arch, class = void>
struct TunedArch : std::integral_constant<Arch, Arch::unknown> {};

template <class Arch>
struct TunedArch<Arch, std::void_t<decltype(Arch::TUNE_ARCH)>>
    : std::integral_constant<Arch, Arch::TUNE_ARCH> {};

// The tree's own list is consulted, so an unlisted architecture behaves as it does in a real build.
inline bool is_tuned_arch_listed() {
    bool is_listed = false;
    for_each_arch([&](target_arch arch) { is_listed |= arch == TunedArch<target_arch>::value; });
    return is_listed;
}

template <class Action>
void for_tuned_arch([[maybe_unused]] Action&& action) {
    if constexpr (TunedArch<target_arch>::value != target_arch::unknown) {
        if (is_tuned_arch_listed()) action(typename TunedArch<target_arch>::type{});
    }
}

}  // namespace rocrand_impl::host

#define for_each_arch for_tuned_arch

#endif
