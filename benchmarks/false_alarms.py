"""Count the false alarms of the checks, by running them on correct kernels with many seeds.

    python benchmarks/false_alarms.py [--rocrand-src=DIR] [--seeds=100]

Each generator runs unmodified: rocRAND's with the default ordering, and the bundled ones with their
default config. The exit status is 1 if any check fails.
"""

import argparse
import sys
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from dataclasses import replace
from functools import partial
from multiprocessing import get_context
from pathlib import Path

from pytest_rocrand_tune.harness import Harness
from pytest_rocrand_tune.options.settings import Settings
from pytest_rocrand_tune.run.generator_run import Progress
from pytest_rocrand_tune.run.planning import make_plan
from pytest_rocrand_tune.subjects.registry import open_subject
from pytest_rocrand_tune.worker.service import Service


def run_seeds(settings: Settings, seeds: int, name: str) -> Counter[str]:
    """Check one generator with each seed, and count the cases, the checks and the alarms."""
    plan = make_plan(settings, open_subject(settings, Path("/")))
    generator = plan.subject.generators[name]
    tally = Counter[str]()
    with closing(Harness(plan, {name: generator.cases}, Progress(), on_wait=print)) as harness:
        run = harness.generator_run(name)
        target = run.runnable(run.candidates.stock(plan.current_config(generator))[0])
        for seed in range(1, seeds + 1):
            # Leave out the call of more than 2^32 values. It has no statistical checks, and needs
            # too much memory for several processes to share the device.
            scope = replace(plan.scope(generator, generator.cases), seed=seed, is_thorough=False)
            # The known answers do not depend on the seed, so they are checked once.
            suites = ("battery", "answers") if seed == 1 else ("battery",)
            run.worker.reset()
            for case in generator.cases:
                checks, _ = run.worker.call(Service.check)(target, suites, case, scope)
                failures = [check for check in checks if check["verdict"] == "fail"]
                tally.update(cases=1, checks=len(checks), alarms=len(failures))
                for failure in failures:
                    print(f"{name}-{case.name}, seed {seed}: {failure}", flush=True)
            if seed % 20 == 0 or seed == seeds:
                print(f"{name}: {tally['alarms']} alarms in {seed} seeds", flush=True)
    return tally


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rocrand-src", type=Path)
    parser.add_argument("--seeds", type=int, default=100)
    arguments = parser.parse_args()
    start = time.time()
    settings = Settings(mode="validate_only", rocrand_src=arguments.rocrand_src)
    plan = make_plan(settings, open_subject(settings, Path("/")))
    names = list(plan.subject.generators)
    # Spawn the processes, because a forked one cannot use a GPU that its parent has queried.
    with ProcessPoolExecutor(len(names), get_context("spawn")) as pool:
        tally = sum(pool.map(partial(run_seeds, settings, arguments.seeds), names), Counter())
    print(
        f"{plan.subject.name} on {plan.device.name}: {tally['cases']} cases, "
        f"{tally['checks']} checks, {tally['alarms']} alarms, {time.time() - start:.0f} s"
    )
    return int(tally["alarms"] > 0)


if __name__ == "__main__":
    sys.exit(main())
