"""Helpers for the benchmarks that start from the output of a finished `pytest --tune`."""

from pathlib import Path

from pytest_rocrand_tune.model.result import Result
from pytest_rocrand_tune.options.settings import Settings
from pytest_rocrand_tune.results.store import load_results
from pytest_rocrand_tune.run.plan import Plan
from pytest_rocrand_tune.run.planning import make_plan
from pytest_rocrand_tune.subjects.registry import known_generators, open_subject


def results_in(output: Path) -> dict[str, Result]:
    """Return the results in an output folder, by generator."""
    loaded = load_results(output / "results", known_generators())
    return {result["generator"]: result for _, result in loaded}


def plan_of(result: Result) -> Plan:
    """Return a plan for the architecture and the sources of the run that gave `result`."""
    options = result["options"]
    folders = {key: Path(options[key]) for key in ("rocrand_src", "kernels") if options[key]}
    settings = Settings(arch=result["arch"], **folders)
    return make_plan(settings, open_subject(settings, Path("/")))
