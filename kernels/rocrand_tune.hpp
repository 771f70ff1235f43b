// This header offers the bundled generators as a header-only library. It compiles with hipcc, nvcc
// or a plain C++17 compiler.
//
//     tune::Xorwow generator(seed);
//     tune::DeviceArray<float> values(count);
//     generator.normal(values.data(), values.size());
//
// The generators' methods are in bundled/tuned.hpp. Every failure throws a std::exception.
#pragma once

#include <vector>

#include "bundled/lfsr113.hpp"
#include "bundled/mrg.hpp"
#include "bundled/mt19937.hpp"
#include "bundled/mtgp32.hpp"
#include "bundled/philox.hpp"
#include "bundled/threefry.hpp"
#include "bundled/tuned.hpp"
#include "bundled/xorwow.hpp"

namespace tune {

// Each generator launches this many blocks on a device for which it has not been tuned.
namespace defaults {
inline constexpr bundled::Default lfsr113{"lfsr113", 512};
inline constexpr bundled::Default mrg31k3p{"mrg31k3p", 512};
inline constexpr bundled::Default mrg32k3a{"mrg32k3a", 512};
inline constexpr bundled::Default mt19937{"mt19937", 256};
inline constexpr bundled::Default mtgp32{"mtgp32", 512};
inline constexpr bundled::Default philox4_32_10{"philox4_32_10", 1024};
inline constexpr bundled::Default threefry2_32_20{"threefry2_32_20", 1024};
inline constexpr bundled::Default threefry2_64_20{"threefry2_64_20", 1024};
inline constexpr bundled::Default threefry4_32_20{"threefry4_32_20", 1024};
inline constexpr bundled::Default threefry4_64_20{"threefry4_64_20", 1024};
inline constexpr bundled::Default xorwow{"xorwow", 512};
}  // namespace defaults

using Lfsr113 = bundled::Tuned<bundled::Lfsr113, defaults::lfsr113>;
using Mrg31k3p = bundled::Tuned<bundled::Mrg31k3p, defaults::mrg31k3p>;
using Mrg32k3a = bundled::Tuned<bundled::Mrg32k3a, defaults::mrg32k3a>;
using Mt19937 = bundled::Tuned<bundled::Mt19937, defaults::mt19937>;
using Mtgp32 = bundled::Tuned<bundled::Mtgp32, defaults::mtgp32>;
using Philox4x32 = bundled::Tuned<bundled::Philox4x32, defaults::philox4_32_10>;
using Threefry2x32 = bundled::Tuned<bundled::Threefry2x32, defaults::threefry2_32_20>;
using Threefry2x64 = bundled::Tuned<bundled::Threefry2x64, defaults::threefry2_64_20>;
using Threefry4x32 = bundled::Tuned<bundled::Threefry4x32, defaults::threefry4_32_20>;
using Threefry4x64 = bundled::Tuned<bundled::Threefry4x64, defaults::threefry4_64_20>;
using Xorwow = bundled::Tuned<bundled::Xorwow, defaults::xorwow>;

// Copy a device array to the host. This waits for the default stream.
template <class T>
std::vector<T> to_host(const DeviceArray<T>& array) {
    std::vector<T> values(array.size());
    if (values.empty()) return values;
    check(hipMemcpy(values.data(), array.data(), array.size() * sizeof(T), hipMemcpyDeviceToHost),
          "hipMemcpy");
    return values;
}

}  // namespace tune
