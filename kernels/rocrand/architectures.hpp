// Compares the config that rocRAND's host code launches for an architecture with the one that its
// device code is compiled with. subjects/rocrand/build_checks.py includes the tree's config headers
// once for each architecture, each time in a separate namespace.
#pragma once

#include <cstdio>
#include <string>
#include <type_traits>

#include "../platform/runtime.hpp"
#include "rocrand/rocrand.h"

// The stub runtime reports this as its device's architecture.
extern "C" __attribute__((visibility("default"))) const char* tune_arch_name;

namespace tune::rocrand {

// From rocRAND 7.2 on, a config provider takes the architecture as a template argument.
template <class Provider, class T, auto Arch>
auto device_config(bool is_dynamic, int)
    -> decltype(Provider::template device_config<T, Arch>(is_dynamic)) {
    return Provider::template device_config<T, Arch>(is_dynamic);
}

template <class Provider, class T, auto Arch>
auto device_config(bool is_dynamic, long) {
    return Provider::template device_config<T>(is_dynamic);
}

template <class Provider, auto Arch, class T>
bool configs_agree(const char* name, bool is_dynamic) {
    const auto compiled = device_config<Provider, T, Arch>(is_dynamic, 0);
    auto launched = compiled;
    const auto order =
        is_dynamic ? ROCRAND_ORDERING_PSEUDO_DYNAMIC : ROCRAND_ORDERING_PSEUDO_DEFAULT;
    (void)Provider::template host_config<T>(nullptr, order, launched);
    if (launched.threads == compiled.threads && launched.blocks == compiled.blocks) return true;
    std::printf("under the %s ordering on %s, the host launches %u x %u, and the kernels are "
                "compiled for %u x %u\n",
                is_dynamic ? "dynamic" : "default", name, launched.threads, launched.blocks,
                compiled.threads, compiled.blocks);
    return false;
}

template <class Provider, auto Arch, class... Types>
bool all_agree(const char* name, bool is_dynamic) {
    return (configs_agree<Provider, Arch, Types>(name, is_dynamic) && ...);
}

template <class Arch>
std::string name_of(Arch arch) {
    return arch == Arch::unknown ? "unknown" : std::to_string(static_cast<unsigned>(arch));
}

// A mismatch under the default ordering affects every architecture, so it is reported only once.
inline bool has_default_differed = false;

// Prints each way in which host code and device code disagree about one architecture. `own` is its
// entry in rocRAND's enumeration. An architecture with no entry may be treated as another.
template <class Provider, auto Compiled, class Arch = decltype(Compiled)>
void compare_sides(const char* name, Arch own, Arch parsed, bool is_listed) {
    tune_arch_name = name;
    if (parsed != Compiled || parsed == Arch::unknown || (own != Arch::invalid && parsed != own)) {
        std::printf("the host takes %s for target_arch %s, and its kernels take it for %s\n", name,
                    name_of(parsed).c_str(), name_of(Compiled).c_str());
    } else if (!is_listed) {
        std::printf("%s is not in the list of architectures whose kernels are compiled\n", name);
    }
    const auto agree = all_agree<Provider, Compiled, u8, u16, u32, u64, __half, float, double>;
    agree(name, true);
    if (!has_default_differed) has_default_differed = !agree(name, false);
    std::fflush(stdout);
}

}  // namespace tune::rocrand

#if defined(TUNE_HAS_ARCH_LIST)
#define TUNE_FIND_IN_LIST(wanted, is_listed) \
    is_listed = false;                       \
    for_each_arch([&](target_arch arch) { is_listed |= arch == wanted; });
#else
#define TUNE_FIND_IN_LIST(wanted, is_listed)
#endif

#define TUNE_COMPARE_SIDES(name, own, rng_type)                                              \
    namespace rocrand_impl::host {                                                           \
    inline void compare_sides() {                                                            \
        const target_arch parsed = parse_gcn_arch(#name ":sramecc+:xnack-");                 \
        bool is_listed = true;                                                               \
        TUNE_FIND_IN_LIST(parsed, is_listed)                                                 \
        ::tune::rocrand::compare_sides<default_config_provider<rng_type>, get_device_arch()>( \
            #name, target_arch::own, parsed, is_listed);                                     \
    }                                                                                        \
    }
