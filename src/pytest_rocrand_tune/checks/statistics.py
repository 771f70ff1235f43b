"""Statistical verdicts: pure functions from sums and counts to checks with a p-value."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy import special

from ..device.driver import Summary
from ..model.generator import Deviations
from ..model.result import Check
from ..model.workload import Case, Request
from .expectation import Expectation, Floats

# Of one check on one sample. A failure counts only if a second, independent sample repeats it, so
# a session's 20,000 or so checks raise a false alarm less than once in 100,000 sessions.
SIGNIFICANCE = 1e-5

_MOMENT_NAMES = ("mean", "variance", "third moment", "fourth moment")
_MANTISSA_BITS = {"half": 10, "float": 23, "double": 52}


@dataclass(frozen=True)
class Allowance:
    """How far a sound implementation's approximations move its output from the ideal."""

    moments: tuple[float, float, float, float] = (0, 0, 0, 0)  # of z
    fit: float = 0  # the chi-squared distance between the bins' probabilities
    tails: float = 0  # relative


def _check(name: str, p_value: float, tests: int, seen: str, expected: str) -> Check:
    """`p_value` is the least of `tests`, which Bonferroni's bound makes up for."""
    p_value = 0.0 if math.isnan(p_value) else min(1.0, p_value * tests)
    return Check(
        name=name,
        verdict="fail" if p_value < SIGNIFICANCE else "pass",
        figure=float(p_value),
        seen=seen,
        expected=expected,
    )


def _two_sided(sigmas: float) -> float:
    return 2 * float(special.ndtr(-abs(sigmas)))


def _chi_squared_tail(statistic: float, freedom: int, shift: float) -> float:
    """Of the noncentral distribution. scipy.stats has it, but takes every worker 0.6 s to load."""
    if not shift:
        return float(special.chdtrc(freedom, statistic))
    return 1 - float(special.chndtr(statistic, freedom, shift))


def moments(summary: Summary, expected: Expectation, allowance: Allowance) -> Check:
    count = max(1, int(summary.counts.sum()))
    seen, ideal = summary.powers / count, expected.moments[:4]
    error = np.sqrt((expected.moments[1::2] - ideal**2) / count)
    sigmas = np.maximum(np.abs(seen - ideal) - allowance.moments, 0) / error
    k = int(np.argmax(sigmas))
    subject = "logarithms" if expected.of_logarithm else "values"
    mean = expected.center + expected.spread * seen[0]
    deviation = expected.spread * math.sqrt(max(0, seen[1] - seen[0] ** 2))
    return _check(
        "moments",
        _two_sided(sigmas[k]),
        4,
        f"{count} {subject} have mean {mean:.6g} and deviation {deviation:.6g}; "
        f"the {_MOMENT_NAMES[k]} is {sigmas[k]:.1f} standard errors off",
        f"mean {expected.center:.6g} and deviation {expected.spread:.6g}",
    )


def fit(summary: Summary, expected: Expectation, allowance: Allowance) -> Check:
    counts, probabilities = summary.counts, expected.probabilities
    if tail := expected.tail_bins:  # too sparse for this test; `tails` has them
        starts = [0, *range(tail, len(counts) - tail + 1)]
        counts, probabilities = (np.add.reduceat(x, starts) for x in (counts, probabilities))
    count = max(1, int(counts.sum()))
    statistic = float(((counts - count * probabilities) ** 2 / (count * probabilities)).sum())
    freedom, shift = len(counts) - 1, count * allowance.fit
    p_value = _chi_squared_tail(statistic, freedom, shift)
    return _check(
        "fit",
        float(p_value),
        1,
        f"chi-squared is {statistic:.0f} over {len(counts)} bins",
        f"about {freedom + shift:.0f}",
    )


def tails(summary: Summary, expected: Expectation, allowance: Allowance) -> Check:
    def from_both_ends(values: NDArray[np.generic]) -> Floats:
        ends = (values[: expected.tail_bins], values[::-1][: expected.tail_bins])
        return np.concatenate([np.cumsum(end, dtype=float) for end in ends])

    seen = from_both_ends(summary.counts)
    ideal = from_both_ends(expected.probabilities) * max(1, int(summary.counts.sum()))
    too_few = special.pdtr(seen, ideal * (1 - allowance.tails))
    too_many = np.where(seen > 0, special.pdtrc(seen - 1, ideal * (1 + allowance.tails)), 1)
    p_values = 2 * np.minimum(too_few, too_many)
    k = int(np.argmin(p_values))
    depth = k % expected.tail_bins
    where = f"below {expected.edges[depth]:.4g}"
    if k >= expected.tail_bins:
        where = f"above {expected.edges[-1 - depth]:.4g}"
    return _check(
        "tails", p_values[k], len(seen), f"{seen[k]:.0f} values lie {where}", f"{ideal[k]:.1f}"
    )


def _share_of_ones(byte_weights: NDArray[np.generic]) -> Floats:
    """For each of a word's 64 bits, from a histogram of each of its bytes."""
    bits = (np.arange(256)[:, None] >> np.arange(8)) & 1
    weights = byte_weights.astype(float)
    shares: Floats = (weights @ bits / weights.sum(axis=1, keepdims=True)).ravel()
    return shares


def integer_bits(byte_counts: NDArray[np.int64], probabilities: Floats, case: Case) -> Check:
    """Each bit's share of ones, and each byte's histogram, which shows bits that move together."""
    words = int(byte_counts[0].sum())
    seen, ideal = _share_of_ones(byte_counts), _share_of_ones(probabilities)
    sigmas = np.abs(seen - ideal) / np.sqrt(ideal * (1 - ideal) / words)
    statistics = ((byte_counts - words * probabilities) ** 2 / (words * probabilities)).sum(axis=1)
    bit, byte = int(np.argmax(sigmas)), int(np.argmax(statistics))
    p_bit, p_byte = _two_sided(sigmas[bit]), float(special.chdtrc(255, statistics[byte]))
    if p_byte < p_bit and p_bit > SIGNIFICANCE / 72:
        text = f"byte {byte % case.value_bytes} has chi-squared {statistics[byte]:.0f}"
        return _check("bit_balance", p_byte, 72, text, "about 255")
    text = f"bit {bit % (8 * case.value_bytes)} is set in {seen[bit]:.3%} of the values"
    return _check("bit_balance", p_bit, 72, text, f"{ideal[bit]:.3%}")


def mantissa_bits(byte_counts: NDArray[np.int64], case: Case, unfilled: int = 0) -> Check:
    """Rounding biases a mantissa's bits, so this asks only that none is all but stuck."""
    shares = _share_of_ones(byte_counts).reshape(-1, 8 * case.value_bytes)
    bias = np.abs(shares - 0.5)[:, unfilled : _MANTISSA_BITS[case.type]]
    position, index = np.unravel_index(np.argmax(bias), bias.shape)
    bit = unfilled + int(index)
    sigmas = max(0, bias[position, index] - 0.4) / (0.3 / math.sqrt(byte_counts[0].sum()))
    text = f"mantissa bit {bit} is set in {shares[position, bit]:.1%} of the values"
    if (zeros := int(np.argmax(shares.max(axis=0) > 0.1))) > max(1, unfilled):
        text = f"the {zeros} lowest bits of the mantissa are all but always zero"
    return _check("bit_balance", _two_sided(sigmas), 1, text, "10% to 90%")


def low_byte(byte_counts: NDArray[np.int64]) -> Check:
    """Of 32-bit values that spread over thousands, so that every low byte is as likely."""
    counts = byte_counts[0] + byte_counts[4]
    statistic = float(((counts - counts.mean()) ** 2).sum() / counts.mean())
    text = f"the values' low byte has chi-squared {statistic:.0f}"
    if (step := int(np.gcd.reduce([256, *np.flatnonzero(counts)]))) > 1:
        text = f"every value is a multiple of {step}"
    p_value = float(special.chdtrc(255, statistic))
    return _check("bit_balance", p_value, 1, text, "every low byte equally often")


def distinct_values(counted: int, different: int, possible: int) -> Check:
    """Too few different values among `counted` draws from `possible`. Too many is no overlap."""
    load = counted / possible
    ideal = -possible * math.expm1(-load)
    variance = possible * math.exp(-load) * (-math.expm1(-load) - load * math.exp(-load))
    # The number of repeats is nearly Poisson while it is small, and normal once it is large.
    repeats, chance = counted - different, counted - ideal
    if load < 0.01:
        p_value = float(special.pdtrc(repeats - 1, max(chance, 1e-9))) if repeats else 1.0
    else:
        p_value = float(special.ndtr((different - ideal) / math.sqrt(max(variance, 1))))
    text = f"streams overlap: only {different:,} of {counted:,} sampled values are distinct"
    if p_value >= SIGNIFICANCE:
        text = f"{different:,} of {counted:,} sampled values are distinct"
    return _check("distinct", p_value, 1, text, f"about {ideal:,.0f}")


def correlation(sums: Mapping[str, tuple[float, int]], expected: Expectation) -> Check:
    """`sums` holds, for each relation, the sum of products of deviations and their number."""
    sigmas = {
        name: total / expected.variance / math.sqrt(pairs) for name, (total, pairs) in sums.items()
    }
    worst = max(
        sigmas, key=lambda name: math.inf if math.isnan(sigmas[name]) else abs(sigmas[name])
    )
    root = math.sqrt(sums[worst][1])
    return _check(
        "correlation",
        _two_sided(sigmas[worst]),
        len(sums),
        f"the correlation between {worst} is {sigmas[worst] / root:.5f}",
        f"0, give or take {1 / root:.5f}",
    )


# The closed form of the inverse error function is good to 0.2%. Each allowance here is about
# twice the error that tests/unit/checks/test_allowances.py computes for its approximation.
_CLOSED_FORM_INVERSE = Allowance(moments=(0, 1.2e-3, 0, 1.8e-2), fit=3e-6, tails=0.06)
# Half normals are rounded at every step, and a GPU may compute them in half precision.
_HALF_ARITHMETIC = Allowance(moments=(5e-4, 1e-3, 1.5e-3, 6e-3), fit=3e-5, tails=0.025)


def allowance_for(deviations: Deviations, request: Request) -> Allowance:
    case = request.case
    inverse = _CLOSED_FORM_INVERSE if case in deviations.closed_form_inverse else Allowance()
    if case.distribution == "poisson":
        if request.location <= deviations.rounds_poisson_above:
            return Allowance()
        # A normal lacks Poisson's skewness, which is 1 / sqrt(lambda).
        first, second, third, fourth = inverse.moments
        moments = (first, second, third + 2 / math.sqrt(request.location), fourth)
        return replace(inverse, moments=moments, fit=inverse.fit + 0.5 / request.location)
    if case.type == "half" and case.distribution != "uniform":
        return _HALF_ARITHMETIC
    return inverse
