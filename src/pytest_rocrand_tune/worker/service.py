"""The requests that a worker serves: checking, comparing and timing built candidates."""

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
from .remote import RemoteSide, RemoteWorker, as_local
from .sides import SideService

if TYPE_CHECKING:
    from ..checks.behaviour import Side

# A pair of events adds about 2 us to a time, and a small call takes about 3 us. Timing a series of
# several calls makes that overhead a small part.
_MAX_CALLS = 8
_BYTES_PER_SERIES = 32 * 2**20
# Some generators refill a buffer in one call, and serve the next calls from it. A series of theirs
# must be long enough to include its share of the refills.
_MIN_BUFFERED_CALLS = 16
_MAX_BUFFERED_CALLS = 160
# A time by the host's clock is the best of several attempts. No attempt starts after this many
# seconds, because a long wait varies less.
_MAX_HOST_ATTEMPTS = 9
_HOST_ATTEMPTS_SECONDS = 0.1
# A GPU's queue holds this many calls without making the host wait.
_QUEUED_CALLS = 32


def calls_for(size: int, platform: Platform) -> int:
    """Return how many calls of `size` bytes to time together."""
    return 1 if platform == "cpu" else min(_MAX_CALLS, max(1, _BYTES_PER_SERIES // size))


def series_of(target: Runnable, size: int) -> Series:
    """Return the series in which to time the calls of `size` bytes to `target`."""
    threads = target.config.threads * target.config.blocks
    buffered_bytes = threads * target.generator.buffered_bytes_per_thread
    # If even the longest series cannot reach a refill, refills are too rare to count.
    if size < buffered_bytes < _MAX_BUFFERED_CALLS * size:
        calls_per_refill = buffered_bytes / size
        refills = math.ceil(_MIN_BUFFERED_CALLS / calls_per_refill)
        # Only a refill brings the whole state into the cache. Without one in the warm-up, the time
        # would depend on what ran before.
        return Series(round(calls_per_refill * refills), warming_calls=math.ceil(calls_per_refill))
    return Series(calls_for(size, target.platform))


class Suite(Protocol):
    """A group of checks of one candidate. It may keep generators from one case to the next."""

    def run(self, case: Case) -> list[Check]: ...

    def close(self) -> None: ...


def import_suites() -> dict[str, Callable[[Driver, Runnable, Scope], Suite]]:
    """Import the suites, and return their classes by the names that candidates use.

    They import SciPy, which a worker that only times calls should not wait for.
    """
    from ..checks import (
        answers,
        barriers,
        battery,
        c_api,
        conditions,
        device_api,
        quasi,
        smoke_test,
        wrapper,
    )

    return {
        "screen": smoke_test.SmokeTest,
        "battery": battery.Battery,
        "answers": answers.Answers,
        "answers_and_sample": answers.AnswersAndSample,
        "quasi": quasi.Quasi,
        "battery_of_cases": battery.BatteryOfCases,
        "promises": c_api.ApiContractSuite,
        "host_generators": c_api.HostGenerators,
        "conditions": conditions.Conditions,
        "barriers": barriers.Barriers,
        "wrapper": wrapper.Wrapper,
        "device_api": device_api.DeviceApi,
    }


class Service(SideService):
    """The state of a run's worker. A client runs its public methods through `Worker.call`."""

    def __init__(self, driver: Path, device: Device, flush_bytes: int) -> None:
        super().__init__(driver, device, flush_bytes)
        self._device = device
        self._flush_bytes = flush_bytes
        self._remote_workers: dict[RemoteRuntime, RemoteWorker] = {}
        self._suites: dict[str, Suite] = {}
        self._warm_instances: dict[Runnable, Instance] = {}
        # These are the requests that each warm instance has served.
        self._served: defaultdict[Runnable, set[Request]] = defaultdict(set)
        # These are the requests whose kernels are loaded, by library and threads per block.
        self._loaded: defaultdict[tuple[Path, int], set[Request]] = defaultdict(set)
        self._random = random.Random(0)

    def check(
        self, target: Runnable, names: Sequence[str], case: Case, scope: Scope
    ) -> tuple[list[Check], str | None]:
        """Run the named suites on one case. Return their checks, and the output's digest or None.

        Call `reset` before the first case of another target.
        """
        from ..checks.answers import Answers

        checks: list[Check] = []
        digest = None
        for name in names:
            if name not in self._suites:
                self._suites[name] = import_suites()[name](self.driver, target, scope)
            suite = self._suites[name]
            checks += suite.run(case)
            if isinstance(suite, Answers):
                digest = suite.digest(case)
        return checks, digest

    def side(self, target: Runnable) -> "Side":
        """Return `target` as one side of a comparison, in whichever worker has its runtime."""
        if target.remote:
            return RemoteSide(self._remote_worker(target.remote), self.driver, target)
        return super().side(target)

    def same(
        self, base: Runnable, change: Runnable, case: Case, calls: Calls, scope: Scope
    ) -> Check | None:
        """Return the first difference between two builds in one case, or None.

        Call `reset` before the first case of another pair of builds.
        """
        if change.remote:  # The base is being compared with itself, so its worker has both sides.
            same = self._remote_worker(change.remote).call(SideService.same)
            return same(as_local(base), as_local(change), case, calls, scope)
        return super().same(base, change, case, calls, scope)

    def time(
        self, targets: Sequence[Runnable], workloads: Sequence[Workload], rounds: int
    ) -> list[list[list[float]]]:
        """Return the milliseconds per call on the device, indexed by target, workload and round.

        Each round is shuffled anew, but all targets run the workloads in the same order. Where a
        call uses values that earlier calls buffered, as in rocRAND's mt19937, its time then varies
        in the same way for every target.
        """
        largest_size = max(workload.size for workload in workloads)
        output = self.driver.buffer("timed", largest_size + GUARD_BYTES)
        instances = [self._warm_up(target, workloads, output) for target in targets]
        self.driver.synchronize()

        order = [
            (target_index, workload_index)
            for _ in range(rounds)
            for workload_index in self._shuffled_range(len(workloads))
            for target_index in self._shuffled_range(len(targets))
        ]
        jobs = [
            [(instance, workload, series_of(target, workload.size)) for workload in workloads]
            for target, instance in zip(targets, instances, strict=True)
        ]
        ordered_jobs = [
            jobs[target_index][workload_index] for target_index, workload_index in order
        ]
        measured = self.driver.time(ordered_jobs, output)

        times: list[list[list[float]]] = [[[] for _ in workloads] for _ in targets]
        for (target_index, workload_index), milliseconds in zip(order, measured, strict=True):
            times[target_index][workload_index].append(milliseconds)
        return times

    def time_on_host(self, targets: Sequence[Runnable], workload: Workload) -> list[float]:
        """Return the milliseconds that each target makes an application wait, by the host's clock.

        Other activity on the host can only add to a time, so the best of several attempts counts.
        """
        output = self.driver.buffer("timed", workload.size + GUARD_BYTES)
        for target in targets:
            self._warm_up(target, [workload], output)
        self.driver.synchronize()

        measure = self._seconds_to_queue if workload.wait == "host" else self._seconds_to_seed
        best = [math.inf] * len(targets)
        deadline = time.perf_counter() + _HOST_ATTEMPTS_SECONDS
        for _ in range(_MAX_HOST_ATTEMPTS):
            for index in self._shuffled_range(len(targets)):
                best[index] = min(best[index], 1000 * measure(targets[index], workload, output))
            if time.perf_counter() > deadline:
                break
        return best

    def bandwidth(self, size: int) -> float:
        """Return the bytes per millisecond of the fastest plain write.

        Both `size` and a size well beyond the cache are tried. If every time is zero, the result
        is infinite.
        """
        rates = []
        for length in (size, self._flush_bytes):
            output = self.driver.buffer("timed", length)
            calls = calls_for(length, self._device.platform)
            times = self.driver.time_overwrite(output, length, calls, series=9)
            rates += [length / milliseconds for milliseconds in times if milliseconds > 0]
        return max(rates, default=math.inf)

    def fits(self, size: int) -> bool:
        """Return whether the device has room for a new buffer of `size` bytes."""
        return self.driver.fits(size)

    def cost(self, target: Runnable) -> tuple[float, int]:
        """Return the milliseconds from creating a generator to its first value, and its bytes."""
        self.reset()
        first_value = Workload(Request(Case("uint32", "uniform")), 4, wait="creation")
        [milliseconds] = self.time_on_host([target], first_value)
        bytes_with_generator = allocated_bytes(target.library)
        self.reset()
        return milliseconds, bytes_with_generator - allocated_bytes(target.library)

    def heat(self, launches: int) -> None:
        """Warm the device up with this many large writes."""
        output = self.driver.buffer("timed", self._flush_bytes)
        self.driver.time_overwrite(output, self._flush_bytes, calls=1, series=launches)

    def reset(self) -> None:
        """Destroy every generator, so that the next request starts from new ones."""
        for suite in self._suites.values():
            suite.close()
        self._suites.clear()
        super().reset()
        for instance in self._warm_instances.values():
            instance.close()
        self._warm_instances.clear()
        self._served.clear()
        for worker in self._remote_workers.values():
            worker.call(SideService.reset)()

    def _warm_up(self, target: Runnable, workloads: Sequence[Workload], output: int) -> Instance:
        """Return a generator of `target` that has served each workload's request at least once.

        A request's first call loads its kernels or builds its table, which makes the host wait.
        Only the longest call is sure to load every kernel. Once they are loaded, the shortest call
        is enough.
        """
        if target not in self._warm_instances:
            self._warm_instances[target] = target.create(derive_seed(0))
        instance = self._warm_instances[target]
        served = self._served[target]
        loaded = self._loaded[target.library, target.config.threads]
        for request in (workload.request for workload in workloads):
            if request in served:
                continue
            counts = [workload.count for workload in workloads if workload.request == request]
            instance.generate(request, output, min(counts) if request in loaded else max(counts))
            served.add(request)
            loaded.add(request)
        return instance

    def _seconds_to_queue(self, target: Runnable, workload: Workload, output: int) -> float:
        """Return the seconds that the host takes to queue one call."""
        instance = self._warm_instances[target]
        calls = 1 if self._device.platform == "cpu" else _QUEUED_CALLS
        seconds = instance.seconds_to_queue(workload.request, output, workload.count, calls)
        self.driver.synchronize()
        return seconds / calls

    def _seconds_to_seed(self, target: Runnable, workload: Workload, output: int) -> float:
        """Return the seconds from setting a seed, or creating a generator, to its first value."""
        instance = self._warm_instances[target]
        start = time.perf_counter()
        with ExitStack() as untimed_cleanup:
            if workload.wait == "seed" and instance.takes_new_seed:
                instance.set_seed(self._random.getrandbits(64))
            else:  # An application that cannot reseed a generator creates a new one.
                instance = untimed_cleanup.enter_context(closing(target.create(derive_seed(0))))
            instance.generate(workload.request, output, workload.count)
            self.driver.synchronize()
            return time.perf_counter() - start

    def _shuffled_range(self, length: int) -> list[int]:
        return self._random.sample(range(length), length)

    def _remote_worker(self, runtime: RemoteRuntime) -> RemoteWorker:
        """Return the worker that uses `runtime`, starting it if necessary."""
        if runtime not in self._remote_workers:
            self._remote_workers[runtime] = RemoteWorker(runtime, self._device, self._flush_bytes)
        return self._remote_workers[runtime]
