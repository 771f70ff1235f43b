// BasicGenerator is the generator class that platform/variant.hpp requires. It applies the
// distributions to a `Sequence` of random bytes, which provides:
//
//     has_uint64, takes_offset   whether it gives 64-bit words, and whether it accepts an offset
//     lane_bytes                 how many adjacent bytes one thread writes
//     Grid                       its launch config
//     On<Other>                  the same sequence with another launch config
//     Sequence(seed, offset, blocks)
//     fill(output, grain, distribution, stream)
//
// `grain` is the number of output bytes that depend on the same random bits. For example, it is 8
// for normal floats, which are made in pairs.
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
        // The seeding kernels ran on the default stream, and a non-blocking stream would not wait
        // for them.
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
            throw std::invalid_argument("a log-normal's parameters must be below 1e8 in magnitude");
        }
#if !defined(TUNE_CPU)  // On the CPU, the extra kernels cost more build time than they save.
        // Use the faster exponential if no value can overflow or underflow. No normal is more than
        // 9 standard deviations from the mean, and e^80 is below 2^126.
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
    // Queue the kernel that writes `count` values. Each group of `values_together` values is made
    // from the same random bits.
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
