// The class that platform/variant.hpp asks for, on top of a sequence of random bytes, which has:
//
//     has_uint64, takes_offset, lane_bytes
//     Grid, and On<Other>      the same sequence on another grid
//     Sequence(seed, offset, blocks)
//     fill(output, grain, distribution, stream)
//
// `grain` is how many bytes of output are made from the same random bits.
#pragma once

#include "../platform/interface.hpp"
#include "poisson.hpp"

namespace tune::bundled {

template <class Sequence>
class BasicGenerator {
public:
    using Grid = typename Sequence::Grid;
    template <class Other>
    using On = BasicGenerator<typename Sequence::template On<Other>>;

    static constexpr bool has_uint64 = Sequence::has_uint64;
    static constexpr bool takes_offset = Sequence::takes_offset;

    BasicGenerator(u64 seed, u64 offset, unsigned blocks)
        : blocks_(Grid::checked_block_count(blocks)), sequence_(seed, offset, blocks_) {
        // Seeding ran on the default stream, for which a non-blocking stream does not wait.
        check(hipStreamSynchronize(nullptr), "seeding");
    }

    void set_stream(hipStream_t stream) { stream_ = stream; }

    template <class T>
    Layout layout(Distribution) const {
        return {Sequence::lane_bytes, u64{Sequence::lane_bytes} * Grid::threads * blocks_};
    }

    template <class T>
    void uniform(T* data, size_t count) {
        fill(data, count, 1, std::conditional_t<std::is_integral_v<T>, Bits, Uniform<T>>{});
    }

    template <class T>
    void normal(T* data, size_t count, double mean, double deviation) {
        fill(data, count, 2, Normal<T, false>(mean, deviation));
    }

    template <class T>
    void log_normal(T* data, size_t count, double mean, double deviation) {
        if (!(std::fabs(mean) < 1e8 && std::fabs(deviation) < 1e8)) {
            throw std::invalid_argument("a log-normal's parameters must be below 1e8 in size");
        }
#if !defined(TUNE_CPU)  // where further kernels would cost more in the build than they gain
        // No normal is beyond 9 deviations, and e^80 is below 2^126.
        if (std::fabs(mean) + 9 * std::fabs(deviation) < 80) {
            return fill(data, count, 2, Normal<T, true, true>(mean, deviation));
        }
#endif
        fill(data, count, 2, Normal<T, true>(mean, deviation));
    }

    void poisson(u32* data, size_t count, double lambda) {
        if (!(lambda > 0 && lambda < 0x1p32)) {
            throw std::invalid_argument("lambda must be above 0 and below 2^32");
        }
        if (lambda <= largest_exact_lambda) {
            fill(data, count, 1, poisson_table_.get(lambda, stream_));
        } else {
            fill(data, count, 2, RoundedNormalPoisson{{}, lambda, std::sqrt(lambda)});
        }
    }

private:
    template <class T, class Shape>
    void fill(T* data, size_t count, u32 values_together, const Shape& shape) {
        if (count == 0) return;
        const Output output{reinterpret_cast<u8*>(data), count * sizeof(T)};
        sequence_.fill(output, values_together * u32{sizeof(T)}, shape, stream_);
    }

    u32 blocks_;
    Sequence sequence_;
    PoissonTable poisson_table_;
    hipStream_t stream_ = nullptr;
};

}  // namespace tune::bundled
