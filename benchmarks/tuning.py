"""How long tuning rocRAND takes on a GPU, and how good and how stable its choices are.

    python benchmarks/tuning.py --rocrand-src=DIR --work=DIR

It tunes all eleven generators from an empty build cache, tunes again with the first run's headers,
and judges the first run's choices by a separate, longer measurement.
"""

import argparse
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

from stored_run import plan_of, results_in, variants_and_worker

from pytest_rocrand_tune.measure import choice
from pytest_rocrand_tune.measure.samples import speedup
from pytest_rocrand_tune.measure.timer import Timer
from pytest_rocrand_tune.model.config import Config
from pytest_rocrand_tune.model.result import Result

# Ten times the noise of a first pass: no config further behind can be the best.
RIVAL_MARGIN = 1.05


def tune(tree: Path, output: Path, *options: str) -> float:
    command = [sys.executable, "-m", "pytest", "--tune", f"--rocrand-src={tree}", *options]
    command += [f"--tune-output={output}", "--benchmark-quiet"]
    start = time.perf_counter()
    with output.with_suffix(".log").open("w") as log:
        status = subprocess.run(command, cwd=output.parent, stdout=log, stderr=log).returncode
    if status:
        sys.exit(f"pytest exited with {status}: see {log.name}")
    return time.perf_counter() - start


def report_run(title: str, seconds: float, results: dict[str, Result]) -> None:
    configs = sum(len(result["configs"]) for result in results.values())
    phases = {name for result in results.values() for name in result["seconds"]}
    spent = ", ".join(
        f"{name} {sum(x['seconds'].get(name, 0) for x in results.values()):.0f} s"
        for name in sorted(phases)
    )
    rate = 60 * configs / seconds
    print(f"{title}: {seconds:.0f} s, {configs} configs, {rate:.0f} a minute ({spent})", flush=True)


def judge(result: Result) -> tuple[float, float]:
    """The choice's time over the best config's, and the default's over the choice's."""
    plan, name = plan_of(result), result["generator"]
    scores = {Config.from_dict(x): x["score"] for x in result["configs"] if "score" in x}
    with variants_and_worker(result) as (variants, worker):
        timer = Timer(worker, plan.device, plan.window, print)
        workloads = plan.workloads(variants.generator.cases)

        def race(configs: list[Config], batches: int) -> choice.Race:
            samples = timer.race([variants.target(x) for x in configs], workloads, batches)
            return dict(zip(map(variants.candidate, configs), samples, strict=True))

        chosen, default = (Config.from_dict(result[key]) for key in ("chosen", "default"))
        rivals = [x for x in scores if scores[x] <= RIVAL_MARGIN * min(scores.values())]
        leaders = [x.config for x in choice.ranking(race(rivals, 3))[:4]]
        final = race(list(dict.fromkeys([chosen, default, *leaders])), 30)
    best, ours = choice.ranking(final)[0], final[variants.candidate(chosen)]
    loss = speedup(ours, final[best]).ratio
    gain = speedup(final[variants.candidate(default)], ours).ratio
    print(f"{name:16} {chosen!s:11} {gain:6.3f} {best!s:11} {loss - 1:6.2%}", flush=True)
    return loss, gain


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rocrand-src", type=Path, required=True)
    parser.add_argument("--work", type=Path, required=True, help="a new folder")
    parser.add_argument("--ten", action="store_true", help="only the wall times, without mt19937")
    arguments = parser.parse_args()
    tree, work = arguments.rocrand_src.absolute(), arguments.work.absolute()
    work.mkdir(parents=True)
    os.environ["XDG_CACHE_HOME"] = str(work / "cache")

    selection = ["-m", "not mt19937"] * arguments.ten
    seconds = tune(tree, work / "first", *selection)
    first = results_in(work / "first")
    device = first["xorwow"]["device"]
    print(f"{device['name']}, {len(os.sched_getaffinity(0))} cores")
    report_run(f"{len(first)} generators, empty cache", seconds, first)

    seconds = tune(
        tree, work / "second", f"--tune-existing={work / 'first' / 'config'}", *selection
    )
    second = results_in(work / "second")
    report_run(f"{len(second)} generators, full cache", seconds, second)
    changed = [name for name in first if first[name]["chosen"] != second[name]["chosen"]]
    print(f"the second run changes: {', '.join(changed) or 'nothing'}")
    if arguments.ten:
        return

    print(f"{'generator':16} {'choice':11} {'gain':>6} {'best':11} behind")
    judged = {name: judge(result) for name, result in first.items()}
    gains = {name: gain for name, (_, gain) in judged.items()}
    ten = [gain for name, gain in gains.items() if name != "mt19937"]
    print(f"furthest behind the best: {max(loss for loss, _ in judged.values()) - 1:.2%}")
    print(
        f"gain over the default: {statistics.geometric_mean(gains.values()):.3f} "
        f"({statistics.geometric_mean(ten):.3f} without mt19937)"
    )


if __name__ == "__main__":
    main()
