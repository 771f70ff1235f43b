"""What correct output looks like, for each request."""

import functools
import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import special

from ..device.driver import BINS, Scale
from ..model.workload import Request

_EVEN_BINS = 96  # of equal probability; the rest are for tails
_TAIL_SIGMAS = (3.0, 3.5, 4.0, 4.5)
_POWERS = np.arange(1, 9)

# Two 16-bit inputs make a pair of half normals, which therefore stop near 4.7 sigma. They are
# rounded more than once, which narrow bins would show.
_HALF_NORMAL_BINS = 32
_HALF_TAIL_SIGMAS = (3.0, 3.5, 4.0)

Floats = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Expectation(Scale):
    moments: Floats  # of z, the first to the eighth
    probabilities: Floats
    tail_bins: int  # at each end
    mean: float  # of x
    variance: float


def expectation(request: Request, bit_zero: float = 0.5) -> Expectation:
    """`bit_zero` is the chance that the lowest bit of a 32-bit word is set."""
    return _expectation(request, bit_zero if request.case.type in ("uint8", "uint16") else 0.5)


@functools.cache
def _expectation(request: Request, bit_zero: float) -> Expectation:
    case = request.case
    if case.distribution == "poisson":
        reach = 12 * math.sqrt(request.location) + 20
        values = np.arange(max(0, int(request.location - reach)), int(request.location + reach))
        # By ratios of neighbours: the usual formula loses six digits at a lambda of 10^9.
        logs = np.cumsum(np.log(request.location / np.maximum(values, 1)))
        weights = np.exp(logs - logs.max())
        return _discrete(values.astype(float), weights / weights.sum())
    if case.distribution != "uniform":
        return _normal(request)
    if case.type == "half":
        values, counts = np.unique(
            (_sixteen_bit_fractions()).astype(np.float16), return_counts=True
        )
        return _discrete(values.astype(float), counts / 65536)
    if case.type in ("uint8", "uint16"):
        values = np.arange(256**case.value_bytes)
        # Only the first value in each word holds the word's lowest bit.
        odd = 0.5 + (bit_zero - 0.5) * case.value_bytes / 4
        return _discrete(values.astype(float), np.where(values % 2, odd, 1 - odd) * 2 / len(values))
    if case.type in ("float", "double"):
        return _uniform(math.ulp(0.0), 1.0)  # 0 is excluded, and 1 does occur
    return _uniform(0.0, 256.0**case.value_bytes - 1)


def byte_probabilities(bit_zero: float) -> Floats:
    """For each byte of two 32-bit words of uniform integers."""
    probabilities = np.full((8, 256), 1 / 256)
    probabilities[::4] *= 2 * np.where(np.arange(256) % 2, bit_zero, 1 - bit_zero)
    return probabilities


@functools.cache
def bits_per_word(request: Request) -> float:
    """A floor under the collision entropy of 4 bytes of output, or of one 8-byte value."""
    case = request.case
    if case.distribution == "poisson":
        return float(-np.log2(special.i0e(2 * request.location)))  # the chance of two equal values
    # A double can be made of a single 31-bit draw.
    return {"half": 18, "float": 24, "uint64": 60}.get(case.type, 30)


def _sixteen_bit_fractions() -> Floats:
    return np.arange(1, 65537) / 65536


def _uniform(lowest: float, highest: float) -> Expectation:
    mean, spread = highest / 2, highest / math.sqrt(12)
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
    mean = float(values @ probabilities)
    spread = math.sqrt((values - mean) ** 2 @ probabilities)
    cumulative = np.cumsum(probabilities)
    levels = np.concatenate([[1e-4, 1e-3], np.arange(1, _EVEN_BINS) / _EVEN_BINS, [0.999]])
    last = np.unique(np.searchsorted(cumulative, levels))
    # A bin that is almost never hit would upset the chi-squared approximation.
    last = last[(cumulative[last] > 1e-4) & (cumulative[last] < 1 - 1e-4)]
    return Expectation(
        lowest=values[0],
        highest=values[-1],
        center=mean,
        spread=spread,
        of_logarithm=False,
        moments=_moments((values - mean) / spread, probabilities),
        edges=values[last],
        probabilities=np.diff(cumulative[last], prepend=0, append=1),
        tail_bins=0,
        mean=mean,
        variance=spread**2,
    )


def _moments(z: Floats, probabilities: Floats) -> Floats:
    """One power at a time: a table of all would take 50 MB at a lambda of 10^9."""
    terms, moments = probabilities.copy(), []
    for _ in _POWERS:
        terms *= z
        moments.append(terms.sum())
    return np.array(moments)


def _normal(request: Request) -> Expectation:
    is_half, is_log = request.case.type == "half", request.case.distribution == "log_normal"

    def to_output(z: Floats) -> Floats:
        x = request.location + request.scale * z
        return np.exp(x) if is_log else x

    bins = _HALF_NORMAL_BINS if is_half else _EVEN_BINS
    tails = np.array(_HALF_TAIL_SIGMAS if is_half else _TAIL_SIGMAS)
    z_edges = np.concatenate([-tails[::-1], special.ndtri(np.arange(1, bins) / bins), tails])
    edges = to_output(z_edges)
    if is_half:
        # Move each edge to where rounding changes from one half to the next.
        below = edges.astype(np.float16)
        edges = (below.astype(float) + np.nextafter(below, np.float16(np.inf)).astype(float)) / 2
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


def _half_box_muller(edges: Floats) -> tuple[Floats, Floats]:
    """The CDF at `edges` and the moments of r cos(angle), over all 65,536 radii."""
    radii = np.maximum(np.sqrt(-2 * np.log(_sixteen_bit_fractions())), 1e-30)
    cumulative = [0.5 + np.arcsin(np.clip(edge / radii, -1, 1)).mean() / np.pi for edge in edges]
    cosine_moments = [0 if k % 2 else math.comb(k, k // 2) / 2**k for k in _POWERS.tolist()]
    return np.array(cumulative), (radii ** _POWERS[:, None]).mean(axis=1) * cosine_moments
