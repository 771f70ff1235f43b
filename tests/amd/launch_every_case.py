"""Launches every case on the stub HIP runtime, and checks no output.

Usage: python launch_every_case.py THREADS GENERATORS [ROCRAND]

It builds and loads the libraries as a run does, and calls each case at each number of threads.
"""

import os
import sys
from contextlib import closing
from pathlib import Path

from pytest_rocrand_tune.device.driver import Driver
from pytest_rocrand_tune.device.library import Instance
from pytest_rocrand_tune.harness import Harness
from pytest_rocrand_tune.model.config import Config
from pytest_rocrand_tune.model.workload import timed_request
from pytest_rocrand_tune.options.settings import Settings
from pytest_rocrand_tune.run.generator_run import Progress
from pytest_rocrand_tune.run.planning import make_plan
from pytest_rocrand_tune.subjects.registry import open_subject

BLOCKS = 6
COUNTS = (1, 4096, 100_003)  # Some generators have another kernel for a partial vector.


def launch_cases(driver, target):
    output = driver.buffer("output", 8 * max(COUNTS))
    driver.stall(None, 1)
    driver.find_poison(output, 8 * max(COUNTS))
    log = Path(os.environ["STUB_LAUNCH_LOG"])
    with closing(Instance.create(target.library, target.config, 1)) as instance:
        for case in target.generator.cases:
            logged = log.stat().st_size
            for count in COUNTS:
                instance.generate(timed_request(case), output, count)
            assert log.stat().st_size > logged, f"{case.name} launched nothing"
    driver.synchronize()


def main(threads, generators, rocrand=None):
    settings = Settings(mode="compile_only", rocrand_src=rocrand and Path(rocrand))
    plan = make_plan(settings, open_subject(settings, Path.cwd()))
    configs = [Config(int(number), BLOCKS) for number in threads.split(",")]
    selection = {name: plan.subject.generators[name].cases for name in generators.split(",")}
    with closing(Harness(plan, selection, Progress(), on_wait=print)) as harness:
        runs = [harness.generator_run(name) for name in selection]
        driver = Driver(runs[0].build_driver().result().product, plan.device.index, 2**20)
        for run in runs:
            for candidate in run.candidates.tunable(configs).values():
                launch_cases(driver, run.runnable(candidate))


if __name__ == "__main__":
    main(*sys.argv[1:])
    os._exit(0)  # Skip the variants' destructors, as the worker does.
