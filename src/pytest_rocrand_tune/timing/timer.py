"""Takes times through the worker, with the device at full clocks and in its thermal window."""

import functools
import math
import statistics
from collections.abc import Callable, Sequence

from ..device.library import Runnable
from ..model.errors import InfrastructureError
from ..model.result import Cost, Reading
from ..model.workload import Rounds, Workload
from ..platforms.device import Device
from ..platforms.sensors import TemperatureWindow, Thermostat, open_sensor
from ..worker.client import Worker
from ..worker.process import VariantError
from ..worker.service import Service
from .race import gpu_noise

# A time is impossible if it implies this many times the bandwidth of a plain write. The margin
# allows for a kernel with a better pattern of stores.
_BANDWIDTH_MARGIN = 2


class Timer:
    """Times variants on one device, and rejects times that cannot be real."""

    def __init__(
        self, worker: Worker, device: Device, window: TemperatureWindow, warn: Callable[[str], None]
    ) -> None:
        self._worker = worker
        self._on_cpu = device.platform == "cpu"
        self._warn = warn
        self._sensor = open_sensor(device)
        self._thermostat = Thermostat(self._sensor, window, warn)
        self._bandwidth = functools.cache(self._measure_bandwidth)
        # The rounds in a batch. Three are the fewest whose median ignores an outlier.
        self.rounds = 1 if self._on_cpu else 3

    def noise(self, size: int) -> float:
        """Return the relative error of a few rounds, which is large on a CPU's shared cores."""
        return 0.3 if self._on_cpu else gpu_noise(size)

    def time(
        self, targets: Sequence[Runnable], workloads: Sequence[Workload], rounds: int
    ) -> list[Rounds]:
        """Time the targets in alternation, and return the rounds of each.

        Raise VariantError if a time is impossible.
        """
        device_calls = [workload for workload in workloads if workload.wait == "call"]
        host_waits = [workload for workload in workloads if workload.wait != "call"]
        times: list[Rounds] = [{} for _ in targets]
        if device_calls:
            times = self._time_on_device(targets, device_calls, rounds)
        time_on_host = self._worker.call(Service.time_on_host, steps=len(targets), is_timed=True)
        for workload in host_waits:
            by_round = [time_on_host(targets, workload) for _ in range(rounds)]
            by_target = zip(*by_round, strict=True)
            for target_times, samples in zip(times, by_target, strict=True):
                target_times[workload] = list(samples)
        return times

    def cost(self, target: Runnable) -> Cost:
        """Measure the time from creating a generator to its first value, and its state size."""
        ms, size = self._worker.call(Service.cost, is_timed=True)(target)
        return Cost(config=target.config.as_dict(), first_value_ms=ms, state_bytes=size)

    def fits(self, size: int) -> bool:
        """Return True if the device has enough memory for a call of `size` bytes."""
        return self._worker.call(Service.fits)(size)

    def wake(self) -> None:
        """Raise a GPU's clocks, which fall while a run waits for a build or a new process."""
        if not self._on_cpu:
            self._worker.call(Service.heat)(100)

    def settle(self) -> Reading:
        """Bring the device into the thermal window, and return what its sensors show."""
        reading = self._thermostat.settle(lambda: self._worker.call(Service.heat)(300))
        if reasons := ", ".join(reading["throttled"]):
            self._warn(f"The GPU was throttled ({reasons}), which can disturb the times.")
        return reading

    def warn_of_other_processes(self) -> None:
        if self._sensor.other_processes(self._worker.pids):
            self._warn("Another process is using the GPU, which can disturb the times.")

    def _time_on_device(
        self, targets: Sequence[Runnable], workloads: Sequence[Workload], rounds: int
    ) -> list[Rounds]:
        """Time calls with the device's clock, and check them against its memory bandwidth."""
        sizes = {workload.size for workload in workloads}
        max_rates = {size: _BANDWIDTH_MARGIN * self._bandwidth(size) for size in sizes}
        time_calls = self._worker.call(Service.time, steps=len(targets), is_timed=True)
        measured = time_calls(targets, workloads, rounds)
        times = [dict(zip(workloads, samples, strict=True)) for samples in measured]
        for target_times in times:
            for workload, samples in target_times.items():
                if reason := why_samples_impossible(
                    samples, workload.bytes, max_rates[workload.size]
                ):
                    raise VariantError("invalid_time", f"{workload.case.name}: {reason}")
        return times

    def write_speed(self, size: int) -> float:
        """Return the bytes per millisecond of the device's fastest plain write, measured once."""
        return self._bandwidth(size)

    def _measure_bandwidth(self, size: int) -> float:
        """Return the bytes per millisecond of a plain write of `size` bytes."""
        self.wake()
        bandwidth = self._worker.call(Service.bandwidth, is_timed=True)(size)
        if math.isinf(bandwidth):
            raise InfrastructureError("the device's timer gives only zeros")
        return bandwidth


def why_samples_impossible(samples: Sequence[float], size: int, bytes_per_ms: float) -> str | None:
    """Explain why `samples` cannot be the times of writing `size` bytes, or return None."""
    if impossible := [ms for ms in samples if not 0 < ms < math.inf]:
        return f"a launch was timed at {impossible[0]:g} ms"
    if (rate := size / statistics.median(samples)) > bytes_per_ms:
        return (
            f"the time implies {rate / 1e6:.0f} GB/s, and this device cannot write more than "
            f"{bytes_per_ms / 1e6:.0f} GB/s"
        )
    return None
