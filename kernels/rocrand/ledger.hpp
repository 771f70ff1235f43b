// A record of live allocations, for measuring a generator's state and for finding leaks.
#pragma once

#include <mutex>

#include "../platform/interface.hpp"

namespace tune::rocrand {

// The entries are a fixed array, because a container would itself call the `new` that is recorded.
// A generator holds about ten allocations, so a linear search is fast enough.
class Ledger {
public:
    void add(void* memory, size_t bytes) {
        const std::lock_guard lock(mutex_);
        if (count_ < capacity) entries_[count_++] = {memory, bytes};
    }

    // Returns the size of the allocation, or 0 if it was not recorded.
    size_t remove(void* memory) {
        const std::lock_guard lock(mutex_);
        for (size_t index = count_; index-- > 0;) {
            if (entries_[index].memory != memory) continue;
            const size_t bytes = entries_[index].bytes;
            entries_[index] = entries_[--count_];
            return bytes;
        }
        return 0;
    }

    u64 total_bytes() {
        const std::lock_guard lock(mutex_);
        if (count_ == capacity) throw std::runtime_error("the library holds too many allocations");
        u64 total = 0;
        for (size_t index = 0; index < count_; ++index) total += entries_[index].bytes;
        return total;
    }

private:
    static constexpr size_t capacity = 1 << 16;
    struct {
        void* memory;
        size_t bytes;
    } entries_[capacity]{};
    size_t count_ = 0;
    std::mutex mutex_;
};

inline Ledger ledger;

}  // namespace tune::rocrand
