// This header offers the bundled generators as a header-only library. It compiles with hipcc, nvcc
// or a plain C++17 compiler.
//
//     tune::Xorwow generator(seed);
//     tune::DeviceArray<float> values(count);
//     generator.normal(values.data(), values.size());
//
// The generators' methods are in bundled/tuned.hpp. Every failure throws a std::exception.
//
// Streams and reproducibility:
// - All 64 bits of a seed count. Each thread has its own stream, or each block for the Mersenne
//   twisters. Each generator's header explains its seeding and the distance between its streams.
// - The values do not depend on the buffer's alignment, and a short call gives the start of a long
//   one. Buffers that are not aligned to 16 bytes are filled more slowly, as they are after an
//   offset that ends inside a thread's write.
// - Two calls give the same bytes as one if the first ends after a whole write by every thread. A
//   write has 16 bytes, or 32 for Threefry4x64. Other lengths may skip random bits, but never reuse
//   them.
// - At the same config, uniform values and Poisson values up to lambda = 4000 are identical on
//   every platform. Other distributions can differ in their last digits.
// - A block may have up to 1024 threads, and a launch up to 2^31. Mtgp32 allows at most 512 blocks.
//
// Accuracy:
// - Normals come from the Box-Muller transform, and reach 4.7 standard deviations in half, 6.8 in
//   float and 8.6 in double. Before rounding, their error is at most 2^-20 of the radius in float,
//   and 2^-50 in double.
// - Poisson probabilities are exact to 2^-32 up to lambda = 4000. Above that, the values are
//   rounded normals.
// - Mrg32k3a never gives the highest 209 of the 2^32 words.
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
