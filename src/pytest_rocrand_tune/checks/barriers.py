"""The check for missing barriers, which needs the emulator.

The emulator runs a block's threads one after another between two barriers. If the output changes
when it runs them in the reverse order, they race on a GPU.
"""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager

from ..device.driver import Driver
from ..device.library import Runnable, load
from ..model.result import Check
from ..model.workload import Case, Request
from .calls import (
    Scope,
    Twins,
    at_lambda,
    battery_requests,
    compare,
    derive_seed,
    prepare,
    whole_rounds,
)
from .verdicts import exact

_EXPECTED = "the same values in whatever order a block's threads run"
# Past the whole rounds, these values leave a partial block and a partial vector.
_EXTRA_VALUES = 35


class Barriers:
    """The suite that compares a generator with a twin whose threads run in the reverse order."""

    def __init__(self, driver: Driver, target: Runnable, scope: Scope | None = None) -> None:
        self._driver, self._target = driver, target
        self._twins: Twins | None = None

    def run(self, case: Case) -> list[Check]:
        """Run the suite's check for one case."""
        for request in battery_requests(case):
            check = self._check_request(request)
            if check["verdict"] == "fail":
                self.close()  # The twins may no longer be in the same state.
                break
        return [check]

    def close(self) -> None:
        """Destroy the twins. The next case creates new ones."""
        if self._twins:
            self._twins.close()
        self._twins = None

    def _open(self) -> Twins:
        if self._twins is None:
            first = self._target.create(derive_seed(0, "barriers"))
            with self._reversed_threads():  # The kernels that seed have barriers too.
                second = self._target.create(derive_seed(0, "barriers"))
            self._twins = Twins(self._driver, first, second)
        return self._twins

    def _check_request(self, request: Request) -> Check:
        twins = self._open()
        count = whole_rounds(request, twins.layout(request).round_bytes, 3) + _EXTRA_VALUES
        sample = prepare(self._driver, request, count, shift=1)
        twins.first.generate(request, sample.first, count)
        with self._reversed_threads():
            twins.second.generate(request, sample.second, count)
        different = compare(self._driver, sample).different
        seen = (
            f"{different.total} of {count} values{at_lambda(request)} change when each block's "
            f"threads run in the reverse order, first element {different.first}. A barrier is "
            "probably missing"
        )
        return exact("barrier", different.total, seen, _EXPECTED)

    @contextmanager
    def _reversed_threads(self) -> Iterator[None]:
        """Make the kernels that are launched in this context run their threads in reverse."""
        is_reversed = ctypes.c_bool.in_dll(load(self._target.library), "tune_reverses_threads")
        is_reversed.value = True
        try:
            yield
        finally:
            is_reversed.value = False
