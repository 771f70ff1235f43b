"""The check that two builds, the base and the change, give the same bytes call after call.

Seeding can take seconds, so a pair of generators serves all cases while their states stay equal.
"""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..device import library
from ..device.driver import FIRST_POISON, SECOND_POISON, Driver, Tally
from ..device.library import Instance
from ..model.arch import ON_HOST
from ..model.result import Check
from ..model.workload import Case, Request
from . import structure
from .answers import extreme_rows
from .behaviour import Side, different_behaviour
from .calls import (
    BYTES,
    GUARD_BYTES,
    Calls,
    Sample,
    Scope,
    Twins,
    at_lambda,
    battery_requests,
    compare,
    derive_seed,
    prepare,
    whole_rounds,
)
from .edges import SHORT_CALLS, has_wrong_partial_vectors
from .sobol_model import ALL_DIMENSIONS, POINT_OF_ALL_NUMBERS
from .verdicts import DEVICE_API, WRAPPER, apply_known_issues, exact, interface_of


class _Start(NamedTuple):
    """The seed and the offset with which a pair of generators is created."""

    seed: int
    offset: int = 0

    def __str__(self) -> str:
        return f"seed {self.seed} and offset {self.offset}" if self.offset else f"seed {self.seed}"


class _Call(NamedTuple):
    """A call that is made on both sides."""

    request: Request
    length: int
    shift: int = 0  # The buffer starts this many elements past an aligned address.


@dataclass(frozen=True)
class _Pair:
    """A generator of each side. The first twin is the base's."""

    twins: Twins
    began_equal: bool  # If they did not, creating them again would not make them equal.


# These are commonly used seeds, with an odd offset and with an offset whose calls pass 2^32.
_OTHER_STARTS = (_Start(0, 1001), _Start(42, 2**32 - 777))


class SameOutput:
    """Compares the output of the change with that of the base."""

    def __init__(self, driver: Driver, base: Side, change: Side, scope: Scope) -> None:
        self._driver, self._scope = driver, scope
        self._sides = base, change
        self._target = change.target
        self._generator = generator = change.target.generator
        self._interface = interface_of(change.target)
        self._native_request = Request(generator.native_case)
        self._seeds_slowly = change.target.platform in ON_HOST and generator.deviations.seeds_slowly
        # A 32-bit Sobol sequence ends at 2^32. Beyond that, rocRAND reads past its table.
        has_end = generator.quasi and generator.word_bits == 32
        self._max_offset = 2**31 - 777 if has_end else 2**64
        self._main_start = _Start(derive_seed(scope.seed))
        self._pairs: dict[_Start, _Pair] = {}

    def first_difference(self, case: Case, calls: Calls) -> Check | None:
        """Return the first difference between the two sides in this case, or None."""
        difference = next(filter(None, self._differences(case, calls)), None)
        if difference is None:
            return None
        return apply_known_issues([difference], self._target, case)[0]

    def close(self) -> None:
        """Destroy all generators."""
        for pair in self._pairs.values():
            pair.twins.close()
        self._pairs = {}

    def _differences(self, case: Case, calls: Calls) -> Iterator[Check | None]:
        """Compare the sides step by step, and yield a difference or None for each step."""
        base, change = self._sides
        if calls == "every kind":
            yield different_behaviour(base.behaviour(case), change.behaviour(case))
        # The wrapper only calls the C API, and those calls have just been compared. So one call is
        # enough for it, and even that is left out where seeding is slow.
        is_wrapper = self._interface == WRAPPER
        if case not in self._generator.cases or (is_wrapper and self._seeds_slowly):
            return
        twins = self._open(self._main_start)
        request = battery_requests(case)[0]
        if calls == "one" or is_wrapper:
            yield self._compare_series(self._main_start, case, [_rounds(twins, request, 2)])
            return

        all_series = {self._main_start: self._every_kind_of_call(twins, case)}
        for start in self._other_starts(twins):
            all_series[start] = [_long_odd_call(twins, request)] * 2
        for start, series in all_series.items():
            yield self._compare_series(start, case, series)
        if self._generator.quasi:
            yield from self._compare_dimensions(case)
        else:
            yield from self._compare_extreme_words(case)

    def _other_starts(self, twins: Twins) -> list[_Start]:
        if self._seeds_slowly:
            return []
        takes_offset = twins.first.takes_offset and twins.second.takes_offset
        max_offset = self._max_offset if takes_offset else 0
        return [_Start(seed, min(offset, max_offset)) for seed, offset in _OTHER_STARTS]

    def _every_kind_of_call(self, twins: Twins, case: Case) -> list[_Call]:
        requests = battery_requests(case)
        request = requests[0]
        timed = [workload for workload in self._scope.timed if workload.case == case]
        return [
            _rounds(twins, request, 1),
            *(_long_odd_call(twins, each_request) for each_request in requests),
            *(_Call(workload.request, workload.count) for workload in timed),
            *(_Call(request, length, shift) for length, shift in SHORT_CALLS),
            _Call(self._native_request, 101, 1),
            # If an earlier call left a wrong state, this call shows it before the next case does.
            _long_odd_call(twins, request),
        ]

    def _compare_series(self, start: _Start, case: Case, calls: Sequence[_Call]) -> Check | None:
        """Make a series of calls on one pair of generators, and return the first difference."""
        twins = self._open(start)
        for number, call in enumerate(calls, 1):
            sample = twins.draw(*call)
            if call.request.case != case:
                continue  # This call only advances the state. Its own item compares its output.
            where = f"{sample}{_parameters(call.request)} (call {number} of a series, {start})"
            difference = self._overrun(sample, where) or self._difference(sample, where, twins)
            if difference:
                # If the states have diverged, the next case needs a new pair.
                if self._pairs[start].began_equal and not self._have_equal_states(twins):
                    self._pairs.pop(start).twins.close()
                return difference
        return None

    def _difference(self, sample: Sample, where: str, twins: Twins | None = None) -> Check | None:
        """Compare a sample's two outputs. Pass `twins` if the outputs come from their kernels."""
        case = sample.request.case
        compared = sample
        if twins and has_wrong_partial_vectors(self._target):
            lane_bytes = twins.layout(sample.request).lane_bytes
            compared = sample.whole_vectors(lane_bytes // case.value_bytes)
        skipped = (compared.first - sample.first) // case.value_bytes
        different, unwritten, _, _ = self._driver.compare(
            compared.first, compared.second, compared.count, case.value_bytes, 0
        )
        if different.total:
            base = self._driver.copy_back(compared.first, case, compared.count)
            change = self._driver.copy_back(compared.second, case, compared.count)
            seen = f"in {where}: {_describe(base, change, different, skipped)}"
            return exact("same_output", different.total, seen, "the same bytes as the base")
        if unwritten.total:
            seen = f"in {where}: neither side writes element {skipped + unwritten.first}"
            return structure.written(unwritten.total, seen)
        return None

    def _overrun(self, sample: Sample, where: str) -> Check | None:
        """Return a failure if the change wrote outside its buffer.

        An overrun of the base does not count, because the change may be the fix for it.
        """
        damaged_bytes = 0
        for address in (sample.second - GUARD_BYTES, sample.second + sample.size):
            guard = self._driver.copy_back(address, BYTES, GUARD_BYTES)
            damaged_bytes += int(np.count_nonzero(guard != SECOND_POISON))
        if not damaged_bytes:
            return None
        seen = f"in {where}: the change writes {damaged_bytes} bytes outside the buffer"
        return structure.bounds(damaged_bytes, seen)

    def _compare_extreme_words(self, case: Case) -> Iterator[Check | None]:
        """Put the same extreme words through the distributions of both sides."""
        if not all(side.can_shape for side in self._sides):
            return
        rows = extreme_rows(*self._generator.word_range)
        words = self._driver.buffer("offsets", rows.nbytes)
        self._driver.copy_in(words, rows)
        for request in battery_requests(case):
            sample = prepare(self._driver, request, rows.nbytes // case.value_bytes)
            for side, output in zip(self._sides, (sample.first, sample.second), strict=True):
                library.shape(side.target.library, request, words, output, sample.count)
            where = f"the values from the lowest, highest and boundary words{_parameters(request)}"
            yield self._difference(sample, where)

    def _compare_dimensions(self, case: Case) -> Iterator[Check | None]:
        """Compare two Sobol generators in more than one dimension."""
        # Each entry is an offset, a number of dimensions, and the points in each of two calls.
        series = [(1001, 3, (9001, 255))]
        if case == self._generator.native_case:  # This uses every direction number of the table.
            series.append((POINT_OF_ALL_NUMBERS, ALL_DIMENSIONS, (1, 2)))
        for offset, dimensions, lengths in series:
            instances = [side.create(0, offset) for side in self._sides]
            with closing(Twins(self._driver, *instances)) as twins:
                for instance in instances:
                    instance.set_dimensions(dimensions)
                for points in lengths:
                    sample = twins.draw(battery_requests(case)[0], points * dimensions, 1)
                    where = f"{sample}, in {dimensions} dimensions and with the offset {offset}"
                    yield self._overrun(sample, where) or self._difference(sample, where)

    def _open(self, start: _Start) -> Twins:
        """Return the pair of generators for this start, and create it if there is none."""

        def create(side: Side) -> Instance:
            return side.create(start.seed, start.offset)

        if start not in self._pairs:
            with ThreadPoolExecutor(len(self._sides)) as pool:
                map_sides = pool.map if self._seeds_slowly else map
                twins = Twins(self._driver, *map_sides(create, self._sides))
            # This is only worth knowing where a new pair is expensive.
            began_equal = not self._seeds_slowly or self._have_equal_states(twins)
            self._pairs[start] = _Pair(twins, began_equal)
        return self._pairs[start].twins

    def _have_equal_states(self, twins: Twins) -> bool:
        """Return True if the next round of words is the same on both sides."""
        # Every library has `uint32`, but a 64-bit state of the device API has only its own words.
        if self._interface == DEVICE_API:
            request = self._native_request
        else:
            request = Request(Case("uint32", "uniform"))
        sample = twins.draw(*_rounds(twins, request, 1))
        return not compare(self._driver, sample).different.total


def _rounds(twins: Twins, request: Request, rounds: int) -> _Call:
    """Return an aligned call that uses every thread this many times."""
    return _Call(request, whole_rounds(request, twins.layout(request).round_bytes, rounds))


def _long_odd_call(twins: Twins, request: Request) -> _Call:
    """Return a call that uses every thread twice, and has a partial vector at each end."""
    return _Call(request, _rounds(twins, request, 2).length + 67, shift=3)


def _parameters(request: Request) -> str:
    """Return the words that name a request's parameters in a message."""
    if request.case.distribution in ("normal", "log_normal"):
        return f" at mean {request.location:g} and standard deviation {request.scale:g}"
    return at_lambda(request)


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
