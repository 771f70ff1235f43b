"""How long tuning rocRAND takes on a GPU, and whether a second run agrees.

    python benchmarks/tuning.py --rocrand-src=DIR --work=DIR [--released=CHECKOUT]

It tunes all eleven generators from an empty build cache, and again with the first run's headers.
The second run has another seed. A checkout of a released version is timed too, if one is given.
judge.py judges the choices.
"""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path
from statistics import geometric_mean

from stored_run import results_in


def run(tree: Path, output: Path, *options: str, **environment: str) -> float:
    command = [sys.executable, "-m", "pytest", f"--rocrand-src={tree}", *options]
    command += [f"--tune-output={output}", "--benchmark-quiet"]
    start = time.perf_counter()
    with output.with_suffix(".log").open("w") as log:
        done = subprocess.run(
            command, cwd=output.parent, env=os.environ | environment, stdout=log, stderr=log
        )
    if done.returncode:
        sys.exit(f"pytest exited with {done.returncode}: see {log.name}")
    return time.perf_counter() - start


def tune(tree: Path, output: Path, *options: str, **environment: str) -> float:
    seconds = run(tree, output, "--tune", *options, **environment)
    results = results_in(output).values()
    configs = sum(len(result["configs"]) for result in results)
    spent = ", ".join(
        f"{phase} {sum(x['seconds'].get(phase, 0) for x in results):.0f} s"
        for phase in sorted({phase for result in results for phase in result["seconds"]})
    )
    gain = geometric_mean(x["weighted_gain"]["ratio"] for x in results)
    said = f"{seconds:.0f} s, {configs} configs, a gain of {gain:.3f} by its own times"
    print(f"{output.name}: {said} ({spent})", flush=True)
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rocrand-src", type=Path, required=True)
    parser.add_argument("--work", type=Path, required=True, help="a new folder")
    parser.add_argument("--released", type=Path, help="a checkout to compare the first run with")
    arguments = parser.parse_args()
    tree, work = arguments.rocrand_src.absolute(), arguments.work.absolute()
    work.mkdir(parents=True)
    os.environ["XDG_CACHE_HOME"] = str(work / "cache")

    seconds, cores = tune(tree, work / "empty-cache"), len(os.sched_getaffinity(0))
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
        before = tune(tree, work / "released", PYTHONPATH=os.pathsep.join(filter(None, path)))
        print(f"the first run takes {seconds / before:.2f} of the released version's", flush=True)


if __name__ == "__main__":
    main()
