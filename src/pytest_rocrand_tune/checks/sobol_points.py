"""What a Sobol sequence must give, as pure functions. Dimensions and numbers count from 0."""

import functools
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import special

from ..model.case import Request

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
    values: NDArray[np.generic], words: Words, bits: int, request: Request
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
    low, high = (_inverse(np.clip(share + x * reach, 0, 1), request, x) for x in (-1, 1))
    seen = values.astype(np.float64)
    with np.errstate(invalid="ignore"):
        slack = rounding * (np.abs(seen) + abs(request.location) * (case.distribution == "normal"))
        if case.distribution == "log_normal":
            slack *= 1 + np.abs(np.log(np.maximum(seen, 1e-300)))
        return np.asarray((low - slack <= seen) & (seen <= high + slack))


def are_means_at_ends(
    values: NDArray[np.generic], words: Words, bits: int, request: Request
) -> NDArray[np.bool_]:
    """Whether a word that rounds to 0 or 1 has given what the middle word gives."""
    case = request.case
    is_rounded_normal = case.distribution == "poisson" and request.location > _EXACT_LAMBDA
    if case.distribution not in ("normal", "log_normal") and not is_rounded_normal:
        return np.zeros(values.shape, bool)
    digits = min(bits - 1, 23 if case.type in ("half", "float") else 51)
    top = words >> np.uint64(bits - digits)
    middle = np.full_like(words, 2 ** (bits - 1))
    return np.asarray(np.isin(top, (0, 2**digits - 1)) & are_right(values, middle, bits, request))


def _inverse(share: Floats, request: Request, side: int) -> Floats:
    """Moved to that side by the error that is allowed."""
    distribution, location = request.case.distribution, request.location
    if distribution == "uniform":
        return share
    if distribution == "poisson" and location <= _EXACT_LAMBDA:
        below = special.pdtr(np.arange(int(location + 12 * location**0.5 + 20)), location)
        return np.searchsorted(below, share + side * 1e-9).astype(np.float64)
    z = special.ndtri(share)
    z = z * (1 + side * np.sign(z) * _INVERSE_ERROR) + side * _INVERSE_FLOOR
    if distribution == "poisson":
        return np.asarray(location + z * location**0.5 + side)
    normal = location + z * request.scale
    return np.asarray(normal if distribution == "normal" else np.exp(normal))
