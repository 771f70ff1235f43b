"""The base of a comparison in a worker of its own, for two sides that may not share a runtime.

The change's worker starts it. Its output is copied over, so that one piece of code compares both.
Nothing is timed here.
"""

import math
from collections.abc import Callable
from ctypes import c_void_p
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from ..checks.calls import GUARD_BYTES, prepare
from ..device.driver import Driver
from ..device.library import DeviceError, Instance, Layout, RemoteRuntime, Runnable, load
from ..model.workload import Case, Request
from ..platforms.device import Device
from .process import KilledFromOutside, Process

if TYPE_CHECKING:
    from ..checks.behaviour import Observations
    from .service import Service

P = ParamSpec("P")
T = TypeVar("T")


class RemoteWorker:
    def __init__(self, place: RemoteRuntime, device: Device, flush_bytes: int) -> None:
        self._process = Process(dict(place.environment))
        self._exchange(None, (place.driver, device, flush_bytes))

    def call(self, method: Callable[Concatenate["Service", P], T]) -> Callable[P, T]:
        """The time limit is that of the request which this worker is serving."""

        def call(*arguments: P.args, **_: P.kwargs) -> T:
            return cast("T", self._exchange(method, arguments))

        return call

    def _exchange(self, method: object, arguments: tuple[Any, ...]) -> Any:
        try:
            return self._process.exchange(method, arguments, math.inf)
        except KilledFromOutside as error:
            raise DeviceError(str(error)) from error


def there(target: Runnable) -> Runnable:
    """As its own worker knows it."""
    return replace(target, remote=None)


class RemoteSide:
    """A `Side` of a comparison. Its distributions cannot be given words."""

    can_shape = False

    def __init__(self, worker: RemoteWorker, driver: Driver, target: Runnable) -> None:
        self.target, self._worker, self._driver = there(target), worker, driver

    def create(self, seed: int, offset: int) -> Instance:
        return RemoteInstance(self._worker, self._driver, self.target, seed, offset)

    def behaviour(self, case: Case) -> "Observations":
        return self._worker.call(_behaviour)(self.target, case)


class RemoteInstance(Instance):
    """A generator in the other worker. It has only what a comparison asks of one."""

    def __init__(
        self, worker: RemoteWorker, driver: Driver, target: Runnable, seed: int, offset: int
    ) -> None:
        self._worker, self._driver = worker, driver
        self._own = target, worker.call(_create)(target, seed, offset)

    @property
    def takes_offset(self) -> bool:
        return bool(self._worker.call(_use)(*self._own, "takes_offset"))

    def set_dimensions(self, count: int) -> None:
        self._worker.call(_use)(*self._own, "set_dimensions", count)

    def layout(self, request: Request) -> Layout:
        return cast("Layout", self._worker.call(_use)(*self._own, "layout", request))

    def generate(self, request: Request, address: int, count: int) -> None:
        shift = (
            address - self._driver.buffer("first", 0) - GUARD_BYTES
        ) // request.case.value_bytes
        self._driver.copy_in(address, self._worker.call(_draw)(*self._own, request, count, shift))

    def close(self) -> None:
        self._worker.call(_use)(*self._own, "close")


# What follows runs in the other worker.


def _behaviour(service: "Service", target: Runnable, case: Case) -> "Observations":
    return service.side(target).behaviour(case)


def _create(service: "Service", target: Runnable, seed: int, offset: int) -> int:
    return target.create(seed, offset).handle.value or 0


def _use(
    service: "Service", target: Runnable, handle: int, name: str, *arguments: object
) -> object:
    found = getattr(Instance(load(target.library), c_void_p(handle)), name)
    return found(*arguments) if callable(found) else found


def _draw(
    service: "Service", target: Runnable, handle: int, request: Request, count: int, shift: int
) -> NDArray[np.generic]:
    """Into a buffer with the same fill and the same alignment as the one that it is copied to."""
    output = prepare(service.driver, request, count, shift).first
    Instance(load(target.library), c_void_p(handle)).generate(request, output, count)
    service.driver.synchronize()
    return service.driver.copy_back(output, request.case, count)
