// What retargeted device code and the emulator's runtime agree on. A lane is one thread of a GPU.
#pragma once

#include <cstddef>
#include <cstdint>

namespace tune::emulator {

using u16 = std::uint16_t;
using u32 = std::uint32_t;
using u64 = std::uint64_t;

// retarget.py writes one of these for each kernel, under the kernel's name and ".descriptor".
struct Kernel {
    void (*run)(void* const* arguments);
    u32 max_threads;
    u32 argument_count;
    const u64* argument_bytes;
};

// The hidden arguments of a kernel, in the layout of AMD's code objects from version 5 on.
struct HiddenArguments {
    u32 blocks[3];
    u16 threads[3];
    u16 threads_of_partial_block[3];
    u64 reserved[2];
    u64 offset[3];
    u16 dimensions;
    unsigned char others[190];
};
static_assert(sizeof(HiddenArguments) == 256 && offsetof(HiddenArguments, dimensions) == 64);

// HSA's packet for a launch, from which some device code reads the same sizes.
struct DispatchPacket {
    u16 header, dimensions;
    u16 threads[3];
    u16 reserved;
    u32 threads_in_grid[3];
    unsigned char others[40];
};
static_assert(sizeof(DispatchPacket) == 64);

struct Position {
    u32 thread[3];
    u32 block[3];
    u32 in_wave;
    const HiddenArguments* hidden;
    const DispatchPacket* packet;
};

enum class WaveOperation : u32 { read_lane, read_first_lane, ballot };

// It numbers the calls in a code object, so that lanes can tell whether they are at the same one.
using Site = u32;

extern "C" {

// Of the lane that this system thread is running.
extern __thread __attribute__((tls_model("initial-exec"))) const Position* tune_position;

// These two return when the other lanes of the block, or of the wave, have come as far.
void tune_barrier();
u64 tune_wave_operation(Site site, WaveOperation operation, u64 value, u32 source_lane);

// Ends the process, as a fault of a GPU does.
[[noreturn]] void tune_cannot_run(const char* what);
}

}  // namespace tune::emulator
