"""Times from the worker, taken with the device awake and in its thermal window."""

import functools
import math
from collections.abc import Callable, Sequence

from ..model.candidate import Target
from ..model.errors import MachineFault
from ..model.result import Cost, Reading
from ..model.workload import Rounds, Workload
from ..platforms.device import Device
from ..platforms.sensors import Thermostat, Window, open_sensor
from ..worker.client import VariantError, Worker
from .plausibility import time_fault
from .samples import Samples

# A plain write is the yardstick; a kernel with a better pattern of stores may beat it a little.
_BANDWIDTH_MARGIN = 2
# Enough to see a loss of 2%. The largest guard takes as long as all the scored sizes.
_GUARDED_BATCHES = 8


def gpu_noise(size: int) -> float:
    return 0.008 if size >= 64 * 2**20 else 0.015


class Timer:
    def __init__(
        self, worker: Worker, device: Device, window: Window, warn: Callable[[str], None]
    ) -> None:
        self._worker, self._platform, self._warn = worker, device.platform, warn
        self._sensor = open_sensor(device)
        self._thermostat = Thermostat(self._sensor, window, warn)
        self._bandwidth = functools.cache(self._measure_bandwidth)

    def noise(self, size: int) -> float:
        """By how much a few rounds can misjudge a size. A CPU shares its cores with everything."""
        return 0.3 if self._platform == "cpu" else gpu_noise(size)

    def time(
        self, targets: Sequence[Target], workloads: Sequence[Workload], rounds: int
    ) -> list[Rounds]:
        """For each target. A time that cannot be true raises VariantError."""
        limits = {x: _BANDWIDTH_MARGIN * self._bandwidth(x) for x in {w.size for w in workloads}}
        times = self._worker.time(targets, workloads, rounds)
        for workload, ms in (pair for of_target in times for pair in of_target.items()):
            if fault := time_fault(ms, workload.bytes, limits[workload.size]):
                raise VariantError("invalid_time", f"{workload.case.name}: {fault}")
        return times

    def race(
        self,
        targets: Sequence[Target],
        workloads: Sequence[Workload],
        batches: int,
        guards: Sequence[Workload] = (),
        status: Callable[[str], None] = lambda _: None,
    ) -> list[Samples]:
        """Interleaved times. Each batch has generators of its own, unless those take too long."""
        self._wake()
        on_cpu, timed = self._platform == "cpu", []
        seeds_slowly = any(target.generator.quirks.seeds_slowly for target in targets)
        for batch in range(batches):
            status(f"timing {len(targets)} finalists, batch {batch + 1} of {batches}")
            if not (on_cpu or (seeds_slowly and batch)):
                self._worker.forget()
            self.settle()
            scored = self.time(targets, workloads, rounds=1 if on_cpu else 3)
            if guards and batch < _GUARDED_BATCHES:
                for of_target, more in zip(scored, self.time(targets, guards, 1), strict=True):
                    of_target.update(more)
            timed.append(scored)
        return [Samples(of_target) for of_target in zip(*timed, strict=True)]

    def forget(self) -> None:
        """Free the generators that were timed so far."""
        self._worker.forget()

    def cost(self, target: Target) -> Cost:
        ms, size = self._worker.cost(target, tries=3 if self._platform == "cpu" else 5)
        return Cost(config=target.config.as_dict(), first_value_ms=ms, state_bytes=size)

    def fits(self, size: int) -> bool:
        return self._worker.fits(size)

    def settle(self) -> Reading:
        """Bring the device into the thermal window, and say what state it is in."""
        reading = self._thermostat.settle(self._worker.heat)
        if reading["throttled"]:
            self._warn(f"The GPU was throttled at times ({', '.join(reading['throttled'])}).")
        return reading

    def look_for_neighbours(self) -> None:
        if self._sensor.other_processes(self._worker.pids):
            self._warn("Another process is using the GPU, which can disturb the times.")

    def _measure_bandwidth(self, size: int) -> float:
        self._wake()
        if math.isinf(bandwidth := self._worker.bandwidth(size)):
            raise MachineFault("the device's timer gives only zeros")
        return bandwidth

    def _wake(self) -> None:
        """A GPU's clocks fall while a run waits for a build."""
        if self._platform != "cpu":
            self._worker.heat(launches=100)
