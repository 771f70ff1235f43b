"""Stored results as something that a strategy can search."""

from collections.abc import Callable
from dataclasses import dataclass

from ..model.config import Config
from ..model.errors import TuneError
from ..model.generator import Registry
from ..model.mix import Mix
from ..model.result import Result
from ..model.score import score
from ..results.store import load_results
from ..results.times import all_times, times_from
from .space import Space


@dataclass(frozen=True)
class Stored:
    """An evaluator that looks scores up."""

    scores: dict[Config, float | None]

    @classmethod
    def of(cls, result: Result, mix: Mix) -> "Stored":
        """Scored over `mix`. An imported result has no cases, and only its own scores."""
        scores = {Config.from_dict(entry): entry.get("score") for entry in result["configs"]}
        for stored in all_times(result) if mix.cases else ():
            times = times_from(stored, mix.scored)
            is_scored = any(workload.weight for workload in times)
            scores[Config.from_dict(stored["config"])] = score(times) if is_scored else None
        return cls(scores)

    @property
    def optimum(self) -> float | None:
        return min(filter(None, self.scores.values()), default=None)

    @property
    def space(self) -> Space:
        values = [config.as_dict() for config in self.scores]
        if any(x.keys() != values[0].keys() for x in values):
            raise TuneError("the stored configs do not all have the same parameters.")
        axes = {name: tuple(sorted({x[name] for x in values})) for name in values[0]}
        return Space(
            axes.pop("threads"),
            axes.pop("blocks"),
            tuple(sorted(axes.items())),
            lambda config: None if config in self.scores else "it was not measured",
        )

    def build(self, config: Config) -> bool:
        return True

    def measure(self, config: Config) -> float | None:
        return self.scores[config]


def stored_results(
    source: str, arch: str | None, generators: Registry, say: Callable[[str], None] = print
) -> dict[str, Result]:
    """By generator, for `arch` or for the only architecture there is."""
    loaded = load_results(source, generators, say)
    archs = sorted({result["arch"] for _, result in loaded})
    if arch not in archs and (arch or len(archs) > 1):
        raise TuneError(f"{source} holds results for {', '.join(archs)}; name one with --arch.")
    found: dict[str, Result] = {}
    for path, result in loaded:
        is_wanted = result["arch"] == (arch or archs[0])
        if is_wanted and found.setdefault(result["generator"], result) is not result:
            raise TuneError(f"{path} is a second result for {result['generator']}; keep one.")
    return found
