// Defines what retargeted device code and the emulator's runtime share. A lane is one GPU thread.
#pragma once

#include <cstddef>
#include <cstdint>

namespace tune::emulator {

using u16 = std::uint16_t;
using u32 = std::uint32_t;
using u64 = std::uint64_t;

// platforms/emulation/retarget.py emits one of these for each kernel, as "NAME.descriptor".
struct Kernel {
    void (*run)(void* const* arguments);
    u32 max_threads;
    u32 argument_count;
    const u64* argument_bytes;
};

// Holds a kernel's hidden arguments, in the layout of AMD's code objects from version 5 on.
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

// Mirrors HSA's dispatch packet, from which some device code reads the same sizes.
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

// Identifies a call in a code object, so that lanes can tell whether they wait at the same call.
using Site = u32;

extern "C" {

// This is the position of the lane that the current system thread is running.
extern __thread __attribute__((tls_model("initial-exec"))) const Position* tune_position;

// These return when the other lanes of the block, or of the wave, have reached the same point.
void tune_barrier();
u64 tune_wave_operation(Site site, WaveOperation operation, u64 value, u32 source_lane);

// Prints what cannot be emulated and aborts the process, as a GPU memory fault does.
[[noreturn]] void tune_cannot_run(const char* what);
}

}  // namespace tune::emulator
