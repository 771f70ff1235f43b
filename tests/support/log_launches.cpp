// Replaces kernels/stub_runtime/no_kernels.cpp for libraries that hold a GPU's real code. It runs no
// kernel. It appends each launch to the file $STUB_LAUNCH_LOG, which launch_log.py reads.
#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>

#include "launch.hpp"

const bool tune::stub::defers_work = true;

hipError_t tune::stub::prepare(const Launch& launch, Work&) {
    static FILE* const log = std::fopen(std::getenv("STUB_LAUNCH_LOG"), "a");
    const dim3 grid = launch.grid, block = launch.block;
    Dl_info library;
    dladdr(launch.code, &library);
    std::fprintf(log, "%s\t%s\t%u\t%zu\n", library.dli_fname, launch.kernel,
                 block.x * block.y * block.z, size_t{grid.x} * grid.y * grid.z);
    std::fflush(log);  // The worker is killed, so nothing is flushed at exit.
    return hipSuccess;
}
