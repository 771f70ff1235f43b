"""The mix of workloads that a generator is tuned for: cases and sizes, and what each weighs."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from .case import Case
from .errors import TuneError
from .workload import TIMED_LAMBDA, Workload, size_name, timed_request

Weight = tuple[str | int, float]  # of a type, a distribution or a case by name, or of a size


@dataclass(frozen=True)
class Mix:
    cases: tuple[Case, ...]
    sizes: Mapping[int, float]  # bytes a call, and the weight of each
    weights: Mapping[str, float] = field(
        default_factory=dict
    )  # those that apply to a case multiply
    poisson_lambda: float = TIMED_LAMBDA
    guards: tuple[int, ...] = ()  # sizes at which only the finalists are timed
    guards_bind: bool = False  # else a loss there is only warned of

    def weighted(self, weights: Iterable[Weight]) -> "Mix":
        """With these in place of its own. They must leave something to score."""
        sizes, named = dict(self.sizes), dict(self.weights)
        for name, weight in weights:
            if isinstance(name, str):
                named[name] = weight
            elif name in sizes:
                sizes[name] = weight
            else:
                listed = ", ".join(map(size_name, sizes))
                raise TuneError(
                    f"--tune-weight: {size_name(name)} is not among the sizes: {listed}."
                )
        mix = replace(self, sizes=sizes, weights=named)
        if not any(workload.weight for workload in mix.scored):
            raise TuneError("--tune-weight: all the weights are zero, so nothing is left to score.")
        return mix

    def weight_of(self, case: Case) -> float:
        names = (case.type, case.distribution, case.name)
        return math.prod(self.weights.get(name, 1.0) for name in names)

    def at(self, size: int, weight: float = 1.0) -> list[Workload]:
        if (size, weight) not in self._made:
            self._made[size, weight] = [
                Workload(timed_request(x, self.poisson_lambda), size, weight * self.weight_of(x))
                for x in self.cases
            ]
        return list(self._made[size, weight])

    @cached_property
    def _made(self) -> dict[tuple[int, float], list[Workload]]:
        return {}

    @property
    def scored(self) -> list[Workload]:
        """What every candidate is timed at."""
        return [x for size, weight in self.sizes.items() for x in self.at(size, weight)]

    @property
    def guarding(self) -> list[Workload]:
        return [x for size in self.guards for x in self.at(size, 0)]

    @property
    def largest(self) -> list[Workload]:
        """Every case alike at the largest size, for the items and a result's plain keys."""
        return [replace(workload, weight=1.0) for workload in self.at(max(self.sizes))]

    @property
    def counted_sizes(self) -> list[int]:
        return [size for size, weight in self.sizes.items() if weight]

    @property
    def binding_sizes(self) -> list[int]:
        """At which a choice may not be slower than the incumbent."""
        return [*self.counted_sizes, *(self.guards if self.guards_bind else ())]
