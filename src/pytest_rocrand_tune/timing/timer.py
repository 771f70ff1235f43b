"""Times from the worker, taken with the device awake and in its thermal window."""

import functools
import math
import statistics
from collections.abc import Callable, Sequence

from ..device.library import Runnable
from ..model.errors import InfrastructureError
from ..model.result import Cost, Reading
from ..model.workload import Rounds, Workload
from ..platforms.device import Device
from ..platforms.sensors import Thermostat, Window, open_sensor
from ..worker.client import Worker
from ..worker.process import VariantError
from ..worker.service import Service
from .race import gpu_noise

# A plain write is the yardstick; a kernel with a better pattern of stores may beat it a little.
_BANDWIDTH_MARGIN = 2


class Timer:
    def __init__(
        self, worker: Worker, device: Device, window: Window, warn: Callable[[str], None]
    ) -> None:
        self._worker, self._on_cpu, self._warn = worker, device.platform == "cpu", warn
        self._sensor = open_sensor(device)
        self._thermostat = Thermostat(self._sensor, window, warn)
        self._bandwidth = functools.cache(self._measure_bandwidth)
        self.rounds = 1 if self._on_cpu else 3  # in a batch; the fewest that ignore an outlier

    def noise(self, size: int) -> float:
        """By how much a few rounds can misjudge a size. A CPU shares its cores with everything."""
        return 0.3 if self._on_cpu else gpu_noise(size)

    def time(
        self, targets: Sequence[Runnable], workloads: Sequence[Workload], rounds: int
    ) -> list[Rounds]:
        """The rounds of each target, interleaved. An impossible time raises VariantError."""
        calls = [workload for workload in workloads if workload.wait == "call"]
        times: list[Rounds] = [{} for _ in targets]
        if calls:
            limits = {x: _BANDWIDTH_MARGIN * self._bandwidth(x) for x in {w.size for w in calls}}
            time = self._worker.call(Service.time, steps=len(targets), is_timed=True)
            times = [dict(zip(calls, x, strict=True)) for x in time(targets, calls, rounds)]
        for workload, ms in (pair for of_target in times for pair in of_target.items()):
            if fault := time_fault(ms, workload.bytes, limits[workload.size]):
                raise VariantError("invalid_time", f"{workload.case.name}: {fault}")
        on_host = self._worker.call(Service.time_on_host, steps=len(targets), is_timed=True)
        for workload in (x for x in workloads if x.wait != "call"):
            each = zip(*(on_host(targets, workload) for _ in range(rounds)), strict=True)
            for of_target, found in zip(times, each, strict=True):
                of_target[workload] = list(found)
        return times

    def cost(self, target: Runnable) -> Cost:
        ms, size = self._worker.call(Service.cost, is_timed=True)(target)
        return Cost(config=target.config.as_dict(), first_value_ms=ms, state_bytes=size)

    def fits(self, size: int) -> bool:
        return self._worker.call(Service.fits)(size)

    def wake(self) -> None:
        """A GPU's clocks fall while a run waits for a build or a process."""
        if not self._on_cpu:
            self._worker.call(Service.heat)(100)

    def settle(self) -> Reading:
        """Brings the device into the thermal window, and says what state it is in."""
        reading = self._thermostat.settle(lambda: self._worker.call(Service.heat)(300))
        if reading["throttled"]:
            self._warn(f"The GPU was throttled at times ({', '.join(reading['throttled'])}).")
        return reading

    def warn_of_other_processes(self) -> None:
        if self._sensor.other_processes(self._worker.pids):
            self._warn("Another process is using the GPU, which can disturb the times.")

    def _measure_bandwidth(self, size: int) -> float:
        self.wake()
        if math.isinf(bandwidth := self._worker.call(Service.bandwidth, is_timed=True)(size)):
            raise InfrastructureError("the device's timer gives only zeros")
        return bandwidth


def time_fault(samples: Sequence[float], size: int, bytes_per_ms: float) -> str | None:
    """Why these cannot be the times of a call that wrote `size` bytes, if they cannot."""
    if impossible := [ms for ms in samples if not 0 < ms < math.inf]:
        return f"a launch was timed at {impossible[0]:g} ms"
    if (rate := size / statistics.median(samples)) > bytes_per_ms:
        return (
            f"the time implies {rate / 1e6:.0f} GB/s, and this device cannot write more than "
            f"{bytes_per_ms / 1e6:.0f} GB/s"
        )
    return None
