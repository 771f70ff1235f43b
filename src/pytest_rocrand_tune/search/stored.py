"""Searches stored results instead of a device, and ranks search strategies on them."""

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
class StoredScores:
    """An evaluator for the search that looks scores up. A rejected config has None."""

    scores: dict[Config, float | None]

    @classmethod
    def from_result(cls, result: Result, mix: Mix) -> "StoredScores":
        """Score a result's configs over `mix`. An imported result keeps its own scores."""
        scores = {Config.from_dict(entry): entry.get("score") for entry in result["configs"]}
        for stored in all_times(result) if mix.cases else ():
            times = times_from(stored, mix.scored)
            is_scored = any(workload.weight for workload in times)
            scores[Config.from_dict(stored["config"])] = score(times) if is_scored else None
        return cls(scores)

    @property
    def optimum(self) -> float | None:
        """Return the best score, or None if no config is valid."""
        return min(filter(None, self.scores.values()), default=None)

    @property
    def space(self) -> Space:
        """Return the search space that consists of exactly the stored configs."""
        all_values = [config.as_dict() for config in self.scores]
        if any(config_values.keys() != all_values[0].keys() for config_values in all_values):
            raise TuneError("the stored configs do not all have the same parameters.")
        axes = {
            name: tuple(sorted({config_values[name] for config_values in all_values}))
            for name in all_values[0]
        }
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
    """Load one result for each generator, for `arch` or for the only architecture present."""
    loaded = load_results(source, generators, say)
    archs = sorted({result["arch"] for _, result in loaded})
    if arch not in archs and (arch or len(archs) > 1):
        raise TuneError(f"{source} holds results for {', '.join(archs)}; name one with --arch.")
    results: dict[str, Result] = {}
    for path, result in loaded:
        is_wanted = result["arch"] == (arch or archs[0])
        if is_wanted and results.setdefault(result["generator"], result) is not result:
            raise TuneError(f"{path} is a second result for {result['generator']}; keep one.")
    return results


@dataclass(frozen=True)
class Standing:
    """How well one strategy does, averaged over generators and seeds."""

    strategy: str
    nearness: float  # the best stored score over the score found; 1 means that it found the best
    worst: float  # the lowest nearness of any one search
    evaluations: float
    until_best: float  # the evaluations after which a search improved no more
    by_generator: dict[str, float]  # the mean nearness for each generator


class _Search(NamedTuple):
    """The outcome of one search, in the terms of `Standing`."""

    nearness: float
    evaluations: int
    until_best: int


def rank_strategies(
    results: Sequence[Result], strategies: Sequence[str], budget: int, seeds: Sequence[int]
) -> list[Standing]:
    """Run each strategy on the stored results, and return their standings, best first.

    The exhaustive search is the reference, so `budget` does not apply to it.
    """
    searchable = {}
    for result in results:
        stored = StoredScores.from_result(result, mix_of(result, CASES))
        if stored.optimum:
            searchable[result["generator"]] = stored
    if not searchable:
        raise TuneError("the results hold no valid config for the generators that were named.")
    standings = [_standing(searchable, strategy, budget, seeds) for strategy in strategies]

    def rank(standing: Standing) -> tuple[float, float, float]:
        return -round(standing.nearness, 4), standing.evaluations, standing.until_best

    return sorted(standings, key=rank)


def _standing(
    searchable: dict[str, StoredScores], strategy: str, budget: int, seeds: Sequence[int]
) -> Standing:
    """Run one strategy on every generator with every seed, and average the outcomes."""
    limit = None if strategy in tuner.EXHAUSTIVE else budget
    all_searches = []
    by_generator = {}
    for name, stored in searchable.items():
        searches = [_search(stored, strategy, limit, seed) for seed in seeds]
        by_generator[name] = mean(search.nearness for search in searches)
        all_searches += searches
    return Standing(
        strategy=strategy,
        nearness=mean(search.nearness for search in all_searches),
        worst=min(search.nearness for search in all_searches),
        evaluations=mean(search.evaluations for search in all_searches),
        until_best=mean(search.until_best for search in all_searches),
        by_generator=by_generator,
    )


def _search(stored: StoredScores, strategy: str, budget: int | None, seed: int) -> _Search:
    """Run one search, and measure how close it came to the best stored score."""
    visited = tuner.search(stored.space, stored, strategy, budget, seed).values()
    nearness = [(stored.optimum or 0) / score if score else 0.0 for score in visited] or [0.0]
    return _Search(max(nearness), len(visited), nearness.index(max(nearness)) + 1)
