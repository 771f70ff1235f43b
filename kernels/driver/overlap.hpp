// Probes for streams that overlap anywhere in a long call.
#pragma once

#include "structure.hpp"

namespace tune::driver {

// If two stretches of one cycle overlap, one of them starts inside the other. So it is enough to
// look for each column's first window, which `slots` holds, among all the later ones.
template <class Word>
struct FindStarts {
    using Shared = NoSharedMemory;
    static constexpr unsigned column_bits = 28;  // of `example`, below the window
    Windows<Word> windows;
    u64 count;
    const u32* slots;
    u64 slot_mask;
    Repeats* result;

    TUNE_DEVICE void operator()(ScanBlock block, Shared&) const {
        block.each([&](unsigned thread) {
            Repeats own{};
            scan(block, thread, count, [&](u64 window) {
                for (u64 slot = windows.hash(window); slots[slot & slot_mask]; ++slot) {
                    const u64 column = slots[slot & slot_mask] - 1;
                    if (column != window && windows.equal(window, windows.words, column)) {
                        // Complemented, so that the earliest wins.
                        if (own.count++ == 0) own.example = ~(window << column_bits | column);
                        return;
                    }
                }
            });
            if (own.count == 0) return;
            add(&result->count, own.count);
            raise_to(&result->example, own.example);
        });
    }
};

struct Distinct {
    u64 counted, different;
};

// Counts the different values among the words whose top bits are zero. It needs no layout.
struct CountDistinct {
    using Shared = NoSharedMemory;
    static constexpr unsigned value_bits = 28;
    static constexpr u64 bitmap_bytes = (u64{1} << value_bits) / 8;
    const u32* words;
    u64 count;
    u32* bitmap;
    Distinct* result;

    TUNE_DEVICE void operator()(ScanBlock block, Shared&) const {
        block.each([&](unsigned thread) {
            Distinct own{};
            scan(block, thread, count, [&](u64 i) {
                if (words[i] >> value_bits) return;
                const u32 bit = 1u << words[i] % 32;
                own.counted += 1;
                own.different += !(set_bits(bitmap + words[i] / 32, bit) & bit);
            });
            if (own.counted == 0) return;
            add(&result->counted, own.counted);
            add(&result->different, own.different);
        });
    }
};

}  // namespace tune::driver
