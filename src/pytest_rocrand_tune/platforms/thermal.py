"""Keeping a device in a window of temperatures, so that all configs meet the same clocks."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass

from ..model.errors import TuneError
from ..model.result import Reading
from .sensors import NullSensor, Sensor

_COOLING_POLL_SECONDS = 0.25


@dataclass(frozen=True)
class Window:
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
    """A bound that was once out of reach is dropped: waiting again would only cost minutes."""

    def __init__(
        self,
        sensor: Sensor,
        window: Window,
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

    def settle(self, heat: Callable[[], None]) -> Reading:
        """Warm the device with short calls of `heat`, or let it cool, until it is in the window."""
        reading = self._sensor.read()
        reading = self._warm(reading, heat)
        reading = self._cool(reading)
        if reading["celsius"] is None and self._report_missing_sensor:
            self._report_missing_sensor = False
            self._warn("The device's temperature cannot be read, so no thermal window is kept.")
        return reading

    def _warm(self, reading: Reading, heat: Callable[[], None]) -> Reading:
        seconds = self._window.max_warming_seconds
        deadline = self._clock() + seconds
        while (celsius := reading["celsius"]) is not None and celsius < self._min:
            if self._clock() >= deadline:
                self._warn(
                    f"The GPU was at {celsius:g} °C after {seconds:g} s of warming, below "
                    f"--min-gpu-temp={self._min:g}. Measuring goes on without that minimum."
                )
                self._min = -math.inf
            else:
                heat()
                reading = self._sensor.read()
        return reading

    def _cool(self, reading: Reading) -> Reading:
        seconds = self._window.max_cooling_seconds
        deadline = self._clock() + seconds
        while (celsius := reading["celsius"]) is not None and celsius > self._max:
            if self._clock() >= deadline:
                self._warn(
                    f"The GPU was at {celsius:g} °C after {seconds:g} s of cooling, above "
                    f"--max-gpu-temp={self._max:g}. Measuring goes on without that maximum."
                )
                self._max = math.inf
            else:
                self._sleep(_COOLING_POLL_SECONDS)
                reading = self._sensor.read()
        return reading
