"""The distribution that correct output has, for each request."""

import functools
import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import special

from ..device.driver import BINS, Scale
from ..model.workload import Request

_EVEN_BINS = 96  # These have equal probability. The driver's other bins are for the tails.
_TAIL_SIGMAS = (3.0, 3.5, 4.0, 4.5)
_POWERS = np.arange(1, 9)

# A pair of half-precision normals is made from two 16-bit inputs, so it ends near 4.7 sigma. The
# values are rounded more than once, which narrow bins would reveal.
_HALF_NORMAL_BINS = 32
_HALF_TAIL_SIGMAS = (3.0, 3.5, 4.0)

Floats = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Expectation(Scale):
    """The range, moments and histogram of an ideal distribution."""

    moments: Floats  # These are the first eight moments of the standardized value z.
    probabilities: Floats  # There is one for each bin.
    tail_bins: int  # This many bins at each end belong to the tails.
    mean: float  # The mean and the variance are those of the values themselves, and not of z.
    variance: float

    def is_out_of_range(self, values: NDArray[np.generic]) -> NDArray[np.bool_]:
        """Return, for each value, whether it is NaN or outside the distribution's range."""
        with np.errstate(invalid="ignore"):
            doubles = values.astype(np.float64)
        return np.asarray(~((self.lowest <= doubles) & (doubles <= self.highest)))


def expectation(request: Request, bit_zero: float = 0.5) -> Expectation:
    """Return the ideal distribution of a request.

    `bit_zero` is the probability that the lowest bit of a 32-bit word is set. It matters only for
    8-bit and 16-bit integers.
    """
    return _expectation(request, bit_zero if request.case.type in ("uint8", "uint16") else 0.5)


@functools.cache
def _expectation(request: Request, bit_zero: float) -> Expectation:
    case = request.case
    if case.distribution == "poisson":
        return _poisson(request.location)
    if case.distribution != "uniform":
        return _normal(request)
    if case.type == "half":
        values, counts = np.unique(_sixteen_bit_fractions().astype(np.float16), return_counts=True)
        return _discrete(values.astype(float), counts / 65536)
    if case.type in ("uint8", "uint16"):
        return _narrow_integers(case.value_bytes, bit_zero)
    if case.type in ("float", "double"):
        return _uniform(math.ulp(0.0), 1.0)  # rocRAND excludes 0 and includes 1.
    return _uniform(0.0, 256.0**case.value_bytes - 1)


def byte_probabilities(bit_zero: float) -> Floats:
    """Return the ideal histogram of each of the eight bytes in two uniform 32-bit words."""
    probabilities = np.full((8, 256), 1 / 256)
    probabilities[::4] *= 2 * np.where(np.arange(256) % 2, bit_zero, 1 - bit_zero)
    return probabilities


@functools.cache
def bits_per_word(request: Request) -> float:
    """Return a lower bound on the collision entropy of 4 bytes of output, or of an 8-byte value."""
    case = request.case
    if case.distribution == "poisson":
        collision_probability = special.i0e(2 * request.location)
        return float(-np.log2(collision_probability))
    # A double gets only 30 bits, because it can be made from a single 31-bit draw.
    return {"half": 18, "float": 24, "uint64": 60}.get(case.type, 30)


def _sixteen_bit_fractions() -> Floats:
    """Return every value in (0, 1] that a 16-bit input can stand for."""
    return np.arange(1, 65537) / 65536


def _poisson(mean: float) -> Expectation:
    reach = 12 * math.sqrt(mean) + 20
    values = np.arange(max(0, int(mean - reach)), int(mean + reach))
    # This uses the ratios of neighbouring probabilities, because the usual formula loses six
    # digits at a lambda of 10^9.
    log_weights = np.cumsum(np.log(mean / np.maximum(values, 1)))
    weights = np.exp(log_weights - log_weights.max())
    return _discrete(values.astype(float), weights / weights.sum())


def _narrow_integers(value_bytes: int, bit_zero: float) -> Expectation:
    values = np.arange(256**value_bytes)
    # Only the first value in each 32-bit word holds the word's lowest bit.
    odd_share = 0.5 + (bit_zero - 0.5) * value_bytes / 4
    probabilities = np.where(values % 2, odd_share, 1 - odd_share) * 2 / len(values)
    return _discrete(values.astype(float), probabilities)


def _uniform(lowest: float, highest: float) -> Expectation:
    """Return a continuous uniform distribution. `lowest` must be zero or negligible."""
    mean = highest / 2
    spread = highest / math.sqrt(12)
    return Expectation(
        lowest=lowest,
        highest=highest,
        center=mean,
        spread=spread,
        of_logarithm=False,
        moments=np.where(_POWERS % 2, 0, 3 ** (_POWERS / 2) / (_POWERS + 1)),
        edges=np.arange(1, BINS) / BINS * highest,
        probabilities=np.full(BINS, 1 / BINS),
        tail_bins=0,
        mean=mean,
        variance=spread**2,
    )


def _discrete(values: Floats, probabilities: Floats) -> Expectation:
    """Return the distribution of these sorted values, in bins of roughly equal probability."""
    mean = float(values @ probabilities)
    spread = math.sqrt((values - mean) ** 2 @ probabilities)
    cumulative = np.cumsum(probabilities)
    levels = np.concatenate([[1e-4, 1e-3], np.arange(1, _EVEN_BINS) / _EVEN_BINS, [0.999]])
    bin_ends = np.unique(np.searchsorted(cumulative, levels))
    # A bin that is almost never hit would break the chi-squared approximation.
    bin_ends = bin_ends[(cumulative[bin_ends] > 1e-4) & (cumulative[bin_ends] < 1 - 1e-4)]
    return Expectation(
        lowest=values[0],
        highest=values[-1],
        center=mean,
        spread=spread,
        of_logarithm=False,
        moments=_moments((values - mean) / spread, probabilities),
        edges=values[bin_ends],
        probabilities=np.diff(cumulative[bin_ends], prepend=0, append=1),
        tail_bins=0,
        mean=mean,
        variance=spread**2,
    )


def _moments(z: Floats, probabilities: Floats) -> Floats:
    """Return the first eight moments of z.

    This takes one power at a time, since a table of all would need 50 MB at a lambda of 10^9.
    """
    terms = probabilities.copy()
    moments = []
    for _ in _POWERS:
        terms *= z
        moments.append(terms.sum())
    return np.array(moments)


def _normal(request: Request) -> Expectation:
    """Return a normal or log-normal distribution."""
    is_half = request.case.type == "half"
    is_log = request.case.distribution == "log_normal"

    def to_output(z: Floats) -> Floats:
        normal = request.location + request.scale * z
        return np.exp(normal) if is_log else normal

    bins = _HALF_NORMAL_BINS if is_half else _EVEN_BINS
    tails = np.array(_HALF_TAIL_SIGMAS if is_half else _TAIL_SIGMAS)
    z_edges = np.concatenate([-tails[::-1], special.ndtri(np.arange(1, bins) / bins), tails])
    edges = to_output(z_edges)
    if is_half:
        edges = _between_halves(edges)
        z_edges = ((np.log(edges) if is_log else edges) - request.location) / request.scale
        cumulative, moments = _half_box_muller(z_edges)
    else:
        cumulative = special.ndtr(z_edges)
        moments = np.array([0, 1, 0, 3, 0, 15, 0, 105], float)

    mean, variance = request.location, request.scale**2
    if is_log:
        mean = math.exp(mean + variance / 2)
        variance = math.expm1(variance) * mean**2
    lowest, highest = to_output(np.array([-10.0, 10.0]))
    return Expectation(
        lowest=lowest,
        highest=highest,
        center=request.location,
        spread=request.scale,
        of_logarithm=is_log,
        moments=moments,
        edges=edges,
        probabilities=np.diff(cumulative, prepend=0, append=1),
        tail_bins=len(tails),
        mean=mean,
        variance=variance,
    )


def _between_halves(edges: Floats) -> Floats:
    """Move each bin edge to the point where rounding changes from one half value to the next."""
    below = edges.astype(np.float16)
    above = np.nextafter(below, np.float16(np.inf))
    return np.asarray((below.astype(float) + above.astype(float)) / 2)


def _half_box_muller(edges: Floats) -> tuple[Floats, Floats]:
    """Return the CDF at `edges` and the moments of r cos(angle), over all 65,536 radii r."""
    radii = np.maximum(np.sqrt(-2 * np.log(_sixteen_bit_fractions())), 1e-30)
    cumulative = [0.5 + np.arcsin(np.clip(edge / radii, -1, 1)).mean() / np.pi for edge in edges]
    radius_moments = (radii ** _POWERS[:, None]).mean(axis=1)
    cosine_moments = [
        0 if power % 2 else math.comb(power, power // 2) / 2**power for power in _POWERS.tolist()
    ]
    return np.array(cumulative), radius_moments * cosine_moments
