"""The calls that the checks make: their parameters, seeds and buffers."""

import hashlib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Literal

from ..device.driver import FIRST_POISON, SECOND_POISON, Comparison, Driver
from ..device.library import Instance, Layout, Runnable
from ..model.arch import ON_HOST, Platform
from ..model.workload import Case, Request, Workload

# Two builds are compared either in every kind of call, or in one that uses each thread twice.
# With "every fill", a comparison leaves out what an interface does besides filling buffers.
Calls = Literal["every fill", "every kind", "one"]

# The driver has no untyped copy, so raw memory is copied back as values of this case.
BYTES = Case("uint8", "uniform")
POISSON = Case("uint32", "poisson")

# The size of the guard on each side of a buffer. It is a multiple of any store's alignment.
GUARD_BYTES = 4096

# The longest call passes 2^32 values. Its buffer of 32-bit words is the largest of any check.
LONG_CALL_VALUES = 2**32 + 4099
LONG_CALL_BYTES = 4 * LONG_CALL_VALUES


@dataclass(frozen=True)
class Scope:
    """The settings of a run that decide what is checked, and how thoroughly."""

    seed: int
    timed: tuple[Workload, ...]  # These are the timed calls of the cases that are checked.
    # On a GPU or at full effort, the checks that take minutes on a CPU run too.
    is_thorough: bool
    # The output of these cases is meant to differ from the known answers.
    may_change: frozenset[Case] = frozenset()

    @property
    def cases(self) -> list[Case]:
        """Return the cases to check."""
        return list(dict.fromkeys(workload.case for workload in self.timed))

    @property
    def size(self) -> int:
        """Return the size in bytes of the largest timed call."""
        return max(workload.size for workload in self.timed)


def sample_values(platform: Platform) -> int:
    """Return the minimum number of values in a statistical sample."""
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


def at_lambda(request: Request) -> str:
    """Return the words that name a Poisson request's lambda in a message, or "" for any other."""
    return f" at lambda {request.location:g}" if request.case == POISSON else ""


def derive_seed(seed: int, *purpose: object) -> int:
    """Return a well-mixed 64-bit seed for one purpose.

    Some generators ignore the low bits of a seed, and some need its high bits.
    """
    digest = hashlib.blake2b(repr((seed, *purpose)).encode(), digest_size=8).digest()
    return int.from_bytes(digest, "little")


def divide_up(dividend: int, divisor: int) -> int:
    """Divide two integers and round up."""
    return -(-dividend // divisor)


@dataclass(frozen=True)
class Sample:
    """One call, and the addresses of the two buffers that twins write its output to."""

    request: Request
    count: int
    shift: int  # The buffers start this many elements past an aligned address.
    first: int
    second: int

    @property
    def size(self) -> int:
        """Return the size of one output in bytes."""
        return self.count * self.request.case.value_bytes

    def whole_vectors(self, vector_values: int) -> "Sample":
        """Return the part of the sample that consists of whole, aligned vectors."""
        head_values = min(self.count, -self.shift % vector_values)
        head_bytes = head_values * self.request.case.value_bytes
        count = (self.count - head_values) // vector_values * vector_values
        return replace(
            self, count=count, first=self.first + head_bytes, second=self.second + head_bytes
        )

    def __str__(self) -> str:
        call = f"a call for {self.count} values"
        if self.shift:
            return f"{call} that starts at element {self.shift} of an aligned buffer"
        return call


def prepare(driver: Driver, request: Request, count: int, shift: int = 0) -> Sample:
    """Fill two buffers and their guards with poison, and return them as a sample."""
    value_bytes = request.case.value_bytes
    size = (shift + count) * value_bytes + 2 * GUARD_BYTES
    addresses = []
    for name, poison in (("first", FIRST_POISON), ("second", SECOND_POISON)):
        buffer = driver.buffer(name, size)
        driver.fill(buffer, poison, size)
        addresses.append(buffer + GUARD_BYTES + shift * value_bytes)
    return Sample(request, count, shift, *addresses)


def compare(driver: Driver, sample: Sample) -> Comparison:
    """Compare the two outputs of a sample, and inspect their guards."""
    value_bytes = sample.request.case.value_bytes
    return driver.compare(sample.first, sample.second, sample.count, value_bytes, GUARD_BYTES)


def whole_rounds(request: Request, round_bytes: int, min_rounds: int, min_values: int = 0) -> int:
    """Return the smallest number of values that fills whole rounds and meets both minimums."""
    values_per_round = round_bytes // request.case.value_bytes
    return values_per_round * max(min_rounds, divide_up(min_values, values_per_round))


def create_all(target: Runnable, seeds: Sequence[int]) -> list[Instance]:
    """Create one generator for each seed, in parallel where seeding is slow on the CPU."""
    if target.platform != "cpu" or not target.generator.deviations.seeds_slowly:
        return [target.create(seed) for seed in seeds]
    with ThreadPoolExecutor(len(seeds)) as pool:
        return list(pool.map(target.create, seeds))


@dataclass(frozen=True)
class Twins:
    """Two generators that should give the same output as long as they get the same calls."""

    driver: Driver
    first: Instance
    second: Instance

    @classmethod
    def create(cls, driver: Driver, target: Runnable, seed: int) -> "Twins":
        """Create two generators with this seed."""
        return cls(driver, *create_all(target, [seed, seed]))

    def layout(self, request: Request) -> Layout:
        """Return how the output of this request is divided among the threads."""
        return self.first.layout(request)

    def draw(self, request: Request, count: int, shift: int = 0) -> Sample:
        """Make the same call on both generators, each into its own poisoned buffer."""
        sample = prepare(self.driver, request, count, shift)
        self.first.generate(request, sample.first, count)
        self.second.generate(request, sample.second, count)
        return sample

    def close(self) -> None:
        """Destroy both generators."""
        self.first.close()
        self.second.close()
