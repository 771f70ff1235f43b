"""How long tuning and validating rocRAND take on a GPU, and whether a second run agrees.

    python benchmarks/tuning.py --rocrand-src=DIR --work=DIR [--released=CHECKOUT]

It tunes all eleven generators from an empty build cache, and again with the first run's headers.
With a checkout of 0.1.0, that one is timed too, and its choices are held against ours for its one
size. judge.py judges the choices for all sizes.
"""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path
from statistics import geometric_mean

from stored_run import results_in

from pytest_rocrand_tune.model.config import Config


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
    print(f"{output.name}: {seconds:.0f} s, {configs} configs ({spent})", flush=True)
    return seconds


def compare_choices(released: Path, ours: Path) -> None:
    """By our run's times of both choices, or by their gains where ours did not time the other."""
    theirs, ratios = results_in(released), []
    for name, result in results_in(ours).items():
        new, old = (Config.from_dict(x["chosen"]) for x in (result, theirs[name]))
        scores = {Config.from_dict(x): x["score"] for x in result["configs"] if x["status"] == "ok"}
        if old in scores:
            ratios.append(scores[old] / scores[new])
        else:
            ratios.append(result["gain"]["ratio"] / theirs[name]["gain"]["ratio"])
        print(f"  {name}: {new} has {ratios[-1]:.3f} of the speed of {old}")
    print(f"at 128 MiB alone, the choices have {geometric_mean(ratios):.3f} of it", flush=True)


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
    tune(tree, work / "full-cache", f"--tune-existing={work / 'empty-cache/config'}")
    second = results_in(work / "full-cache")
    changed = [name for name in first if first[name]["chosen"] != second[name]["chosen"]]
    print(f"the second run changes: {', '.join(changed) or 'nothing'}", flush=True)
    if arguments.released:
        path = [str(arguments.released.absolute() / "src"), os.environ.get("PYTHONPATH", "")]
        before = tune(tree, work / "released", PYTHONPATH=os.pathsep.join(filter(None, path)))
        print(f"the first run takes {seconds / before:.2f} of the released version's", flush=True)
        tune(tree, work / "one-size", "--tune-size=128MiB")
        compare_choices(work / "released", work / "one-size")
    for _ in range(2):  # the first run makes the builds that tuning did not need
        checking = run(tree, work / "validate", "--validate-only")
    print(f"--validate-only from a full cache: {checking:.0f} s")


if __name__ == "__main__":
    main()
