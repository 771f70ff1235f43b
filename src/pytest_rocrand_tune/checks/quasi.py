"""The checks of a Sobol generator. Its values are predictable by design, so all are exact."""

from collections.abc import Iterator
from contextlib import closing
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ..device.library import Instance
from ..model.evidence import OffsetWraps, Unstratified, WrongTail
from ..model.result import Check
from ..model.workload import Case, Request, Workload
from .answers import Answers
from .calls import Twins, at_lambda, battery_requests, compare
from .edges import check_whole_call
from .expectation import expectation
from .sobol_model import (
    ALL_DIMENSIONS,
    DIRECTION_NUMBERS,
    POINT_OF_ALL_NUMBERS,
    InverseCdf,
    Sequence,
    Words,
    scipy_directions,
)
from .structure import twin_calls
from .verdicts import apply_known_issues, conclude, exact, has_failed, with_evidence

# A launch on the host takes 256 threads for each dimension, so most checks use only a few.
_FEW_DIMENSIONS, _SOME_DIMENSIONS = 3, 64
_CELL_BITS = 8
# Each call is a number of points, and a start in elements past an aligned address. The first call
# also initializes the generator.
_CALL_SERIES = ((9001, 0), (1, 0), (2, 1), (255, 3), (1027, 1), (4096, 0))
_OFFSETS = (1001, POINT_OF_ALL_NUMBERS - 2, 2**32 - 777)


class Quasi(Answers):
    """The suite that compares a Sobol generator's output with a model of its sequence."""

    def run(self, case: Case) -> list[Check]:
        """Run the suite's checks for one case."""
        requests = battery_requests(case)
        checks = list(self._generator_checks)
        for request in requests:
            checks += self._check_series(request)
        if not has_failed(checks):
            for request in requests:
                checks += self._check_offsets(request)
            largest_call = Workload(requests[0], self.scope.size)
            checks += check_whole_call(self._driver, self._instance, largest_call)
        checks += self._check_answers(case, include_narrow=False)
        return conclude(checks, self.target, case)

    @cached_property
    def _sequence(self) -> Sequence:
        """Return the sequence that the generator actually has, whether or not it is right."""
        return self._read_sequence(ALL_DIMENSIONS if self.scope.is_thorough else _SOME_DIMENSIONS)

    @cached_property
    def _generator_checks(self) -> list[Check]:
        """Check the sequence itself, which is the same for every case."""
        first_points = self._words(ALL_DIMENSIONS, 0, 2**_CELL_BITS)
        checks = [
            *self._check_directions(first_points[:, 0]),
            self._check_first_cells(first_points),
            *self._check_long_offset(),
        ]
        return apply_known_issues(checks, self.target, self.target.generator.native_case)

    def _check_directions(self, first_point: Words) -> list[Check]:
        """Check that the direction numbers are SciPy's, and that they stratify every dimension."""
        generator = self.target.generator
        stratification = _stratification(self._sequence.first_unstratified(generator.word_bits))
        reference = self._reference_sequence(first_point)
        if reference is None:
            return [stratification]
        points = self._check_points(reference)
        evidence = Unstratified(has_expected_table=points["verdict"] == "pass")
        stratification = with_evidence(stratification, evidence)
        if generator.native_case in self.scope.may_change:
            return [stratification]
        return [points, stratification]

    def _reference_sequence(self, first_point: Words) -> Sequence | None:
        """Return the sequence that SciPy's direction numbers predict for this generator.

        Return None if the generator scrambles its direction numbers in a way that is not known.
        """
        generator = self.target.generator
        directions = scipy_directions(ALL_DIMENSIONS, generator.word_bits)[:, :DIRECTION_NUMBERS]
        directions = directions + np.uint64(generator.deviations.added_to_directions)
        directions &= np.uint64(2**generator.word_bits - 1)
        if generator.quasi == "sobol":
            return Sequence(np.zeros_like(first_point), directions)
        if np.mean(self._sequence.directions[0] == directions[0]) > 0.5:
            # Point 0 holds the scrambling constants, which differ between rocRAND's versions. The
            # known answers and the device API's `layout` check cover them.
            return Sequence(first_point, directions)
        return None

    def _check_points(self, reference: Sequence) -> Check:
        """Check a point that uses every direction number, and name a number that is wrong."""
        far_points = self._words(ALL_DIMENSIONS, POINT_OF_ALL_NUMBERS, 2)
        is_wrong = far_points != reference.points(POINT_OF_ALL_NUMBERS, 2, ALL_DIMENSIONS)
        wrong_dimensions = np.flatnonzero(is_wrong.any(axis=1))
        actual = self._sequence.directions
        if wrong_dimensions.size and wrong_dimensions[0] >= len(actual):
            actual = self._read_sequence(int(wrong_dimensions[0]) + 1).directions
        expected = reference.directions[: len(actual)]

        problems = []
        wrong_numbers = np.argwhere(actual != expected)
        if wrong_numbers.size:
            dimension, number = wrong_numbers[0]
            problems.append(
                f"direction number {number} of dimension {dimension} acts as "
                f"{actual[dimension, number]:#x}, not {expected[dimension, number]:#x}"
            )
        if wrong_dimensions.size:
            problems.append(
                f"point {POINT_OF_ALL_NUMBERS} is wrong in dimension {wrong_dimensions[0]}"
            )
        seen = problems[0] if problems else ""
        return exact("sobol_points", len(problems), seen, "SciPy's points in every dimension")

    def _check_first_cells(self, first_points: Words) -> Check:
        """Check that the first 256 points of each dimension fall into 256 different cells."""
        cells = first_points >> np.uint64(self.target.generator.word_bits - _CELL_BITS)
        sorted_cells = np.sort(cells.astype(np.uint8), kind="stable")
        is_even = (sorted_cells == np.arange(2**_CELL_BITS)).all(axis=1)
        return _stratification(None if is_even.all() else (int(is_even.argmin()), _CELL_BITS))

    def _check_long_offset(self) -> Iterator[Check]:
        """Check that a 64-bit sequence does not start over at the offset 2^32."""
        if self.target.generator.word_bits != 64:
            return
        far_points = self._words(_FEW_DIMENSIONS, 2**32, 4)
        wraps = np.array_equal(far_points, self._words(_FEW_DIMENSIONS, 0, 4))
        seen = "an offset of 2^32 gives the first points again"
        check = exact("long_offset", int(wraps), seen, "new points at an offset of 2^32")
        yield with_evidence(check, OffsetWraps(2**32, streams=1))

    def _check_series(self, request: Request) -> Iterator[Check]:
        """Check a series of calls on one pair of twins, up to the first call that fails."""
        with closing(self._twins(offset=0)) as twins:
            start = 0
            for count, shift in _CALL_SERIES:
                name = "continuation" if start else "values"
                checks = self._check_call(twins, request, start, count, shift, name)
                yield from checks
                if has_failed(checks):
                    return
                start += count

    def _check_offsets(self, request: Request) -> Iterator[Check]:
        for offset in _OFFSETS:
            with closing(self._twins(offset)) as twins:
                yield from self._check_call(twins, request, offset, 700, 0, "offset")

    def _check_call(
        self, twins: Twins, request: Request, start: int, count: int, shift: int, name: str
    ) -> list[Check]:
        """Check one call for `count` points from the index `start` against the model.

        Wrong values fail the check `name`, or the check `dimensions` if dimension 0 is right.
        """
        generator = self.target.generator
        sample = twins.draw(request, _FEW_DIMENSIONS * count, shift)
        call = f"{sample}{at_lambda(request)} in {_FEW_DIMENSIONS} dimensions, from point {start}"
        checks = twin_calls(compare(self._driver, sample), call)
        if has_failed(checks):
            return checks

        values = self._driver.copy_back(sample.first, request.case, sample.count)
        values = values.reshape(_FEW_DIMENSIONS, -1)
        words = self._sequence.points(start, count, _FEW_DIMENSIONS)
        expected = expectation(request)
        inverse = InverseCdf(
            request, generator.word_bits, generator.deviations.rounds_poisson_above
        )
        is_invalid = expected.is_out_of_range(values)
        is_wrong = ~inverse.are_right(values, words) & ~is_invalid
        # These get a check of their own, so that they cannot hide any other wrong value.
        is_mean_at_end = is_wrong & inverse.are_means_at_ends(values, words)
        is_wrong &= ~is_mean_at_end
        if is_mean_at_end.any():
            check = _check_values("extreme", is_mean_at_end, values, call, "a value in a far tail")
            checks.append(with_evidence(check, WrongTail(are_all_the_mean=True)))

        valid_range = f"finite values from {expected.lowest:.6g} to {expected.highest:.6g}"
        is_first_wrong = is_wrong[0].any()
        checks += [
            _check_values("range", is_invalid, values, call, valid_range),
            _check_values(
                name, is_wrong & is_first_wrong, values, call, "the inverse CDF of each point"
            ),
            _check_values(
                "dimensions", is_wrong & ~is_first_wrong, values, call, "one row per dimension"
            ),
        ]
        return apply_known_issues(checks, self.target, request.case)

    def _read_sequence(self, dimensions: int) -> Sequence:
        """Recover the generator's direction numbers from calls for single points."""
        indices = [2**power - 1 for power in range(DIRECTION_NUMBERS + 1)]
        return Sequence.through(np.hstack([self._words(dimensions, index, 1) for index in indices]))

    def _words(self, dimensions: int, offset: int, count: int) -> Words:
        """Return `count` raw points of each dimension from a new generator."""
        case = self.target.generator.native_case
        total = dimensions * count
        # The buffer has room to spare, so that a wrong stride fails a check and does not crash.
        output = self._driver.buffer("offsets", (2 * total + 4096) * case.value_bytes)
        with closing(self._create(dimensions, offset)) as instance:
            instance.generate(Request(case), output, total)
            return self._driver.copy_back(output, case, total).astype(np.uint64).reshape(-1, count)

    def _twins(self, offset: int) -> Twins:
        first = self._create(_FEW_DIMENSIONS, offset)
        second = self._create(_FEW_DIMENSIONS, offset)
        return Twins(self._driver, first, second)

    def _create(self, dimensions: int, offset: int) -> Instance:
        instance = self.target.create(0, offset)
        instance.set_dimensions(dimensions)
        return instance


def _stratification(problem: tuple[int, int] | None) -> Check:
    """Return the check for a dimension whose first 2^m points miss a cell, or for None."""
    dimension, power = problem or (0, 0)
    return exact(
        "stratification",
        int(problem is not None),
        f"in dimension {dimension}, the first 2^{power} points leave one of 2^{power} cells empty",
        "the first 2^m points of each dimension in 2^m different cells",
    )


def _check_values(
    name: str, is_wrong: NDArray[np.bool_], values: NDArray[np.generic], call: str, expected: str
) -> Check:
    """Return a check that fails if any value is marked as wrong, and names the first one."""
    dimension, point = divmod(int(is_wrong.argmax()), is_wrong.shape[1])
    seen = (
        f"{is_wrong.sum()} wrong values in {call}; the first is {values[dimension, point]}, "
        f"element {point} of dimension {dimension}"
    )
    return exact(name, int(is_wrong.sum()), seen, expected)
