"""The full battery on sound kernels, for many seeds: it must never fail.

    python benchmarks/false_alarms.py OUTPUT [--seeds=100]

OUTPUT is the folder of a finished `pytest --tune`; each generator runs at its chosen config.
"""

import argparse
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import repeat
from pathlib import Path

from stored_run import results_in, variants_and_worker

from pytest_rocrand_tune.model.config import Config
from pytest_rocrand_tune.model.result import Result


def run_seeds(result: Result, seeds: int, deadline: float) -> tuple[int, int, int]:
    """Cases run, checks made, and checks failed."""
    cases = checks = alarms = 0
    with variants_and_worker(result) as (variants, worker):
        generator = variants.generator
        target = variants.target(Config.from_dict(result["chosen"] or {}))
        for seed in range(1, seeds + 1):
            if time.time() > deadline:
                break
            for case in generator.cases:
                cases += 1
                for check in worker.validate(target, case, seed):
                    checks += 1
                    if check["verdict"] == "fail":
                        alarms += 1
                        print(f"{generator.name}-{case.name}, seed {seed}: {check}", flush=True)
    print(f"{generator.name}: {cases // len(generator.cases)} seeds, {alarms} alarms", flush=True)
    return cases, checks, alarms


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    parser.add_argument("--seeds", type=int, default=100)
    parser.add_argument("--processes", type=int, default=11)
    parser.add_argument("--seconds", type=float, default=float("inf"), help="stop early after this")
    arguments = parser.parse_args()
    results, start = list(results_in(arguments.output).values()), time.time()
    limits = repeat(arguments.seeds), repeat(start + arguments.seconds)
    with ProcessPoolExecutor(arguments.processes) as pool:
        cases, checks, alarms = map(sum, zip(*pool.map(run_seeds, results, *limits), strict=True))
    print(
        f"{results[0]['kernels']} on {results[0]['device']['name']}: {cases} cases, "
        f"{checks} checks, {alarms} alarms, {time.time() - start:.0f} s"
    )
    return int(alarms > 0)


if __name__ == "__main__":
    sys.exit(main())
