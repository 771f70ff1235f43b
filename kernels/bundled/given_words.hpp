// GivenWords is a sequence that reads its words from the caller's buffer. The checks use it to run
// the distributions on chosen words, such as all zeros or all ones.
#pragma once

#include "generator.hpp"

namespace tune::bundled {

// This kernel applies a distribution to the given words, in a single block.
template <class Shape>
struct ShapeWords {
    static constexpr u32 threads = BuiltGrid::threads;
    using Shared = typename Shape::Shared;
    const Vector* words;
    Output output;
    Shape shape;

    TUNE_DEVICE void operator()(Block<threads> block, Shared& shared) const {
        shape.prepare(block, shared);
        block.each([&](u32 thread) {
            for (u64 i = thread; i < output.bytes / sizeof(Vector); i += threads) {
                output.store(i * sizeof(Vector), shape(words[i], shared));
            }
        });
    }
};

class GivenWords {
public:
    using Grid = BuiltGrid;
    template <class>
    using On = GivenWords;
    static constexpr bool has_uint64 = true, takes_offset = false;
    static constexpr u32 lane_bytes = sizeof(Vector);

    // The seed argument carries the device address of the words.
    GivenWords(u64 address, u64, u32) : words_(reinterpret_cast<const Vector*>(address)) {}

    template <class Shape>
    void fill(Output output, u32, const Shape& shape, hipStream_t stream) {
        launch<Grid::threads>(ShapeWords<Shape>{words_, output, shape}, 1, stream);
    }

private:
    const Vector* words_;
};

}  // namespace tune::bundled
