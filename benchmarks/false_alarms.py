"""Every check on sound kernels, for many seeds: none may fail.

    python benchmarks/false_alarms.py [--rocrand-src=DIR] [--seeds=100]

Each generator runs as it is: rocRAND's under the default ordering, the bundled ones at their
default config.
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
    plan = make_plan(settings, open_subject(settings, Path("/")))
    generator, tally = plan.subject.generators[name], Counter[str]()
    with closing(Harness(plan, {name: generator.cases}, Progress(), on_wait=print)) as harness:
        generator_run = harness.generator_run(name)
        target = generator_run.runnable(
            generator_run.candidates.stock(plan.current_config(generator))[0]
        )
        for seed in range(1, seeds + 1):
            # A call of more than 2^32 values has no statistics, and needs too much memory to share.
            scope = replace(plan.scope(generator, generator.cases), seed=seed, is_thorough=False)
            suites = ("battery", "answers") if seed == 1 else ("battery",)  # answers take no seed
            generator_run.worker.reset()
            check = generator_run.worker.call(Service.check)
            found = [(x, check(target, suites, x, scope)[0]) for x in generator.cases]
            tally["cases"] += len(generator.cases)
            for case, checks in found:
                tally["checks"] += len(checks)
                for failure in (x for x in checks if x["verdict"] == "fail"):
                    tally["alarms"] += 1
                    print(f"{name}-{case.name}, seed {seed}: {failure}", flush=True)
            if seed % 20 == 0 or seed == seeds:
                print(f"{name}: {tally['alarms']} alarms in {seed} seeds", flush=True)
    return tally


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rocrand-src", type=Path)
    parser.add_argument("--seeds", type=int, default=100)
    arguments, start = parser.parse_args(), time.time()
    settings = Settings(mode="validate_only", rocrand_src=arguments.rocrand_src)
    plan = make_plan(settings, open_subject(settings, Path("/")))
    names = list(plan.subject.generators)
    # A forked process cannot use a GPU that its parent has looked for.
    with ProcessPoolExecutor(len(names), get_context("spawn")) as pool:
        tally = sum(pool.map(partial(run_seeds, settings, arguments.seeds), names), Counter())
    print(
        f"{plan.subject.name} on {plan.device.name}: {tally['cases']} cases, "
        f"{tally['checks']} checks, {tally['alarms']} alarms, {time.time() - start:.0f} s"
    )
    return int(tally["alarms"] > 0)


if __name__ == "__main__":
    sys.exit(main())
