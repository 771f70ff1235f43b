"""Monitors a device's temperature, clocks and other users, and keeps it in a temperature range."""

import contextlib
import math
import os
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol, TypeVar

from ..model.errors import TuneError
from ..model.result import Reading
from .device import Device
from .probes import AmdSmi, AmdSysfs, Nvml, Probe

T = TypeVar("T")

# The drivers refresh their figures about this often, and a query can take a millisecond.
_FRESH_SECONDS = 0.1

# Linux gives the host's namespace of process ids this fixed inode number.
_HOST_PID_NAMESPACE = 0xEFFFFFFC

_PROBES: dict[str, tuple[Callable[[Device], Probe], ...]] = {
    "amd": (AmdSmi, AmdSysfs),
    "nvidia": (Nvml,),
}


class Sensor(Protocol):
    """A source of readings about a device. Its methods never raise."""

    name: str
    reads_throttling: bool

    def read(self) -> Reading: ...

    def other_processes(self, ours: Collection[int]) -> list[int]:
        """Return the ids of the processes that use the device, other than `ours`."""


class NullSensor:
    """A sensor that reads nothing. `expected` is True if the device should have a real one."""

    name = "none"
    reads_throttling = False

    def __init__(self, *, expected: bool) -> None:
        self.expected = expected

    def read(self) -> Reading:
        return Reading(time=time.time(), celsius=None, core_mhz=None, memory_mhz=None, throttled=[])

    def other_processes(self, ours: Collection[int]) -> list[int]:
        return []


class GpuSensor:
    """A sensor that caches a probe's answers and turns its failures into missing values."""

    def __init__(self, probe: Probe, clock: Callable[[], float] = time.monotonic) -> None:
        self.name = probe.name
        self._probe = probe
        self._clock = clock
        self._latest = self._sample()
        self._latest_at = clock()

    def read(self) -> Reading:
        """Return a copy of the latest reading, after refreshing it if it is stale."""
        if self._clock() - self._latest_at >= _FRESH_SECONDS:
            self._latest = self._sample()
            self._latest_at = self._clock()
        return {**self._latest, "throttled": list(self._latest["throttled"])}

    def other_processes(self, ours: Collection[int]) -> list[int]:
        listed = _attempt(self._probe.processes) or []
        others = sorted(pid for pid in listed if pid not in ours and pid != os.getpid())
        if _in_container():
            # Drivers list the host's process ids, so our own workers look like other users. Drop
            # one id for each, highest first, because ours are probably the newest. This process
            # runs no kernel and is not listed, so dropping an id for it would hide another user.
            unrecognised = sum(pid not in listed for pid in ours if pid != os.getpid())
            return others[: max(len(others) - unrecognised, 0)]
        return others

    def _sample(self) -> Reading:
        reasons = _attempt(self._probe.throttled)
        self.reads_throttling = reasons is not None
        return Reading(
            time=time.time(),
            celsius=_attempt(self._probe.celsius),
            core_mhz=_attempt(self._probe.core_mhz),
            memory_mhz=_attempt(self._probe.memory_mhz),
            throttled=reasons or [],
        )


def open_sensor(device: Device) -> Sensor:
    """Return the first sensor that reads the device's temperature, or else any that opens."""
    device = replace(device, pci_address=device.pci_address.lower())
    without_temperature: list[Sensor] = []
    for open_probe in _PROBES.get(device.platform, ()):
        # Vendors' modules fail in many ways, on import too, where a driver or library is missing.
        with contextlib.suppress(Exception):
            sensor = GpuSensor(open_probe(device))
            if sensor.read()["celsius"] is not None:
                return sensor
            without_temperature.append(sensor)
    if without_temperature:
        return without_temperature[0]
    return NullSensor(expected=device.platform in _PROBES)


def _attempt(query: Callable[[], T]) -> T | None:
    """Return a query's result, or None if it fails.

    Virtual machines and containers refuse individual queries, and the others must still be made.
    """
    try:
        return query()
    except Exception:
        return None


def _in_container() -> bool:
    """Return True if this process may see other process ids than the host's driver does."""
    try:
        return Path("/proc/self/ns/pid").stat().st_ino != _HOST_PID_NAMESPACE
    except OSError:
        return True


_COOLING_POLL_SECONDS = 0.25


@dataclass(frozen=True)
class TemperatureWindow:
    """The temperature range for measuring, and how long to wait for the device to reach it."""

    min_celsius: float | None
    max_celsius: float | None
    max_warming_seconds: float
    max_cooling_seconds: float

    def __post_init__(self) -> None:
        low, high = self.min_celsius, self.max_celsius
        for option, celsius in (("--min-gpu-temp", low), ("--max-gpu-temp", high)):
            if celsius is not None and not math.isfinite(celsius):
                raise TuneError(f"{option} must be a number of degrees Celsius, not {celsius}.")
        if low is not None and high is not None and low > high:
            raise TuneError(f"--min-gpu-temp ({low:g}) is above --max-gpu-temp ({high:g}).")
        for option, seconds in (
            ("--max-warming-secs", self.max_warming_seconds),
            ("--max-cooling-secs", self.max_cooling_seconds),
        ):
            if not 0 <= seconds < math.inf:
                raise TuneError(f"{option} must be 0 or more seconds, not {seconds:g}.")


class Thermostat:
    """Brings a device into its temperature range before a measurement.

    A bound that was once out of reach is dropped, because waiting for it again would waste minutes.
    """

    def __init__(
        self,
        sensor: Sensor,
        window: TemperatureWindow,
        warn: Callable[[str], None],
        *,
        clock: Callable[[], float] = time.monotonic,
        sleep: Callable[[float], None] = time.sleep,
    ) -> None:
        self._sensor = sensor
        self._window = window
        self._warn = warn
        self._clock = clock
        self._sleep = sleep
        self._min = -math.inf if window.min_celsius is None else window.min_celsius
        self._max = math.inf if window.max_celsius is None else window.max_celsius
        # Nobody expects the default maximum to apply to a CPU.
        on_cpu = isinstance(sensor, NullSensor) and not sensor.expected
        self._report_missing_sensor = window.min_celsius is not None or not on_cpu
        self._report_unknown_throttling = not on_cpu

    def settle(self, heat: Callable[[], None]) -> Reading:
        """Warm the device with short calls of `heat`, or let it cool, until it is in range."""
        reading = self._sensor.read()
        reading = self._warm(reading, heat)
        reading = self._cool(reading)
        if reading["celsius"] is None and self._report_missing_sensor:
            self._report_missing_sensor = False
            self._warn("The device's temperature cannot be read, so no limit on it is applied.")
        if self._report_unknown_throttling and not self._sensor.reads_throttling:
            self._report_unknown_throttling = False
            self._warn("The GPU's throttling cannot be read, so it may affect timings unnoticed.")
        return reading

    def _warm(self, reading: Reading, heat: Callable[[], None]) -> Reading:
        """Run load until the minimum is reached or the time is up, and return the last reading."""
        seconds = self._window.max_warming_seconds
        deadline = self._clock() + seconds
        while (celsius := reading["celsius"]) is not None and celsius < self._min:
            if self._clock() >= deadline:
                self._warn(
                    f"The GPU was at {celsius:g} °C after {seconds:g} s of warming, below "
                    f"--min-gpu-temp={self._min:g}. Continuing without that minimum."
                )
                self._min = -math.inf
            else:
                heat()
                reading = self._sensor.read()
        return reading

    def _cool(self, reading: Reading) -> Reading:
        """Wait until the maximum is met or the time is up, and return the last reading."""
        seconds = self._window.max_cooling_seconds
        deadline = self._clock() + seconds
        while (celsius := reading["celsius"]) is not None and celsius > self._max:
            if self._clock() >= deadline:
                self._warn(
                    f"The GPU was at {celsius:g} °C after {seconds:g} s of cooling, above "
                    f"--max-gpu-temp={self._max:g}. Continuing without that maximum."
                )
                self._max = math.inf
            else:
                self._sleep(_COOLING_POLL_SECONDS)
                reading = self._sensor.read()
        return reading
