// A heap in which every block lies between inaccessible pages, and is never used again once it is
// freed. An access outside a block, or to a freed one, then stops the trial at once.
//
// AddressSanitizer would need a second build of the library, and could check neither a built
// library nor the emulator's kernels.
#pragma once

#include <algorithm>
#include <cstdlib>
#include <mutex>

#include "../../platform/stub_control.hpp"
#include "trial.hpp"

namespace tune::application {

class GuardedHeap {
public:
    enum class Owner { library, caller, unknown };

    // A block can touch only one of its two guards, so the trials use both placements.
    bool places_at_start = false;
    // A thread calls this when it first touches a block that was passed to `watch`.
    void (*on_first_touch)() = nullptr;

    void* allocate(size_t bytes, size_t alignment, Owner owner) {
        const std::lock_guard lock(mutex_);
        const size_t span = (bytes + page_ - 1) / page_ * page_;
        const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
        void* mapping = mmap(nullptr, span + 2 * guard_bytes, PROT_NONE, flags, -1, 0);
        if (mapping == MAP_FAILED || count_ == capacity) return nullptr;
        char* pages = static_cast<char*>(mapping) + guard_bytes;
        if (mprotect(pages, span, PROT_READ | PROT_WRITE)) return nullptr;
        // The output depends on its buffer's alignment, so a caller's arrays are all placed alike.
        const bool is_at_start = places_at_start && owner != Owner::caller;
        char* start = is_at_start ? pages : pages + (span - bytes) / alignment * alignment;
        const Block& block = blocks_[count_] = {pages, span, start, bytes, owner};
        std::memset(start + bytes, canary, block.slack());
        ++count_;
        return start;
    }

    // Returns false if the memory is not from this heap.
    bool release(void* memory) {
        const std::lock_guard lock(mutex_);
        Block* block = memory ? find(memory) : nullptr;
        if (!block) return false;
        if (block->is_freed) stop(*block, "frees", "a second time");
        if (block->start != memory) stop(*block, "frees", "by an address inside it");
        const char* end = block->start + block->bytes;
        if (std::count(end, end + block->slack(), canary) != std::ptrdiff_t(block->slack())) {
            situation->check = "memory";
            stop(*block, "has written to", "beyond its end");
        }
        block->is_freed = true;
        const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED;
        mmap(block->pages, block->span, PROT_NONE, flags, -1, 0);
        return true;
    }

    // Returns the bytes that the library holds in arrays and in the runtime's memory.
    u64 held_bytes() const {
        u64 total = 0;
        for (size_t index = 0; index < count_; ++index) {
            const Block& block = blocks_[index];
            if (block.owner == Owner::library && !block.is_freed) total += block.bytes;
        }
        return total;
    }

    void watch(void* memory) {
        const Block& block = *find(memory);
        mprotect(block.pages, block.span, PROT_NONE);
    }

    // Handles a fault at this address. Returns true if the access may be repeated.
    bool handle_fault(const char* address) {
        const Block* block = find(address);
        if (!block) return false;
        if (block->is_freed) stop(*block, "uses", "after it was freed");
        if (address < block->pages || address >= block->pages + block->span) {
            situation->check = "memory";
            stop(*block, "accesses", address < block->pages ? "before its start" : "beyond its end");
        }
        if (!on_first_touch) return false;
        on_first_touch();
        return mprotect(block->pages, block->span, PROT_READ | PROT_WRITE) == 0;
    }

private:
    static constexpr size_t capacity = 1 << 17, guard_bytes = 1 << 16;
    static constexpr char canary = 0x5C;

    struct Block {
        char* pages;
        size_t span;
        char* start;
        size_t bytes;
        Owner owner;
        bool is_freed;

        // Returns how many bytes lie between the block's end and its guard.
        size_t slack() const { return pages + span - (start + bytes); }
    };

    // Returns the block whose pages or guards hold this address.
    Block* find(const void* memory) {
        const auto address = reinterpret_cast<std::uintptr_t>(memory);
        for (size_t index = count_; index-- > 0;) {
            const auto lowest = reinterpret_cast<std::uintptr_t>(blocks_[index].pages) - guard_bytes;
            if (address - lowest < blocks_[index].span + 2 * guard_bytes) return &blocks_[index];
        }
        return nullptr;
    }

    [[noreturn]] static void stop(const Block& block, const char* verb, const char* how) {
        const char* what = block.owner == Owner::caller ? "the caller's array" : "an allocation";
        print_to(situation->crash_cause, "the library %s %s of %zu bytes %s", verb, what,
                 block.bytes, how);
        std::abort();
    }

    // The blocks are not in a container, because that would call the `new` that this heap serves.
    Block* const blocks_ = static_cast<Block*>(std::calloc(capacity, sizeof(Block)));
    std::atomic<size_t> count_{0};
    const size_t page_ = sysconf(_SC_PAGESIZE);
    std::mutex mutex_;
};

// Static destructors free memory too, so the heap is never destroyed.
inline GuardedHeap* heap = nullptr;

// Makes the stub runtime and `new` take all further memory from the guarded heap.
inline void guard_all_memory() {
    using Owner = GuardedHeap::Owner;
    heap = new GuardedHeap;
    tune_stub_control.allocate = [](size_t bytes, size_t alignment, bool is_single_object) {
        return heap->allocate(bytes, alignment, is_single_object ? Owner::unknown : Owner::library);
    };
    tune_stub_control.release = [](void* memory) { return heap->release(memory); };

    struct sigaction handler {};
    handler.sa_flags = SA_SIGINFO;
    handler.sa_sigaction = [](int number, siginfo_t* fault, void*) {
        // With the default action, the repeated access ends the process.
        if (!heap->handle_fault(static_cast<char*>(fault->si_addr))) std::signal(number, SIG_DFL);
    };
    sigaction(SIGSEGV, &handler, nullptr);
}

}  // namespace tune::application
