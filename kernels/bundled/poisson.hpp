// Poisson: Walker's alias method with one word a value, and a rounded normal for a large lambda.
#pragma once

#include <vector>

#include "distributions.hpp"

namespace tune::bundled {

constexpr double largest_exact_lambda = 4000;

// A word's low bits pick a column. Its other bits, compared with the column's threshold, pick the
// column's own outcome or its alias. An entry holds the threshold above the alias.
struct AliasPoisson {
    static constexpr u32 column_bits = 10;  // 8 standard deviations either side at lambda 4000
    static constexpr u32 columns = 1 << column_bits, column_mask = columns - 1;
    static constexpr bool takes_single_words = true;

    const u32* entries;
    u32 lowest;  // the outcome of column 0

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

    // Never negative: 32 bits reach 6.8 standard deviations, and the mean is over 63 of them.
    TUNE_DEVICE u32 outcome(float normal) const {
        const double value = fma(double{normal}, deviation, mean + 0.5);
        return value < 0x1p32 ? u32(value) : ~u32{0};
    }
};

// How many of the 2^32 words give each outcome from `lowest` on.
inline std::vector<u64> poisson_shares(double lambda, u32 lowest) {
    constexpr u32 columns = AliasPoisson::columns;
    // Ratios to the mode cannot overflow, and exp(-lambda) would underflow.
    double weight[columns];
    const u32 mode = u32(lambda) - lowest;
    weight[mode] = 1;
    for (u32 i = mode + 1; i < columns; ++i) weight[i] = weight[i - 1] * lambda / (lowest + i);
    for (u32 i = mode; i > 0; --i) weight[i - 1] = weight[i] * (lowest + i) / lambda;
    for (u32 i = 1; i < columns; ++i) weight[i] += weight[i - 1];

    // Rounding the running sum makes the shares add up to exactly 2^32.
    std::vector<u64> shares(columns);
    u64 given = 0;
    for (u32 i = 0; i < columns; ++i) {
        shares[i] = std::llround(weight[i] / weight[columns - 1] * 0x1p32) - given;
        given += shares[i];
    }
    return shares;
}

// Vose's construction, in integers so that the table gives exactly these shares.
inline void fill_alias_table(std::vector<u64> shares, u32* entries) {
    constexpr u32 columns = AliasPoisson::columns;
    constexpr u64 full = (u64{1} << 32) / columns;
    u32 poor[columns], rich[columns], poor_count = 0, rich_count = 0;
    for (u32 i = 0; i < columns; ++i) {
        entries[i] = i;  // a column that ends up full is its own alias
        (shares[i] < full ? poor[poor_count++] : rich[rich_count++]) = i;
    }
    while (poor_count > 0) {
        const u32 taker = poor[--poor_count], giver = rich[rich_count - 1];
        entries[taker] = u32(shares[taker]) << AliasPoisson::column_bits | giver;
        shares[giver] -= full - shares[taker];
        if (shares[giver] < full) poor[poor_count++] = rich[--rich_count];
    }
}

// The table travels as kernel arguments, which are copied at the launch. A copy from host
// memory would have to wait for the stream, or keep a pinned buffer for each queued lambda.
struct UploadTable {
    static constexpr u32 count = 512;  // arguments are limited to 4 KiB
    using Shared = NoSharedMemory;
    u32* target;
    u32 entries[count];

    TUNE_DEVICE void operator()(Block<count> block, Shared&) const {
        block.each([&](u32 thread) { target[thread] = entries[thread]; });
    }
};

// The alias table on the device, for the last lambda that was asked for.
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
