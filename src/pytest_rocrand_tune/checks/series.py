"""The calls that a comparison makes on its sides, whether on one at a time or on both at once.

Seeding can take seconds, so the same generators serve all cases while their states stay equal.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from typing import NamedTuple

import numpy as np

from ..device import library
from ..device.driver import SECOND_POISON, Driver
from ..device.library import Instance
from ..model.arch import ON_HOST
from ..model.generator import Template
from ..model.result import Check
from ..model.workload import Case, Request
from . import structure
from .answers import extreme_rows
from .behaviour import Side
from .calls import (
    BYTES,
    GUARD_BYTES,
    Calls,
    Sample,
    Scope,
    at_lambda,
    battery_requests,
    derive_seed,
    prepare,
    whole_rounds,
)
from .edges import SHORT_CALLS, has_wrong_partial_vectors
from .sobol_model import ALL_DIMENSIONS, POINT_OF_ALL_NUMBERS
from .verdicts import DEVICE_API, WRAPPER, interface_of

# The generator of each side that runs. The base's has the key 0 and writes to a sample's first
# buffer, and the change's has the key 1 and writes to the second.
Generators = dict[int, Instance]
BASE, CHANGE = 0, 1


class Start(NamedTuple):
    """The seed and the offset with which generators are created."""

    seed: int
    offset: int = 0

    def __str__(self) -> str:
        return f"seed {self.seed} and offset {self.offset}" if self.offset else f"seed {self.seed}"


class Call(NamedTuple):
    """A call that is made on each side."""

    request: Request
    length: int
    shift: int = 0  # The buffer starts this many elements past an aligned address.


# These are commonly used seeds, with an odd offset and with an offset whose calls pass 2^32.
_OTHER_STARTS = (Start(0, 1001), Start(42, 2**32 - 777))
# A counter gives up to four words, so the calls from here carry out of its first 32 bits.
_BEFORE_COUNTER_CARRY = Start(7, 2**34 - 777)


class CallSeries(ABC):
    """Makes every call of a comparison. A subclass decides what becomes of the output."""

    def __init__(self, driver: Driver, sides: dict[int, Side], scope: Scope) -> None:
        self._driver, self._scope = driver, scope
        self._sides = sides
        self._target = target = sides[max(sides)].target
        self._generator = generator = target.generator
        self._interface = interface_of(target)
        self._native_request = Request(generator.native_case)
        self._seeds_slowly = target.platform in ON_HOST and generator.deviations.seeds_slowly
        # A 32-bit Sobol sequence ends at 2^32. Beyond that, rocRAND reads past its table.
        has_end = generator.quasi and generator.word_bits == 32
        self._max_offset = 2**31 - 777 if has_end else 2**64
        self._main_start = Start(derive_seed(scope.seed))
        self._generators: dict[Start, Generators] = {}

    def close(self) -> None:
        """Destroy all generators."""
        for start in list(self._generators):
            self._destroy(start)

    @abstractmethod
    def _inspect_behaviour(self, case: Case) -> Check | None:
        """Take in what the sides do besides filling buffers, and return any failure."""

    @abstractmethod
    def _inspect_output(self, sample: Sample, where: str, skipped: int = 0) -> Check | None:
        """Take in the output of a call after `skipped` values, and return any failure."""

    @abstractmethod
    def _inspect_first_words(self, start: Start, sample: Sample) -> None:
        """Take in the first words of new generators, if they are expensive to create."""

    def _first_failure(self, case: Case, calls: Calls) -> Check | None:
        return next(filter(None, self._steps(case, calls)), None)

    def _steps(self, case: Case, calls: Calls) -> Iterator[Check | None]:
        """Go through one case, and yield a failure or None for each step."""
        if calls == "every kind":
            yield self._inspect_behaviour(case)
        # The wrapper only calls the C API, and those calls have just been compared. So one call is
        # enough for it, and even that is left out where seeding is slow.
        is_wrapper = self._interface == WRAPPER
        if case not in self._generator.cases or (is_wrapper and self._seeds_slowly):
            return
        generators = self._open(self._main_start)
        request = battery_requests(case)[0]
        if calls == "one" or is_wrapper:
            yield self._run_series(self._main_start, case, [_rounds(generators, request, 2)])
            return

        all_series = {self._main_start: self._every_kind_of_call(generators, case)}
        for start in self._other_starts(generators):
            all_series[start] = [_long_odd_call(generators, request)] * 2
        for start, series in all_series.items():
            yield self._run_series(start, case, series)
        if self._generator.quasi:
            yield from self._run_dimensions(case)
        else:
            yield from self._run_extreme_words(case)

    def _other_starts(self, generators: Generators) -> list[Start]:
        if self._seeds_slowly:
            return []
        takes_offset = all(generator.takes_offset for generator in generators.values())
        max_offset = self._max_offset if takes_offset else 0
        code = self._generator.code
        has_counter = isinstance(code, Template) and code.counter_words
        starts = (*_OTHER_STARTS, _BEFORE_COUNTER_CARRY) if has_counter else _OTHER_STARTS
        return [Start(seed, min(offset, max_offset)) for seed, offset in starts]

    def _every_kind_of_call(self, generators: Generators, case: Case) -> list[Call]:
        requests = battery_requests(case)
        request = requests[0]
        timed = [workload for workload in self._scope.timed if workload.case == case]
        return [
            _rounds(generators, request, 1),
            *(_long_odd_call(generators, each_request) for each_request in requests),
            *(Call(workload.request, workload.count) for workload in timed),
            *(Call(request, length, shift) for length, shift in SHORT_CALLS),
            Call(self._native_request, 101, 1),
            # If an earlier call left a wrong state, this call shows it before the next case does.
            _long_odd_call(generators, request),
        ]

    def _run_series(self, start: Start, case: Case, calls: Sequence[Call]) -> Check | None:
        """Make a series of calls on the generators of one start, and return the first failure."""
        generators = self._open(start)
        for number, call in enumerate(calls, 1):
            sample = self._draw(generators, call)
            if call.request.case != case:
                continue  # This call only advances the state. Its own item compares its output.
            where = f"{sample}{_parameters(call.request)} (call {number} of a series, {start})"
            reliable = sample
            if has_wrong_partial_vectors(self._target):
                lane_bytes = generators[min(generators)].layout(call.request).lane_bytes
                reliable = sample.whole_vectors(lane_bytes // case.value_bytes)
            skipped = (reliable.first - sample.first) // case.value_bytes
            failure = self._overrun(sample, where) or self._inspect_output(reliable, where, skipped)
            if failure:
                return failure
        return None

    def _draw(self, generators: Generators, call: Call) -> Sample:
        """Make the same call on each side, into its own poisoned buffer."""
        sample = prepare(self._driver, *call)
        for side, generator in generators.items():
            generator.generate(call.request, buffer_of(side, sample), call.length)
        return sample

    def _overrun(self, sample: Sample, where: str) -> Check | None:
        """Return a failure if the change wrote outside its buffer.

        An overrun of the base does not count, because the change may be the fix for it.
        """
        if CHANGE not in self._sides:
            return None
        damaged_bytes = 0
        for address in (sample.second - GUARD_BYTES, sample.second + sample.size):
            guard = self._driver.copy_back(address, BYTES, GUARD_BYTES)
            damaged_bytes += int(np.count_nonzero(guard != SECOND_POISON))
        if not damaged_bytes:
            return None
        seen = f"in {where}: the change writes {damaged_bytes} bytes outside the buffer"
        return structure.bounds(damaged_bytes, seen)

    def _run_extreme_words(self, case: Case) -> Iterator[Check | None]:
        """Put the same extreme words through the distributions of each side."""
        if not all(side.can_shape for side in self._sides.values()):
            return
        rows = extreme_rows(*self._generator.word_range)
        words = self._driver.buffer("offsets", rows.nbytes)
        self._driver.copy_in(words, rows)
        for request in battery_requests(case):
            sample = prepare(self._driver, request, rows.nbytes // case.value_bytes)
            for key, side in self._sides.items():
                output = buffer_of(key, sample)
                library.shape(side.target.library, request, words, output, sample.count)
            where = f"the values from the lowest, highest and boundary words{_parameters(request)}"
            yield self._inspect_output(sample, where)

    def _run_dimensions(self, case: Case) -> Iterator[Check | None]:
        """Run Sobol generators in more than one dimension."""
        # Each entry is an offset, a number of dimensions, and the points in each of two calls.
        series = [(1001, 3, (9001, 255))]
        if case == self._generator.native_case:  # This uses every direction number of the table.
            series.append((POINT_OF_ALL_NUMBERS, ALL_DIMENSIONS, (1, 2)))
        for offset, dimensions, lengths in series:
            with ExitStack() as stack:
                generators = {}
                for key, side in self._sides.items():
                    generators[key] = stack.enter_context(closing(side.create(0, offset)))
                    generators[key].set_dimensions(dimensions)
                for points in lengths:
                    call = Call(battery_requests(case)[0], points * dimensions, 1)
                    sample = self._draw(generators, call)
                    where = f"{sample}, in {dimensions} dimensions and with the offset {offset}"
                    yield self._overrun(sample, where) or self._inspect_output(sample, where)

    def _open(self, start: Start) -> Generators:
        """Return the generators for this start, and create them if there are none."""

        def create(side: Side) -> Instance:
            return side.create(start.seed, start.offset)

        if start not in self._generators:
            with ThreadPoolExecutor(len(self._sides)) as pool:
                map_sides = pool.map if self._seeds_slowly else map
                created = map_sides(create, self._sides.values())
                self._generators[start] = dict(zip(self._sides, created, strict=True))
            if self._seeds_slowly:
                self._inspect_first_words(start, self._next_words(start))
        return self._generators[start]

    def _next_words(self, start: Start) -> Sample:
        """Draw one round of words, which shows whether the sides' states are equal."""
        # Every library has `uint32`, but a 64-bit state of the device API has only its own words.
        if self._interface == DEVICE_API:
            request = self._native_request
        else:
            request = Request(Case("uint32", "uniform"))
        generators = self._generators[start]
        return self._draw(generators, _rounds(generators, request, 1))

    def _destroy(self, start: Start) -> None:
        for generator in self._generators.pop(start).values():
            generator.close()


def buffer_of(side: int, sample: Sample) -> int:
    """Return the address to which the base or the change writes a sample."""
    return sample.first if side == BASE else sample.second


def _rounds(generators: Generators, request: Request, count: int) -> Call:
    """Return an aligned call that uses every thread this many times."""
    layout = generators[min(generators)].layout(request)
    return Call(request, whole_rounds(request, layout.round_bytes, count))


def _long_odd_call(generators: Generators, request: Request) -> Call:
    """Return a call that uses every thread twice, and has a partial vector at each end."""
    return Call(request, _rounds(generators, request, 2).length + 67, shift=3)


def _parameters(request: Request) -> str:
    """Return the words that name a request's parameters in a message."""
    if request.case.distribution in ("normal", "log_normal"):
        return f" at mean {request.location:g} and standard deviation {request.scale:g}"
    return at_lambda(request)
