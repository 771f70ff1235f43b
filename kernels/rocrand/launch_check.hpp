// Checks that rocRAND's own generator, built from a patched copy of the tree, launches a config.
//
// Every `<<<...>>>` first passes its dimensions to a function of the runtime. The library is linked
// with `--wrap` for that function, so rocRAND's source needs no change to be observed.
#pragma once

#include <string>
#include <vector>

#include "../platform/interface.hpp"

namespace tune::rocrand {

struct Launch {
    unsigned threads, blocks;

    std::string text() const { return std::to_string(threads) + " x " + std::to_string(blocks); }
};
inline std::vector<Launch> launches;

// A generator under the dynamic ordering whose calls fail unless they launch the given config.
template <class Adapter>
class LaunchChecked : public Adapter {
public:
    LaunchChecked(u64 seed, u64 offset, unsigned blocks, unsigned threads)
        : Adapter(seed, offset, blocks, threads, true), wanted_{threads, blocks} {}

    template <class T>
    void uniform(T* output, size_t count) {
        launches.clear();
        Adapter::uniform(output, count);
        check_launches();
    }

    template <class T>
    void normal(T* output, size_t count, double mean, double deviation) {
        launches.clear();
        Adapter::normal(output, count, mean, deviation);
        check_launches();
    }

private:
    void check_launches() const {
        for (const Launch& launch : launches) {
            if (launch.threads == wanted_.threads && launch.blocks == wanted_.blocks) return;
        }
        const std::string actual = launches.empty() ? "nothing" : launches.front().text();
        throw std::runtime_error("it launches " + actual + ", not " + wanted_.text());
    }

    Launch wanted_;
};

}  // namespace tune::rocrand

#if defined(__HIP__)
#define TUNE_PUSH_CONFIGURATION(prefix) prefix##__hipPushCallConfiguration
#else
#define TUNE_PUSH_CONFIGURATION(prefix) prefix##__cudaPushCallConfiguration
#endif

extern "C" int TUNE_PUSH_CONFIGURATION(__real_)(dim3, dim3, size_t, hipStream_t);

extern "C" int TUNE_PUSH_CONFIGURATION(__wrap_)(dim3 grid, dim3 block, size_t shared_bytes,
                                                hipStream_t stream) {
    tune::rocrand::launches.push_back({block.x * block.y * block.z, grid.x * grid.y * grid.z});
    return TUNE_PUSH_CONFIGURATION(__real_)(grid, block, shared_bytes, stream);
}
