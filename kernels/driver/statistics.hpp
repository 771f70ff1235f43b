// These probes compute the sums and counts for the statistical checks. The Python code in checks/
// decides whether those pass.
#pragma once

#include <cmath>
#include <cstring>

#include "scan.hpp"

namespace tune::driver {

template <class T>
TUNE_DEVICE double value_of(T value) {
    return static_cast<double>(value);
}

TUNE_DEVICE double value_of(Half half) {
    // Moving a half's exponent and mantissa into a double gives its value divided by 2^1008. That
    // holds for subnormals too.
    const u64 magnitude = half.bits & 0x7FFF;
    const u64 bits = u64{half.bits} >> 15 << 63 | magnitude << 42;
    double scaled;
    memcpy(&scaled, &bits, sizeof scaled);
    return magnitude >= 0x7C00 ? HUGE_VAL : scaled * 0x1p1008;
}

constexpr unsigned bins = 128;

// A Scale tells Summarize how to standardize the values and sort them into bins.
struct Scale {
    double lowest, highest;  // Values outside this range are invalid.
    double center, spread;   // The standardized value is z = (x - center) / spread.
    u64 of_logarithm;        // If this is not 0, z is computed from log(x).
    double edges[bins];      // Bin k ends at edges[k], inclusive. They ascend; the last is unused.
};

struct Summary {
    Tally invalid;     // Values that are NaN, infinite or out of range count only here.
    double powers[4];  // These are the sums of z, z^2, z^3 and z^4.
    u64 counts[bins];  // This is the histogram.
};

// This probe computes the moments and the histogram of the values in one pass.
template <class T>
struct Summarize {
    struct Shared {
        double edges[bins];
        Sums<4> powers;
        Counters<bins> counts;
    };
    const T* values;
    u64 count;
    Scale scale;
    Summary* result;

    TUNE_DEVICE void operator()(ScanBlock block, Shared& shared) const {
        block.each([&](unsigned thread) {
            shared.counts.clear(thread);
            for (unsigned k = thread; k < bins; k += scan_threads) shared.edges[k] = scale.edges[k];
        });
        block.sync();
        block.each([&](unsigned thread) {
            Tally invalid{};
            double powers[4] = {};
            const double inverse_spread = 1 / scale.spread;
            scan(block, thread, count, [&](u64 i) {
                const double x = value_of(values[i]);
                if (!(x >= scale.lowest && x <= scale.highest)) return invalid.note(i);
                // Find the bin by a binary search without branches.
                unsigned bin = 0;
                for (unsigned step = bins / 2; step; step /= 2) {
                    bin += step * (x > shared.edges[bin + step - 1]);
                }
                shared.counts.count(bin);
                const double z =
                    ((scale.of_logarithm ? log(x) : x) - scale.center) * inverse_spread;
                powers[0] += z;
                powers[1] += z * z;
                powers[2] += z * z * z;
                powers[3] += z * z * z * z;
            });
            invalid.add_to(result->invalid);
            shared.powers.store(thread, powers);
        });
        block.sync();
        block.each([&](unsigned thread) {
            shared.powers.add_to(thread, result->powers);
            shared.counts.add_to(thread, result->counts);
        });
    }
};

// This probe sums (x[i] - center) * (x[i + lag] - center).
template <class T>
struct Correlate {
    using Shared = Sums<1>;
    const T* values;
    u64 pairs, lag;
    double center;
    double* result;

    TUNE_DEVICE void operator()(ScanBlock block, Shared& shared) const {
        block.each([&](unsigned thread) {
            double sum[1] = {};
            scan(block, thread, pairs, [&](u64 i) {
                sum[0] += (value_of(values[i]) - center) * (value_of(values[i + lag]) - center);
            });
            shared.store(thread, sum);
        });
        block.sync();
        block.each([&](unsigned thread) { shared.add_to(thread, result); });
    }
};

// This probe makes a histogram for each of the eight bytes of a word.
struct CountBytes {
    using Shared = Counters<8 * 256>;
    const u64* words;
    u64 count;
    u64* result;

    TUNE_DEVICE void operator()(ScanBlock block, Shared& shared) const {
        block.each([&](unsigned thread) { shared.clear(thread); });
        block.sync();
        block.each([&](unsigned thread) {
            scan(block, thread, count, [&](u64 i) {
                const u64 word = words[i];
                for (unsigned k = 0; k < 8; ++k) shared.count(k * 256 + u8(word >> 8 * k));
            });
        });
        block.sync();
        block.each([&](unsigned thread) { shared.add_to(thread, result); });
    }
};

}  // namespace tune::driver
