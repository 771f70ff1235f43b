"""That two builds give the same bytes, call after call.

Seeding can take seconds, so a pair of generators serves case after case while it stays in step.
"""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..device import library
from ..device.driver import FIRST_POISON, SECOND_POISON, Driver, Tally
from ..device.library import Instance
from ..model.arch import ON_HOST
from ..model.result import Check
from ..model.workload import Case, Request, Workload
from .answers import extreme_rows
from .behaviour import Side, different_behaviour, interface_of
from .calls import (
    GUARD_BYTES,
    Calls,
    Sample,
    Scope,
    Twins,
    battery_requests,
    compare,
    derive_seed,
    prepare,
    whole_rounds,
)
from .edges import SHORT_CALLS
from .quasi import ALL_DIMENSIONS, OF_ALL_NUMBERS
from .structure import exact


def describe(
    base: NDArray[np.generic], change: NDArray[np.generic], different: Tally, start: int = 0
) -> str:
    """`start` is the index, in their call, of the first of these values."""
    differs = base.view(f"u{base.itemsize}") != change.view(f"u{base.itemsize}")
    old, new = _first(base[differs], FIRST_POISON), _first(change[differs], SECOND_POISON)
    text = (
        f"element {start + different.first} is {old} in the base and {new} in the change; "
        f"{different.total} of {len(base)} values differ"
    )
    if base.dtype.kind != "f":
        return text
    distance = int(units_in_last_place(base, change).max())
    return f"{text}, by up to {distance} unit{'s' if distance > 1 else ''} in the last place"


def units_in_last_place(one: NDArray[np.generic], other: NDArray[np.generic]) -> NDArray[np.uint64]:
    """How many steps from one number to the next lie between them. Both zeros count."""
    first, second = _ranks(one), _ranks(other)
    return np.asarray(np.maximum(first, second) - np.minimum(first, second), np.uint64)


def _ranks(reals: NDArray[np.generic]) -> NDArray[np.uint64]:
    bits = reals.view(f"u{reals.itemsize}")
    sign = bits.dtype.type(1 << (8 * reals.itemsize - 1))
    return np.where(bits & sign, ~bits, bits | sign).astype(np.uint64)


def _first(differing: NDArray[np.generic], poison: int) -> str:
    """A narrow value can be the poison by chance, but then few of the others are."""
    is_poison = (differing.view(np.uint8).reshape(len(differing), -1) == poison).all(axis=1)
    is_unwritten = is_poison[0] and is_poison.mean() > 10 * 256.0**-differing.itemsize
    return "not written" if is_unwritten else str(differing[0])


# (seed, offset): seeds that people use, an odd offset, and one whose calls pass 2^32.
_OTHER_STARTS = ((0, 1001), (42, 2**32 - 777))
# (offset, dimensions), for Sobol. The second is for its own words, and uses every direction number.
_FEW_DIMENSIONS, _ALL_DIMENSIONS = (1001, 3), (OF_ALL_NUMBERS, ALL_DIMENSIONS)
_BYTES = Case("uint8", "uniform")

Call = tuple[Request, int, int]  # with its length, and its start past an aligned address


@dataclass(frozen=True)
class _Pair:
    twins: Twins  # the base is the first
    began_in_step: bool  # if not, seeding it anew would not help


class SameOutput:
    """The base is the model, and the change is held against it."""

    def __init__(self, driver: Driver, base: Side, change: Side, scope: Scope) -> None:
        self._sides, self._driver, self._scope = (base, change), driver, scope
        self._generator, platform = change.target.generator, change.target.platform
        self._main_start = derive_seed(scope.seed), 0
        self._pairs: dict[tuple[int, int], _Pair] = {}
        deviations, on_cpu = self._generator.deviations, platform == "cpu"
        self._seeds_slowly = platform in ON_HOST and deviations.seeds_slowly
        self._has_wrong_ends = on_cpu and deviations.wrong_ends_on_cpu is not None
        self._words = Request(self._generator.native_case)
        # A 32-bit Sobol sequence ends at 2^32. Beyond that, rocRAND reads past its table.
        has_end = self._generator.quasi and self._generator.word_bits == 32
        self._last_offset = 2**31 - 777 if has_end else 2**64
        self._interface = interface_of(change.target)

    def first_difference(self, case: Case, calls: Calls) -> Check | None:
        if calls == "every kind" and (
            found := different_behaviour(*(side.behaviour(case) for side in self._sides))
        ):
            return found
        # The wrapper only calls the C API, and its calls are now known to be the same.
        is_wrapper = self._interface == "C++ wrapper"
        if case not in self._generator.cases or (is_wrapper and self._seeds_slowly):
            return None
        twins, request = self._open(self._main_start), battery_requests(case)[0]
        if calls == "one" or is_wrapper:
            count = whole_rounds(request, twins.layout(request).round_bytes, 2)
            return self._run(self._main_start, case, [(request, count, 0)])
        timed = [workload for workload in self._scope.timed if workload.case == case]
        series = {self._main_start: self._every_kind_of_call(twins, case, timed)}
        for seed, offset in () if self._seeds_slowly else _OTHER_STARTS:
            offset = min(offset, self._last_offset)
            start = seed, offset if twins.first.takes_offset and twins.second.takes_offset else 0
            series[start] = [self._long_call(twins, request)] * 2
        for start, each in series.items():
            if found := self._run(start, case, each):
                return found
        special = self._in_dimensions if self._generator.quasi else self._with_extreme_words
        return next(filter(None, special(case)), None)

    def close(self) -> None:
        for pair in self._pairs.values():
            pair.twins.close()
        self._pairs = {}

    def _every_kind_of_call(
        self, twins: Twins, case: Case, timed: Sequence[Workload]
    ) -> list[Call]:
        request, *others = battery_requests(case)
        return [
            (request, whole_rounds(request, twins.layout(request).round_bytes, 1), 0),
            *(self._long_call(twins, x) for x in (request, *others)),
            *((x.request, x.count, 0) for x in timed),
            *((request, count, shift) for count, shift in SHORT_CALLS),
            (self._words, 101, 1),
            # A state that an earlier call left wrong shows here, and not in the next case.
            self._long_call(twins, request),
        ]

    def _long_call(self, twins: Twins, request: Request) -> Call:
        return request, whole_rounds(request, twins.layout(request).round_bytes, 2) + 67, 3

    def _run(self, start: tuple[int, int], case: Case, calls: Sequence[Call]) -> Check | None:
        twins, (seed, offset) = self._open(start), start
        for number, call in enumerate(calls, 1):
            sample = twins.draw(*call)
            if sample.request.case != case:
                continue  # it only moves the state on; its own item compares it
            origin = f"seed {seed}" + (f" and offset {offset}" if offset else "")
            where = f"{sample}{_parameters(sample.request)} (call {number} of a series, {origin})"
            if found := self._overrun(sample, where) or self._difference(sample, where, twins):
                if self._pairs[start].began_in_step and not self._is_in_step(twins):
                    self._pairs.pop(start).twins.close()
                return found
        return None

    def _difference(self, sample: Sample, where: str, twins: Twins | None = None) -> Check | None:
        case, whole = sample.request.case, sample
        if twins and self._has_wrong_ends:  # they are not the same twice
            lane_bytes = twins.layout(sample.request).lane_bytes
            sample = sample.whole_vectors(lane_bytes // case.value_bytes)
        outputs = sample.first, sample.second
        different, unwritten, _, _ = self._driver.compare(
            *outputs, sample.count, case.value_bytes, 0
        )
        start = (sample.first - whole.first) // case.value_bytes
        if not different.total:
            seen = f"in {where}: neither side writes element {start + unwritten.first}"
            return (
                exact("written", unwritten.total, seen, "every element written")
                if unwritten.total
                else None
            )
        base, change = (self._driver.copy_back(x, case, sample.count) for x in outputs)
        seen = f"in {where}: {describe(base, change, different, start)}"
        return exact("same_output", different.total, seen, "the base's bytes")

    def _overrun(self, sample: Sample, where: str) -> Check | None:
        """Only the change's counts: it may be the very fix of the base's."""
        regression_sizes = (sample.second - GUARD_BYTES, sample.second + sample.size)
        found = (
            self._driver.copy_back(address, _BYTES, GUARD_BYTES) for address in regression_sizes
        )
        if damaged := sum(int(np.count_nonzero(guard != SECOND_POISON)) for guard in found):
            seen = f"in {where}: the change writes {damaged} bytes outside the buffer"
            return exact("bounds", damaged, seen, "nothing written outside the buffer")
        return None

    def _with_extreme_words(self, case: Case) -> Iterator[Check | None]:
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

    def _in_dimensions(self, case: Case) -> Iterator[Check | None]:
        starts = {_FEW_DIMENSIONS: (9001, 255)}
        if case == self._words.case:
            starts[_ALL_DIMENSIONS] = (1, 2)
        for (offset, dimensions), lengths in starts.items():
            pair = [x.create(0, offset) for x in self._sides]
            with closing(Twins(self._driver, *pair)) as twins:
                for instance in pair:
                    instance.set_dimensions(dimensions)
                for points in lengths:
                    sample = twins.draw(battery_requests(case)[0], points * dimensions, 1)
                    where = f"{sample}, in {dimensions} dimensions and with the offset {offset}"
                    yield self._overrun(sample, where) or self._difference(sample, where)

    def _open(self, start: tuple[int, int]) -> Twins:
        def create(side: Side) -> Instance:
            return side.create(*start)

        if start not in self._pairs:
            with ThreadPoolExecutor(len(self._sides)) as pool:
                each = pool.map if self._seeds_slowly else map
                twins = Twins(self._driver, *each(create, self._sides))
            self._pairs[start] = _Pair(twins, not self._seeds_slowly or self._is_in_step(twins))
        return self._pairs[start].twins

    def _is_in_step(self, twins: Twins) -> bool:
        # Every library is built for these, but a 64-bit state of the device API has only its own.
        is_device_api = self._interface == "device API"
        words = self._words if is_device_api else Request(Case("uint32", "uniform"))
        count = whole_rounds(words, twins.layout(words).round_bytes, 1)
        return not compare(self._driver, twins.draw(words, count)).different.total


def _parameters(request: Request) -> str:
    distribution = request.case.distribution
    if distribution == "poisson":
        return f" at lambda {request.location:g}"
    if distribution == "uniform":
        return ""
    return f" at mean {request.location:g} and deviation {request.scale:g}"
