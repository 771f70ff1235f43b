"""Time the bundled kernels beside cuRAND, tuned rocRAND and cudaMemset on one NVIDIA GPU.

Each launch writes 128 MiB after a cache flush and is timed with device events. The contenders take
turns in a shuffled order, and every figure is a median. The exit status is 1 if a target is missed.
"""

import argparse
import json
import random
import statistics
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import ExitStack, closing
from ctypes import CDLL, byref, c_char_p, c_int, c_void_p
from pathlib import Path

from pytest_rocrand_tune.build.builder import Build, Builder, parallel_builds
from pytest_rocrand_tune.build.failures import BuildError
from pytest_rocrand_tune.build.kernels import packaged_kernels
from pytest_rocrand_tune.device.driver import Driver
from pytest_rocrand_tune.device.library import DeviceError, Instance, function, load
from pytest_rocrand_tune.model.case import Case
from pytest_rocrand_tune.model.config import Config
from pytest_rocrand_tune.model.errors import TuneError
from pytest_rocrand_tune.model.workload import Workload, timed_request
from pytest_rocrand_tune.modes.variants import Variants
from pytest_rocrand_tune.options.settings import Settings
from pytest_rocrand_tune.platforms.device import Device
from pytest_rocrand_tune.platforms.discovery import choose_devices
from pytest_rocrand_tune.platforms.toolchain import find_toolchain
from pytest_rocrand_tune.results.store import load_results
from pytest_rocrand_tune.subjects.bundled import Bundled
from pytest_rocrand_tune.subjects.protocol import Subject
from pytest_rocrand_tune.subjects.rocrand.generators import GENERATORS
from pytest_rocrand_tune.subjects.rocrand.layout import find_tree
from pytest_rocrand_tune.subjects.rocrand.subject import Rocrand

LAUNCH_BYTES = 128 * 2**20
FLUSH_BYTES = LAUNCH_BYTES  # no more, or the driver would take the calls for small ones
PLAIN_WORDS = Case("uint32", "uniform")

# The values of cuRAND's enums. Its "best" ordering is its default one. The "seeded" one differs
# only in set-up, by giving up disjoint subsequences.
CURAND_TYPES = {"mrg32k3a": 121, "mt19937": 142, "mtgp32": 141, "philox4_32_10": 161, "xorwow": 101}
CURAND_ORDERINGS = {"default": 101, "legacy": 103, "dynamic": 104}
CURAND_OUTPUTS = ("uint32", "float", "double")

EACH_OVER_CURAND, MEAN_OVER_CURAND, EACH_OVER_ROCRAND, SHARE_OF_MEMSET = 1.0, 1.25, 1.0, 0.9

Contenders = dict[str, Instance]
Times = dict[str, dict[str, float]]  # microseconds by contender and case
Row = tuple[str, float, float | None]  # what is compared, the speed-up, and its target


def chosen_configs(folder: Path, kernels: str, arch: str) -> dict[str, Config]:
    configs = {
        result["generator"]: Config.from_dict(result["chosen"])
        for _, result in load_results(folder / "results", GENERATORS)
        if result["chosen"] and (result["kernels"], result["arch"]) == (kernels, arch)
    }
    if not configs:
        raise TuneError(f"{folder} has no choice for the {kernels} kernels on {arch}.")
    return configs


def start_builds(
    builder: Builder, subject: Subject, configs: dict[str, Config]
) -> dict[str, Future[Build]]:
    """With the blocks fixed, as a header would have them; a tuning run leaves these cached."""
    return {
        name: Variants(builder, subject, subject.generators[name], "nvidia").build(x, fixed=True)
        for name, x in configs.items()
    }


def build_rivals(arch: str) -> CDLL:
    toolchain, kernels = find_toolchain(arch), packaged_kernels()
    source = Path(__file__).with_name("yardstick_rivals.hip")
    with tempfile.TemporaryDirectory() as folder:
        library = Path(folder, "rivals.so")
        command = [
            toolchain.compiler,
            *toolchain.flags,
            f"-I{kernels}",
            f"-I{kernels}/platform/cuda",
        ]
        subprocess.run([*command, source, "-o", library, *toolchain.link_flags, "-ldl"], check=True)
        return load(library)


def load_curand(rivals: CDLL, given: Path | None) -> int:
    """Gives its version."""
    wheels = Path(sysconfig.get_path("platlib")).glob("nvidia/*/lib/libcurand.so.*")
    library, version = given or next(wheels, "libcurand.so.10"), c_int()
    function(rivals, "load_curand", c_char_p, c_void_p)(str(library).encode(), byref(version))
    return version.value


def curand_contenders(rivals: CDLL, generator: str) -> Contenders:
    contenders: Contenders = {}
    for name, ordering in CURAND_ORDERINGS.items() if generator in CURAND_TYPES else ():
        if (generator, name) != ("mt19937", "dynamic"):  # cuRAND refuses it
            handle = c_void_p()
            create = function(rivals, "create_curand", c_int, c_int, c_void_p)
            create(CURAND_TYPES[generator], ordering, byref(handle))
            contenders[f"cuRAND {name}"] = Instance(rivals, handle)
    return contenders


def measure(driver: Driver, contenders: Contenders, cases: list[Case], passes: int) -> Times:
    def takes_part(name: str, case: Case) -> bool:
        if name == "cudaMemset":
            return case == PLAIN_WORDS
        return case.type in CURAND_OUTPUTS or not name.startswith("cuRAND")

    samples: dict[tuple[str, Case], list[float]] = {
        (name, case): [] for name in contenders for case in cases if takes_part(name, case)
    }
    output, shuffler = driver.buffer("output", LAUNCH_BYTES), random.Random(0)
    for _ in range(1 + passes):  # the first loads the kernels and builds Poisson's tables
        order = shuffler.sample(list(samples), len(samples))
        launches = [(contenders[n], Workload(timed_request(c), LAUNCH_BYTES), 1) for n, c in order]
        for key, milliseconds in zip(order, driver.time(launches, output), strict=True):
            samples[key].append(1000 * milliseconds)
    times: Times = {name: {} for name in contenders}
    for (name, case), values in samples.items():
        times[name][case.name] = statistics.median(values[1:])
    return times


def with_fastest_ordering(times: Times) -> Times:
    """cuRAND gets its fastest ordering in each case, which no single generator of it can beat."""
    orderings = [cases for name, cases in times.items() if name.startswith("cuRAND")]
    best = {case: min(o[case] for o in orderings) for case in orderings[0]} if orderings else {}
    return times | {"cuRAND": best} if best else times


def speed_up(times: Times, rival: str) -> float:
    return statistics.geometric_mean(t / times["bundled"][case] for case, t in times[rival].items())


def comparisons(results: dict[str, Times]) -> Iterator[Row]:
    over_curand = {name: speed_up(t, "cuRAND") for name, t in results.items() if "cuRAND" in t}
    for name, ratio in over_curand.items():
        yield f"{name} over cuRAND", ratio, EACH_OVER_CURAND
    if over_curand.keys() == CURAND_TYPES.keys():
        mean = statistics.geometric_mean(over_curand.values())
        yield "the five over cuRAND, geometric mean", mean, MEAN_OVER_CURAND
    for name, times in results.items():
        if "rocRAND" in times:
            target = None if name == "mt19937" else EACH_OVER_ROCRAND
            yield f"{name} over tuned rocRAND", speed_up(times, "rocRAND"), target
    fastest = min(results, key=lambda name: results[name]["bundled"][PLAIN_WORDS.name])
    share = speed_up(results[fastest], "cudaMemset")
    yield f"{fastest} {PLAIN_WORDS.name} over cudaMemset", share, SHARE_OF_MEMSET


def print_table(header: list[str], rows: list[list[str]]) -> None:
    for row in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(row)} |")
    print()


def report(results: dict[str, Times], configs: dict[str, dict[str, Config]]) -> bool:
    """Prints Markdown, and says whether every target was met."""
    cases = list(dict.fromkeys(case for times in results.values() for case in times["bundled"]))
    rows, losses = [], []
    for generator, times in results.items():
        for name in filter(times.__contains__, ("bundled", "rocRAND", "cuRAND", "cudaMemset")):
            config = configs.get(name, {}).get(generator, "")
            cells = [f"{times[name][case]:.1f}" if case in times[name] else "" for case in cases]
            rows.append([generator, f"{name} {config}".strip(), *cells])
            losses += [
                [generator, case, name, f"{time / times['bundled'][case]:.3f}"]
                for case, time in times[name].items()
                if name != "cudaMemset" and time < times["bundled"][case]
            ]
    print_table(["generator", "µs a launch", *cases], rows)
    if losses:
        print_table(["generator", "case that loses", "to", "speed-up"], losses)

    rows = []
    for what, ratio, target in comparisons(results):
        verdict = "" if target is None else "met" if ratio >= target else "missed"
        rows.append([what, f"{ratio:.2f}", f"{target or ''}", verdict])
    print_table(["comparison", "speed-up", "target", ""], rows)
    return all(row[-1] != "missed" for row in rows)


def run(arguments: argparse.Namespace, device: Device) -> bool:
    configs = {"bundled": chosen_configs(arguments.bundled, "bundled", device.arch)}
    trees: dict[str, Path | None] = {"bundled": None}
    if arguments.rocrand:
        configs["rocRAND"] = chosen_configs(arguments.rocrand, "rocrand", device.arch)
        trees["rocRAND"] = find_tree(arguments.rocrand_src, Path.cwd())

    with ExitStack() as stack:
        builds = {}
        for name, tree in trees.items():
            subject = Rocrand(tree, Settings()) if tree else Bundled(Settings())
            builder = Builder(find_toolchain(device.arch), subject.snapshot, parallel_builds())
            builds[name] = start_builds(
                stack.enter_context(closing(builder)), subject, configs[name]
            )
        driver_build, rivals = builder.driver(), build_rivals(device.arch)
        # A busy compiler could hold up the launches, so every build ends before any timing.
        libraries = {
            n: {g: b.result().library for g, b in each.items()} for n, each in builds.items()
        }
        driver = Driver(driver_build.result().library, device.index, FLUSH_BYTES)
        version = load_curand(rivals, arguments.curand)

        results = {}
        for generator in sorted(configs["bundled"]):
            ours = {
                name: Instance.create(each[generator], configs[name][generator], seed=1)
                for name, each in libraries.items()
                if generator in each
            }
            others = curand_contenders(rivals, generator) | {
                "cudaMemset": Instance(rivals, c_void_p())
            }
            times = measure(
                driver, ours | others, list(GENERATORS[generator].cases), arguments.passes
            )
            results[generator] = with_fastest_ordering(times)
            for instance in ours.values():
                instance.close()

    print(f"{device.name}, cuRAND {version}, medians of {arguments.passes} launches of 128 MiB\n")
    if arguments.json:
        arguments.json.write_text(json.dumps({"device": device.name, "microseconds": results}))
    return report(results, configs)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bundled", type=Path, help="the output folder of `pytest --tune`")
    parser.add_argument("rocrand", type=Path, nargs="?", help="the same, with --rocrand-src")
    parser.add_argument("--rocrand-src", type=Path, help="the tree that was tuned")
    parser.add_argument(
        "--curand", type=Path, help="libcurand; default: the wheel's or the system's"
    )
    parser.add_argument("--passes", type=int, default=31, help="launches for each median")
    parser.add_argument("--json", type=Path, help="also write every median here")
    arguments = parser.parse_args()
    if bool(arguments.rocrand) != bool(arguments.rocrand_src):
        parser.error("rocRAND's results and --rocrand-src go together")
    if arguments.passes < 1:
        parser.error("--passes must be positive")
    try:
        device = choose_devices(None, None)[0]
        if device.platform != "nvidia":
            raise TuneError("the yardstick needs an NVIDIA GPU, since cuRAND runs on no other.")
        return 0 if run(arguments, device) else 1
    except (TuneError, BuildError, DeviceError) as error:
        parser.exit(2, f"error: {error}\n")


if __name__ == "__main__":
    sys.exit(main())
