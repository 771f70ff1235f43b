"""What the benchmarks share: the harness, set up as it was for a finished `pytest --tune`."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

from pytest_rocrand_tune.build.builder import Builder, parallel_builds
from pytest_rocrand_tune.model.result import Result
from pytest_rocrand_tune.modes.plan import Plan, make_plan
from pytest_rocrand_tune.modes.variants import Variants, driver_library
from pytest_rocrand_tune.options.settings import Settings
from pytest_rocrand_tune.results.store import load_results
from pytest_rocrand_tune.subjects.registry import known_generators, open_subject
from pytest_rocrand_tune.worker.client import Worker


def results_in(output: Path) -> dict[str, Result]:
    loaded = load_results(output / "results", known_generators())
    return {result["generator"]: result for _, result in loaded}


def plan_of(result: Result) -> Plan:
    tree = result["options"]["rocrand_src"]
    settings = Settings(arch=result["arch"], rocrand_src=Path(tree) if tree else None)
    return make_plan(settings, open_subject(settings, Path("/")))


@contextmanager
def variants_and_worker(result: Result) -> Iterator[tuple[Variants, Worker]]:
    plan = plan_of(result)
    with (
        closing(Builder(plan.toolchain, plan.subject.snapshot, parallel_builds())) as builder,
        closing(Worker(plan.device, partial(driver_library, builder), plan.timeout)) as worker,
    ):
        generator = plan.subject.generators[result["generator"]]
        yield Variants(builder, plan.subject, generator, plan.device.platform), worker
