"""Configs per minute of stock Kernel Tuner: one build per config, in turn, and 1 s for each case.

    python benchmarks/baseline.py OUTPUT [GENERATOR ...]

OUTPUT is the folder of a finished `pytest --tune --rocrand-src=...` on an NVIDIA GPU. The sample is
each named generator at its chosen config. The generators run side by side, which moves neither a
build's time nor a case's second; each is counted as if it had run alone.
"""

import argparse
import contextlib
import statistics
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from kernel_tuner import tune_kernel
from stored_run import plan_of, results_in

from pytest_rocrand_tune.build.variant import Variant
from pytest_rocrand_tune.device.library import c_request
from pytest_rocrand_tune.files import write_atomically
from pytest_rocrand_tune.model.config import Config
from pytest_rocrand_tune.model.result import Result
from pytest_rocrand_tune.model.workload import timed_request

TIMER = """
#include <chrono>
// Kernel Tuner compiles a source as CUDA if it sees the word __global__.
extern "C" __attribute__((visibility("default"))) float time_cases() {
    Generator generator(1, 0, TUNE_BLOCKS, TUNE_THREADS);
    tune::DeviceArray<tune::u8> output(%(size)d);
    const tune::Request requests[] = {%(requests)s};
    int launches = 0;
    for (const tune::Request& request : requests) {
        const auto end = std::chrono::steady_clock::now() + std::chrono::seconds(1);
        for (; std::chrono::steady_clock::now() < end; ++launches) {
            if (tune_generate(&generator, &request, output.data())) std::abort();
            tune::check(hipDeviceSynchronize(), "a kernel failed");
        }
    }
    return 1000.0f * std::size(requests) / launches;
}
"""


def seconds_per_config(result: Result) -> tuple[float, float]:
    """Building and timing, by Kernel Tuner's own account, which leaves out its warm-up."""
    subject, size = plan_of(result).subject, result["options"]["size"]
    generator = subject.generators[result["generator"]]
    config = Config.from_dict(result["chosen"] or {})
    variant = Variant.of(generator, config, fixed=True)
    text = variant.source(subject.declaration(variant))
    requests = (c_request(timed_request(x), size // x.value_bytes) for x in generator.cases)
    listed = ", ".join(
        f"{{tune::Type({x.type}), tune::Distribution({x.distribution}), "
        f"{x.location}, {x.scale}, {x.count}}}"
        for x in requests
    )
    text += TIMER % {"size": size, "requests": listed}
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for name, content in subject.snapshot.files.items():
            write_atomically(Path(name), content)
        flags = [f"-arch={result['arch']}", "-std=c++17", "-O3", "--expt-relaxed-constexpr"]
        flags += [f"-I{path}" for path in ("kernels/platform/cuda", *subject.snapshot.includes)]
        (measured,), _ = tune_kernel(
            *("time_cases", text, 1, [], {"block_size_x": [config.threads]}),
            lang="C",
            compiler="nvcc",
            compiler_options=flags,
            defines={},
            iterations=1,
            quiet=True,
        )
    return measured["compile_time"] / 1000, measured["benchmark_time"] / 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    parser.add_argument("generators", nargs="*", default=["xorwow", "mrg32k3a", "philox4_32_10"])
    arguments = parser.parse_args()
    results = results_in(arguments.output)
    sample = [results[name] for name in arguments.generators]
    with ProcessPoolExecutor(len(sample)) as pool:
        times = list(pool.map(seconds_per_config, sample))
    print(sample[0]["device"]["name"])
    for name, (build, timing) in zip(arguments.generators, times, strict=True):
        print(f"{name}: {build:.1f} s to build, {timing:.1f} s to time")
    print(f"baseline: {60 / statistics.mean(map(sum, times)):.2f} configs a minute")


if __name__ == "__main__":
    main()
