"""What a generator is asked for: cases, sizes, and what each weighs."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import Literal

from .errors import TuneError

# Bytes per value. Both orders are those of kernels/platform/interface.hpp.
TYPES = {"uint8": 1, "uint16": 2, "uint32": 4, "uint64": 8, "half": 2, "float": 4, "double": 8}
DISTRIBUTIONS = ("uniform", "normal", "log_normal", "poisson")
REAL_TYPES = ("half", "float", "double")


@dataclass(frozen=True)
class Case:
    type: str
    distribution: str

    @property
    def name(self) -> str:
        return f"{self.type}-{self.distribution}"

    @property
    def value_bytes(self) -> int:
        return TYPES[self.type]

    @property
    def code(self) -> int:
        """Its bit in the mask TUNE_CASES."""
        return 4 * list(TYPES).index(self.type) + DISTRIBUTIONS.index(self.distribution)


CASES = (
    *(Case(name, "uniform") for name in TYPES if name not in REAL_TYPES),
    Case("uint32", "poisson"),
    *(Case(name, shape) for name in REAL_TYPES for shape in DISTRIBUTIONS[:3]),
)


@dataclass(frozen=True)
class Request:
    """A case with its distribution's parameters."""

    case: Case
    location: float = 0.0  # the mean of a normal or of a log-normal's logarithm, or lambda
    scale: float = 1.0
    form: int = 1  # the values of one draw, where an interface has pair and quad forms too
    draws: int = 1  # that are added up for each value, where a draw is timed and not a store


TIMED_LAMBDA = 10.0  # as in rocRAND's own tuner
# A kernel that stored each draw would wait for memory, and hide a function that became slower.
_DRAWS_A_VALUE, _BYTES_OF_DRAWS = 4, 32 * 2**20


# What a program waits for: a call on the device, or by the host's clock from creating a generator
# to its first value, from a new seed to the next value, or for a call to be queued.
Wait = Literal["call", "creation", "seed", "host"]


@dataclass(frozen=True)
class Workload:
    """A run looks these up millions of times, so each works out what it is asked only once."""

    request: Request
    size: int  # bytes a call, before they are rounded down to whole values
    weight: float = field(default=1.0, compare=False)  # in the score
    wait: Wait = "call"

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        """Of numbers alone, so that it also holds in the worker's process."""
        return hash((self.case.code, self.size))

    @property
    def case(self) -> Case:
        return self.request.case

    @property
    def count(self) -> int:
        return self.size // self.case.value_bytes

    @cached_property
    def bytes(self) -> int:
        return self.count * self.case.value_bytes


Times = dict[Workload, float]  # milliseconds a call
Rounds = dict[Workload, list[float]]  # the same, for each round


@cache
def timed_request(case: Case, poisson_lambda: float = TIMED_LAMBDA) -> Request:
    return Request(case, poisson_lambda if case.distribution == "poisson" else 0.0)


def size_name(size: int) -> str:
    units = ((2**30, "GiB"), (2**20, "MiB"), (2**10, "KiB"), (1, "bytes"))
    return next(f"{size // unit} {name}" for unit, name in units if size % unit == 0)


Weight = tuple[str | int, float]  # of a type, a distribution or a case by name, or of a size


@dataclass(frozen=True)
class Mix:
    cases: tuple[Case, ...]
    sizes: Mapping[int, float]  # bytes a call, and the weight of each
    weights: Mapping[str, float] = field(
        default_factory=dict
    )  # those that apply to a case multiply
    poisson_lambda: float = TIMED_LAMBDA
    regression_sizes: tuple[int, ...] = ()  # sizes at which only the finalists are timed
    regression_sizes_bind: bool = False  # else a loss there is only warned of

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
    def regression_checks(self) -> list[Workload]:
        return [x for size in self.regression_sizes for x in self.at(size, 0)]

    @property
    def largest(self) -> list[Workload]:
        """Every case alike at the largest size, for the items and a result's plain keys."""
        return [replace(workload, weight=1.0) for workload in self.at(max(self.sizes))]

    @property
    def waited_for(self) -> list[Workload]:
        """All that a program waits for when it calls a generator from the host."""
        one_value = [replace(x, size=x.case.value_bytes) for x in self.largest]
        return [
            *self.scored,
            *(replace(workload, wait="host") for workload in one_value),
            *(replace(one_value[0], wait=wait) for wait in ("creation", "seed")),
        ]

    @property
    def in_a_kernel(self) -> list[Workload]:
        """The same when a program's own kernel makes its states and draws from them."""
        requests = [workload.request for workload in self.largest]
        return [
            *(Workload(replace(x, draws=_DRAWS_A_VALUE), _BYTES_OF_DRAWS) for x in requests),
            Workload(requests[0], requests[0].case.value_bytes, wait="creation"),
        ]

    @property
    def counted_sizes(self) -> list[int]:
        return [size for size, weight in self.sizes.items() if weight]

    @property
    def binding_sizes(self) -> list[int]:
        """At which a choice may not be slower than the incumbent."""
        return [*self.counted_sizes, *(self.regression_sizes if self.regression_sizes_bind else ())]
