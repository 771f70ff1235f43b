// Implements AMD's intrinsics for the CPU. It is compiled to bitcode and inlined into device code.
//
// platforms/emulation/retarget.py reads the names from this file. It passes a WAVE_OPERATION its
// call site as an extra argument. The mathematical functions are the C library's, so their last
// bits may differ from a GPU's.
#include <cmath>

#include "lane.hpp"

#define INTRINSIC(name, result, function, parameters) \
    result function parameters asm("emulated." name); \
    __attribute__((always_inline)) result function parameters
#define WAVE_OPERATION INTRINSIC

namespace tune::emulator {

// These return a lane's position in the launch.

INTRINSIC("amdgcn.workitem.id.x", u32, thread_x, ()) { return tune_position->thread[0]; }
INTRINSIC("amdgcn.workitem.id.y", u32, thread_y, ()) { return tune_position->thread[1]; }
INTRINSIC("amdgcn.workitem.id.z", u32, thread_z, ()) { return tune_position->thread[2]; }
INTRINSIC("amdgcn.workgroup.id.x", u32, block_x, ()) { return tune_position->block[0]; }
INTRINSIC("amdgcn.workgroup.id.y", u32, block_y, ()) { return tune_position->block[1]; }
INTRINSIC("amdgcn.workgroup.id.z", u32, block_z, ()) { return tune_position->block[2]; }
INTRINSIC("amdgcn.implicitarg.ptr", const void*, hidden, ()) { return tune_position->hidden; }
INTRINSIC("amdgcn.dispatch.ptr", const void*, packet, ()) { return tune_position->packet; }
INTRINSIC("amdgcn.wavefrontsize", u32, wave_size, ()) { return TUNE_WAVE_SIZE; }

static u64 lanes_below() { return (u64{1} << tune_position->in_wave) - 1; }

INTRINSIC("amdgcn.mbcnt.lo", u32, count_low_lanes, (u32 mask, u32 start)) {
    return start + __builtin_popcount(mask & u32(lanes_below()));
}
INTRINSIC("amdgcn.mbcnt.hi", u32, count_high_lanes, (u32 mask, u32 start)) {
    return start + __builtin_popcount(mask & u32(lanes_below() >> 32));
}

// These wait. Loads and stores complete immediately, so a lane only ever waits for other lanes.

INTRINSIC("amdgcn.s.barrier", void, barrier, ()) { tune_barrier(); }
INTRINSIC("amdgcn.s.waitcnt", void, wait_for_memory, (u32)) {}
INTRINSIC("amdgcn.sched.barrier", void, keep_order, (u32)) {}
WAVE_OPERATION("amdgcn.wave.barrier", void, wave_barrier, (Site site)) {
    tune_wave_operation(site, WaveOperation::ballot, 0, 0);
}

// These read the values of other lanes.

WAVE_OPERATION("amdgcn.ds.bpermute", u32, permute, (Site site, u32 address, u32 value)) {
    return tune_wave_operation(site, WaveOperation::read_lane, value, address / 4);
}
WAVE_OPERATION("amdgcn.readlane.i32", u32, read_lane, (Site site, u32 value, u32 lane)) {
    return tune_wave_operation(site, WaveOperation::read_lane, value, lane);
}
WAVE_OPERATION("amdgcn.readfirstlane.i32", u32, read_first_lane, (Site site, u32 value)) {
    return tune_wave_operation(site, WaveOperation::read_first_lane, value, 0);
}
WAVE_OPERATION("amdgcn.ballot.i32", u32, ballot_32, (Site site, bool vote)) {
    return tune_wave_operation(site, WaveOperation::ballot, vote, 0);
}
WAVE_OPERATION("amdgcn.ballot.i64", u64, ballot_64, (Site site, bool vote)) {
    return tune_wave_operation(site, WaveOperation::ballot, vote, 0);
}

// This builds a word from four bytes, each of which is chosen by one byte of `selectors`.

INTRINSIC("amdgcn.perm", u32, pick_bytes, (u32 high, u32 low, u32 selectors)) {
    const u64 bytes = u64{high} << 32 | low;
    u32 result = 0;
    for (u32 shift = 0; shift < 32; shift += 8) {
        const u32 selector = selectors >> shift & 0xFF;
        u32 byte = selector == 12 ? 0 : 0xFF;
        if (selector < 8) {
            byte = bytes >> 8 * selector & 0xFF;
        } else if (selector < 12) {  // These repeat the sign bit of a 16-bit half.
            byte = (bytes >> (16 * (selector - 8) + 15) & 1) * 0xFF;
        }
        result |= byte << shift;
    }
    return result;
}

// The hardware's sine and cosine take their angle in turns, and its logarithm is to base 2.

INTRINSIC("amdgcn.rcp.f32", float, reciprocal, (float x)) { return 1 / x; }
INTRINSIC("amdgcn.rcp.f64", double, reciprocal, (double x)) { return 1 / x; }
INTRINSIC("amdgcn.rsq.f32", float, reciprocal_root, (float x)) { return 1 / std::sqrt(x); }
INTRINSIC("amdgcn.rsq.f64", double, reciprocal_root, (double x)) { return 1 / std::sqrt(x); }
INTRINSIC("amdgcn.sqrt.f32", float, root, (float x)) { return std::sqrt(x); }
INTRINSIC("amdgcn.exp2.f32", float, power_of_two, (float x)) { return std::exp2(x); }
INTRINSIC("amdgcn.log.f32", float, logarithm, (float x)) { return std::log2(x); }
INTRINSIC("amdgcn.sin.f32", float, sine, (float turns)) { return std::sin(2 * M_PI * turns); }
INTRINSIC("amdgcn.cos.f32", float, cosine, (float turns)) { return std::cos(2 * M_PI * turns); }

// x86 has no code for these two before LLVM 20. They change only a signalling NaN.
INTRINSIC("canonicalize.f32", float, canonical, (float x)) { return x; }
INTRINSIC("canonicalize.f64", double, canonical, (double x)) { return x; }

}  // namespace tune::emulator
