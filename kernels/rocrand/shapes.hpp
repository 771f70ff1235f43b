// The distributions that each family of rocRAND's generators uses, by the tree's own types.
#pragma once

#include <type_traits>

#include "../platform/interface.hpp"
#include "rng/distributions.hpp"

namespace tune::rocrand {

namespace impl = rocrand_impl::host;

template <class T>
using Native = std::conditional_t<std::is_same_v<T, Half>, __half, T>;

template <class T>
Native<T> to_native(double value) {
    if constexpr (std::is_same_v<T, Half>) {
        return __float2half(static_cast<float>(value));
    } else {
        return static_cast<T>(value);
    }
}

template <class Engine>
struct PlainShapes {
    using Word = u32;
    template <class T>
    using Uniform = impl::uniform_distribution<T>;
    template <class T>
    using Normal = impl::normal_distribution<T>;
    template <class T>
    using LogNormal = impl::log_normal_distribution<T>;
    template <class Method>
    using Poisson = Method;
};

template <class Engine>
struct MrgShapes {
    using Word = u32;
    using State = typename Engine::engine_type;
    template <class T>
    using Uniform = impl::mrg_engine_uniform_distribution<T, State>;
    template <class T>
    using Normal = impl::mrg_engine_normal_distribution<T, State>;
    template <class T>
    using LogNormal = impl::mrg_engine_log_normal_distribution<T, State>;
    template <class Method>
    using Poisson = impl::mrg_engine_poisson_distribution<State, Method>;
};

template <class Engine>
struct ThreefryShapes {
    using Word = typename Engine::scalar_type;
    template <class T>
    using Uniform = impl::uniform_distribution<T, Word>;
    template <class T>
    using Normal = impl::normal_distribution<
        T, Word, impl::normal_distribution_max_input_width<Engine::type(), T>>;
    template <class T>
    using LogNormal = impl::log_normal_distribution<
        T, Word, impl::log_normal_distribution_max_input_width<Engine::type(), T>>;
    template <class Method>
    using Poisson = Method;
};

// Only their widths: a thread stores one value, or as many as fill four bytes.
template <class Engine>
struct SobolShapes {
    using Word = typename Engine::constant_type;
    template <class T>
    struct Uniform {
        static constexpr unsigned input_width = 1, output_width = sizeof(T) < 4 ? 4 / sizeof(T) : 1;
    };
    template <class T>
    using Normal = Uniform<T>;
    template <class T>
    using LogNormal = Uniform<T>;
};

}  // namespace tune::rocrand
