"""How often `--compare-to` gives the right verdict on a GPU, and how long it takes.

    python benchmarks/gate.py --rocrand-src=DIR --work=DIR [--runs=10] [TRIAL ...]

DIR is rocRAND 6.4.3. Each trial is an edited copy of it. A trial's first run is timed alone; the
others overlap, and the device lock gives them the GPU in turn.

    equal    a comment in a header that every build of every generator reads: no run may fail
    case     xorwow's double-log_normal computes a twentieth of its output twice, above 1 MiB
    small    xorwow's uint8-uniform waits for 280 cycles in calls of 1 MiB or less
    seeding  xorwow seeds its engines twice
    host     each call of xorwow waits for 3 us on the host
    device   the device API's rocrand_normal for xorwow multiplies each pair by 1, 18 times over;
             only xorwow is selected, since every generator reads that header

`case` and `small` are sized to cost about 5% on an H200, where they cost most, and `device` 15%.
The summary says how much. The runs that --work already holds count, so a series can be made in
parts. The trials share the build cache of XDG_CACHE_HOME.
"""

import argparse
import shutil
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from xml.etree import ElementTree

COMMENT = "// A comment.\n"
LOOP = "    size_t index = thread_id;\n"
TWICE = """\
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
WAIT = """\
#if defined(__HIP_DEVICE_COMPILE__)
    if(sizeof(T) == 1 && n <= 1 << 20)
        for(const long long start = clock64(); clock64() - start < 280;) {}
#endif
"""
AGAIN = """\
        (void)system_type::template launch<init_xorwow_engines,
                                           static_block_size_config_provider<init_threads>>(
            dim3(init_blocks), dim3(init_threads), 0, m_stream, m_engines, m_start_engine_id,
            m_engines_size, m_seed, m_offset / m_engines_size);
"""
SPIN = """\
        timespec start, now;
        clock_gettime(CLOCK_MONOTONIC, &start);
        do clock_gettime(CLOCK_MONOTONIC, &now);
        while((now.tv_sec - start.tv_sec) * 1000000000 + now.tv_nsec - start.tv_nsec < 3000);
"""
TIMES_ONE = """\
#if defined(__HIP_DEVICE_COMPILE__)
    for(int k = 0; k < 18; k++) r.y *= float(blockDim.y);
#endif
"""
RNG, INITIALISED = "src/rng/", "        status = m_poisson.init();\n"


@dataclass(frozen=True)
class Trial:
    file: str  # under library/
    before: str  # the text that the addition goes in front of
    addition: str
    items: str | None  # how the ids of the items that must fail begin
    after: str = ""  # the text from which on `before` is looked for
    options: tuple[str, ...] = ()


TRIALS = {
    "equal": Trial("include/rocrand/rocrand_common.h", "#ifndef ROCRAND_COMMON_H_", COMMENT, None),
    "case": Trial(RNG + "xorwow.hpp", LOOP, TWICE, "xorwow-double-log_normal"),
    "small": Trial(RNG + "xorwow.hpp", LOOP, WAIT, "xorwow-uint8-uniform"),
    "seeding": Trial(RNG + "xorwow.hpp", INITIALISED, AGAIN, "xorwow"),
    "host": Trial(RNG + "xorwow.hpp", "        rocrand_status status = init();\n", SPIN, "xorwow"),
    "device": Trial(
        "include/rocrand/rocrand_normal.h",
        "    bm_helper::save_float(state, r.y);\n",
        TIMES_ONE,
        "xorwow-float-normal",
        after="float rocrand_normal(rocrand_state_xorwow* state)",
        options=("-m", "xorwow"),
    ),
}


@dataclass(frozen=True)
class Run:
    seconds: float
    too_slow: set[str]  # items
    ratios: dict[tuple[str, str], float]  # by item, and by size and ordering
    unclear: int


def planted_copy(tree: Path, copy: Path, trial: Trial) -> Path:
    shutil.copytree(tree, copy, ignore=shutil.ignore_patterns(".git"), dirs_exist_ok=True)
    path = copy / "library" / trial.file
    text = path.read_text()
    if (place := text.find(trial.before, text.find(trial.after))) < 0:
        sys.exit(f"{path.name} is not as in rocRAND 6.4.3.")
    path.write_text(text[:place] + trial.addition + text[place:])
    return copy


def compare(trial: Trial, base: Path, change: Path, folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    command = [sys.executable, "-m", "pytest", f"--compare-to={base}", f"--rocrand-src={change}"]
    start = time.perf_counter()
    with (folder / "log").open("w") as log:
        done = subprocess.run(
            [*command, *trial.options, "--junitxml=junit.xml"],
            cwd=folder,
            stdout=log,
            stderr=log,
        )
    if done.returncode not in (0, 1):
        sys.exit(f"pytest exited with {done.returncode}: see {log.name}")
    (folder / "seconds").write_text(f"{time.perf_counter() - start}")


def run_once(trial: Trial, base: Path, change: Path, number: int) -> Run:
    folder = change.parent / f"run-{number}"
    if not (folder / "seconds").exists():
        compare(trial, base, change, folder)
    seconds = float((folder / "seconds").read_text())
    too_slow, ratios, unclear = set(), {}, 0
    for entry in ElementTree.parse(folder / "junit.xml").iter("testcase"):
        item = entry.attrib["name"].partition("[")[2].rstrip("]")
        for failure in entry.iter("failure"):
            if "and the limit is" not in (failure.text or ""):
                sys.exit(f"{item} failed for another cause than its speed: see {folder}/log")
            too_slow.add(item)
        for name, value in ((x.attrib["name"], x.attrib["value"]) for x in entry.iter("property")):
            if name.startswith("ratio "):
                ratios[item, name.removeprefix("ratio ")] = float(value.split()[0])
                unclear += value.endswith("unclear")
    said = f"{seconds:.0f} s, {len(too_slow)} items fail, {unclear} ratios unclear"
    print(f"  run {number}: {said}", flush=True)
    return Run(seconds, too_slow, ratios, unclear)


def summarize(name: str, trial: Trial, runs: list[Run]) -> None:
    def is_planted(item: str) -> bool:
        return trial.items is not None and item.startswith(trial.items)

    found = sum(any(map(is_planted, run.too_slow)) for run in runs)
    false = sum(not all(map(is_planted, run.too_slow)) for run in runs)
    ratios = [x for run in runs for x in run.ratios.items()]
    print(f"{name}: {len(runs)} runs, of which the first took {runs[0].seconds:.0f} s")
    if trial.items:
        print(f"  the slowdown fails {found} runs")
    print(f"  {false} runs fail an item in which nothing was planted")
    print(f"  {sum(run.unclear for run in runs)} of {len(ratios)} ratios are unclear")
    slowdowns = defaultdict(list)
    for (item, where), ratio in ratios:
        if is_planted(item) or not trial.items:
            slowdowns[where].append(1 / ratio - 1)
    for where, x in slowdowns.items():
        print(f"  slower {where}: {statistics.median(x):.1%} ({min(x):.1%} to {max(x):.1%})")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rocrand-src", type=Path, required=True)
    parser.add_argument("--work", type=Path, required=True, help="a new folder, or one to go on in")
    parser.add_argument("--runs", type=int, default=10)
    parser.add_argument("--at-once", type=int, default=2, help="how many runs overlap")
    parser.add_argument("trials", nargs="*", default=list(TRIALS), metavar="TRIAL")
    arguments = parser.parse_args()
    tree, work = arguments.rocrand_src.absolute(), arguments.work.absolute()
    if work.resolve().is_relative_to(tree.resolve()):
        parser.error("--work must lie outside --rocrand-src, which is copied into it")
    for name in arguments.trials:
        trial = TRIALS[name]
        change = planted_copy(tree, work / name / "tree", trial)
        run = partial(run_once, trial, tree, change)
        runs = [run(1)]
        with ThreadPoolExecutor(arguments.run_synchronously) as pool:
            runs += pool.map(run, range(2, arguments.runs + 1))
        summarize(name, trial, runs)


if __name__ == "__main__":
    main()
