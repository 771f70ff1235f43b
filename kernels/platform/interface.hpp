// Defines the types that Python, the driver and a variant share. device/library.py mirrors them.
#pragma once

#include <type_traits>

#include "runtime.hpp"

namespace tune {

// These enumerations have the same order as those in model/workload.py.
enum class Type : int { uint8, uint16, uint32, uint64, half, float32, float64 };
enum class Distribution : int { uniform, normal, log_normal, poisson };

// Describes one call of a generator.
struct Request {
    Type type;
    Distribution distribution;
    double location;  // The mean of a normal or of a log-normal's logarithm, or Poisson's lambda.
    double scale;     // The standard deviation that goes with that mean.
    u64 count;
    unsigned form = 1;   // The number of values in one draw: 2 or 4 for the pair and quad forms.
    unsigned draws = 1;  // The device API sums this many draws a value, so they dominate its time.
};

// Describes how a launch divides its output among threads. The checks use it to cover every thread.
struct Layout {
    u64 lane_bytes;   // One thread writes this many contiguous bytes.
    u64 round_bytes;  // Bytes this far apart come from the same stream. A call that ends on a
                      // multiple of this leaves no gap in the sequence.
};

// Fresh memory for rocRAND's Poisson tables is filled with this byte. Read as a probability it is
// negative, and read as a value it is far out of range.
constexpr unsigned char table_poison = 0xFE;

// Every exported function returns null on success, or a message that is valid until the next error.
using Error = const char*;
using Generate = Error (*)(void* generator, const Request* request, void* output);

// Runs `action`, and turns an exception into an `Error`, because none may cross into Python.
template <class Action>
Error guarded(Action action) noexcept {
    static thread_local std::string message;
    try {
        action();
        return nullptr;
    } catch (const std::exception& error) {
        message = error.what();
    } catch (...) {
        message = "an exception of unknown type";
    }
    return message.c_str();
}

template <class T>
constexpr Type type_of() {
    constexpr bool types[] = {std::is_same_v<T, u8>,   std::is_same_v<T, u16>,
                              std::is_same_v<T, u32>,  std::is_same_v<T, u64>,
                              std::is_same_v<T, Half>, std::is_same_v<T, float>};
    int type = 0;
    while (type < 6 && !types[type]) ++type;
    return Type(type);
}

// Calls `action` with a value of the C++ type that `type` names.
template <class Action>
void with_type(Type type, Action action) {
    switch (type) {
        case Type::uint8: return action(u8{});
        case Type::uint16: return action(u16{});
        case Type::uint32: return action(u32{});
        case Type::uint64: return action(u64{});
        case Type::half: return action(Half{});
        case Type::float32: return action(float{});
        case Type::float64: return action(double{});
    }
    throw std::invalid_argument("no such output type");
}

}  // namespace tune
