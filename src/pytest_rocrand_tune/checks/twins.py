"""Two generators with one seed, which make every call side by side into poisoned buffers."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial

from ..device.driver import FIRST_POISON, SECOND_POISON, Driver
from ..device.figures import Comparison
from ..device.library import Instance, Layout
from ..model.candidate import Target
from ..model.case import Request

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


def create_all(target: Target, seeds: Sequence[int]) -> list[Instance]:
    create = partial(Instance.create, target.library, target.config)
    if target.platform != "cpu" or not target.generator.quirks.seeds_slowly:
        return list(map(create, seeds))
    with ThreadPoolExecutor(len(seeds)) as pool:
        return list(pool.map(create, seeds))


@dataclass(frozen=True)
class Twins:
    driver: Driver
    first: Instance
    second: Instance

    @classmethod
    def create(cls, driver: Driver, target: Target, seed: int) -> "Twins":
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
