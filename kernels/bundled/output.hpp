// This file defines the 16-byte unit of work, and the stores that write it to the caller's buffer.
#pragma once

#include "grid.hpp"

namespace tune::bundled {

// A Vector holds the random bits that enter a distribution, or the values that leave it. Sixteen
// bytes is the widest store that every GPU has.
struct alignas(16) Vector {
    u32 word[4];
};

// A Packet is the vectors that one thread makes at a time and writes to adjacent addresses.
template <u32 Vectors>
struct Packet {
    Vector vector[Vectors];
};

TUNE_ANYWHERE u64 join(u32 low, u32 high) { return u64{high} << 32 | low; }

TUNE_ANYWHERE Vector split(u64 first, u64 second) {
    return {{u32(first), u32(first >> 32), u32(second), u32(second >> 32)}};
}

// This is the caller's buffer. Every `at` is a byte offset into it.
struct Output {
    u8* data;
    u64 bytes;

    TUNE_ANYWHERE bool is_aligned(u64 at, u32 alignment) const {
        return (reinterpret_cast<std::uintptr_t>(data) + at) % alignment == 0;
    }

    // Store a vector that is known to be aligned and inside the buffer.
    TUNE_DEVICE void store(u64 at, const Vector& values) const {
        *reinterpret_cast<Vector*>(data + at) = values;
    }

    // Store the part of a vector that is inside the buffer. An offset before the buffer's start has
    // wrapped around to a huge value, so one comparison checks both ends.
    TUNE_ONE_COPY void store_clipped(u64 at, Vector values) const {
        if (can_store(at, sizeof(Vector))) return store(at, values);
        // Shifting the words down keeps them in registers, which a variable index would not.
        Vector rest = values;
        TUNE_NO_UNROLL
        for (const u64 end = at + sizeof(Vector); at != end; at += sizeof(u32)) {
            store_clipped(at, rest.word[0]);
            rest = {{rest.word[1], rest.word[2], rest.word[3], 0}};
        }
    }

private:
    // Return whether a single store of `size` bytes would be aligned and inside the buffer.
    TUNE_DEVICE bool can_store(u64 at, u32 size) const {
        return at < bytes && bytes - at >= size && is_aligned(at, size);
    }

    TUNE_DEVICE void store_clipped(u64 at, u32 word) const {
        if (can_store(at, sizeof word)) {
            *reinterpret_cast<u32*>(data + at) = word;
            return;
        }
        TUNE_NO_UNROLL
        for (u32 byte = 0; byte < sizeof word; ++byte) {
            if (at + byte < bytes) data[at + byte] = u8(word >> 8 * byte);
        }
    }
};

}  // namespace tune::bundled
