// Runs a kernel launch on the CPU. In place of a GPU code object, an emulated library embeds a
// shared object that holds the same code, retargeted to the CPU.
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

// Kernels that are launched while this is set run each block's threads from the last to the first.
bool tune_reverses_threads = false;

void tune_barrier() { Lane::current().yield(Lane::State::at_barrier); }

u64 tune_wave_operation(Site site, WaveOperation operation, u64 value, u32 source_lane) {
    Lane& lane = Lane::current();
    lane.site = site;
    lane.operation = operation;
    lane.value = value;
    lane.source = source_lane % wave_size;
    ++lane.owner->at_wave_operations;
    lane.yield(Lane::State::at_wave_operation);
    return lane.result;
}

// This aborts, because rocRAND would replace an error code with a status that hides the cause.
void tune_cannot_run(const char* what) {
    std::fprintf(stderr, "the emulator cannot run %s\n", what);
    std::abort();
}
}

namespace {

// A worker needs up to 2,048 memory mappings for its stacks, and Linux allows a process about
// 65,000.
constexpr unsigned max_workers = 16;
// Most launches finish before a thread could start, so the caller works alone for this long.
constexpr std::chrono::microseconds single_thread_time{500};

void* load(const void* code) {
    static auto& loaded = *new std::map<const void*, void*>;
    if (loaded.count(code)) return loaded[code];
    if (std::memcmp(code, ELFMAG, SELFMAG)) tune_cannot_run("a library that was built for a GPU");
    const auto& header = *static_cast<const Elf64_Ehdr*>(code);
    const ssize_t bytes = header.e_shoff + header.e_shnum * header.e_shentsize;
    // The file stays open. The loader identifies it by path, so its number must not be reused.
    const int file = memfd_create("device code", MFD_CLOEXEC);
    if (file < 0 || write(file, code, bytes) != bytes) tune_cannot_run("code that it cannot copy");
    void* module = dlopen(("/proc/self/fd/" + std::to_string(file)).c_str(), RTLD_NOW);
    if (!module) tune_cannot_run(dlerror());
    return loaded[code] = module;
}

unsigned usable_cores() {
    // Coverage counters are not atomic, so a comparison runs several processes instead.
    if (std::getenv("TUNE_EMULATOR_ONE_THREAD")) return 1;
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

void run_grid(const Kernel& kernel, void* const* arguments, dim3 grid, dim3 block,
              bool is_reversed) {
    HiddenArguments hidden{{grid.x, grid.y, grid.z}, {u16(block.x), u16(block.y), u16(block.z)}};
    hidden.dimensions = 3;
    const DispatchPacket packet{0, 3, {u16(block.x), u16(block.y), u16(block.z)}, 0,
                                {grid.x * block.x, grid.y * block.y, grid.z * block.z}};
    static Block* const workers = new Block[max_workers];
    const u64 count = u64{grid.x} * grid.y * grid.z;
    std::atomic<u64> next{0};
    const auto run_blocks = [&](Block& worker, auto should_continue) {
        worker.prepare(kernel, arguments, hidden, packet, is_reversed);
        for (u64 k; should_continue() && (k = next++) < count;) {
            worker.run(k % grid.x, k / grid.x % grid.y, k / grid.x / grid.y);
        }
    };
    const auto deadline = std::chrono::steady_clock::now() + single_thread_time;
    run_blocks(workers[0], [&] { return std::chrono::steady_clock::now() < deadline; });
    if (next >= count) return;

    const auto run_the_rest = [&](unsigned k) { run_blocks(workers[k], [] { return true; }); };
    std::vector<std::thread> helpers;
    for (unsigned k = 1, end = std::min(max_workers, usable_cores()); k < end; ++k) {
        helpers.emplace_back(run_the_rest, k);
    }
    run_the_rest(0);
    for (std::thread& helper : helpers) helper.join();
}

bool is_valid_dimension(u32 blocks, u32 threads) {
    return blocks && threads && threads <= max_block_threads &&
           u64{blocks} * threads <= UINT32_MAX;
}

struct alignas(64) CacheLine {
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
    if (!is_valid_dimension(grid.x, block.x) || !is_valid_dimension(grid.y, block.y) ||
        !is_valid_dimension(grid.z, block.z)) {
        return hipErrorInvalidConfiguration;
    }
    if (block.x * block.y * block.z > kernel->max_threads) return hipErrorLaunchFailure;
    if (launch.shared_bytes > shared_memory_bytes) return hipErrorInvalidValue;

    std::vector<std::vector<CacheLine>> copies;
    for (u32 k = 0; k < kernel->argument_count; ++k) {
        const u64 bytes = kernel->argument_bytes[k];
        auto& copy = copies.emplace_back(bytes / sizeof(CacheLine) + 1);
        std::memcpy(copy.data(), launch.arguments[k], bytes);
    }
    const bool is_reversed = tune_reverses_threads;
    work = [kernel, grid, block, is_reversed, copies = std::move(copies)]() mutable {
        std::vector<void*> arguments;
        for (auto& copy : copies) arguments.push_back(copy.data());
        run_grid(*kernel, arguments.data(), grid, block, is_reversed);
    };
    return hipSuccess;
}
