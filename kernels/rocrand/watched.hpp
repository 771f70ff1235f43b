// rocRAND's own generator from a patched copy of the tree, with its launches held against a config.
// The copy's system.hpp calls `note_launch`, so include this before it.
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

inline void note_launch(dim3 grid, dim3 block) {
    launches.push_back({block.x * block.y * block.z, grid.x * grid.y * grid.z});
}

// It runs under the dynamic ordering, and a call that does not launch the given config fails.
template <class Adapter>
class Watched : public Adapter {
public:
    Watched(u64 seed, u64 offset, unsigned blocks, unsigned threads)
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
        const std::string seen = launches.empty() ? "nothing" : launches.front().text();
        throw std::runtime_error("it launches " + seen + ", not " + wanted_.text());
    }

    Launch wanted_;
};

}  // namespace tune::rocrand
