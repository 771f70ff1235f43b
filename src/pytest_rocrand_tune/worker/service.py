"""What the worker does on request."""

import math
import random
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from ..checks.answers import Reference
from ..checks.battery import Battery
from ..checks.calls import GUARD_BYTES, Scope, Twins, compare, derive_seed, whole_rounds
from ..checks.quasi import QuasiReference
from ..checks.same import SameOutput
from ..checks.screen import screen
from ..device.driver import Driver, Series
from ..device.library import Instance, allocated_bytes
from ..model.arch import Platform
from ..model.candidate import Target
from ..model.result import Check
from ..model.workload import Case, Request, Workload, timed_request
from ..platforms.device import Device

# A pair of events adds some 2 us, and a small call takes 3. Several calls make that a small part.
_MOST_CALLS = 8
_BYTES_A_SERIES = 32 * 2**20
# Where one call in many makes the output of the others, a series must hold its share of those.
_BUFFERED_CALLS = (16, 160)


def calls_for(size: int, platform: Platform) -> int:
    return 1 if platform == "cpu" else min(_MOST_CALLS, max(1, _BYTES_A_SERIES // size))


def series_of(target: Target, size: int) -> Series:
    threads = target.config.threads * target.config.blocks
    buffered = threads * target.generator.buffered_bytes_per_thread
    least, most = _BUFFERED_CALLS
    # If the longest series cannot reach a refill, refills are too rare to count.
    if size < buffered < most * size:
        # Only a refill warms the whole state. Without one, a time depends on what ran before.
        period = buffered / size
        return Series(round(period * math.ceil(least / period)), warming_calls=math.ceil(period))
    return Series(calls_for(size, target.platform))


class Service:
    def __init__(self, driver: Path, device: Device, flush_bytes: int) -> None:
        self._driver, self._platform = Driver(driver, device.index, flush_bytes), device.platform
        self._flush_bytes = flush_bytes
        self._battery: Battery | None = None
        self._reference: Reference | None = None
        self._same_output: SameOutput | None = None
        self._warm: dict[Target, Instance] = {}
        self._launched: defaultdict[Target, set[Request]] = defaultdict(set)
        self._loaded: defaultdict[tuple[Path, int], set[Request]] = defaultdict(set)
        self._shuffler = random.Random(0)

    def screen(
        self, target: Target, workloads: Sequence[Workload], seed: int
    ) -> tuple[Case, list[Check]] | None:
        self.forget()
        twins = Twins.create(self._driver, target, derive_seed(seed))
        failure = screen(twins, target, workloads, seed)
        twins.second.close()
        self._warm[target] = twins.first
        return failure

    def validate(self, target: Target, case: Case, scope: Scope) -> list[Check]:
        if not self._battery or (self._battery.target, self._battery.scope) != (target, scope):
            self.forget()
            self._battery = Battery(self._driver, target, scope)
        return self._battery.run(case)

    def check_reference(
        self, target: Target, case: Case, scope: Scope, with_sample: bool
    ) -> tuple[list[Check], str]:
        if not self._reference or (self._reference.target, self._reference.scope) != (
            target,
            scope,
        ):
            if self._reference:
                self._reference.close()
            kind = QuasiReference if target.generator.quasi else Reference
            self._reference = kind(self._driver, target, scope)
        return self._reference.run(case, with_sample=with_sample)

    def first_difference(self, one: Target, other: Target, cases: Sequence[Case]) -> Case | None:
        """The first case in which two builds of one config give different output."""
        pair = (Instance.create(x.library, x.config, derive_seed(0)) for x in (one, other))
        with closing(Twins(self._driver, *pair)) as twins:
            for case in cases:
                request = timed_request(case)
                count = whole_rounds(request, twins.layout(request).round_bytes, 2)
                if any(x.total for x in compare(self._driver, twins.draw(request, count))):
                    return case
        return None

    def compare_outputs(
        self, base: Target, change: Target, timed: Sequence[Workload], seed: int
    ) -> Check | None:
        """Of the one case that the workloads have."""
        if not self._same_output or self._same_output.sides != (base, change):
            self.forget()
            self._same_output = SameOutput(self._driver, base, change, seed)
        return self._same_output.first_difference(timed[0].case, timed)

    def time(
        self, targets: Sequence[Target], workloads: Sequence[Workload], rounds: int
    ) -> list[list[list[float]]]:
        """By target, workload and round. Each round has an order of its own.

        All targets meet the workloads in one order. Where a call uses what earlier ones made
        ahead, as in rocRAND's mt19937, its time then varies alike for all.
        """
        output = self._driver.buffer("timed", max(x.size for x in workloads) + GUARD_BYTES)
        instances = [self._ready(target, workloads, output) for target in targets]
        self._driver.synchronize()

        order = [
            (k, n)
            for _ in range(rounds)
            for n in self._shuffler.sample(range(len(workloads)), len(workloads))
            for k in self._shuffler.sample(range(len(targets)), len(targets))
        ]
        series = [[series_of(target, x.size) for x in workloads] for target in targets]
        work = [(instances[k], workloads[n], series[k][n]) for k, n in order]
        times: list[list[list[float]]] = [[[] for _ in workloads] for _ in targets]
        for (k, n), ms in zip(order, self._driver.time(work, output), strict=True):
            times[k][n].append(ms)
        return times

    def _ready(self, target: Target, workloads: Sequence[Workload], output: int) -> Instance:
        """After the first call of each case, which loads its kernel or makes its table, and waits.

        Once a long call has loaded the kernels, short ones will do.
        """
        if target not in self._warm:
            self._warm[target] = Instance.create(target.library, target.config, derive_seed(0))
        instance, launched = self._warm[target], self._launched[target]
        loaded = self._loaded[target.library, target.config.threads]
        for request in {x.request: None for x in workloads if x.request not in launched}:
            counts = [x.count for x in workloads if x.request == request]
            instance.generate(request, output, min(counts) if request in loaded else max(counts))
            launched.add(request)
            loaded.add(request)
        return instance

    def bandwidth(self, size: int) -> float:
        """Bytes per millisecond of the fastest plain write, at `size` or well past the cache."""
        rates = []
        for length in (size, self._flush_bytes):
            output = self._driver.buffer("timed", length)
            calls = calls_for(length, self._platform)
            times = self._driver.time_overwrite(output, length, calls, series=9)
            rates += [length / ms for ms in times if ms > 0]
        return max(rates, default=math.inf)

    def fits(self, size: int) -> bool:
        return self._driver.fits(size)

    def cost(self, target: Target, tries: int) -> tuple[float, int]:
        """The least milliseconds from creation to the first value, and the state's bytes."""
        self.forget()
        request, output = Request(Case("uint32", "uniform")), self._driver.buffer("timed", 4)
        seconds = []
        for _ in range(tries):
            start = time.perf_counter()
            with closing(Instance.create(target.library, target.config, 1)) as instance:
                instance.generate(request, output, 1)
                self._driver.synchronize()
                seconds.append(time.perf_counter() - start)
                held = allocated_bytes(target.library)
        return 1000 * min(seconds), held - allocated_bytes(target.library)

    def heat(self, launches: int) -> None:
        output = self._driver.buffer("timed", self._flush_bytes)
        self._driver.time_overwrite(output, self._flush_bytes, 1, launches)

    def forget(self) -> None:
        """Drop every generator, so that the next request starts from fresh ones."""
        checkers = (self._battery, self._reference, self._same_output)
        for held in filter(None, (*checkers, *self._warm.values())):
            held.close()
        self._battery, self._reference, self._same_output, self._warm = None, None, None, {}
        self._launched.clear()
