"""Stored results as something to search, and how well each strategy does on them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import mean
from typing import NamedTuple

from ..model.config import Config
from ..model.errors import TuneError
from ..model.generator import Registry
from ..model.result import Result
from ..model.score import score
from ..model.workload import CASES, Mix
from ..results.store import load_results
from ..results.times import all_times, mix_of, times_from
from . import tuner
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


@dataclass(frozen=True)
class Standing:
    strategy: str
    nearness: float  # the optimum's score over the score found, on average
    worst: float
    evaluations: float
    until_best: float  # the evaluations after which a search improved no more
    by_generator: dict[str, float]


class _Search(NamedTuple):
    nearness: float
    evaluations: int
    until_best: int


def rank_strategies(
    results: Sequence[Result], strategies: Sequence[str], budget: int, seeds: Sequence[int]
) -> list[Standing]:
    """Best first. The exhaustive search has no budget: it is the yardstick."""
    searchable = {
        x["generator"]: stored
        for x in results
        if (stored := Stored.of(x, mix_of(x, CASES))).optimum
    }
    if not searchable:
        raise TuneError("the results hold no valid config for the generators that were named.")
    standings = []
    for strategy in strategies:
        limit = None if strategy in tuner.EXHAUSTIVE else budget
        searches = {
            name: [_search(stored, strategy, limit, seed) for seed in seeds]
            for name, stored in searchable.items()
        }
        nearness, spent, needed = zip(*(x for xs in searches.values() for x in xs), strict=True)
        by_generator = {name: mean(x.nearness for x in xs) for name, xs in searches.items()}
        figures = mean(nearness), min(nearness), mean(spent), mean(needed)
        standings.append(Standing(strategy, *figures, by_generator))
    return sorted(standings, key=lambda x: (-round(x.nearness, 4), x.evaluations, x.until_best))


def _search(stored: Stored, strategy: str, budget: int | None, seed: int) -> _Search:
    visited = tuner.search(stored.space, stored, strategy, budget, seed).values()
    nearness = [(stored.optimum or 0) / score if score else 0.0 for score in visited] or [0.0]
    return _Search(max(nearness), len(visited), nearness.index(max(nearness)) + 1)
