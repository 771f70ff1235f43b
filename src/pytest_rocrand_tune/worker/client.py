"""The worker, from its parent's side. A crash or a hang costs one request and a new process."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar, cast

from ..device.library import RemoteRuntime
from ..model.arch import ON_HOST
from ..model.errors import InfrastructureError, TuneError
from ..platforms.device import Device, device_lock
from .process import KilledFromOutside, Process, VariantError
from .service import Service

P = ParamSpec("P")
T = TypeVar("T")

_START_SECONDS = 300
_PAUSES = (0, 0.5, 2)  # seconds before each try; only a fault of the machine gets another
_LEAST_FREE_BYTES = 2**30
# HIP does not report AMD's Infinity Cache, of which the largest has this size.
_AMD_FLUSH_BYTES = 256 * 2**20


def flush_bytes(device: Device) -> int:
    """How much to write before a large timed call so that the cache holds none of its data."""
    if device.platform in ON_HOST:
        # A server's cache is shared by cores that we do not have, and flushing it would take
        # longer than the launch.
        return min(max(device.cache_bytes, 2**23), 2**25)
    least = _AMD_FLUSH_BYTES if device.platform == "amd" else 2**25
    return max(least, 2 * device.cache_bytes)


class Worker:
    def __init__(
        self,
        device: Device,
        driver: Callable[[], Path],
        timeout: float,
        on_wait: Callable[[str], None] = print,
        environment: Mapping[str, str] | None = None,
    ) -> None:
        """`driver` waits for the driver's library."""
        self._device, self._driver, self._timeout = device, driver, timeout
        self._on_wait, self._environment = on_wait, environment or {}
        self._process: Process | None = None
        self._spares: dict[RemoteRuntime | None, Process] = {}
        self._wanted_place: RemoteRuntime | None = None
        self._place: RemoteRuntime | None = None  # of the process

    @property
    def pids(self) -> list[int]:
        return [x.pid for x in (self._process, *self._process.children())] if self._process else []

    def prepare(self) -> None:
        """Lets the next process make its imports now. It leaves the device alone until used."""
        # On the CPU it would disturb the times.
        if self._device.platform != "cpu" and self._place not in self._spares:
            self._spares[self._place] = self._new_process(is_ahead=True)

    @contextmanager
    def at(self, place: RemoteRuntime | None) -> Iterator[None]:
        """Meanwhile a process on that runtime takes the requests, instead of the run's own."""
        self._wanted_place = place
        try:
            yield
        finally:
            self._wanted_place = None

    def call(
        self,
        method: Callable[Concatenate[Service, P], T],
        *,
        steps: int = 1,
        is_timed: bool = False,
    ) -> Callable[P, T]:
        """A method of the process's Service. It may take the time limit of so many steps."""

        def call(*arguments: P.args, **_: P.kwargs) -> T:
            return cast("T", self._with_retries(method, arguments, self._timeout * steps, is_timed))

        return call

    def reset(self) -> None:
        """Drops every generator, so that the next request starts from fresh ones."""
        if self._process and self._process.has_answered:
            self.call(Service.reset)()

    def restart(self) -> None:
        """Ends the process. The next request gets a new one."""
        if self._process:
            self._process.close()
        self._process = None

    def close(self) -> None:
        self.restart()
        while self._spares:
            self._spares.popitem()[1].close()

    def _started(self) -> Process:
        if self._place != self._wanted_place:
            self.restart()
            self._place = self._wanted_place
        if self._process is None:
            self._process = self._spares.pop(self._place, None) or self._new_process()
            self.prepare()
        return self._process

    def _new_process(self, *, is_ahead: bool = False) -> Process:
        environment = dict(self._place.environment) if self._place else self._environment
        return Process(environment, is_ahead=is_ahead)

    def _with_retries(
        self, method: object, arguments: Sequence[Any], timeout: float, is_timed: bool
    ) -> Any:
        # Outside the lock, which its compiler may need.
        driver = self._wanted_place.driver if self._wanted_place else self._driver()
        for pause in _PAUSES:
            time.sleep(pause)
            self._started().wait_for_imports(_START_SECONDS)
            with device_lock(self._device, self._on_wait, shared=not is_timed):
                try:
                    return self._ask(driver, method, arguments, timeout)
                except KilledFromOutside as error:
                    fault = str(error)
                except VariantError as error:
                    if error.status != "launch_error" or not self._is_memory_taken(driver):
                        raise
                    fault = f"something else holds the memory of {self._device.name} ({error})"
        raise InfrastructureError(f"{len(_PAUSES)} times in a row, {fault}")

    def _is_memory_taken(self, driver: Path) -> bool:
        """The failed worker has freed its own, so a new one sees what others have left."""
        try:
            return not self._ask(driver, Service.fits, (_LEAST_FREE_BYTES,), self._timeout)
        except (TuneError, KilledFromOutside):  # it cannot even start any more
            return True

    def _ask(self, driver: Path, method: object, arguments: Sequence[Any], timeout: float) -> Any:
        try:
            if not (process := self._started()).has_answered:
                self._open(process, driver)
            return process.exchange(method, arguments, timeout)
        except BaseException:
            self.restart()  # a GPU's errors are sticky, and an interrupted exchange is out of step
            raise

    def _open(self, process: Process, driver: Path) -> None:
        opening = (driver, self._device, flush_bytes(self._device))
        try:
            process.exchange(Service, opening, _START_SECONDS)
        except VariantError as error:
            raise TuneError(f"the worker cannot start on {self._device.name}: {error}") from error
