"""Time the bundled kernels against cuRAND, tuned rocRAND and cudaMemset on one NVIDIA GPU.

    python benchmarks/bundled_speed.py BUNDLED_OUTPUT [ROCRAND_OUTPUT]

The driver times them as it does in tuning: small calls back to back, and large ones after a cache
flush. The contenders take turns in a shuffled order, and every figure is a median. The exit status
is 1 if a target is missed.
"""

import argparse
import json
import random
import statistics
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import closing
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

from bundled_speed_baselines import CURAND_OUTPUTS, Baselines
from bundled_speed_tables import SIZES, Measured, report
from stored_run import plan_of, results_in

from pytest_rocrand_tune.build.builder import Builder, parallel_builds
from pytest_rocrand_tune.device.driver import Driver, Series
from pytest_rocrand_tune.device.library import DeviceError, Instance, Runnable
from pytest_rocrand_tune.model.config import Config
from pytest_rocrand_tune.model.errors import TuneError
from pytest_rocrand_tune.model.workload import Case, Workload, timed_request
from pytest_rocrand_tune.platforms.device import device_lock
from pytest_rocrand_tune.run.plan import Plan
from pytest_rocrand_tune.worker.client import flush_bytes
from pytest_rocrand_tune.worker.process import VariantError
from pytest_rocrand_tune.worker.service import calls_for, series_of

PLAIN_WORDS = Case("uint32", "uniform")


@dataclass(frozen=True)
class Contender:
    """One implementation of a generator that is timed."""

    name: str  # cuRAND has one contender for each ordering, all with the same name.
    create: Callable[[], Instance]
    cases: Iterable[Case]
    series: Callable[[int], Series]  # This returns the series for a call size.


def build_recommended(output: Path, kernels: str) -> tuple[Plan, Path, dict[str, Runnable]]:
    """Build the configs that a run recommended. Return its plan, the driver and the builds.

    The block count is fixed at compile time, as in a header. The run has left these builds cached.
    """
    results = [
        result
        for result in results_in(output).values()
        if result["chosen"] and result["kernels"] == kernels
    ]
    if not results:
        raise TuneError(f"{output} has no recommended config for the {kernels} kernels.")
    plan = plan_of(results[0])
    if plan.device.platform != "nvidia":
        raise TuneError("this benchmark needs an NVIDIA GPU, because cuRAND runs on no other.")
    fixed = []
    for result in results:
        candidates = plan.subject.candidates(result["generator"], plan.target)
        fixed.append(candidates.fixed(Config.from_dict(result["chosen"])))
    with closing(Builder(parallel_builds())) as builder:
        driver = builder.build(plan.subject.driver(plan.target))
        builds = {candidate: builder.build(candidate.recipe) for candidate in fixed}
        targets = {
            candidate.generator.name: Runnable(
                candidate.generator, candidate.config, "nvidia", build.result().product
            )
            for candidate, build in builds.items()
        }
        return plan, driver.result().product, targets


def contenders_for(targets: dict[str, Runnable], baselines: Baselines) -> list[Contender]:
    """Return the contenders for one generator: the given builds, cuRAND and cudaMemset."""
    generator = targets["bundled"].generator
    built = [
        Contender(
            name,
            partial(Instance.create, target.library, target.config, seed=1),
            generator.cases,
            partial(series_of, target),
        )
        for name, target in targets.items()
    ]
    curand_cases = [case for case in generator.cases if case.type in CURAND_OUTPUTS]
    curand = [
        Contender("cuRAND", create, curand_cases, plain_series)
        for create in baselines.curand(generator.name).values()
    ]
    return [*built, *curand, Contender("cudaMemset", baselines.memset, [PLAIN_WORDS], plain_series)]


def plain_series(size: int) -> Series:
    return Series(calls_for(size, "nvidia"))


def time_calls(
    driver: Driver, contenders: list[Contender], passes: int
) -> dict[str, dict[int, dict[str, float]]]:
    """Return the median microseconds per call, by contender, size and case.

    cuRAND gets its fastest ordering in each case, so no single cuRAND generator is faster.
    """
    instances = [contender.create() for contender in contenders]
    output = driver.buffer("output", max(SIZES))
    shuffler = random.Random(0)
    times = {contender.name: defaultdict(dict) for contender in contenders}
    for size in SIZES:
        samples = {
            (index, case): []
            for index, contender in enumerate(contenders)
            for case in contender.cases
        }
        # The first pass is discarded, because it loads the kernels and builds Poisson's tables.
        for _ in range(1 + passes):
            order = shuffler.sample(list(samples), len(samples))
            series = [
                (
                    instances[index],
                    Workload(timed_request(case), size),
                    contenders[index].series(size),
                )
                for index, case in order
            ]
            for key, milliseconds in zip(order, driver.time(series, output), strict=True):
                samples[key].append(1000 * milliseconds)
        for (index, case), values in samples.items():
            by_case = times[contenders[index].name][size]
            median = statistics.median(values[1:])
            by_case[case.name] = min(median, by_case.get(case.name, median))
    for instance in instances:
        instance.close()
    return {name: dict(by_size) for name, by_size in times.items()}


def time_first_values(driver: Driver, contenders: list[Contender]) -> dict[str, float]:
    """Return each contender's microseconds from creation to its first value.

    The best of five attempts counts, so loading the code does not.
    """
    output = driver.buffer("output", 4)
    times = defaultdict(list)
    for contender in contenders * 5:
        start = time.perf_counter()
        with closing(contender.create()) as instance:
            instance.generate(timed_request(PLAIN_WORDS), output, 1)
            driver.synchronize()
            times[contender.name].append(1e6 * (time.perf_counter() - start))
    return {name: min(values) for name, values in times.items()}


def measure(
    driver: Driver, targets: dict[str, Runnable], baselines: Baselines, passes: int
) -> Measured:
    contenders = contenders_for(targets, baselines)
    return Measured(
        configs={name: str(target.config) for name, target in targets.items()},
        calls=time_calls(driver, contenders, passes),
        first_value=time_first_values(driver, contenders),
    )


def run(arguments: argparse.Namespace) -> bool:
    """Build, time and report every generator, and return whether all targets are met."""
    # Finish every build before timing anything, because a busy compiler could delay launches.
    plan, driver_build, bundled = build_recommended(arguments.bundled, "bundled")
    rocrand = build_recommended(arguments.rocrand, "rocrand")[2] if arguments.rocrand else {}
    baselines = Baselines(plan.target.toolchain, arguments.curand)
    with device_lock(plan.device, partial(print, file=sys.stderr), shared=False):
        driver = Driver(driver_build, plan.device.index, flush_bytes(plan.device))
        results = {}
        for name, target in sorted(bundled.items()):
            targets = {"bundled": target}
            if name in rocrand:
                targets["rocRAND"] = rocrand[name]
            results[name] = measure(driver, targets, baselines, arguments.passes)

    print(f"{plan.device.name}, cuRAND {baselines.curand_version}, medians of {arguments.passes}\n")
    if arguments.json:
        measured = {name: asdict(measurement) for name, measurement in results.items()}
        arguments.json.write_text(json.dumps({"device": plan.device.name, "results": measured}))
    return report(results)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bundled", type=Path, help="the output folder of `pytest --tune`")
    parser.add_argument("rocrand", type=Path, nargs="?", help="that of a run with --rocrand-src")
    parser.add_argument(
        "--curand", type=Path, help="libcurand; default: the wheel's or the system's"
    )
    parser.add_argument("--passes", type=int, default=15, help="samples for each median")
    parser.add_argument("--json", type=Path, help="also write every median here")
    arguments = parser.parse_args()
    if arguments.passes < 1:
        parser.error("--passes must be positive")
    try:
        return 0 if run(arguments) else 1
    except (TuneError, VariantError, DeviceError) as error:
        parser.exit(2, f"error: {error}\n")


if __name__ == "__main__":
    sys.exit(main())
