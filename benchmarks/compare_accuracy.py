"""Measure how often `--compare-to` gives the right verdict on a GPU, and how long it takes.

    python benchmarks/compare_accuracy.py --rocrand-src=DIR --work=DIR [-m EXPRESSION] [TRIAL ...]

--rocrand-src must be rocRAND 6.4.3. Each trial compares it with a copy that has one edit:

    equal    adds an unused variable to a header that every generator includes; no run may fail.
             A comment would not do, because a comparison times nothing if the objects are equal
    case     xorwow's double-log_normal computes 5% of its output twice, in calls above 1 MiB
    small    xorwow's uint8-uniform waits for 280 cycles in calls of 1 MiB or less
    seeding  xorwow seeds its engines twice
    host     each call of xorwow waits for 3 us on the host
    device   the device API's rocrand_normal for xorwow multiplies each pair by 1, 18 times;
             only xorwow is selected, because every generator includes that header

On an H200, `case` and `small` cost about 5% at the size where they cost most, and `device` costs
15%. The summary prints the measured slowdowns.

A trial's first run is timed alone. The others overlap, and take turns on the GPU through the device
lock. Runs that --work already holds are counted, so a series can be continued later. All trials
share the build cache under XDG_CACHE_HOME.
"""

import argparse
import shutil
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from xml.etree import ElementTree

UNUSED_VARIABLE = """\
__attribute__((used)) static const char unused_by_any_generator[] = "The objects differ.";
"""
BEFORE_LOOP = "    size_t index = thread_id;\n"
COMPUTE_TWICE = """\
    if constexpr(std::is_same_v<Distribution, log_normal_distribution<double>>)
    {
        xorwow_device_engine copy = engine;
        const size_t twice = n * sizeof(T) > 1 << 20 ? vec_n / 20 : 0;
        for(size_t again = thread_id; again < twice; again += num_engines)
        {
            for(unsigned int i = 0; i < input_width; i++) input[i] = copy();
            distribution(input, output);
            vec_data[again] = *reinterpret_cast<vec_type*>(output);
        }
    }
"""
WAIT_ON_DEVICE = """\
#if defined(__HIP_DEVICE_COMPILE__)
    if(sizeof(T) == 1 && n <= 1 << 20)
        for(const long long start = clock64(); clock64() - start < 280;) {}
#endif
"""
SEED_AGAIN = """\
        status = system_type::template launch<init_xorwow_engines,
                                              static_block_size_config_provider<init_threads>>(
            dim3(init_blocks), dim3(init_threads), 0, m_stream, m_engines, m_start_engine_id,
            m_engines_size, m_seed, m_offset / m_engines_size);
        if(status != ROCRAND_STATUS_SUCCESS) return status;
"""
WAIT_ON_HOST = """\
        timespec start, now;
        clock_gettime(CLOCK_MONOTONIC, &start);
        do clock_gettime(CLOCK_MONOTONIC, &now);
        while((now.tv_sec - start.tv_sec) * 1000000000 + now.tv_nsec - start.tv_nsec < 3000);
"""
MULTIPLY_BY_ONE = """\
#if defined(__HIP_DEVICE_COMPILE__)
    for(int k = 0; k < 18; k++) r.y *= float(blockDim.y);
#endif
"""
XORWOW = "src/rng/xorwow.hpp"
AFTER_SEEDING = "        status = m_poisson.init();\n"


@dataclass(frozen=True)
class Trial:
    """One edit of rocRAND, and the items that it must make fail."""

    file: str  # This is relative to library/.
    anchor: str  # The addition goes in front of this text.
    addition: str
    failing_prefix: str | None  # The ids of the items that must fail start with this.
    search_from: str = ""  # The search for the anchor starts at this text.
    selection: str = ""  # This is the expression for pytest's -m.

    def slows(self, item: str) -> bool:
        return self.failing_prefix is not None and item.startswith(self.failing_prefix)


TRIALS = {
    "equal": Trial(
        "include/rocrand/rocrand_common.h", "namespace rocrand_device", UNUSED_VARIABLE, None
    ),
    "case": Trial(XORWOW, BEFORE_LOOP, COMPUTE_TWICE, "xorwow-double-log_normal"),
    "small": Trial(XORWOW, BEFORE_LOOP, WAIT_ON_DEVICE, "xorwow-uint8-uniform"),
    "seeding": Trial(XORWOW, AFTER_SEEDING, SEED_AGAIN, "xorwow"),
    "host": Trial(XORWOW, "        rocrand_status status = init();\n", WAIT_ON_HOST, "xorwow"),
    "device": Trial(
        "include/rocrand/rocrand_normal.h",
        "    bm_helper::save_float(state, r.y);\n",
        MULTIPLY_BY_ONE,
        "xorwow-float-normal",
        search_from="float rocrand_normal(rocrand_state_xorwow* state)",
        selection="xorwow",
    ),
}


@dataclass(frozen=True)
class Run:
    """The outcome of one comparison."""

    seconds: float
    too_slow: set[str]  # These are the ids of the items that failed.
    ratios: dict[tuple[str, str], float]  # A key is an item's id, and its size and ordering.
    unclear: int  # This many ratios were too noisy to judge.


def planted_copy(tree: Path, copy: Path, trial: Trial) -> Path:
    """Copy `tree` to `copy`, and make the trial's edit there."""
    shutil.copytree(tree, copy, ignore=shutil.ignore_patterns(".git"), dirs_exist_ok=True)
    path = copy / "library" / trial.file
    text = path.read_text()
    position = text.find(trial.anchor, text.find(trial.search_from))
    if position < 0:
        sys.exit(f"{path.name} differs from rocRAND 6.4.3, which this benchmark needs.")
    path.write_text(text[:position] + trial.addition + text[position:])
    return copy


def compare(trial: Trial, base: Path, change: Path, folder: Path) -> None:
    """Run one comparison in `folder`. The file `seconds` is written last, to mark it as done."""
    folder.mkdir(exist_ok=True)
    command = [sys.executable, "-m", "pytest", f"--compare-to={base}", f"--rocrand-src={change}"]
    start = time.perf_counter()
    with (folder / "log").open("w") as log:
        completed = subprocess.run(
            [*command, "-m", trial.selection, "--junitxml=junit.xml"],
            cwd=folder,
            stdout=log,
            stderr=log,
        )
    if completed.returncode not in (0, 1):
        sys.exit(f"pytest exited with {completed.returncode}: see {log.name}")
    (folder / "seconds").write_text(f"{time.perf_counter() - start}")


def run_once(trial: Trial, base: Path, change: Path, number: int) -> Run:
    """Return the outcome of the numbered run, and make that run unless it is already stored."""
    folder = change.parent / f"run-{number}"
    if not (folder / "seconds").exists():
        compare(trial, base, change, folder)
    run = read_run(folder)
    print(
        f"  run {number}: {run.seconds:.0f} s, {len(run.too_slow)} items failed, "
        f"{run.unclear} ratios were unclear",
        flush=True,
    )
    return run


def read_run(folder: Path) -> Run:
    """Read a run's outcome from its JUnit file."""
    too_slow, ratios, unclear = set(), {}, 0
    for testcase in ElementTree.parse(folder / "junit.xml").iter("testcase"):
        item = testcase.attrib["name"].partition("[")[2].rstrip("]")
        for element in testcase.iter("property"):
            name, value = element.attrib["name"], element.attrib["value"]
            if name.startswith("ratio "):
                ratios[item, name.removeprefix("ratio ")] = float(value.split()[0])
                unclear += value.endswith("unclear")
            elif name == "too slow":
                too_slow.add(item)
        has_failed = any(child.tag in ("failure", "error") for child in testcase)
        if has_failed and item not in too_slow:
            sys.exit(f"{item} failed for a reason other than its speed: see {folder}/log")
    if not ratios:
        sys.exit(f"nothing was timed, so the run says nothing about accuracy: see {folder}/log")
    return Run(float((folder / "seconds").read_text()), too_slow, ratios, unclear)


def summarize(name: str, trial: Trial, runs: list[Run]) -> None:
    """Print a trial's detections, its false alarms and its measured slowdowns."""
    detections = sum(any(map(trial.slows, run.too_slow)) for run in runs)
    false_alarms = sum(not all(map(trial.slows, run.too_slow)) for run in runs)
    ratios = [entry for run in runs for entry in run.ratios.items()]
    print(f"{name}: {len(runs)} runs, of which the first took {runs[0].seconds:.0f} s")
    if trial.failing_prefix:
        print(f"  {detections} runs detected the slowdown")
    print(f"  {false_alarms} runs failed an item that the edit does not slow down")
    print(f"  {sum(run.unclear for run in runs)} of {len(ratios)} ratios were unclear")
    slowdowns = defaultdict(list)
    for (item, workload), ratio in ratios:
        if trial.slows(item) or not trial.failing_prefix:
            slowdowns[workload].append(1 / ratio - 1)
    for workload, values in slowdowns.items():
        median = statistics.median(values)
        print(f"  slowdown {workload}: {median:.1%} ({min(values):.1%} to {max(values):.1%})")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rocrand-src", type=Path, required=True)
    parser.add_argument("--work", type=Path, required=True, help="a new folder, or one to continue")
    parser.add_argument("--runs", type=int, default=10)
    parser.add_argument("--at-once", type=int, default=2, help="how many runs overlap")
    parser.add_argument("-m", dest="selection", help="run only the items that pytest's -m selects")
    parser.add_argument("trials", nargs="*", default=list(TRIALS), metavar="TRIAL")
    arguments = parser.parse_args()
    tree = arguments.rocrand_src.absolute()
    work = arguments.work.absolute()
    if work.resolve().is_relative_to(tree.resolve()):
        parser.error("--work must lie outside --rocrand-src, which is copied into it")
    for name in arguments.trials:
        trial = replace(TRIALS[name], selection=arguments.selection or TRIALS[name].selection)
        change = planted_copy(tree, work / name / "tree", trial)
        run = partial(run_once, trial, tree, change)
        runs = [run(1)]
        with ThreadPoolExecutor(arguments.at_once) as pool:
            runs += pool.map(run, range(2, arguments.runs + 1))
        summarize(name, trial, runs)


if __name__ == "__main__":
    main()
