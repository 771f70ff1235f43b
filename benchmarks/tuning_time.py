"""Measure how long tuning rocRAND takes on a GPU, and whether a second run agrees.

    python benchmarks/tuning_time.py --rocrand-src=DIR --work=DIR [--released=CHECKOUT]

The first run tunes all eleven generators with an empty build cache. The second starts from the
first one's headers, with another seed. If a checkout of a released version is given, that is timed
too. tuned_speedup.py measures how good the recommended configs are.
"""

import argparse
import os
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path
from statistics import geometric_mean

from stored_run import results_in


def run_pytest(tree: Path, output: Path, *options: str, **environment: str) -> float:
    """Run pytest on `tree` with these options and environment variables, and return its seconds."""
    command = [sys.executable, "-m", "pytest", f"--rocrand-src={tree}", *options]
    command += [f"--tune-output={output}", "--benchmark-quiet"]
    start = time.perf_counter()
    with output.with_suffix(".log").open("w") as log:
        completed = subprocess.run(
            command, cwd=output.parent, env=os.environ | environment, stdout=log, stderr=log
        )
    if completed.returncode:
        sys.exit(f"pytest exited with {completed.returncode}: see {log.name}")
    return time.perf_counter() - start


def tune(tree: Path, output: Path, *options: str, **environment: str) -> float:
    """Tune `tree`, print where the time went, and return the total seconds."""
    seconds = run_pytest(tree, output, "--tune", *options, **environment)
    results = results_in(output).values()
    configs = sum(len(result["configs"]) for result in results)
    gain = geometric_mean(result["weighted_gain"]["ratio"] for result in results)
    seconds_by_phase = Counter()
    for result in results:
        seconds_by_phase.update(result["seconds"])
    phases = ", ".join(f"{name} {spent:.0f} s" for name, spent in sorted(seconds_by_phase.items()))
    print(
        f"{output.name}: {seconds:.0f} s, {configs} configs, "
        f"a speed-up of {gain:.3f} by the tuner's own times ({phases})",
        flush=True,
    )
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rocrand-src", type=Path, required=True)
    parser.add_argument("--work", type=Path, required=True, help="a new folder")
    parser.add_argument("--released", type=Path, help="a checkout to compare the first run with")
    arguments = parser.parse_args()
    tree = arguments.rocrand_src.absolute()
    work = arguments.work.absolute()
    work.mkdir(parents=True)
    os.environ["XDG_CACHE_HOME"] = str(work / "cache")

    seconds = tune(tree, work / "empty-cache")
    cores = len(os.sched_getaffinity(0))
    first = results_in(work / "empty-cache")
    print(f"{first['xorwow']['device']['name']}, {cores} cores", flush=True)
    tune(
        tree, work / "full-cache", f"--tune-existing={work / 'empty-cache/config'}", "--tune-seed=1"
    )
    second = results_in(work / "full-cache")
    changed = [name for name in first if first[name]["chosen"] != second[name]["chosen"]]
    print(f"the second run changes: {', '.join(changed) or 'nothing'}", flush=True)
    if arguments.released:
        path = [str(arguments.released.absolute() / "src"), os.environ.get("PYTHONPATH", "")]
        released_seconds = tune(
            tree,
            work / "released",
            PYTHONPATH=os.pathsep.join(filter(None, path)),
            XDG_CACHE_HOME=str(work / "released-cache"),
        )
        print(
            f"the first run took {seconds / released_seconds:.2f} of the released version's time",
            flush=True,
        )


if __name__ == "__main__":
    main()
