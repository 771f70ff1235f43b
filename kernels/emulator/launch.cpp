// Runs a launch on the CPU. Where a library would hold code for a GPU, it holds a shared object
// with that code retargeted.
#include "../stub_runtime/launch.hpp"

#include <dlfcn.h>
#include <elf.h>
#include <sched.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <string>
#include <thread>

#include "block.hpp"

namespace tune::emulator {

extern "C" {

__thread const Position* tune_position;

void tune_barrier() { Lane::current().pass_on(Lane::State::at_barrier); }

u64 tune_wave_operation(Site site, WaveOperation operation, u64 value, u32 source_lane) {
    Lane& lane = Lane::current();
    lane.site = site;
    lane.operation = operation;
    lane.value = value;
    lane.source = source_lane % wave_size;
    ++lane.owner->at_wave_operations;
    lane.pass_on(Lane::State::at_wave_operation);
    return lane.result;
}

// An error code would not do: rocRAND turns every code into one of its own, which names nothing.
void tune_cannot_run(const char* what) {
    std::fprintf(stderr, "the emulator cannot run %s\n", what);
    std::abort();
}
}

namespace {

// Each takes up to 2,048 mappings for its stacks, and Linux allows a process some 65,000.
constexpr unsigned most_workers = 16;
// Most launches of the checks are over before a thread could start.
constexpr std::chrono::microseconds time_alone{500};

void* load(const void* code) {
    static auto& loaded = *new std::map<const void*, void*>;
    if (loaded.count(code)) return loaded[code];
    if (std::memcmp(code, ELFMAG, SELFMAG)) tune_cannot_run("a library that was built for a GPU");
    const auto& header = *static_cast<const Elf64_Ehdr*>(code);
    const ssize_t bytes = header.e_shoff + header.e_shnum * header.e_shentsize;
    // It stays open, since the loader knows a file by its name.
    const int file = memfd_create("device code", MFD_CLOEXEC);
    if (file < 0 || write(file, code, bytes) != bytes) tune_cannot_run("code that it cannot copy");
    void* module = dlopen(("/proc/self/fd/" + std::to_string(file)).c_str(), RTLD_NOW);
    if (!module) tune_cannot_run(dlerror());
    return loaded[code] = module;
}

unsigned usable_cores() {
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

void run_grid(const Kernel& kernel, void* const* arguments, dim3 grid, dim3 block) {
    HiddenArguments hidden{{grid.x, grid.y, grid.z}, {u16(block.x), u16(block.y), u16(block.z)}};
    hidden.dimensions = 3;
    const DispatchPacket packet{0, 3, {u16(block.x), u16(block.y), u16(block.z)}, 0,
                                {grid.x * block.x, grid.y * block.y, grid.z * block.z}};
    static Block* const workers = new Block[most_workers];
    const u64 count = u64{grid.x} * grid.y * grid.z;
    std::atomic<u64> next{0};
    const auto run_blocks = [&](Block& worker, auto goes_on) {
        worker.prepare(kernel, arguments, hidden, packet);
        for (u64 k; goes_on() && (k = next++) < count;) {
            worker.run(k % grid.x, k / grid.x % grid.y, k / grid.x / grid.y);
        }
    };
    const auto deadline = std::chrono::steady_clock::now() + time_alone;
    run_blocks(workers[0], [&] { return std::chrono::steady_clock::now() < deadline; });
    if (next >= count) return;

    const auto run_the_rest = [&](unsigned k) { run_blocks(workers[k], [] { return true; }); };
    std::vector<std::thread> helpers;
    for (unsigned k = 1, end = std::min(most_workers, usable_cores()); k < end; ++k) {
        helpers.emplace_back(run_the_rest, k);
    }
    run_the_rest(0);
    for (std::thread& helper : helpers) helper.join();
}

bool fits(u32 blocks, u32 threads) {
    return blocks && threads && threads <= most_threads && u64{blocks} * threads <= UINT32_MAX;
}

struct alignas(64) Line {
    char bytes[64];
};

}  // namespace

}  // namespace tune::emulator

const bool tune::stub::defers_work = true;

hipError_t tune::stub::prepare(const Launch& launch, Work& work) {
    using namespace tune::emulator;
    const std::string name = std::string(launch.kernel) + ".descriptor";
    const auto* kernel = static_cast<const Kernel*>(dlsym(load(launch.code), name.c_str()));
    if (!kernel) return hipErrorInvalidDeviceFunction;
    const dim3 grid = launch.grid, block = launch.block;
    if (!fits(grid.x, block.x) || !fits(grid.y, block.y) || !fits(grid.z, block.z)) {
        return hipErrorInvalidConfiguration;
    }
    if (block.x * block.y * block.z > kernel->max_threads) return hipErrorLaunchFailure;
    if (launch.shared_bytes > shared_memory_bytes) return hipErrorInvalidValue;

    std::vector<std::vector<Line>> copies;
    for (u32 k = 0; k < kernel->argument_count; ++k) {
        const u64 bytes = kernel->argument_bytes[k];
        std::memcpy(copies.emplace_back(bytes / sizeof(Line) + 1).data(), launch.arguments[k], bytes);
    }
    work = [kernel, grid, block, copies = std::move(copies)]() mutable {
        std::vector<void*> arguments;
        for (auto& copy : copies) arguments.push_back(copy.data());
        run_grid(*kernel, arguments.data(), grid, block);
    };
    return hipSuccess;
}
