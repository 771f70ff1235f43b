"""How well each strategy does on stored results."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import mean
from typing import NamedTuple

from ..model.case import CASES
from ..model.errors import TuneError
from ..model.result import Result
from ..results.times import mix_of
from . import tuner
from .stored import Stored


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
