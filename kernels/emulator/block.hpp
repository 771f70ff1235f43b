// Runs one block on one system thread, with a stack for each lane that has to wait for others.
//
// A lane that ends without waiting hands its stack to the next lane. A kernel with no barrier and
// no wave operation therefore runs as a plain loop of calls.
//
// Between two barriers the lanes run in ascending or in descending order. If a barrier is missing
// between one lane's store and another's load, one of the two orders loads the old value.
#pragma once

#include <sys/mman.h>

#include <algorithm>
#include <vector>

#include "lane.hpp"

namespace tune::emulator {

constexpr u32 wave_size = TUNE_WAVE_SIZE;
constexpr u32 max_block_threads = 1024;

struct Context {
    void *stack, *frame, *resume;
};

// Switches stacks. The clobber list makes the compiler save only the registers that are in use. The
// C library's swapcontext makes a system call, which is too slow for mt19937's billions of
// switches.
__attribute__((always_inline)) inline void switch_context(Context* from, const Context* to) {
    asm volatile(
        "lea 1f(%%rip), %%rax\n"
        "mov %%rsp, (%0)\n mov %%rbp, 8(%0)\n mov %%rax, 16(%0)\n"
        "mov (%1), %%rsp\n mov 8(%1), %%rbp\n jmp *16(%1)\n"
        "1:"
        : "+D"(from), "+S"(to)
        :
        : "rax", "rbx", "rcx", "rdx", "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15", "xmm0",
          "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", "xmm9", "xmm10", "xmm11",
          "xmm12", "xmm13", "xmm14", "xmm15", "memory", "cc");
}

class Block;

struct Lane : Position {
    enum class State : u32 { ended, at_barrier, at_wave_operation } state;
    Context context;
    Lane* next;  // The lane to run when this one waits or ends.
    Block* owner;
    Site site;
    WaveOperation operation;
    u32 source;
    u64 value, result;

    static Lane& current() { return *static_cast<Lane*>(const_cast<Position*>(tune_position)); }

    __attribute__((always_inline)) void yield(State reached) {
        state = reached;
        tune_position = next;
        switch_context(&context, &next->context);
    }
};

class Block {
public:
    void prepare(const Kernel& kernel, void* const* arguments, const HiddenArguments& hidden,
                 const DispatchPacket& packet, bool is_reversed) {
        is_reversed_ = is_reversed;
        kernel_ = &kernel;
        arguments_ = arguments;
        const u32 width = hidden.threads[0], height = hidden.threads[1];
        lanes_.resize(width * height * hidden.threads[2]);
        for (u32 k = 0; k < lanes_.size(); ++k) {
            const Position position{{k % width, k / width % height, k / width / height},
                                    {}, k % wave_size, &hidden, &packet};
            static_cast<Position&>(lanes_[k]) = position;
            lanes_[k].owner = this;
        }
    }

    void run(u32 x, u32 y, u32 z) {
        for (Lane& lane : lanes_) {
            lane.block[0] = x, lane.block[1] = y, lane.block[2] = z;
            lane.next = &scheduler_;
        }
        started_ = at_wave_operations = 0;
        for (u32 stack = 0; started_ < lanes_.size(); ++stack) {
            const Context fresh{top_of_stack(stack), nullptr, reinterpret_cast<void*>(run_lanes)};
            tune_position = &lanes_[in_order(started_, lanes_.size())];
            switch_context(&scheduler_.context, &fresh);
        }
        while (Lane* first = release()) {
            tune_position = first;
            switch_context(&scheduler_.context, &first->context);
        }
    }

    u32 at_wave_operations = 0;

private:
    // Returns the index of the one among `count` lanes, or waves, that has this turn.
    size_t in_order(size_t turn, size_t count) const {
        return is_reversed_ ? count - 1 - turn : turn;
    }

    // This is the first function on each stack. It runs lanes in turn. If one of them waits, the
    // other lanes start on new stacks, and this stack ends with that lane.
    static void run_lanes() {
        Block& block = *Lane::current().owner;
        for (;;) {
            Lane& lane = block.lanes_[block.in_order(block.started_++, block.lanes_.size())];
            tune_position = &lane;
            block.kernel_->run(block.arguments_);
            if (block.started_ == block.lanes_.size()) lane.yield(Lane::State::ended);
            lane.state = Lane::State::ended;
        }
    }

    void* top_of_stack(u32 index) {
        constexpr size_t page = 4096, bytes = 256 << 10;
        if (index == stacks_.size()) {
            void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                                MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
            if (memory == MAP_FAILED || mprotect(memory, page, PROT_NONE)) {
                tune_cannot_run("a block, because there is no memory for its stacks");
            }
            stacks_.push_back(static_cast<char*>(memory));
        }
        // The tops are staggered, because aligned ones would all compete for one set of the CPU's
        // cache. The last 8 bytes take the place of the return address that a call would have
        // pushed.
        return stacks_[index] + bytes - index % 256 * 192 - 8;
    }

    // Links the lanes that may continue into a list. Returns the first, or null if all have ended.
    Lane* release() {
        Lane* last = &scheduler_;
        if (at_wave_operations) {
            const size_t waves = (lanes_.size() + wave_size - 1) / wave_size;
            for (size_t turn = 0; turn < waves; ++turn) {
                const size_t start = in_order(turn, waves) * wave_size;
                release_wave(&lanes_[start], std::min<size_t>(wave_size, lanes_.size() - start), last);
            }
        } else {
            for (size_t turn = 0, count = lanes_.size(); turn < count; ++turn) {
                Lane& lane = lanes_[in_order(turn, count)];
                if (lane.state == Lane::State::at_barrier) last = last->next = &lane;
            }
        }
        last->next = &scheduler_;
        return last == &scheduler_ ? nullptr : scheduler_.next;
    }

    // Completes one wave operation, and appends its lanes to the list that ends at `last`.
    //
    // If the lanes of a wave wait at different operations, their order on a GPU is unknown. Lanes
    // that read only from lanes at the same operation get the same result in any order, so they may
    // go on.
    void release_wave(Lane* wave, u32 count, Lane*& last) {
        u64 waiting = 0;
        for (u32 k = 0; k < count; ++k) {
            waiting |= u64{wave[k].state == Lane::State::at_wave_operation} << k;
        }
        for (u64 unexamined = waiting; unexamined;) {
            const Lane& first = wave[__builtin_ctzll(unexamined)];
            u64 group = 0, votes = 0, sources = 0;
            for (u32 k = 0; k < count; ++k) {
                if (!(unexamined >> k & 1) || wave[k].site != first.site) continue;
                group |= u64{1} << k;
                votes |= u64{wave[k].value != 0} << k;
                sources |= u64{1} << wave[k].source;
            }
            unexamined &= ~group;
            const bool reads_lanes = first.operation == WaveOperation::read_lane;
            if (group != waiting && (!reads_lanes || sources & ~group)) continue;
            for (u32 turn = 0; turn < count; ++turn) {
                const u32 k = in_order(turn, count);
                if (!(group >> k & 1)) continue;
                Lane& lane = wave[k];
                if (reads_lanes) {  // Reading an inactive lane gives zero.
                    lane.result = group >> lane.source & 1 ? wave[lane.source].value : 0;
                } else {
                    lane.result = first.operation == WaveOperation::ballot ? votes : first.value;
                }
                last = last->next = &lane;
                --at_wave_operations;
            }
            return;
        }
        if (waiting) tune_cannot_run("a wave operation that the lanes reach by different branches");
    }

    const Kernel* kernel_ = nullptr;
    void* const* arguments_ = nullptr;
    std::vector<Lane> lanes_;
    std::vector<char*> stacks_;
    Lane scheduler_{};  // Only its context and its place in the list are used.
    u32 started_ = 0;
    bool is_reversed_ = false;
};

}  // namespace tune::emulator
