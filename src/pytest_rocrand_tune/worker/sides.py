"""The part of a worker's service that runs the sides of a comparison in its own process."""

from ctypes import c_void_p
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from ..checks.calls import Calls, Scope, prepare
from ..device.driver import Driver
from ..device.library import Instance, Layout, Runnable, load
from ..device.line_counts import Regions, regions_run
from ..model.errors import TuneError
from ..model.footprint import Footprint
from ..model.result import Check
from ..model.workload import Case, Request
from ..platforms.device import Device

# These modules import SciPy, which a worker that only times calls should not wait for.
if TYPE_CHECKING:
    from ..checks.behaviour import Observations, Side
    from ..checks.same import OutputDigest, SameOutput


class SideService:
    """Runs and compares builds in this process. The base's own worker needs no more than this."""

    def __init__(self, driver: Path, device: Device, flush_bytes: int) -> None:
        self.driver = Driver(driver, device.index, flush_bytes)
        self._sides: dict[Runnable, Side] = {}
        self._same_output: SameOutput | None = None
        self._digests: OutputDigest | None = None

    def side(self, target: Runnable) -> "Side":
        """Return `target` as one side of a comparison."""
        from ..checks.behaviour import LocalSide

        if target not in self._sides:
            self._sides[target] = LocalSide(self.driver, target)
        return self._sides[target]

    def same(
        self, base: Runnable, change: Runnable, case: Case, calls: Calls, scope: Scope
    ) -> Check | None:
        """Return the first difference between two builds in one case, or None.

        Call `reset` before the first case of another pair of builds.
        """
        from ..checks.same import SameOutput

        if self._same_output is None:
            self._same_output = SameOutput(self.driver, self.side(base), self.side(change), scope)
        return self._same_output.first_difference(case, calls)

    def digest(
        self, target: Runnable, case: Case, calls: Calls, scope: Scope, *, is_base: bool
    ) -> str | None:
        """Return the digest of one side's output in one case, or None if it fails by itself.

        Call `reset` before the first case of another build.
        """
        from ..checks.same import OutputDigest

        if self._digests is None:
            self._digests = OutputDigest(self.driver, self.side(target), scope, is_base=is_base)
        return self._digests.of(case, calls)

    def footprint(self, target: Runnable) -> Footprint:
        """Return the layout of a build's state, or the memory that its generators hold."""
        return self.side(target).footprint()

    def regions_run(self, target: Runnable, clang: str) -> Regions | str:
        """Return the code of a build with counters that has run here, or why that is unknown."""
        try:
            return regions_run(target.library, clang)
        except TuneError as error:
            return str(error)

    def reset(self) -> None:
        """Destroy every generator, so that the next request starts from new ones."""
        for series in (self._same_output, self._digests):
            if series:
                series.close()
        self._same_output = self._digests = None
        self._sides.clear()

    # The remaining methods let another worker use a generator in this process, through `remote`.

    def behaviour(self, target: Runnable, case: Case) -> "Observations":
        """Return what the interface of `target` does in one case, apart from filling buffers."""
        return self.side(target).behaviour(case)

    def create(self, target: Runnable, seed: int, offset: int) -> int:
        """Create a generator, and return the handle that the methods below take."""
        return target.create(seed, offset).handle.value or 0

    def takes_offset(self, target: Runnable, handle: int) -> bool:
        return _instance(target, handle).takes_offset

    def set_dimensions(self, target: Runnable, handle: int, count: int) -> None:
        _instance(target, handle).set_dimensions(count)

    def layout(self, target: Runnable, handle: int, request: Request) -> Layout:
        return _instance(target, handle).layout(request)

    def generate(
        self, target: Runnable, handle: int, request: Request, count: int, shift: int
    ) -> NDArray[np.generic]:
        """Generate `count` values, `shift` values into a poisoned buffer, and return them.

        The buffer thus has the same contents and alignment as the caller's, which receives them.
        """
        output = prepare(self.driver, request, count, shift).first
        _instance(target, handle).generate(request, output, count)
        self.driver.synchronize()
        return self.driver.copy_back(output, request.case, count)

    def destroy(self, target: Runnable, handle: int) -> None:
        _instance(target, handle).close()


def _instance(target: Runnable, handle: int) -> Instance:
    return Instance(load(target.library), c_void_p(handle))
