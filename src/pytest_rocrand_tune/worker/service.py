"""What the worker does on request."""

import math
import random
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from ..checks.calls import GUARD_BYTES, Calls, Scope, derive_seed
from ..device.driver import Driver, Series
from ..device.library import Instance, RemoteRuntime, Runnable, allocated_bytes
from ..model.arch import Platform
from ..model.result import Check
from ..model.workload import Case, Request, Workload
from ..platforms.device import Device
from .remote import RemoteSide, RemoteWorker, there

if TYPE_CHECKING:
    from ..checks.behaviour import Side
    from ..checks.same import SameOutput

# A pair of events adds some 2 us, and a small call takes 3. Several calls make that a small part.
_MOST_CALLS = 8
_BYTES_A_SERIES = 32 * 2**20
# Where one call in many makes the output of the others, a series must hold its share of those.
_BUFFERED_CALLS = (16, 160)
# Of a time by the host's clock. No try begins after these seconds: a long wait varies less.
_MOST_TRIES, _SECONDS_OF_TRIES = 9, 0.1


def calls_for(size: int, platform: Platform) -> int:
    return 1 if platform == "cpu" else min(_MOST_CALLS, max(1, _BYTES_A_SERIES // size))


def series_of(target: Runnable, size: int) -> Series:
    threads = target.config.threads * target.config.blocks
    buffered = threads * target.generator.buffered_bytes_per_thread
    least, most = _BUFFERED_CALLS
    # If the longest series cannot reach a refill, refills are too rare to count.
    if size < buffered < most * size:
        # Only a refill warms the whole state. Without one, a time depends on what ran before.
        period = buffered / size
        return Series(round(period * math.ceil(least / period)), warming_calls=math.ceil(period))
    return Series(calls_for(size, target.platform))


class Suite(Protocol):
    """Checks of one candidate, which may keep generators from one case to the next."""

    def run(self, case: Case) -> list[Check]: ...

    def close(self) -> None: ...


def suites() -> dict[str, Callable[[Driver, Runnable, Scope], Suite]]:
    """By the names that candidates give. A process that only times need not wait for SciPy."""
    from ..checks import answers, battery, c_api, device_api, quasi, wrapper
    from ..checks import smoke_test as smoke_test

    return {
        "screen": smoke_test.SmokeTest,
        "battery": battery.Battery,
        "answers": answers.Answers,
        "answers_and_sample": answers.AnswersAndSample,
        "quasi": quasi.Quasi,
        "battery_of_cases": battery.BatteryOfCases,
        "promises": c_api.ApiContractSuite,
        "host_generators": c_api.HostGenerators,
        "wrapper": wrapper.Wrapper,
        "device_api": device_api.DeviceApi,
    }


class Service:
    def __init__(self, driver: Path, device: Device, flush_bytes: int) -> None:
        self.driver, self._platform = Driver(driver, device.index, flush_bytes), device.platform
        self._flush_bytes = flush_bytes
        self._device = device
        self._remote_workers: dict[RemoteRuntime, RemoteWorker] = {}
        self._sides: dict[Runnable, Side] = {}
        self._suites: dict[str, Suite] = {}
        self._same_output: SameOutput | None = None
        self._warm: dict[Runnable, Instance] = {}
        self._launched: defaultdict[Runnable, set[Request]] = defaultdict(set)
        self._loaded: defaultdict[tuple[Path, int], set[Request]] = defaultdict(set)
        self._shuffler = random.Random(0)

    def check(
        self, target: Runnable, names: Sequence[str], case: Case, scope: Scope
    ) -> tuple[list[Check], str | None]:
        """The checks of these suites, and the case's digest if one of them takes it.

        Call `forget` before the first case of another target.
        """

        from ..checks.answers import Answers

        checks, digest = [], None
        for name in names:
            if name not in self._suites:
                self._suites[name] = suites()[name](self.driver, target, scope)
            checks += (suite := self._suites[name]).run(case)
            digest = suite.digest(case) if isinstance(suite, Answers) else digest
        return checks, digest

    def same(
        self, base: Runnable, change: Runnable, case: Case, calls: Calls, scope: Scope
    ) -> Check | None:
        """The first difference. Call `forget` before the first case of another pair."""

        from ..checks.same import SameOutput

        if change.remote:  # the base is compared with itself
            same = self._worker_at(change.remote).call(Service.same)
            return same(there(base), there(change), case, calls, scope)
        if self._same_output is None:
            self._same_output = SameOutput(self.driver, self.side(base), self.side(change), scope)
        return self._same_output.first_difference(case, calls)

    def side(self, target: Runnable) -> "Side":
        from ..checks.behaviour import LocalSide

        if target.remote:
            return RemoteSide(self._worker_at(target.remote), self.driver, target)
        if target not in self._sides:
            self._sides[target] = LocalSide(self.driver, target)
        return self._sides[target]

    def time(
        self, targets: Sequence[Runnable], workloads: Sequence[Workload], rounds: int
    ) -> list[list[list[float]]]:
        """By target, workload and round. Each round has an order of its own.

        All targets meet the workloads in one order. Where a call uses what earlier ones made
        ahead, as in rocRAND's mt19937, its time then varies alike for all.
        """
        output = self.driver.buffer("timed", max(x.size for x in workloads) + GUARD_BYTES)
        instances = [self._ready(target, workloads, output) for target in targets]
        self.driver.synchronize()

        order = [
            (k, n)
            for _ in range(rounds)
            for n in self._shuffler.sample(range(len(workloads)), len(workloads))
            for k in self._shuffler.sample(range(len(targets)), len(targets))
        ]
        series = [[series_of(target, x.size) for x in workloads] for target in targets]
        work = [(instances[k], workloads[n], series[k][n]) for k, n in order]
        times: list[list[list[float]]] = [[[] for _ in workloads] for _ in targets]
        for (k, n), ms in zip(order, self.driver.time(work, output), strict=True):
            times[k][n].append(ms)
        return times

    def _ready(self, target: Runnable, workloads: Sequence[Workload], output: int) -> Instance:
        """After the first call of each case, which loads its kernel or makes its table, and waits.

        Once a long call has loaded the kernels, short ones will do.
        """
        if target not in self._warm:
            self._warm[target] = target.create(derive_seed(0))
        instance, launched = self._warm[target], self._launched[target]
        loaded = self._loaded[target.library, target.config.threads]
        for request in {x.request: None for x in workloads if x.request not in launched}:
            counts = [x.count for x in workloads if x.request == request]
            instance.generate(request, output, min(counts) if request in loaded else max(counts))
            launched.add(request)
            loaded.add(request)
        return instance

    def time_on_host(self, targets: Sequence[Runnable], workload: Workload) -> list[float]:
        """The milliseconds that each target makes a program wait, by the host's clock.

        Whatever else the host does can only add to a time, so the least of several tries counts.
        """
        output = self.driver.buffer("timed", workload.size + GUARD_BYTES)
        for target in targets:
            self._ready(target, [workload], output)
        self.driver.synchronize()
        wait = self._queueing if workload.wait == "host" else self._seeding
        least, deadline = [math.inf] * len(targets), time.perf_counter() + _SECONDS_OF_TRIES
        for _ in range(_MOST_TRIES):
            for k in self._shuffler.sample(range(len(targets)), len(targets)):
                least[k] = min(least[k], 1000 * wait(targets[k], workload, output))
            if time.perf_counter() > deadline:
                break
        return least

    def _queueing(self, target: Runnable, workload: Workload, output: int) -> float:
        """The seconds a call, of so few that a GPU's queue holds them all."""
        instance, calls = self._warm[target], 1 if self._platform == "cpu" else 32
        seconds = instance.seconds_to_queue(workload.request, output, workload.count, calls)
        self.driver.synchronize()
        return seconds / calls

    def _seeding(self, target: Runnable, workload: Workload, output: int) -> float:
        """The seconds from a new seed, or a new generator, to its first value."""
        instance, start = self._warm[target], time.perf_counter()
        with ExitStack() as after:
            if workload.wait == "seed" and instance.takes_new_seed:
                instance.set_seed(self._shuffler.getrandbits(64))
            else:  # where a generator takes no new seed, a program makes a new one
                instance = after.enter_context(closing(target.create(derive_seed(0))))
            instance.generate(workload.request, output, workload.count)
            self.driver.synchronize()
            return time.perf_counter() - start

    def bandwidth(self, size: int) -> float:
        """Bytes per millisecond of the fastest plain write, at `size` or well past the cache."""
        rates = []
        for length in (size, self._flush_bytes):
            output = self.driver.buffer("timed", length)
            calls = calls_for(length, self._platform)
            times = self.driver.time_overwrite(output, length, calls, series=9)
            rates += [length / ms for ms in times if ms > 0]
        return max(rates, default=math.inf)

    def fits(self, size: int) -> bool:
        return self.driver.fits(size)

    def cost(self, target: Runnable) -> tuple[float, int]:
        """The milliseconds from creation to the first value, and the state's bytes."""
        self.reset()
        first_value = Workload(Request(Case("uint32", "uniform")), 4, wait="creation")
        [ms] = self.time_on_host([target], first_value)
        held = allocated_bytes(target.library)
        self.reset()
        return ms, held - allocated_bytes(target.library)

    def heat(self, launches: int) -> None:
        output = self.driver.buffer("timed", self._flush_bytes)
        self.driver.time_overwrite(output, self._flush_bytes, 1, launches)

    def reset(self) -> None:
        """Drop every generator, so that the next request starts from fresh ones."""
        for held in (*self._suites.values(), self._same_output, *self._warm.values()):
            if held:
                held.close()
        self._suites, self._same_output, self._warm = {}, None, {}
        self._launched.clear()
        self._sides.clear()
        for worker in self._remote_workers.values():
            worker.call(Service.reset)()

    def _worker_at(self, place: RemoteRuntime) -> RemoteWorker:
        if place not in self._remote_workers:
            self._remote_workers[place] = RemoteWorker(place, self._device, self._flush_bytes)
        return self._remote_workers[place]
