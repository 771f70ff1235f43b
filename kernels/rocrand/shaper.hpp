// Passes the caller's words through a generator's own distributions, in place of random words.
#pragma once

#include <malloc.h>

#include <variant>

#include "../platform/requests.hpp"
#include "shapes.hpp"

namespace tune::rocrand {

constexpr size_t row_bytes = 16;

// A host generator's Poisson tables come from `new`. While an object of this class exists, glibc
// fills new memory with the poison, so a read past a table's end gives the same value in every run.
struct PoisonedHeap {
    PoisonedHeap() { mallopt(M_PERTURB, table_poison ^ 0xFF); }
    ~PoisonedHeap() { mallopt(M_PERTURB, 0); }
};

// Converts one row of words to one row of values. The distribution takes as many of the words as it
// needs, and its results are repeated to fill the row.
template <class Word, class T, class Shape>
TUNE_ANYWHERE void shape_row(const Word* words, T* output, size_t row, const Shape& shape) {
    constexpr size_t words_per_row = row_bytes / sizeof(Word), values = row_bytes / sizeof(T);
    Word input[Shape::input_width];
    for (size_t k = 0; k < Shape::input_width; ++k) {
        input[k] = words[row * words_per_row + k % words_per_row];
    }
    alignas(row_bytes) T results[Shape::output_width];
    shape(input, results);
    for (size_t k = 0; k < values; ++k) output[row * values + k] = results[k % Shape::output_width];
}

#if !defined(TUNE_ROCRAND_ON_HOST)
template <class Word, class T, class Shape>
__global__ void shape_rows(const Word* words, T* output, size_t rows, Shape shape) {
    const size_t row = size_t{blockIdx.x} * blockDim.x + threadIdx.x;
    if (row < rows) shape_row(words, output, row, shape);
}
#endif

template <class Engine, template <class> class ShapesOf>
class Shaper {
    using Shapes = ShapesOf<Engine>;
    using Word = typename Shapes::Word;

public:
    static constexpr bool has_uint64 = sizeof(Word) == 8;

    Shaper(u64 address, u64, unsigned) : words_(reinterpret_cast<const Word*>(address)) {}

    template <class T>
    void uniform(T* output, size_t count) {
        fill(output, count, typename Shapes::template Uniform<Native<T>>());
    }

    template <class T>
    void normal(T* output, size_t count, double mean, double deviation) {
        using Shape = typename Shapes::template Normal<Native<T>>;
        fill(output, count, Shape(to_native<T>(mean), to_native<T>(deviation)));
    }

    template <class T>
    void log_normal(T* output, size_t count, double mean, double deviation) {
        using Shape = typename Shapes::template LogNormal<Native<T>>;
        fill(output, count, Shape(to_native<T>(mean), to_native<T>(deviation)));
    }

    void poisson(u32* output, size_t count, double lambda) {
        using Table = typename Engine::poisson_distribution_t;
        using NormalApproximation = typename Engine::poisson_approx_distribution_t;
        const PoisonedHeap heap;
        auto method = tables_.get_distribution(lambda);
        if (auto* table = std::get_if<Table>(&method)) {
            fill(output, count, typename Shapes::template Poisson<Table>(*table));
        } else if (auto* approximation = std::get_if<NormalApproximation>(&method)) {
            using Shape = typename Shapes::template Poisson<NormalApproximation>;
            fill(output, count, Shape(*approximation));
        } else {
            throw std::runtime_error("rocRAND made no Poisson distribution");
        }
    }

private:
    template <class T, class Shape>
    void fill(T* output, size_t count, const Shape& shape) {
        const size_t rows = count * sizeof(T) / row_bytes;
        auto* values = reinterpret_cast<Native<T>*>(output);
#if defined(TUNE_ROCRAND_ON_HOST)
        for (size_t row = 0; row < rows; ++row) shape_row(words_, values, row, shape);
#else
        shape_rows<<<rows / 256 + 1, 256>>>(words_, values, rows, shape);
        check(hipGetLastError(), "kernel launch");
#endif
    }

    const Word* words_;
    typename Engine::poisson_distribution_manager_t tables_;
};

}  // namespace tune::rocrand
