// The launcher for `--arch=cpu` and for built libraries, where only host generators give values.
#include "launch.hpp"

namespace tune::stub {

// The driver for `cpu` is plain C++ and never waits for this runtime.
const bool defers_work = false;

hipError_t prepare(const Launch&, Work&) { return hipSuccess; }

}  // namespace tune::stub
