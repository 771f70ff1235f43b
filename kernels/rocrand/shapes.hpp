// Names the tree's distribution types ("shapes") that each family of rocRAND's generators uses.
#pragma once

#include <algorithm>
#include <type_traits>

#include "calls.hpp"
#include "rng/distributions.hpp"

namespace tune::rocrand {

namespace impl = rocrand_impl::host;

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

// For Sobol, only the widths are modelled: a thread stores one value, or as many as fill four
// bytes.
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

// A thread stores the values of one draw, or all the values that one counter yields.
template <class Shape, unsigned CounterWords>
constexpr u64 values_of = Shape::output_width * std::max(CounterWords / Shape::input_width, 1u);

// Returns the number of values that a thread writes in one store.
template <class Shapes, unsigned CounterWords, class T>
u64 values_a_store(Distribution distribution) {
    if constexpr (sizeof(typename Shapes::Word) == 8 || !std::is_same_v<T, u64>) {
        if (distribution == Distribution::uniform) {
            return values_of<typename Shapes::template Uniform<Native<T>>, CounterWords>;
        }
    }
    if constexpr (!std::is_integral_v<T>) {
        if (distribution == Distribution::normal) {
            return values_of<typename Shapes::template Normal<Native<T>>, CounterWords>;
        }
        if (distribution == Distribution::log_normal) {
            return values_of<typename Shapes::template LogNormal<Native<T>>, CounterWords>;
        }
    }
    return std::max(CounterWords, 1u);  // Poisson makes one value from each word.
}

}  // namespace tune::rocrand
