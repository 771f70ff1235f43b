"""What the generators of a run share: the builder, the worker and the sensors."""

import os
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property

from ..build.builder import Builder, BuildError, parallel_builds
from ..errors import TuneError
from ..plan import Plan
from ..platforms.discovery import device_lock
from ..platforms.sensors import open_sensor
from ..platforms.thermal import Thermostat
from ..results.model import Reading
from ..worker.client import Worker
from .outcome import Progress

# A plain write is the yardstick; a kernel with a better pattern of stores may beat it a little.
_BANDWIDTH_MARGIN = 2


class Rig:
    def __init__(self, plan: Plan, progress: Progress, processes: int = 1) -> None:
        self.plan, self.progress = plan, progress
        self.warnings: list[str] = []
        jobs = parallel_builds(processes)
        self.builder = Builder(plan.toolchain, plan.sources, jobs, self._while_compiling)
        self._worker: Worker | None = None
        self._sensor = open_sensor(plan.device)
        self._thermostat = Thermostat(self._sensor, plan.window, self.warn)

    @property
    def worker(self) -> Worker:
        if self._worker is None:
            try:
                driver = self.builder.driver().result()
            except BuildError as error:
                raise TuneError(f"the driver does not build: {error}") from error
            self._worker = Worker(self.plan.device, driver, self.plan.timeout)
        return self._worker

    @cached_property
    def bandwidth_limit(self) -> float:
        """In bytes per millisecond."""
        self.wake()
        return _BANDWIDTH_MARGIN * self.worker.bandwidth(self.plan.size)

    def wake(self) -> None:
        """A GPU's clocks fall while a run waits for a build."""
        if not self.plan.on_cpu:
            self.worker.heat()

    def warn(self, text: str) -> None:
        """Said once, and recorded in the results of every generator that finishes after it."""
        if text not in self.warnings:
            self.warnings.append(text)
            self.progress.line(f"warning: {text}")

    def settle(self) -> Reading:
        """Bring the device into the thermal window, and say what state it is in."""
        reading = self._thermostat.settle(self.worker.heat)
        if reading["throttled"]:
            self.warn(f"The GPU was throttled at times ({', '.join(reading['throttled'])}).")
        return reading

    def look_for_neighbours(self) -> None:
        # Asking HIP for its devices makes this process one of the GPU's users.
        ours = self.worker.pids + [os.getpid()] * (self.plan.device.platform == "amd")
        if self._sensor.other_processes(ours):
            self.warn("Another process is using the GPU, which can disturb the times.")

    def close(self) -> None:
        if self._worker:
            self._worker.close()
        self.builder.close()

    def _while_compiling(self) -> AbstractContextManager[None]:
        return device_lock(self.plan.device, shared=True) if self.plan.on_cpu else nullcontext()
