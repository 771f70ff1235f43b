"""What the worker does on request."""

import random
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from ..catalogue import Case
from ..results.model import Check
from ..validation.battery import Battery
from ..validation.requests import Target, derive_seed, timed_request
from ..validation.screen import screen
from ..validation.twins import GUARD_BYTES, Twins, compare, whole_rounds
from .client import Times
from .driver import Driver
from .library import Instance


class Service:
    def __init__(self, driver: Path, device: int, flush_bytes: int) -> None:
        self._driver = Driver(driver, device, flush_bytes)
        self._flush_bytes = flush_bytes
        self._battery: Battery | None = None
        self._warm: dict[Target, Instance] = {}  # seeded, and every case launched once
        self._shuffler = random.Random(0)

    def screen(
        self, target: Target, cases: Sequence[Case], seed: int, size: int
    ) -> tuple[Case, list[Check]] | None:
        self.forget()
        twins = Twins.create(self._driver, target, derive_seed(seed))
        failure = screen(twins, target, cases, seed, size)
        twins.second.close()
        self._warm[target] = twins.first
        return failure

    def validate(self, target: Target, case: Case, seed: int) -> list[Check]:
        if not self._battery or (self._battery.target, self._battery.seed) != (target, seed):
            self.forget()
            self._battery = Battery(self._driver, target, seed)
        return self._battery.run(case)

    def first_difference(self, one: Target, other: Target, cases: Sequence[Case]) -> Case | None:
        """The first case in which two builds of one config give different output."""
        pair = (Instance.create(x.library, x.config.blocks, derive_seed(0)) for x in (one, other))
        with closing(Twins(self._driver, *pair)) as twins:
            for case in cases:
                request = timed_request(case)
                count = whole_rounds(request, twins.layout(request).round_bytes, 2)
                if any(x.total for x in compare(self._driver, twins.draw(request, count))):
                    return case
        return None

    def time(
        self, targets: Sequence[Target], cases: Sequence[Case], size: int, rounds: int
    ) -> Times:
        """Each round launches every case of every target once, in an order of its own."""
        output = self._driver.buffer("timed", size + GUARD_BYTES)
        calls = [(timed_request(case), size // case.value_bytes) for case in cases]
        for target in targets:
            if target not in self._warm:
                instance = Instance.create(target.library, target.config.blocks, derive_seed(0))
                self._warm[target] = instance
                for request, count in calls:
                    instance.generate(request, output, count)
        self._driver.synchronize()

        one_round = [(k, *call) for k in range(len(targets)) for call in calls]
        order = [x for _ in range(rounds) for x in self._shuffler.sample(one_round, len(one_round))]
        launches = [(self._warm[targets[k]], request, count) for k, request, count in order]
        times: Times = [{case.name: [] for case in cases} for _ in targets]
        for (k, request, _), ms in zip(order, self._driver.time(launches, output), strict=True):
            times[k][request.case.name].append(ms)
        return times

    def bandwidth(self, size: int) -> float:
        """Bytes per millisecond of the fastest plain write, at `size` or well past the cache."""
        rates = []
        for length in (size, self._flush_bytes):
            output = self._driver.buffer("timed", length)
            rates += [
                length / ms for ms in self._driver.time_overwrite(output, length, 9) if ms > 0
            ]
        return max(rates)

    def heat(self, launches: int) -> None:
        output = self._driver.buffer("timed", self._flush_bytes)
        self._driver.time_overwrite(output, self._flush_bytes, launches)

    def forget(self) -> None:
        """Drop every generator, so that the next request starts from fresh ones."""
        if self._battery:
            self._battery.close()
        for instance in self._warm.values():
            instance.close()
        self._battery, self._warm = None, {}
