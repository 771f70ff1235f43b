"""A device's temperature, clocks and other users. No failure of a sensor reaches the caller."""

import contextlib
import os
import time
from collections.abc import Callable, Collection
from dataclasses import replace
from pathlib import Path
from typing import Protocol, TypeVar

from ..model.result import Reading
from .device import Device
from .probes import Probe
from .probes.amd_smi import AmdSmi
from .probes.amd_sysfs import AmdSysfs
from .probes.nvml import Nvml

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
    name: str

    def read(self) -> Reading: ...

    def other_processes(self, ours: Collection[int]) -> list[int]:
        """The ids of processes that use the device. `ours` are those of ours that do."""


class NullSensor:
    """Reads nothing. `expected` says whether a device of this kind should have had a sensor."""

    name = "none"

    def __init__(self, *, expected: bool) -> None:
        self.expected = expected

    def read(self) -> Reading:
        return Reading(time=time.time(), celsius=None, core_mhz=None, memory_mhz=None, throttled=[])

    def other_processes(self, ours: Collection[int]) -> list[int]:
        return []


class GpuSensor:
    """Caches a probe's answers, and turns its failures into missing values."""

    def __init__(self, probe: Probe, clock: Callable[[], float] = time.monotonic) -> None:
        self.name = probe.name
        self._probe = probe
        self._clock = clock
        self._latest = self._sample()
        self._latest_at = clock()

    def read(self) -> Reading:
        if self._clock() - self._latest_at >= _FRESH_SECONDS:
            self._latest = self._sample()
            self._latest_at = self._clock()
        return {**self._latest, "throttled": list(self._latest["throttled"])}

    def other_processes(self, ours: Collection[int]) -> list[int]:
        listed = _attempt(self._probe.processes) or []
        others = sorted(pid for pid in listed if pid not in ours and pid != os.getpid())
        if _in_container():
            # Drivers list the host's ids, so ours look like strangers. Count them off, from the
            # highest id down, as they are likely to be the youngest. This process runs no
            # kernel, so it is not listed, and counting it off would hide a neighbour.
            disguised = sum(pid not in listed for pid in ours if pid != os.getpid())
            return others[: max(len(others) - disguised, 0)]
        return others

    def _sample(self) -> Reading:
        return Reading(
            time=time.time(),
            celsius=_attempt(self._probe.celsius),
            core_mhz=_attempt(self._probe.core_mhz),
            memory_mhz=_attempt(self._probe.memory_mhz),
            throttled=_attempt(self._probe.throttled) or [],
        )


def open_sensor(device: Device) -> Sensor:
    """The first sensor that gives the device's temperature, else one that gives anything."""
    device = replace(device, pci_address=device.pci_address.lower())
    without_temperature: list[Sensor] = []
    for open_probe in _PROBES.get(device.platform, ()):
        # Vendors' modules fail in many ways, on import too, where a driver or library is missing.
        with contextlib.suppress(Exception):
            sensor = GpuSensor(open_probe(device))
            if sensor.read()["celsius"] is not None:
                return sensor
            without_temperature.append(sensor)
    return next(iter(without_temperature), NullSensor(expected=device.platform != "cpu"))


def _attempt(query: Callable[[], T]) -> T | None:
    """Virtual machines and containers refuse single queries; that must not cost the others."""
    try:
        return query()
    except Exception:
        return None


def _in_container() -> bool:
    try:
        return Path("/proc/self/ns/pid").stat().st_ino != _HOST_PID_NAMESPACE
    except OSError:
        return True
