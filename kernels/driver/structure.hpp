// Probes for exact faults. They count; checks/ judges.
#pragma once

#include "scan.hpp"

namespace tune::driver {

// Two buffers are filled with these before two generators write to them. An element that holds
// its buffer's poison in both was not written, whatever values a generator can produce.
constexpr u64 first_poison = 0xA5A5A5A5A5A5A5A5;
constexpr u64 second_poison = 0x5A5A5A5A5A5A5A5A;

struct Comparison {
    Tally different, unwritten, before, behind;  // the last two in bytes of the guards
};

template <class T>
struct Compare {
    using Shared = NoSharedMemory;
    const T *first, *second;
    u64 count, guard_bytes;
    Comparison* result;

    TUNE_DEVICE void operator()(ScanBlock block, Shared&) const {
        block.each([&](unsigned thread) {
            Comparison own{};
            const auto compare = [&](u64 i) {
                if (first[i] == second[i]) return;
                const bool unwritten = first[i] == T(first_poison) && second[i] == T(second_poison);
                unwritten ? own.unwritten.note(i) : own.different.note(i);
            };
            // Nearly everything is equal, so look at whole words where the alignment allows.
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
                if (damaged(-1 - (long long)distance)) own.before.note(distance);
                if (damaged(count * sizeof(T) + distance)) own.behind.note(distance);
            });
            own.different.add_to(result->different);
            own.unwritten.add_to(result->unwritten);
            own.before.add_to(result->before);
            own.behind.add_to(result->behind);
        });
    }
};

// Counts the words that still hold the first poison: a coarse check that needs no second buffer.
struct FindPoison {
    using Shared = NoSharedMemory;
    const u64* words;
    u64 count;
    Tally* result;

    TUNE_DEVICE void operator()(ScanBlock block, Shared&) const {
        block.each([&](unsigned thread) {
            Tally own{};
            scan(block, thread, count, [&](u64 i) {
                if (words[i] == first_poison) own.note(i);
            });
            own.add_to(*result);
        });
    }
};

// The output as a table in which each column comes from one stream. A window is `height`
// successive words of one column, named by the index of its first word.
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
    u64 example;  // the indices of two equal windows, one in each half
};

// Counts the windows that equal another, through a hash set of their indices.
template <class Word>
struct FindRepeats {
    using Shared = NoSharedMemory;
    Windows<Word> windows;
    u64 count;
    u32* slots;  // zeroed, a power of two of them; a slot holds an index plus one
    u64 slot_mask;
    Repeats* result;

    TUNE_DEVICE void operator()(ScanBlock block, Shared&) const {
        block.each([&](unsigned thread) {
            Repeats own{};
            scan(block, thread, count, [&](u64 window) {
// On a processor, an atomic operation holds up all later ones until its memory is there.
#if defined(TUNE_CPU) || defined(TUNE_EMULATED)
                constexpr u64 ahead = 16;
                if (window + ahead < count) {
                    __builtin_prefetch(slots + (windows.hash(window + ahead) & slot_mask), 1);
                }
#endif
                for (u64 slot = windows.hash(window);; ++slot) {
                    const u32 taken = compare_and_swap(slots + (slot & slot_mask), 0u, u32(window + 1));
                    if (taken == 0) return;
                    if (windows.equal(window, windows.words, taken - 1)) {
                        own = {own.count + 1, window << 32 | (taken - 1)};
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

// Counts the columns whose first window is the same in another output.
template <class Word>
struct FindSameColumns {
    using Shared = NoSharedMemory;
    Windows<Word> windows;
    const Word* others;
    Tally* result;

    TUNE_DEVICE void operator()(ScanBlock block, Shared&) const {
        block.each([&](unsigned thread) {
            Tally own{};
            scan(block, thread, windows.columns, [&](u64 column) {
                if (windows.equal(column, others, column)) own.note(column);
            });
            own.add_to(*result);
        });
    }
};

// Counts the threads in whose words some bit never changes.
template <class Word>
struct FindStuckLanes {
    using Shared = NoSharedMemory;
    const Word* words;
    u64 lanes, lane_words, rows;
    Tally* result;

    TUNE_DEVICE void operator()(ScanBlock block, Shared&) const {
        block.each([&](unsigned thread) {
            Tally own{};
            scan(block, thread, lanes, [&](u64 lane) {
                const Word reference = words[lane * lane_words];
                Word changed = 0;
                for (u64 row = 0; row < rows && Word(~changed); ++row) {
                    for (u64 k = 0; k < lane_words; ++k) {
                        changed |= words[(row * lanes + lane) * lane_words + k] ^ reference;
                    }
                }
                if (Word(~changed)) own.note(lane);
            });
            own.add_to(*result);
        });
    }
};

}  // namespace tune::driver
