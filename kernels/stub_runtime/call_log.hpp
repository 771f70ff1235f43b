// A log of the runtime's calls, from which the checks learn where a library sends its work and
// whether it waits for the device. Each line holds a kind of call and the number of a stream.
#pragma once

#include <hip/hip_runtime_api.h>

#include <cstdint>
#include <cstdio>

namespace tune::stub {

// The text is a fixed array, because an allocation would show up in the check for leaks.
class CallLog {
public:
    void open() {
        length_ = 0;
        text_[0] = '\0';
        is_open_ = true;
    }

    const char* close() {
        is_open_ = false;
        return text_;
    }

    void add(const char* kind, hipStream_t stream = nullptr) {
        if (!is_open_ || length_ + longest_line > sizeof text_) return;
        const auto number = reinterpret_cast<std::uintptr_t>(stream);
        length_ += std::snprintf(text_ + length_, longest_line, "%s %ju\n", kind,
                                 std::uintmax_t{number});
    }

private:
    static constexpr size_t longest_line = 64;
    char text_[1 << 16];
    size_t length_ = 0;
    bool is_open_ = false;
};

}  // namespace tune::stub
