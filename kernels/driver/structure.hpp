// These probes count exact defects, such as unwritten elements and repeated streams. The Python
// code in checks/ decides whether the counts pass.
#pragma once

#include "scan.hpp"

namespace tune::driver {

// Two buffers are filled with these patterns before two equal generators write to them. An element
// that still holds the poison in both buffers was not written, whatever values a generator can
// give.
constexpr u64 first_poison = 0xA5A5A5A5A5A5A5A5;
constexpr u64 second_poison = 0x5A5A5A5A5A5A5A5A;

struct Comparison {
    Tally different, unwritten;  // These count elements.
    Tally before, behind;        // These count overwritten bytes in the guards around the buffers.
};

// This probe compares two outputs that should be equal, and checks the guards around them.
template <class T>
struct Compare {
    using Shared = NoSharedMemory;
    const T *first, *second;
    u64 count, guard_bytes;
    Comparison* result;

    TUNE_DEVICE void operator()(ScanBlock block, Shared&) const {
        block.each([&](unsigned thread) {
            Comparison local{};
            const auto compare = [&](u64 i) {
                if (first[i] == second[i]) return;
                const bool unwritten = first[i] == T(first_poison) && second[i] == T(second_poison);
                unwritten ? local.unwritten.note(i) : local.different.note(i);
            };
            // Nearly all elements are equal, so compare 64 bits at a time if the alignment allows
            // it.
            constexpr u64 per_word = sizeof(u64) / sizeof(T);
            const bool aligned = (uintptr_t(first) | uintptr_t(second)) % sizeof(u64) == 0;
            const u64 words = aligned ? count / per_word : 0;
            scan(block, thread, words, [&](u64 word) {
                if (((const u64*)first)[word] == ((const u64*)second)[word]) return;
                for (u64 k = 0; k < per_word; ++k) compare(word * per_word + k);
            });
            scan(block, thread, count - words * per_word,
                 [&](u64 i) { compare(words * per_word + i); });

            const auto damaged = [&](long long byte) {
                return ((const u8*)first)[byte] != u8(first_poison) ||
                       ((const u8*)second)[byte] != u8(second_poison);
            };
            scan(block, thread, guard_bytes, [&](u64 distance) {
                if (damaged(-1 - (long long)distance)) local.before.note(distance);
                if (damaged(count * sizeof(T) + distance)) local.behind.note(distance);
            });
            local.different.add_to(result->different);
            local.unwritten.add_to(result->unwritten);
            local.before.add_to(result->before);
            local.behind.add_to(result->behind);
        });
    }
};

// This probe counts the words that still hold the first poison. It is a coarse check that needs no
// second buffer.
struct FindPoison {
    using Shared = NoSharedMemory;
    const u64* words;
    u64 count;
    Tally* result;

    TUNE_DEVICE void operator()(ScanBlock block, Shared&) const {
        block.each([&](unsigned thread) {
            Tally local{};
            scan(block, thread, count, [&](u64 i) {
                if (words[i] == first_poison) local.note(i);
            });
            local.add_to(*result);
        });
    }
};

// Windows views the output as a table in which each column comes from one stream. A window is
// `height` successive words of one column, and is identified by the index of its first word.
template <class Word>
struct Windows {
    const Word* words;
    u64 columns, height;

    TUNE_DEVICE u64 hash(u64 window) const {
        u64 mixed = 0;
        for (u64 row = 0; row < height; ++row) {
            mixed = (mixed ^ words[window + row * columns]) * 0x9E3779B97F4A7C15;
            mixed ^= mixed >> 29;
        }
        return mixed;
    }
    TUNE_DEVICE bool equal(u64 window, const Word* others, u64 other_window) const {
        for (u64 row = 0; row < height; ++row) {
            if (words[window + row * columns] != others[other_window + row * columns]) return false;
        }
        return true;
    }
};

struct Repeats {
    u64 count;
    u64 example;  // Its two 32-bit halves hold the indices of two equal windows.
};

// This probe counts the windows that equal another one, using a hash set of their indices.
template <class Word>
struct FindRepeats {
    using Shared = NoSharedMemory;
    Windows<Word> windows;
    u64 count;
    u32* slots;  // A slot holds an index plus one, or 0 if free. Their number is a power of two.
    u64 slot_mask;
    Repeats* result;

    TUNE_DEVICE void operator()(ScanBlock block, Shared&) const {
        block.each([&](unsigned thread) {
            Repeats local{};
            scan(block, thread, count, [&](u64 window) {
#if defined(TUNE_CPU) || defined(TUNE_EMULATED)
                // On a CPU, an atomic that misses the cache stalls all later ones, so prefetch.
                constexpr u64 lookahead = 16;
                if (window + lookahead < count) {
                    __builtin_prefetch(slots + (windows.hash(window + lookahead) & slot_mask), 1);
                }
#endif
                for (u64 slot = windows.hash(window);; ++slot) {
                    const u32 occupant =
                        compare_and_swap(slots + (slot & slot_mask), 0u, u32(window + 1));
                    if (occupant == 0) return;
                    if (windows.equal(window, windows.words, occupant - 1)) {
                        local = {local.count + 1, window << 32 | (occupant - 1)};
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

// This probe counts the columns whose first window is the same in another output.
template <class Word>
struct FindSameColumns {
    using Shared = NoSharedMemory;
    Windows<Word> windows;
    const Word* others;
    Tally* result;

    TUNE_DEVICE void operator()(ScanBlock block, Shared&) const {
        block.each([&](unsigned thread) {
            Tally local{};
            scan(block, thread, windows.columns, [&](u64 column) {
                if (windows.equal(column, others, column)) local.note(column);
            });
            local.add_to(*result);
        });
    }
};

// This probe counts the threads whose words have a bit that never changes.
template <class Word>
struct FindStuckLanes {
    using Shared = NoSharedMemory;
    const Word* words;
    u64 lanes, lane_words, rows;
    Tally* result;

    TUNE_DEVICE void operator()(ScanBlock block, Shared&) const {
        block.each([&](unsigned thread) {
            Tally local{};
            scan(block, thread, lanes, [&](u64 lane) {
                const Word reference = words[lane * lane_words];
                Word changed = 0;
                for (u64 row = 0; row < rows && Word(~changed); ++row) {
                    for (u64 k = 0; k < lane_words; ++k) {
                        changed |= words[(row * lanes + lane) * lane_words + k] ^ reference;
                    }
                }
                if (Word(~changed)) local.note(lane);
            });
            local.add_to(*result);
        });
    }
};

}  // namespace tune::driver
