// These probes find streams that overlap anywhere in the output of a long call.
#pragma once

#include "structure.hpp"

namespace tune::driver {

// This probe counts the windows that equal the first window of a column. If two stretches of one
// cycle overlap, one of them starts inside the other. It is therefore enough to look up every
// window in a hash set of the columns' first windows, which `slots` holds.
template <class Word>
struct FindStarts {
    using Shared = NoSharedMemory;
    // `example` holds a column in this many low bits, and the matching window above them.
    static constexpr unsigned column_bits = 28;
    Windows<Word> windows;
    u64 count;
    const u32* slots;
    u64 slot_mask;
    Repeats* result;

    TUNE_DEVICE void operator()(ScanBlock block, Shared&) const {
        block.each([&](unsigned thread) {
            Repeats local{};
            scan(block, thread, count, [&](u64 window) {
                for (u64 slot = windows.hash(window); slots[slot & slot_mask]; ++slot) {
                    const u64 column = slots[slot & slot_mask] - 1;
                    if (column != window && windows.equal(window, windows.words, column)) {
                        // The complement makes the atomic maximum keep the earliest window.
                        if (local.count++ == 0) local.example = ~(window << column_bits | column);
                        return;
                    }
                }
            });
            if (local.count == 0) return;
            atomic_add(&result->count, local.count);
            atomic_max(&result->example, local.example);
        });
    }
};

// This is how many words CountDistinct counted, and how many different values they had.
struct Distinct {
    u64 counted, different;
};

// This probe counts the different values among the words below 2^value_bits. It does not need to
// know which stream wrote which word.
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
            Distinct local{};
            scan(block, thread, count, [&](u64 i) {
                if (words[i] >> value_bits) return;
                const u32 bit = 1u << words[i] % 32;
                local.counted += 1;
                local.different += !(atomic_or(bitmap + words[i] / 32, bit) & bit);
            });
            if (local.counted == 0) return;
            atomic_add(&result->counted, local.counted);
            atomic_add(&result->different, local.different);
        });
    }
};

}  // namespace tune::driver
