"""What the benchmarks share: the harness, set up as it was for a finished `pytest --tune`."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from pytest_rocrand_tune.plan import make_plan, read_inputs
from pytest_rocrand_tune.results.model import Result
from pytest_rocrand_tune.results.store import load_results
from pytest_rocrand_tune.settings import Settings
from pytest_rocrand_tune.tuning.rig import Rig


class _NoProgress:
    def status(self, text: str) -> None:
        pass

    def line(self, text: str) -> None:
        print(text, flush=True)


def results_in(output: Path) -> dict[str, Result]:
    return {result["generator"]: result for _, result in load_results(output / "results")}


@contextmanager
def rig_for(result: Result) -> Iterator[Rig]:
    options = result["options"]
    tree = Path(options["rocrand_src"]) if result["kernels"] == "rocrand" else None
    settings = Settings(arch=result["arch"], rocrand_src=tree, size=options["size"])
    with closing(Rig(make_plan(read_inputs(settings, Path("/"))), _NoProgress())) as rig:
        yield rig
