"""The check that two builds, the base and the change, give the same bytes call after call.

`SameOutput` runs both at once, and finds the first difference. `OutputDigest` runs one alone, so
that the base need not run again for the next change.
"""

import hashlib
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ..device.driver import FIRST_POISON, SECOND_POISON, Driver, Tally
from ..model.result import Check
from ..model.workload import Case
from . import structure
from .behaviour import Side, different_behaviour
from .calls import BYTES, Calls, Sample, Scope, compare
from .series import BASE, CHANGE, Call, CallSeries, Start, buffer_of
from .verdicts import apply_known_issues, exact


class OutputDigest(CallSeries):
    """Sums up all that `SameOutput` would compare of one side.

    The two sides' buffers have different poisons, so their digests differ if a value is unwritten.
    """

    def __init__(self, driver: Driver, side: Side, scope: Scope, *, is_base: bool) -> None:
        self._key = BASE if is_base else CHANGE
        super().__init__(driver, {self._key: side}, scope)
        self._digest = hashlib.sha256()

    def of(self, case: Case, calls: Calls) -> str | None:
        """Return the digest of one case, or None if the side fails it whatever the other does."""
        self._digest = hashlib.sha256()
        return None if self._first_failure(case, calls) else self._digest.hexdigest()

    def _inspect_behaviour(self, case: Case) -> None:
        observations = self._sides[self._key].behaviour(case)
        self._digest.update(repr(replace(observations, results={})).encode())
        for action, result in observations.results.items():
            self._digest.update(action.encode())
            self._digest.update(result.encode() if isinstance(result, str) else result.tobytes())

    def _inspect_output(self, sample: Sample, where: str, skipped: int = 0) -> None:
        self._digest.update(where.encode())
        address = buffer_of(self._key, sample)
        self._digest.update(self._driver.copy_back(address, BYTES, sample.size).data)

    def _inspect_first_words(self, start: Start, sample: Sample) -> None:
        """Ignore these words. They are drawn so that the later calls are those of `SameOutput`."""


class SameOutput(CallSeries):
    """Compares the output of the change with that of the base."""

    def __init__(self, driver: Driver, base: Side, change: Side, scope: Scope) -> None:
        super().__init__(driver, {BASE: base, CHANGE: change}, scope)
        # If two generators did not begin equal, creating them again would not make them equal.
        self._began_unequal: set[Start] = set()

    def first_difference(self, case: Case, calls: Calls) -> Check | None:
        """Return the first difference between the two sides in this case, or None."""
        difference = self._first_failure(case, calls)
        if difference is None:
            return None
        return apply_known_issues([difference], self._target, case)[0]

    def _inspect_behaviour(self, case: Case) -> Check | None:
        return different_behaviour(*(side.behaviour(case) for side in self._sides.values()))

    def _inspect_output(self, sample: Sample, where: str, skipped: int = 0) -> Check | None:
        case = sample.request.case
        different, unwritten, _, _ = self._driver.compare(
            sample.first, sample.second, sample.count, case.value_bytes, 0
        )
        if different.total:
            base = self._driver.copy_back(sample.first, case, sample.count)
            change = self._driver.copy_back(sample.second, case, sample.count)
            seen = f"in {where}: {_describe(base, change, different, skipped)}"
            return exact("same_output", different.total, seen, "the same bytes as the base")
        if unwritten.total:
            seen = f"in {where}: neither side writes element {skipped + unwritten.first}"
            return structure.written(unwritten.total, seen)
        return None

    def _run_series(self, start: Start, case: Case, calls: Sequence[Call]) -> Check | None:
        difference = super()._run_series(start, case, calls)
        # If the states have diverged, the next case needs a new pair.
        may_have_diverged = difference and start not in self._began_unequal
        if may_have_diverged and compare(self._driver, self._next_words(start)).different.total:
            self._destroy(start)
        return difference

    def _inspect_first_words(self, start: Start, sample: Sample) -> None:
        if compare(self._driver, sample).different.total:
            self._began_unequal.add(start)


def _describe(
    base: NDArray[np.generic], change: NDArray[np.generic], different: Tally, start: int
) -> str:
    """Say how two outputs differ. `start` is the index of their first value within the call."""
    differs = base.view(f"u{base.itemsize}") != change.view(f"u{base.itemsize}")
    old = _first_value(base[differs], FIRST_POISON)
    new = _first_value(change[differs], SECOND_POISON)
    text = (
        f"element {start + different.first} is {old} in the base and {new} in the change; "
        f"{different.total} of {len(base)} values differ"
    )
    if base.dtype.kind != "f":
        return text
    distance = int(units_in_last_place(base, change).max())
    return f"{text}, by up to {distance} {'units' if distance > 1 else 'unit'} in the last place"


def _first_value(values: NDArray[np.generic], poison: int) -> str:
    """Return the first value as text, or "not written" if it still holds the poison.

    A narrow value can equal the poison by chance, but then few of the other values do.
    """
    is_poison = (values.view(np.uint8).reshape(len(values), -1) == poison).all(axis=1)
    is_unwritten = is_poison[0] and is_poison.mean() > 10 * 256.0**-values.itemsize
    return "not written" if is_unwritten else str(values[0])


def units_in_last_place(one: NDArray[np.generic], other: NDArray[np.generic]) -> NDArray[np.uint64]:
    """Return the distance of each pair of reals in representable steps. -0 and +0 are 1 apart."""
    first, second = _ordered_bits(one), _ordered_bits(other)
    return np.asarray(np.maximum(first, second) - np.minimum(first, second), np.uint64)


def _ordered_bits(reals: NDArray[np.generic]) -> NDArray[np.uint64]:
    """Map reals to integers that have the same order, with no gaps between neighbours."""
    bits = reals.view(f"u{reals.itemsize}")
    sign = bits.dtype.type(1 << (8 * reals.itemsize - 1))
    return np.where(bits & sign, ~bits, bits | sign).astype(np.uint64)
