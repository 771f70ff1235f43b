"""Time the bundled kernels beside cuRAND, tuned rocRAND and cudaMemset on one NVIDIA GPU.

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

from stored_run import plan_of, results_in
from yardstick_rivals import CURAND_OUTPUTS, Rivals
from yardstick_tables import SIZES, Measured, report

from pytest_rocrand_tune.build.builder import Builder, parallel_builds
from pytest_rocrand_tune.device.driver import Driver, Series
from pytest_rocrand_tune.device.library import DeviceError, Instance, Runnable
from pytest_rocrand_tune.model.config import Config
from pytest_rocrand_tune.model.errors import TuneError
from pytest_rocrand_tune.model.workload import Case, Workload, timed_request
from pytest_rocrand_tune.platforms.device import device_lock
from pytest_rocrand_tune.run.plan import Plan
from pytest_rocrand_tune.worker.client import VariantError, flush_bytes
from pytest_rocrand_tune.worker.service import calls_for, series_of

PLAIN_WORDS = Case("uint32", "uniform")


@dataclass(frozen=True)
class Contender:
    name: str  # cuRAND enters once for each ordering, under one name
    create: Callable[[], Instance]
    cases: Iterable[Case]
    series: Callable[[int], Series]  # by size


def build_choices(output: Path, kernels: str) -> tuple[Plan, Path, dict[str, Runnable]]:
    """With the driver. The blocks are fixed, as in a header; a tuning run leaves these cached."""
    results = [x for x in results_in(output).values() if x["chosen"] and x["kernels"] == kernels]
    if not results:
        raise TuneError(f"{output} has no choice for the {kernels} kernels.")
    plan = plan_of(results[0])
    if plan.device.platform != "nvidia":
        raise TuneError("the yardstick needs an NVIDIA GPU, since cuRAND runs on no other.")
    fixed = [
        plan.subject.candidates(x["generator"], plan.target).fixed(Config.from_dict(x["chosen"]))
        for x in results
    ]
    with closing(Builder(parallel_builds())) as builder:
        driver = builder.build(plan.subject.driver(plan.target))
        builds = {candidate: builder.build(candidate.recipe) for candidate in fixed}
        targets = {
            x.generator.name: Runnable(x.generator, x.config, "nvidia", build.result().product)
            for x, build in builds.items()
        }
        return plan, driver.result().product, targets


def contenders_for(targets: dict[str, Runnable], rivals: Rivals) -> list[Contender]:
    generator = targets["bundled"].generator
    ours = [
        Contender(
            name,
            partial(Instance.create, x.library, x.config, seed=1),
            generator.cases,
            partial(series_of, x),
        )
        for name, x in targets.items()
    ]
    cases = [case for case in generator.cases if case.type in CURAND_OUTPUTS]
    curand = [Contender("cuRAND", x, cases, plain) for x in rivals.curand(generator.name).values()]
    return [*ours, *curand, Contender("cudaMemset", rivals.memset, [PLAIN_WORDS], plain)]


def plain(size: int) -> Series:
    return Series(calls_for(size, "nvidia"))


def time_calls(
    driver: Driver, contenders: list[Contender], passes: int
) -> dict[str, dict[int, dict[str, float]]]:
    """cuRAND gets its fastest ordering in each case, which no single generator of it can beat."""
    instances = [contender.create() for contender in contenders]
    output, shuffler = driver.buffer("output", max(SIZES)), random.Random(0)
    times = {contender.name: defaultdict(dict) for contender in contenders}
    for size in SIZES:
        samples = {(k, case): [] for k, x in enumerate(contenders) for case in x.cases}
        for _ in range(1 + passes):  # the first loads the kernels and builds Poisson's tables
            order = shuffler.sample(list(samples), len(samples))
            series = [
                (instances[k], Workload(timed_request(case), size), contenders[k].series(size))
                for k, case in order
            ]
            for key, milliseconds in zip(order, driver.time(series, output), strict=True):
                samples[key].append(1000 * milliseconds)
        for (k, case), values in samples.items():
            by_case, median = times[contenders[k].name][size], statistics.median(values[1:])
            by_case[case.name] = min(median, by_case.get(case.name, median))
    for instance in instances:
        instance.close()
    return {name: dict(by_size) for name, by_size in times.items()}


def time_first_values(driver: Driver, contenders: list[Contender]) -> dict[str, float]:
    """From creating a generator to its first value: the least of five tries, with code loaded."""
    output, times = driver.buffer("output", 4), defaultdict(list)
    for contender in contenders * 5:
        start = time.perf_counter()
        with closing(contender.create()) as instance:
            instance.generate(timed_request(PLAIN_WORDS), output, 1)
            driver.synchronize()
            times[contender.name].append(1e6 * (time.perf_counter() - start))
    return {name: min(values) for name, values in times.items()}


def measure(driver: Driver, targets: dict[str, Runnable], rivals: Rivals, passes: int) -> Measured:
    contenders = contenders_for(targets, rivals)
    return Measured(
        configs={name: str(x.config) for name, x in targets.items()},
        calls=time_calls(driver, contenders, passes),
        first_value=time_first_values(driver, contenders),
    )


def run(arguments: argparse.Namespace) -> bool:
    # A busy compiler could hold up the launches, so every build ends before any timing.
    plan, driver_build, bundled = build_choices(arguments.bundled, "bundled")
    rocrand = build_choices(arguments.rocrand, "rocrand")[2] if arguments.rocrand else {}
    rivals = Rivals(plan.target.toolchain, arguments.curand)
    with device_lock(plan.device, partial(print, file=sys.stderr), shared=False):
        driver = Driver(driver_build, plan.device.index, flush_bytes(plan.device))
        results = {}
        for name, target in sorted(bundled.items()):
            targets = {"bundled": target} | ({"rocRAND": rocrand[name]} if name in rocrand else {})
            results[name] = measure(driver, targets, rivals, arguments.passes)

    print(f"{plan.device.name}, cuRAND {rivals.curand_version}, medians of {arguments.passes}\n")
    if arguments.json:
        measured = {name: asdict(x) for name, x in results.items()}
        arguments.json.write_text(json.dumps({"device": plan.device.name, "results": measured}))
    return report(results)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bundled", type=Path, help="the output folder of `pytest --tune`")
    parser.add_argument("rocrand", type=Path, nargs="?", help="the same, with --rocrand-src")
    parser.add_argument(
        "--curand", type=Path, help="libcurand; default: the wheel's or the system's"
    )
    parser.add_argument("--passes", type=int, default=15, help="series for each median")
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
