"""The checks of a Sobol generator. Its values are meant to be predictable, so all are exact."""

import functools
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import special

from ..device.library import Instance
from ..model.result import Check
from ..model.workload import Case, Request, Workload
from .answers import Answers
from .calls import Twins, battery_requests, compare
from .edges import check_whole_call
from .expectation import expectation
from .structure import as_known, exact, has_failed, merge, twin_calls

Words = NDArray[np.uint64]
Floats = NDArray[np.float64]

NUMBERS = 32  # the direction numbers that 2^32 points use
_EXACT_LAMBDA = 4000  # above it, Poisson is a rounded normal
# rocRAND inverts the normal distribution by a closed form, which is good to about this share.
_INVERSE_ERROR, _INVERSE_FLOOR = 0.004, 0.002
_DIGITS = {"half": 11, "float": 24, "double": 53}


@dataclass(frozen=True)
class Sequence:
    first: Words  # point 0, by dimension
    directions: Words  # by dimension and number

    def points(self, start: int, count: int, dimensions: int) -> Words:
        """A row for each dimension, in the order of the Gray code."""
        index = np.arange(start, start + count, dtype=np.uint64)
        gray, rows = index ^ (index >> np.uint64(1)), self.first[:dimensions, None].repeat(count, 1)
        for number in range(int(gray.max()).bit_length()):
            is_used = gray >> np.uint64(number) & np.uint64(1)
            rows ^= self.directions[:dimensions, number, None] * is_used
        return rows

    @classmethod
    def through(cls, points: Words) -> "Sequence":
        """From the points 0, 1, 3, 7 and so on, each of which adds one number to point 0."""
        return cls(points[:, 0], points[:, 1:] ^ points[:, :1])

    def first_unstratified(self, bits: int) -> tuple[int, int] | None:
        """A dimension, and an m for which its first 2^m points miss one of 2^m equal cells."""
        rest = self.directions[:, :NUMBERS].copy()
        for number in range(NUMBERS):
            has_bit = rest[:, number:] >> np.uint64(bits - 1 - number) & np.uint64(1)
            if not has_bit[:, 0].all():
                return int(has_bit[:, 0].argmin()), number + 1
            rest[:, number + 1 :] ^= rest[:, number, None] * has_bit[:, 1:]
        return None


@functools.cache
def scipys_directions(dimensions: int, bits: int) -> Words:
    from scipy.stats import qmc  # half a second, which other generators need not pay

    # SciPy reaches a far point only by making all before it, so we take its direction numbers.
    return np.asarray(qmc.Sobol(dimensions, scramble=False, bits=bits)._sv, np.uint64)


def are_right(
    values: NDArray[np.generic],
    words: Words,
    bits: int,
    request: Request,
    exact_lambda: float = _EXACT_LAMBDA,
) -> NDArray[np.bool_]:
    """Whether each value is the inverse of the distribution at its word, within rounding."""
    case = request.case
    if case.distribution == "uniform" and case.type not in _DIGITS:
        return np.asarray(values == words >> np.uint64(bits - 8 * case.value_bytes))
    rounding = 2.0 ** (2 - _DIGITS.get(case.type, 53))
    # A half takes 16 bits of a word, or for a normal what a float takes. Poisson takes 32.
    used = {"half": 16 if case.distribution == "uniform" else 23, "float": 23, "double": 51}
    reach = 2.0 ** -min(bits - 1, used.get(case.type, 31))
    share = words.astype(np.float64) / 2.0**bits
    low, high = (
        _inverse(np.clip(share + x * reach, 0, 1), request, x, exact_lambda) for x in (-1, 1)
    )
    seen = values.astype(np.float64)
    with np.errstate(invalid="ignore"):
        slack = rounding * (np.abs(seen) + abs(request.location) * (case.distribution == "normal"))
        if case.distribution == "log_normal":
            slack *= 1 + np.abs(np.log(np.maximum(seen, 1e-300)))
        return np.asarray((low - slack <= seen) & (seen <= high + slack))


def are_means_at_ends(
    values: NDArray[np.generic],
    words: Words,
    bits: int,
    request: Request,
    exact_lambda: float = _EXACT_LAMBDA,
) -> NDArray[np.bool_]:
    """Whether a word that rounds to 0 or 1 has given what the middle word gives."""
    case = request.case
    is_rounded_normal = case.distribution == "poisson" and request.location > exact_lambda
    if case.distribution not in ("normal", "log_normal") and not is_rounded_normal:
        return np.zeros(values.shape, bool)
    digits = min(bits - 1, 23 if case.type in ("half", "float") else 51)
    top = words >> np.uint64(bits - digits)
    middle = np.full_like(words, 2 ** (bits - 1))
    return np.asarray(
        np.isin(top, (0, 2**digits - 1)) & are_right(values, middle, bits, request, exact_lambda)
    )


def _inverse(share: Floats, request: Request, side: int, exact_lambda: float) -> Floats:
    """Moved to that side by the error that is allowed."""
    distribution, location = request.case.distribution, request.location
    if distribution == "uniform":
        return share
    if distribution == "poisson" and location <= exact_lambda:
        below = special.pdtr(np.arange(int(location + 12 * location**0.5 + 20)), location)
        return np.searchsorted(below, share + side * 1e-9).astype(np.float64)
    z = special.ndtri(share)
    z = z * (1 + side * np.sign(z) * _INVERSE_ERROR) + side * _INVERSE_FLOOR
    if distribution == "poisson":
        return np.asarray(location + z * location**0.5 + side)
    normal = location + z * request.scale
    return np.asarray(normal if distribution == "normal" else np.exp(normal))


ALL_DIMENSIONS = 20_000
# This point is made of every direction number. In plain Sobol's dimension 0 it is the last word.
OF_ALL_NUMBERS = 0xAAAA_AAAA
_FEW, _SOME = 3, 64  # dimensions; a launch on the host takes 256 threads for each
_CELLS = 256
# Points and their start past an aligned address. The first call is the one that seeds.
_SERIES = ((9001, 0), (1, 0), (2, 1), (255, 3), (1027, 1), (4096, 0))
_OFFSETS = (1001, OF_ALL_NUMBERS - 2, 2**32 - 777)


class Quasi(Answers):
    def run(self, case: Case) -> list[Check]:
        requests = battery_requests(case)
        checks = [*self._of_generator, *(x for y in requests for x in self._check_series(y))]
        if not has_failed(checks):
            checks += (check for request in requests for check in self._check_offsets(request))
            whole = Workload(requests[0], self.scope.size)
            checks += check_whole_call(self._driver, self._instance, whole)
        checks += self._check_answers(case, narrow_too=False)
        return merge(checks)

    @cached_property
    def _sequence(self) -> Sequence:
        """As the generator itself has it, from calls for single points."""
        return self._single_points(ALL_DIMENSIONS if self.scope.is_thorough else _SOME)

    @cached_property
    def _of_generator(self) -> list[Check]:
        generator, start = self.target.generator, self._words(ALL_DIMENSIONS, 0, _CELLS)
        directions = scipys_directions(ALL_DIMENSIONS, generator.word_bits)[:, :NUMBERS]
        directions = directions + np.uint64(generator.deviations.added_to_directions)
        directions &= np.uint64(2**generator.word_bits - 1)
        strata = _stratification(self._sequence.first_unstratified(generator.word_bits))
        checks = [self._check_first_cells(start), *self._check_wide_offset()]
        is_plain = generator.quasi == "sobol"
        is_shifted = np.mean(self._sequence.directions[0] == directions[0]) > 0.5
        if not (is_plain or is_shifted):  # scrambled in another way, which SciPy cannot repeat
            return [strata, *checks]
        theirs = Sequence(np.zeros_like(start[:, 0]) if is_plain else start[:, 0], directions)
        points = self._check_points(theirs)
        known = generator.deviations.unstratified
        if known and has_failed([strata]) and not has_failed([points]):
            strata = as_known(strata, known)
        may_change = generator.native_case in self.scope.may_change
        return [strata, *checks] if may_change else [points, strata, *checks]

    def _check_points(self, theirs: Sequence) -> Check:
        far = self._words(ALL_DIMENSIONS, OF_ALL_NUMBERS, 2)
        is_wrong = far != theirs.points(OF_ALL_NUMBERS, 2, ALL_DIMENSIONS)
        wrong, ours = np.flatnonzero(is_wrong.any(axis=1)), self._sequence.directions
        if wrong.size and wrong[0] >= len(ours):
            ours = self._single_points(int(wrong[0]) + 1).directions
        expected = theirs.directions[: len(ours)]
        problems = [
            f"direction number {number} of dimension {dimension} acts as "
            f"{ours[dimension, number]:#x}, not {expected[dimension, number]:#x}"
            for dimension, number in np.argwhere(ours != expected)[:1]
        ]
        problems += [f"point {OF_ALL_NUMBERS} is wrong in dimension {x}" for x in wrong[:1]]
        seen = next(iter(problems), "")
        return exact("sobol_points", len(problems), seen, "SciPy's points in every dimension")

    def _check_first_cells(self, start: Words) -> Check:
        top = start >> np.uint64(self.target.generator.word_bits - 8)
        is_even = (np.sort(top.astype(np.uint8), kind="stable") == np.arange(_CELLS)).all(axis=1)
        return _stratification(None if is_even.all() else (int(is_even.argmin()), 8))

    def _check_wide_offset(self) -> Iterator[Check]:
        generator = self.target.generator
        if generator.word_bits == 64:
            wraps = np.array_equal(self._words(_FEW, 2**32, 4), self._words(_FEW, 0, 4))
            seen = "an offset of 2^32 gives the first points again"
            check = exact("long_offset", int(wraps), seen, "new points at an offset of 2^32")
            known = generator.deviations.offset_wraps
            yield as_known(check, known) if wraps and known else check

    def _check_series(self, request: Request) -> Iterator[Check]:
        with closing(self._twins(_FEW, 0)) as twins:
            start = 0
            for count, shift in _SERIES:
                name = "continuation" if start else "values"
                checks = self._check_call(twins, request, start, count, shift, name)
                yield from checks
                if has_failed(checks):
                    return
                start += count

    def _check_offsets(self, request: Request) -> Iterator[Check]:
        for offset in _OFFSETS:
            with closing(self._twins(_FEW, offset)) as twins:
                yield from self._check_call(twins, request, offset, 700, 0, "offset")

    def _check_call(
        self, twins: Twins, request: Request, start: int, count: int, shift: int, name: str
    ) -> list[Check]:
        """`name` is for wrong values, unless they are only in the later dimensions."""
        sample = twins.draw(request, _FEW * count, shift)
        call = f"{sample} in {_FEW} dimensions, from point {start}"
        if has_failed(checks := twin_calls(compare(self._driver, sample), call)):
            return checks
        values = self._driver.copy_back(sample.first, request.case, sample.count).reshape(_FEW, -1)
        words, expected = self._sequence.points(start, count, _FEW), expectation(request)
        wide = values.astype(np.float64)
        outside = ~((expected.lowest <= wide) & (wide <= expected.highest))
        bits, known = self.target.generator.word_bits, self.target.generator.deviations.mean_at_ends
        wrong = ~are_right(values, words, bits, request) & ~outside
        if known and (excused := wrong & are_means_at_ends(values, words, bits, request)).any():
            checks.append(as_known(exact("extreme", int(excused.sum()), "", "a far tail"), known))
            wrong &= ~excused
        in_range = f"finite values from {expected.lowest:.6g} to {expected.highest:.6g}"
        of_word = "the inverse of the distribution at each point"
        has_wrong_start = wrong[0].any()
        return [
            *checks,
            _verdict("range", outside, values, call, in_range),
            _verdict(name, wrong & has_wrong_start, values, call, of_word),
            _verdict("dimensions", wrong & ~has_wrong_start, values, call, "a row for each one"),
        ]

    def _single_points(self, dimensions: int) -> Sequence:
        points = [self._words(dimensions, 2**k - 1, 1) for k in range(NUMBERS + 1)]
        return Sequence.through(np.hstack(points))

    def _words(self, dimensions: int, offset: int, count: int) -> Words:
        """Into a buffer with room to spare, so that a wrong stride is told and does not crash."""
        case, total = self.target.generator.native_case, dimensions * count
        output = self._driver.buffer("offsets", (2 * total + 4096) * case.value_bytes)
        with closing(self._create(dimensions, offset)) as instance:
            instance.generate(Request(case), output, total)
            return self._driver.copy_back(output, case, total).astype(np.uint64).reshape(-1, count)

    def _twins(self, dimensions: int, offset: int) -> Twins:
        return Twins(self._driver, *(self._create(dimensions, offset) for _ in range(2)))

    def _create(self, dimensions: int, offset: int) -> Instance:
        instance = self.target.create(0, offset)
        instance.set_dimensions(dimensions)
        return instance


def _stratification(fault: tuple[int, int] | None) -> Check:
    dimension, power = fault or (0, 0)
    return exact(
        "stratification",
        int(fault is not None),
        f"in dimension {dimension}, the first 2^{power} points miss one of as many cells",
        "the first 2^m points of each dimension in 2^m different cells",
    )


def _verdict(
    name: str, problems: NDArray[np.bool_], values: NDArray[np.generic], call: str, expected: str
) -> Check:
    dimension, point = divmod(int(problems.argmax()), problems.shape[1])
    seen = (
        f"{problems.sum()} wrong values in {call}; the first is {values[dimension, point]}, "
        f"element {point} of dimension {dimension}"
    )
    return exact(name, int(problems.sum()), seen, expected)
