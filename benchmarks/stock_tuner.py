"""Measure how many configs a minute we tune, beside stock Kernel Tuner on the same kernels.

    python benchmarks/stock_tuner.py --rocrand-src=DIR --work=DIR [--generator=xorwow] [--configs=4]

This needs an NVIDIA GPU. First `pytest --tune` tunes one generator from an empty cache, which
includes its checks, finals and reports. Then Kernel Tuner's own C back end compiles and times the
same source, with the same flags and workloads, and checks nothing. It compiles every config anew,
so its rate does not depend on the size of the space, and a few configs are enough.
"""

import argparse
import contextlib
import os
import time
from pathlib import Path

from kernel_tuner import tune_kernel
from stored_run import plan_of, results_in
from tuning_time import run_pytest

from pytest_rocrand_tune.device.library import c_request
from pytest_rocrand_tune.files import write_atomically
from pytest_rocrand_tune.model.generator import Generator
from pytest_rocrand_tune.run.plan import Plan

# Kernel Tuner defines the two macros for each config, and only our checks need the header.
OMITTED = ("#define TUNE_THREADS ", "#define TUNE_BLOCKS ", '#include "rocrand/runtime_memory')


def kernel_source(plan: Plan, generator: Generator) -> str:
    """Return a variant's source, followed by a function that times it."""
    recipe = plan.subject.candidates(generator.name, plan.target).fixed(generator.default).recipe
    variant = recipe.translation_unit.splitlines()
    lines = [line for line in variant if not line.startswith(OMITTED)]
    workloads = plan.mix(generator.cases).scored
    lines.append(f"#define LARGEST_BYTES {max(workload.size for workload in workloads)}")
    lines.append("static const tune::Request requests[] = {")
    for workload in workloads:
        call = c_request(workload.request, workload.count)
        kind = f"tune::Type({call.type}), tune::Distribution({call.distribution})"
        lines.append(f"    {{{kind}, {call.location}, {call.scale}, {call.count}}},")
    return "\n".join([*lines, "};", Path(__file__).with_suffix(".hip").read_text()])


def stock_seconds(plan: Plan, generator: Generator, configs: int, folder: Path) -> float:
    """Return the seconds that stock Kernel Tuner takes for this many configs."""
    snapshot, toolchain = plan.subject.snapshot, plan.target.toolchain
    for name, content in snapshot.files.items():
        write_atomically(folder / name, content)
    options = [
        *toolchain.flags[2:],  # The first two name the language, which would break the link.
        *(f"-D{macro}" for macro in snapshot.definitions),
        *(f"-I{name}" for name in ("kernels/platform/cuda", *snapshot.includes)),
    ]
    write_atomically(folder / "variant.cu", kernel_source(plan, generator).encode())
    space = {"TUNE_THREADS": [256], "TUNE_BLOCKS": [128 * 2**power for power in range(configs)]}
    start = time.perf_counter()
    with contextlib.chdir(folder):
        timed, _ = tune_kernel(
            "time_variant",
            "variant.cu",
            1,
            [],
            space,
            lang="C",
            compiler="nvcc",
            compiler_options=options,
            quiet=True,
        )
    seconds = time.perf_counter() - start
    assert [entry["time"] > 0 for entry in timed] == [True] * configs
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rocrand-src", type=Path, required=True)
    parser.add_argument("--work", type=Path, required=True, help="a new folder")
    parser.add_argument("--generator", default="xorwow")
    parser.add_argument("--configs", type=int, default=4, help="how many Kernel Tuner times")
    arguments = parser.parse_args()
    name, work = arguments.generator, arguments.work.absolute()
    work.mkdir(parents=True)
    os.environ["XDG_CACHE_HOME"] = str(work / "cache")

    seconds = run_pytest(arguments.rocrand_src.absolute(), work / "ours", "--tune", "-m", name)
    result = results_in(work / "ours")[name]
    configs = len(result["configs"])
    our_rate = 60 * configs / seconds
    print(f"{result['device']['name']}, {name}", flush=True)
    print(
        f"pytest --tune: {configs} configs in {seconds:.1f} s, {our_rate:.0f} a minute", flush=True
    )

    plan = plan_of(result)
    seconds = stock_seconds(plan, plan.subject.generators[name], arguments.configs, work / "stock")
    stock_rate = 60 * arguments.configs / seconds
    print(
        f"Kernel Tuner: {arguments.configs} configs in {seconds:.1f} s, {stock_rate:.1f} a minute"
    )
    print(f"ratio: {our_rate / stock_rate:.1f}")


if __name__ == "__main__":
    main()
