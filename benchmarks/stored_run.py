"""What the benchmarks share: the harness, set up as it was for a finished `pytest --tune`."""

from pathlib import Path

from pytest_rocrand_tune.model.result import Result
from pytest_rocrand_tune.options.settings import Settings
from pytest_rocrand_tune.results.store import load_results
from pytest_rocrand_tune.run.plan import Plan
from pytest_rocrand_tune.run.planning import make_plan
from pytest_rocrand_tune.subjects.registry import known_generators, open_subject


def results_in(output: Path) -> dict[str, Result]:
    loaded = load_results(output / "results", known_generators())
    return {result["generator"]: result for _, result in loaded}


def plan_of(result: Result) -> Plan:
    folders = {x: result["options"][x] for x in ("rocrand_src", "kernels")}
    settings = Settings(arch=result["arch"], **{k: x and Path(x) for k, x in folders.items()})
    return make_plan(settings, open_subject(settings, Path("/")))
