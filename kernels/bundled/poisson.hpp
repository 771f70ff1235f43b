// Poisson values come from Walker's alias method, which takes one random word for each value. For a
// large lambda, they are rounded normals.
#pragma once

#include <vector>

#include "distributions.hpp"

namespace tune::bundled {

constexpr double largest_exact_lambda = 4000;

// A word's low bits pick a column of the alias table. Its other bits are compared with the column's
// threshold, to choose between the column's own outcome and its alias. An entry holds the threshold
// in its upper bits and the alias in its lower bits.
struct AliasPoisson {
    // At lambda 4000, 1024 columns cover 8 standard deviations on either side of the mean.
    static constexpr u32 column_bits = 10;
    static constexpr u32 columns = 1 << column_bits, column_mask = columns - 1;
    static constexpr bool takes_single_words = true;

    const u32* entries;
    u32 lowest;  // This is the outcome of column 0.

    struct Shared {
        u32 entries[columns];
    };

    template <u32 Threads>
    TUNE_DEVICE void prepare(Block<Threads> block, Shared& shared) const {
        block.each([&](u32 thread) {
            for (u32 i = thread; i < columns; i += block.width) shared.entries[i] = entries[i];
        });
        block.sync();
    }

    TUNE_DEVICE Vector operator()(const Vector& bits, const Shared& shared) const {
        Vector values;
        TUNE_UNROLL
        for (u32 i = 0; i < 4; ++i) {
            const u32 word = bits.word[i], entry = shared.entries[word & column_mask];
            values.word[i] = lowest + (((word | column_mask) < entry ? word : entry) & column_mask);
        }
        return values;
    }
};

// This distribution approximates Poisson above largest_exact_lambda.
struct RoundedNormalPoisson : WithoutTable {
    static constexpr bool takes_single_words = false;
    double mean, deviation;

    TUNE_ONE_COPY Vector operator()(const Vector& bits, const Shared&) const {
        Vector values;
        TUNE_GPU_UNROLL
        for (u32 i = 0; i < 4; i += 2) {
            const Polar<float> point = box_muller(bits.word[i], bits.word[i + 1]);
            values.word[i] = outcome(point.radius * point.direction.x);
            values.word[i + 1] = outcome(point.radius * point.direction.y);
        }
        return values;
    }

    // Round a standard normal to an outcome. That is never negative: a normal from 32 bits reaches
    // 6.8 standard deviations, and the mean is more than 63 of them above zero.
    TUNE_DEVICE u32 outcome(float normal) const {
        const double value = fma(double{normal}, deviation, mean + 0.5);
        return value < 0x1p32 ? u32(value) : ~u32{0};
    }
};

// Return how many of the 2^32 words map to each outcome, starting with the outcome `lowest`.
inline std::vector<u64> poisson_shares(double lambda, u32 lowest) {
    constexpr u32 columns = AliasPoisson::columns;
    // Use probabilities relative to the mode. They cannot overflow, and exp(-lambda) would
    // underflow.
    double weight[columns];
    const u32 mode = u32(lambda) - lowest;
    weight[mode] = 1;
    for (u32 i = mode + 1; i < columns; ++i) weight[i] = weight[i - 1] * lambda / (lowest + i);
    for (u32 i = mode; i > 0; --i) weight[i - 1] = weight[i] * (lowest + i) / lambda;
    for (u32 i = 1; i < columns; ++i) weight[i] += weight[i - 1];

    // Rounding the running sum makes the shares add up to exactly 2^32.
    std::vector<u64> shares(columns);
    u64 assigned = 0;
    for (u32 i = 0; i < columns; ++i) {
        shares[i] = std::llround(weight[i] / weight[columns - 1] * 0x1p32) - assigned;
        assigned += shares[i];
    }
    return shares;
}

// Build the alias table by Vose's method. Integer arithmetic makes it give exactly these shares.
inline void fill_alias_table(std::vector<u64> shares, u32* entries) {
    constexpr u32 columns = AliasPoisson::columns;
    constexpr u64 full = (u64{1} << 32) / columns;
    u32 underfull[columns], overfull[columns], underfull_count = 0, overfull_count = 0;
    for (u32 i = 0; i < columns; ++i) {
        entries[i] = i;  // A column that ends up exactly full is its own alias.
        (shares[i] < full ? underfull[underfull_count++] : overfull[overfull_count++]) = i;
    }
    while (underfull_count > 0) {
        const u32 receiver = underfull[--underfull_count], donor = overfull[overfull_count - 1];
        entries[receiver] = u32(shares[receiver]) << AliasPoisson::column_bits | donor;
        shares[donor] -= full - shares[receiver];
        if (shares[donor] < full) underfull[underfull_count++] = overfull[--overfull_count];
    }
}

// This kernel uploads part of the table from its own arguments, which are copied at launch. A copy
// from host memory would have to wait for the stream, or keep a pinned buffer for each queued
// lambda.
struct UploadTable {
    static constexpr u32 count = 512;  // A kernel's arguments are limited to 4 KiB.
    using Shared = NoSharedMemory;
    u32* target;
    u32 entries[count];

    TUNE_DEVICE void operator()(Block<count> block, Shared&) const {
        block.each([&](u32 thread) { target[thread] = entries[thread]; });
    }
};

// This class caches the alias table of the most recent lambda on the device.
class PoissonTable {
public:
    AliasPoisson get(double lambda, hipStream_t stream) {
        constexpr u32 reach = AliasPoisson::columns / 2;
        const u32 lowest = u32(lambda) > reach ? u32(lambda) - reach : 0;
        if (lambda != lambda_) {
            u32 entries[AliasPoisson::columns];
            fill_alias_table(poisson_shares(lambda, lowest), entries);
            for (u32 first = 0; first < AliasPoisson::columns; first += UploadTable::count) {
                UploadTable upload{entries_.data() + first, {}};
                memcpy(upload.entries, entries + first, sizeof upload.entries);
                launch<UploadTable::count>(upload, 1, stream);
            }
            lambda_ = lambda;
        }
        return {entries_.data(), lowest};
    }

private:
    DeviceArray<u32> entries_{AliasPoisson::columns};
    double lambda_ = 0;
};

}  // namespace tune::bundled
