"""A NumPy model of Sobol sequences, and of the values that each distribution makes from them."""

import functools
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import special

from ..model.workload import Request
from .expectation import Floats

Words = NDArray[np.uint64]

ALL_DIMENSIONS = 20_000
DIRECTION_NUMBERS = 32  # The first 2^32 points of a dimension use this many.
# The point with this index uses every direction number. In dimension 0 of the unscrambled
# sequence, it is also the highest word.
POINT_OF_ALL_NUMBERS = 0xAAAA_AAAA

# rocRAND inverts the normal CDF with a closed form. These are its relative and absolute errors.
_INVERSE_ERROR, _INVERSE_FLOOR = 0.004, 0.002
_SIGNIFICAND_BITS = {"half": 11, "float": 24, "double": 53}


@dataclass(frozen=True)
class Sequence:
    """A Sobol sequence in several dimensions, which may be scrambled."""

    first: Words  # This is point 0 of each dimension.
    directions: Words  # There is one row of direction numbers for each dimension.

    @classmethod
    def through(cls, points: Words) -> "Sequence":
        """Return the sequence whose points 0, 1, 3, 7 and so on are the columns of `points`.

        Each of those points differs from point 0 by exactly one direction number.
        """
        return cls(points[:, 0], points[:, 1:] ^ points[:, :1])

    def points(self, start: int, count: int, dimensions: int) -> Words:
        """Return one row of points for each dimension, in Gray code order."""
        indices = np.arange(start, start + count, dtype=np.uint64)
        gray_codes = indices ^ (indices >> np.uint64(1))
        rows = self.first[:dimensions, None].repeat(count, 1)
        for number in range(int(gray_codes.max()).bit_length()):
            is_used = gray_codes >> np.uint64(number) & np.uint64(1)
            rows ^= self.directions[:dimensions, number, None] * is_used
        return rows

    def first_unstratified(self, bits: int) -> tuple[int, int] | None:
        """Return a dimension and the lowest m for which its first 2^m points miss one of 2^m cells.

        The points fill all cells exactly if the top m bits of the first m direction numbers are
        linearly independent, which Gaussian elimination decides.
        """
        reduced = self.directions[:, :DIRECTION_NUMBERS].copy()
        for number in range(DIRECTION_NUMBERS):
            has_bit = reduced[:, number:] >> np.uint64(bits - 1 - number) & np.uint64(1)
            if not has_bit[:, 0].all():
                return int(has_bit[:, 0].argmin()), number + 1
            reduced[:, number + 1 :] ^= reduced[:, number, None] * has_bit[:, 1:]
        return None


@functools.cache
def scipy_directions(dimensions: int, bits: int) -> Words:
    """Return SciPy's direction numbers, with one row for each dimension."""
    from scipy.stats import qmc  # This takes half a second, which other generators need not pay.

    # SciPy's public interface reaches a far point only by making all the points before it.
    return np.asarray(qmc.Sobol(dimensions, scramble=False, bits=bits)._sv, np.uint64)


@dataclass(frozen=True)
class InverseCdf:
    """The mapping from a Sobol generator's words to the values of one request."""

    request: Request
    word_bits: int
    rounds_poisson_above: float  # Above this lambda, a Poisson value is a rounded normal value.

    def are_right(self, values: NDArray[np.generic], words: Words) -> NDArray[np.bool_]:
        """Return, for each value, whether it is the inverse CDF of its word within rounding."""
        case = self.request.case
        if case.distribution == "uniform" and case.type not in _SIGNIFICAND_BITS:
            return np.asarray(values == words >> np.uint64(self.word_bits - 8 * case.value_bytes))
        fractions = words.astype(np.float64) / 2.0**self.word_bits
        resolution = 2.0 ** -min(self.word_bits - 1, self._used_bits())
        lower = self._bound(np.clip(fractions - resolution, 0, 1), side=-1)
        upper = self._bound(np.clip(fractions + resolution, 0, 1), side=1)
        doubles = values.astype(np.float64)
        with np.errstate(invalid="ignore"):
            slack = self._rounding_error(doubles)
            return np.asarray((lower - slack <= doubles) & (doubles <= upper + slack))

    def are_means_at_ends(self, values: NDArray[np.generic], words: Words) -> NDArray[np.bool_]:
        """Return, for each value, whether its word rounds to 0 or 1 but it is the median."""
        case = self.request.case
        if case.distribution == "uniform" or self._uses_table():
            return np.zeros(values.shape, bool)
        used_bits = min(self.word_bits - 1, 23 if case.type in ("half", "float") else 51)
        is_at_end = np.isin(words >> np.uint64(self.word_bits - used_bits), (0, 2**used_bits - 1))
        middle_words = np.full_like(words, 2 ** (self.word_bits - 1))
        return np.asarray(is_at_end & self.are_right(values, middle_words))

    def _uses_table(self) -> bool:
        is_poisson = self.request.case.distribution == "poisson"
        return is_poisson and self.request.location <= self.rounds_poisson_above

    def _used_bits(self) -> int:
        """Return how many of a word's top bits certainly affect the value."""
        case = self.request.case
        if case.type == "half" and case.distribution == "uniform":
            return 16
        # A half-precision normal is computed as a float, and Poisson takes a 32-bit word.
        return {"half": 23, "float": 23, "double": 51}.get(case.type, 31)

    def _rounding_error(self, values: Floats) -> Floats:
        """Return how far rounding in the output type can have moved each value."""
        case = self.request.case
        relative_error = 2.0 ** (2 - _SIGNIFICAND_BITS.get(case.type, 53))
        magnitudes = np.abs(values)
        if case.distribution == "normal":
            magnitudes += abs(self.request.location)
        elif case.distribution == "log_normal":
            magnitudes *= 1 + np.abs(np.log(np.maximum(values, 1e-300)))
        return np.asarray(relative_error * magnitudes)

    def _bound(self, fractions: Floats, side: int) -> Floats:
        """Return the inverse CDF, moved down (-1) or up (1) by the error that is allowed."""
        distribution, location = self.request.case.distribution, self.request.location
        if distribution == "uniform":
            return fractions
        if self._uses_table():
            cdf = special.pdtr(np.arange(int(location + 12 * location**0.5 + 20)), location)
            return np.searchsorted(cdf, fractions + side * 1e-9).astype(np.float64)
        z = special.ndtri(fractions)
        z = z * (1 + side * np.sign(z) * _INVERSE_ERROR) + side * _INVERSE_FLOOR
        if distribution == "poisson":
            return np.asarray(location + z * location**0.5 + side)
        normal = location + z * self.request.scale
        return np.asarray(normal if distribution == "normal" else np.exp(normal))
