"""The calls that checks make: their parameters and seeds, and twins that make them side by side."""

import hashlib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Literal

from ..device.driver import FIRST_POISON, SECOND_POISON, Comparison, Driver
from ..device.library import Instance, Layout, Runnable
from ..model.arch import ON_HOST, Platform
from ..model.workload import Case, Request, Workload

# How two builds are compared: in every kind of call, or in one that reaches each thread twice.
Calls = Literal["every kind", "one"]


@dataclass(frozen=True)
class Scope:
    """How far the checks go."""

    seed: int
    timed: tuple[Workload, ...]  # the calls that are timed, for the cases to check
    is_thorough: bool  # on a GPU, or at full effort: also what takes a CPU minutes
    may_change: frozenset[Case] = frozenset()  # whose output is meant to differ from the known one

    @property
    def cases(self) -> list[Case]:
        return list(dict.fromkeys(workload.case for workload in self.timed))

    @property
    def size(self) -> int:
        """The bytes of the largest timed call."""
        return max(workload.size for workload in self.timed)


def sample_values(platform: Platform) -> int:
    """The least size of a statistical sample."""
    return 2**19 if platform in ON_HOST else 2**22


_POISSON_LAMBDAS = (
    1000.0,  # a long table
    10.0,  # the value that is timed by default
    0.5,  # a short table
    # Later versions of rocRAND copy a table of up to 128 entries into shared memory, and use a
    # kernel of its own for that. These two lambdas give tables of 128 and 129 entries.
    85.0,
    86.0,
    1e5,  # a rounded normal
    1e9,  # values that a float cannot hold
)


def battery_requests(case: Case) -> list[Request]:
    """Return the parameters with which a case is checked and compared.

    The first request gets every check, and the others only the checks of their distribution.
    A mean other than 0 and a standard deviation other than 1 show whether the two are used at all.
    """
    match case.distribution:
        case "normal":
            return [Request(case, 0.5, 2.0)]
        case "log_normal":
            return [Request(case, 0.25, 0.5)]
        case "poisson":
            return [Request(case, mean, 1.0) for mean in _POISSON_LAMBDAS]
    return [Request(case, 0.0, 1.0)]


def derive_seed(seed: int, *purpose: object) -> int:
    """64 well-mixed bits: some generators ignore a seed's low bits or need its high ones."""
    digest = hashlib.blake2b(repr((seed, *purpose)).encode(), digest_size=8).digest()
    return int.from_bytes(digest, "little")


GUARD_BYTES = 4096  # a multiple of any store's alignment


@dataclass(frozen=True)
class Sample:
    request: Request
    count: int
    shift: int  # in elements, from an aligned address
    first: int  # the addresses of the two outputs
    second: int

    @property
    def size(self) -> int:
        return self.count * self.request.case.value_bytes

    def whole_vectors(self, width: int) -> "Sample":
        """Without the values before the first aligned vector of that many, and after the last."""
        head = min(self.count, -self.shift % width)
        skipped = head * self.request.case.value_bytes
        count = (self.count - head) // width * width
        return replace(self, count=count, first=self.first + skipped, second=self.second + skipped)

    def __str__(self) -> str:
        start = f" that starts {self.shift} past an aligned address" if self.shift else ""
        return f"a call for {self.count} values{start}"


def prepare(driver: Driver, request: Request, count: int, shift: int = 0) -> Sample:
    """Two poisoned buffers, each between guards."""
    width = request.case.value_bytes
    size = (shift + count) * width + 2 * GUARD_BYTES
    addresses = []
    for name, poison in (("first", FIRST_POISON), ("second", SECOND_POISON)):
        buffer = driver.buffer(name, size)
        driver.fill(buffer, poison, size)
        addresses.append(buffer + GUARD_BYTES + shift * width)
    return Sample(request, count, shift, *addresses)


def compare(driver: Driver, sample: Sample) -> Comparison:
    width = sample.request.case.value_bytes
    return driver.compare(sample.first, sample.second, sample.count, width, GUARD_BYTES)


def whole_rounds(request: Request, round_bytes: int, rounds: int, values: int = 0) -> int:
    """The values in at least `rounds` rounds, and in enough rounds to make `values`."""
    per_round = round_bytes // request.case.value_bytes
    return per_round * max(rounds, -(-values // per_round))


def create_all(target: Runnable, seeds: Sequence[int]) -> list[Instance]:
    create = target.create
    if target.platform != "cpu" or not target.generator.deviations.seeds_slowly:
        return list(map(create, seeds))
    with ThreadPoolExecutor(len(seeds)) as pool:
        return list(pool.map(create, seeds))


@dataclass(frozen=True)
class Twins:
    driver: Driver
    first: Instance
    second: Instance

    @classmethod
    def create(cls, driver: Driver, target: Runnable, seed: int) -> "Twins":
        return cls(driver, *create_all(target, [seed, seed]))

    def layout(self, request: Request) -> Layout:
        return self.first.layout(request)

    def draw(self, request: Request, count: int, shift: int = 0) -> Sample:
        sample = prepare(self.driver, request, count, shift)
        self.first.generate(request, sample.first, count)
        self.second.generate(request, sample.second, count)
        return sample

    def close(self) -> None:
        self.first.close()
        self.second.close()
