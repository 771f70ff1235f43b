"""The client through which a run uses its worker process.

A crash or a hang fails one request. The next request gets a new process.
"""

import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import CancelledError
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar, cast

from ..device.library import RemoteRuntime
from ..model.arch import ON_HOST
from ..model.errors import InfrastructureError, TuneError
from ..platforms.device import Device, device_lock
from .process import Call, KilledFromOutside, Process, VariantError
from .service import Service

P = ParamSpec("P")
T = TypeVar("T")

_MIB = 2**20
_START_SECONDS = 300
# Each attempt waits this long first. Only an infrastructure error leads to another attempt.
_SECONDS_BEFORE_ATTEMPT = (0, 0.5, 2)
# With less free device memory than this, a failed launch is blamed on another process.
_MIN_FREE_BYTES = 1024 * _MIB
# HIP does not report AMD's Infinity Cache, so assume the largest one.
_AMD_FLUSH_BYTES = 256 * _MIB


def flush_bytes(device: Device) -> int:
    """Return how many bytes to write before a large timed call, to evict its data from cache."""
    if device.platform in ON_HOST:
        # A server's last-level cache is shared with cores that this process cannot use, and
        # flushing all of it would take longer than the call.
        return min(max(device.cache_bytes, 8 * _MIB), 32 * _MIB)
    minimum = _AMD_FLUSH_BYTES if device.platform == "amd" else 32 * _MIB
    return max(minimum, 2 * device.cache_bytes)


class Worker:
    """A worker process that is started on demand, and replaced after any failure."""

    def __init__(
        self,
        device: Device,
        driver: Callable[[], Path],
        timeout: float,
        on_wait: Callable[[str], None] = print,
        environment: Mapping[str, str] | None = None,
        *,
        keeps_spare: bool = True,
    ) -> None:
        """Set up the client without starting a process.

        `driver` waits for the driver's build and returns its path. `on_wait` receives a message
        if another process holds the device's lock. With `keeps_spare`, the next process makes its
        imports while the current one works.
        """
        self._device = device
        self._driver = driver
        self._timeout = timeout
        self._on_wait = on_wait
        self._environment = environment or {}
        self._keeps_spare = keeps_spare
        self._is_cancelled = False
        self._may_hold_generators = False
        self.seconds_waited = 0.0  # This counts the waits for other runs that use the device.
        self._process: Process | None = None
        # In these three, a runtime of None stands for the run's own HIP runtime.
        self._spare_processes: dict[RemoteRuntime | None, Process] = {}
        self._requested_runtime: RemoteRuntime | None = None
        self._current_runtime: RemoteRuntime | None = None

    @property
    def pids(self) -> list[int]:
        """Return the process ids of the running worker and of its children."""
        if self._process is None:
            return []
        return [self._process.pid, *(child.pid for child in self._process.children())]

    def prepare(self) -> None:
        """Start a spare process, which imports its modules but does not yet open the device."""
        # On the CPU, those imports would disturb the timings.
        if self._device.platform != "cpu" and self._current_runtime not in self._spare_processes:
            self._spare_processes[self._current_runtime] = self._new_process(is_spare=True)

    @contextmanager
    def on_runtime(self, runtime: RemoteRuntime | None) -> Iterator[None]:
        """Send the requests made within this context to a process that uses `runtime`."""
        self._requested_runtime = runtime
        try:
            yield
        finally:
            self._requested_runtime = None

    def call(
        self,
        method: Callable[Concatenate[Service, P], T],
        *,
        steps: int = 1,
        is_timed: bool = False,
    ) -> Callable[P, T]:
        """Return a function that runs a method of `Service` in the worker.

        The call may take `steps` times the time limit. A timed call locks the device exclusively.
        """

        def call_in_worker(*arguments: P.args, **keywords: P.kwargs) -> T:
            call = Call(method, arguments, keywords)
            self._may_hold_generators = True
            return cast("T", self._ask_with_retries(call, self._timeout * steps, is_timed))

        return call_in_worker

    def reset(self) -> None:
        """Destroy the worker's generators, so that the next request starts from new ones."""
        if self._process and self._may_hold_generators:
            self.call(Service.reset)()
            self._may_hold_generators = False

    def restart(self) -> None:
        """End the current process. The next request starts a new one."""
        if self._process:
            self._process.close()
        self._process = None

    def cancel(self) -> None:
        """Make a request that another thread is waiting for, and every later one, fail at once."""
        self._is_cancelled = True
        if process := self._process:
            process.kill()

    def close(self) -> None:
        """End the current process and the spare ones."""
        self.restart()
        while self._spare_processes:
            _, spare = self._spare_processes.popitem()
            spare.close()

    def _running_process(self) -> Process:
        """Return a process that uses the requested runtime, starting one if necessary."""
        if self._current_runtime != self._requested_runtime:
            self.restart()
            self._current_runtime = self._requested_runtime
        if self._process is None:
            spare = self._spare_processes.pop(self._current_runtime, None)
            self._process = spare or self._new_process()
            if self._keeps_spare:
                self.prepare()
        return self._process

    def _new_process(self, *, is_spare: bool = False) -> Process:
        runtime = self._current_runtime
        environment = dict(runtime.environment) if runtime else self._environment
        return Process(environment, is_spare=is_spare)

    def _ask_with_retries(self, call: Call, timeout: float, is_timed: bool) -> Any:
        """Run `call` under the device's lock, and retry it after an infrastructure error."""
        # Wait for the driver before taking the lock, because its build may need that lock.
        driver = self._requested_runtime.driver if self._requested_runtime else self._driver()
        for pause in _SECONDS_BEFORE_ATTEMPT:
            if self._is_cancelled:
                raise CancelledError
            time.sleep(pause)
            self._running_process().wait_for_imports(_START_SECONDS)
            wait_start = time.perf_counter()
            with device_lock(self._device, self._on_wait, shared=not is_timed):
                self.seconds_waited += time.perf_counter() - wait_start
                try:
                    return self._ask(driver, call, timeout)
                except KilledFromOutside as error:
                    cause = str(error)
                except VariantError as error:
                    if error.status != "launch_error" or not self._is_memory_taken(driver):
                        raise
                    cause = f"another process was using the memory of {self._device.name} ({error})"
        raise InfrastructureError(f"{len(_SECONDS_BEFORE_ATTEMPT)} times in a row, {cause}")

    def _is_memory_taken(self, driver: Path) -> bool:
        """Return whether other processes have left too little device memory.

        The failed worker has ended and freed its own memory, so a new one sees only theirs.
        """
        try:
            return not self._ask(driver, Call(Service.fits, (_MIN_FREE_BYTES,)), self._timeout)
        except (TuneError, KilledFromOutside):  # There is not even enough for a worker to start.
            return True

    def _ask(self, driver: Path, call: Call, timeout: float) -> Any:
        """Run `call` once, and end the process if anything goes wrong."""
        try:
            process = self._running_process()
            if not process.has_answered:
                self._open_device(process, driver)
            return process.exchange(call, timeout)
        except BaseException:
            # A GPU's errors are sticky, and after an interrupt the next answer would be this one's.
            self.restart()
            raise

    def _open_device(self, process: Process, driver: Path) -> None:
        """Make a new process create its `Service`, which opens the device."""
        create_service = Call(Service, (driver, self._device, flush_bytes(self._device)))
        try:
            process.exchange(create_service, _START_SECONDS)
        except VariantError as error:
            raise TuneError(f"the worker cannot start on {self._device.name}: {error}") from error
