"""Proxies for the base of a comparison, when it needs another HIP runtime than the change.

One process cannot load two runtimes, so the change's worker starts a second worker for the base.
The base's output is copied over, so that the same code compares both sides. Nothing is timed here.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, TypeVar, cast

from ..checks.calls import GUARD_BYTES
from ..device.driver import Driver
from ..device.library import DeviceError, Instance, Layout, RemoteRuntime, Runnable
from ..model.footprint import Footprint
from ..model.workload import Case, Request
from ..platforms.device import Device
from .process import Call, KilledFromOutside, Process
from .sides import SideService

# This module imports SciPy, which a worker that only times calls should not wait for.
if TYPE_CHECKING:
    from ..checks.behaviour import Observations

P = ParamSpec("P")
T = TypeVar("T")


class RemoteWorker:
    """The base's worker process, as the change's worker sees it."""

    def __init__(self, runtime: RemoteRuntime, device: Device, flush_bytes: int) -> None:
        self.process = Process(dict(runtime.environment))
        self._exchange(Call(SideService, (runtime.driver, device, flush_bytes)))

    def call(self, method: Callable[Concatenate[SideService, P], T]) -> Callable[P, T]:
        """Return a function that runs a method of `SideService` in the base's worker.

        It needs no time limit, because the request that the change's worker is serving has one.
        """

        def call_in_worker(*arguments: P.args, **keywords: P.kwargs) -> T:
            return cast("T", self._exchange(Call(method, arguments, keywords)))

        return call_in_worker

    def _exchange(self, call: Call) -> Any:
        try:
            return self.process.exchange(call, math.inf)
        except KilledFromOutside as error:
            raise DeviceError(str(error)) from error


def as_local(target: Runnable) -> Runnable:
    """Return a remote target as its own worker must see it, which is as a local one."""
    return replace(target, remote=None)


class RemoteSide:
    """A `Side` of a comparison that runs in the base's worker."""

    can_shape = False  # Chosen words cannot be put through its distributions.

    def __init__(self, worker: RemoteWorker, driver: Driver, target: Runnable) -> None:
        self.target = as_local(target)
        self._worker = worker
        self._driver = driver

    def create(self, seed: int, offset: int) -> Instance:
        return RemoteInstance(self._worker, self._driver, self.target, seed, offset)

    def behaviour(self, case: Case) -> "Observations":
        return self._worker.call(SideService.behaviour)(self.target, case)

    def footprint(self) -> Footprint:
        return self._worker.call(SideService.footprint)(self.target)


class RemoteInstance(Instance):
    """A generator in the base's worker. It has only the methods that a comparison uses."""

    def __init__(
        self, worker: RemoteWorker, driver: Driver, target: Runnable, seed: int, offset: int
    ) -> None:
        self._worker = worker
        self._driver = driver
        self._target = target
        self._handle = worker.call(SideService.create)(target, seed, offset)

    @property
    def takes_offset(self) -> bool:
        return self._worker.call(SideService.takes_offset)(self._target, self._handle)

    def set_dimensions(self, count: int) -> None:
        self._worker.call(SideService.set_dimensions)(self._target, self._handle, count)

    def layout(self, request: Request) -> Layout:
        return self._worker.call(SideService.layout)(self._target, self._handle, request)

    def generate(self, request: Request, address: int, count: int) -> None:
        """Generate in the base's worker, and copy the values to `address` in the buffer "first"."""
        unshifted_address = self._driver.buffer("first", 0) + GUARD_BYTES
        shift = (address - unshifted_address) // request.case.value_bytes
        generate = self._worker.call(SideService.generate)
        self._driver.copy_in(address, generate(self._target, self._handle, request, count, shift))

    def close(self) -> None:
        self._worker.call(SideService.destroy)(self._target, self._handle)
