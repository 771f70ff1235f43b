"""Statistical checks. They are pure functions from sums and counts to verdicts with a p-value."""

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

# The significance level of one check on one sample. A failure counts only if a second, independent
# sample repeats it. So the 20,000 or so checks of a session raise a false alarm in fewer than one
# of 100,000 sessions.
SIGNIFICANCE = 1e-5

_MOMENT_NAMES = ("mean", "variance", "third moment", "fourth moment")
_MANTISSA_BITS = {"half": 10, "float": 23, "double": 52}
_BIT_AND_BYTE_TESTS = 64 + 8


@dataclass(frozen=True)
class Allowance:
    """Bounds how far a correct implementation's approximations may move it from the ideal."""

    moments: tuple[float, float, float, float] = (0, 0, 0, 0)  # These are of the standardized z.
    fit: float = 0  # This is a chi-squared distance between the bins' probabilities.
    tails: float = 0  # This is a relative error of the count in a tail.


# The closed form of the inverse error function is accurate to 0.2%. Each allowance here is about
# twice the error that tests/unit/checks/test_allowances.py computes for its approximation.
_CLOSED_FORM_INVERSE = Allowance(moments=(0, 1.2e-3, 0, 1.8e-2), fit=3e-6, tails=0.06)
# Half-precision normals are rounded at every step, and a GPU may compute them in half precision.
_HALF_ARITHMETIC = Allowance(moments=(5e-4, 1e-3, 1.5e-3, 6e-3), fit=3e-5, tails=0.025)


def allowance_for(deviations: Deviations, request: Request) -> Allowance:
    """Return the error that is allowed for a request, given the generator's approximations."""
    case = request.case
    inverse = _CLOSED_FORM_INVERSE if case in deviations.closed_form_inverse else Allowance()
    if case.distribution == "poisson":
        if request.location <= deviations.rounds_poisson_above:
            return Allowance()
        # A rounded normal lacks Poisson's skewness, which is 1 / sqrt(lambda).
        first, second, third, fourth = inverse.moments
        third += 2 / math.sqrt(request.location)
        fit_error = inverse.fit + 0.5 / request.location
        return replace(inverse, moments=(first, second, third, fourth), fit=fit_error)
    if case.type == "half" and case.distribution != "uniform":
        return _HALF_ARITHMETIC
    return inverse


def _check(name: str, p_value: float, tests: int, seen: str, expected: str) -> Check:
    """Return a check for the lowest p-value of several tests, with Bonferroni's correction."""
    p_value = 0.0 if math.isnan(p_value) else min(1.0, p_value * tests)
    return Check(
        name=name,
        verdict="fail" if p_value < SIGNIFICANCE else "pass",
        figure=float(p_value),
        seen=seen,
        expected=expected,
    )


def _two_sided(sigmas: float) -> float:
    """Return the probability that a normal value is this many standard deviations off."""
    return 2 * float(special.ndtr(-abs(sigmas)))


def _chi_squared_tail(statistic: float, freedom: int, noncentrality: float) -> float:
    """Return the upper tail of the noncentral chi-squared distribution.

    scipy.stats has this too, but importing it would take every worker 0.6 s.
    """
    if not noncentrality:
        return float(special.chdtrc(freedom, statistic))
    return 1 - float(special.chndtr(statistic, freedom, noncentrality))


def moments(summary: Summary, expected: Expectation, allowance: Allowance) -> Check:
    """Test the first four moments of a sample."""
    count = max(1, int(summary.counts.sum()))
    observed = summary.powers / count
    ideal = expected.moments[:4]
    standard_errors = np.sqrt((expected.moments[1::2] - ideal**2) / count)
    sigmas = np.maximum(np.abs(observed - ideal) - allowance.moments, 0) / standard_errors
    worst = int(np.argmax(sigmas))
    quantity = "logarithms" if expected.of_logarithm else "values"
    mean = expected.center + expected.spread * observed[0]
    deviation = expected.spread * math.sqrt(max(0, observed[1] - observed[0] ** 2))
    return _check(
        "moments",
        _two_sided(sigmas[worst]),
        len(sigmas),
        f"{count} {quantity} have mean {mean:.6g} and standard deviation {deviation:.6g}; "
        f"the {_MOMENT_NAMES[worst]} is {sigmas[worst]:.1f} standard errors off",
        f"mean {expected.center:.6g} and standard deviation {expected.spread:.6g}",
    )


def fit(summary: Summary, expected: Expectation, allowance: Allowance) -> Check:
    """Test a sample's histogram with the chi-squared test."""
    counts, probabilities = summary.counts, expected.probabilities
    if expected.tail_bins:
        # The tail bins are too sparse for this test, so each tail becomes one bin.
        starts = [0, *range(expected.tail_bins, len(counts) - expected.tail_bins + 1)]
        counts = np.add.reduceat(counts, starts)
        probabilities = np.add.reduceat(probabilities, starts)
    count = max(1, int(counts.sum()))
    ideal_counts = count * probabilities
    statistic = float(((counts - ideal_counts) ** 2 / ideal_counts).sum())
    freedom = len(counts) - 1
    noncentrality = count * allowance.fit
    return _check(
        "fit",
        _chi_squared_tail(statistic, freedom, noncentrality),
        1,
        f"chi-squared is {statistic:.0f} over {len(counts)} bins",
        f"about {freedom + noncentrality:.0f}",
    )


def tails(summary: Summary, expected: Expectation, allowance: Allowance) -> Check:
    """Test the number of values beyond each edge in the two tails, as a Poisson count."""
    tail_bins = expected.tail_bins

    def sums_from_both_ends(bins: NDArray[np.generic]) -> Floats:
        ends = (bins[:tail_bins], bins[::-1][:tail_bins])
        return np.concatenate([np.cumsum(end, dtype=float) for end in ends])

    observed = sums_from_both_ends(summary.counts)
    ideal = sums_from_both_ends(expected.probabilities) * max(1, int(summary.counts.sum()))
    p_too_few = special.pdtr(observed, ideal * (1 - allowance.tails))
    p_too_many = special.pdtrc(observed - 1, ideal * (1 + allowance.tails))
    p_values = 2 * np.minimum(p_too_few, np.where(observed > 0, p_too_many, 1))
    worst = int(np.argmin(p_values))
    is_upper_tail, depth = divmod(worst, tail_bins)
    if is_upper_tail:
        region = f"above {expected.edges[-1 - depth]:.4g}"
    else:
        region = f"below {expected.edges[depth]:.4g}"
    seen = f"{observed[worst]:.0f} values lie {region}"
    return _check("tails", p_values[worst], len(observed), seen, f"about {ideal[worst]:.1f}")


def _share_of_ones(byte_histograms: NDArray[np.generic]) -> Floats:
    """Return how often each of a word's 64 bits is set, given a histogram of each of its bytes."""
    bits_of_byte = (np.arange(256)[:, None] >> np.arange(8)) & 1
    weights = byte_histograms.astype(float)
    shares: Floats = (weights @ bits_of_byte / weights.sum(axis=1, keepdims=True)).ravel()
    return shares


def integer_bits(byte_counts: NDArray[np.int64], probabilities: Floats, case: Case) -> Check:
    """Test each bit's share of ones, and each byte's histogram, which reveals correlated bits."""
    words = int(byte_counts[0].sum())
    shares = _share_of_ones(byte_counts)
    ideal_shares = _share_of_ones(probabilities)
    sigmas = np.abs(shares - ideal_shares) / np.sqrt(ideal_shares * (1 - ideal_shares) / words)
    bit = int(np.argmax(sigmas))
    p_bit = _two_sided(sigmas[bit])

    ideal_counts = words * probabilities
    chi_squared = ((byte_counts - ideal_counts) ** 2 / ideal_counts).sum(axis=1)
    byte = int(np.argmax(chi_squared))
    p_byte = float(special.chdtrc(255, chi_squared[byte]))

    # A biased bit also skews its byte, and is the more useful one to name.
    if p_byte < p_bit and p_bit > SIGNIFICANCE / _BIT_AND_BYTE_TESTS:
        seen = f"byte {byte % case.value_bytes} has chi-squared {chi_squared[byte]:.0f}"
        return _check("bit_balance", p_byte, _BIT_AND_BYTE_TESTS, seen, "about 255")
    seen = f"bit {bit % (8 * case.value_bytes)} is set in {shares[bit]:.3%} of the values"
    return _check("bit_balance", p_bit, _BIT_AND_BYTE_TESTS, seen, f"{ideal_shares[bit]:.3%}")


def mantissa_bits(byte_counts: NDArray[np.int64], case: Case, unfilled: int = 0) -> Check:
    """Test that no mantissa bit above the `unfilled` lowest ones is nearly constant.

    Rounding biases the bits of a mantissa, so a share of ones from 10% to 90% is accepted.
    """
    shares = _share_of_ones(byte_counts).reshape(-1, 8 * case.value_bytes)
    bias = np.abs(shares - 0.5)[:, unfilled : _MANTISSA_BITS[case.type]]
    position, index = np.unravel_index(np.argmax(bias), bias.shape)
    bit = unfilled + int(index)
    standard_error = 0.3 / math.sqrt(byte_counts[0].sum())  # This holds at a share of 10% or 90%.
    sigmas = max(0, bias[position, index] - 0.4) / standard_error
    zero_bits = int(np.argmax(shares.max(axis=0) > 0.1))
    if zero_bits > max(1, unfilled):
        seen = f"the {zero_bits} lowest bits of the mantissa are almost always zero"
    else:
        seen = f"mantissa bit {bit} is set in {shares[position, bit]:.1%} of the values"
    return _check("bit_balance", _two_sided(sigmas), 1, seen, "10% to 90%")


def low_byte(byte_counts: NDArray[np.int64]) -> Check:
    """Test that the low byte is uniform, for 32-bit values that spread over thousands."""
    counts = byte_counts[0] + byte_counts[4]
    statistic = float(((counts - counts.mean()) ** 2).sum() / counts.mean())
    common_divisor = int(np.gcd.reduce([256, *np.flatnonzero(counts)]))
    if common_divisor > 1:
        seen = f"every value is a multiple of {common_divisor}"
    else:
        seen = f"the values' low byte has chi-squared {statistic:.0f}"
    p_value = float(special.chdtrc(255, statistic))
    return _check("bit_balance", p_value, 1, seen, "every low byte equally often")


def distinct_values(draws: int, distinct: int, possible: int) -> Check:
    """Test that enough of `draws` values, out of `possible` ones, are distinct.

    The test is one-sided, because overlapping streams can only lower that number.
    """
    load = draws / possible
    ideal = -possible * math.expm1(-load)
    # The number of repeats is nearly Poisson while it is small, and normal once it is large.
    if load < 0.01:
        repeats = draws - distinct
        ideal_repeats = max(draws - ideal, 1e-9)
        p_value = float(special.pdtrc(repeats - 1, ideal_repeats)) if repeats else 1.0
    else:
        variance = possible * math.exp(-load) * (-math.expm1(-load) - load * math.exp(-load))
        p_value = float(special.ndtr((distinct - ideal) / math.sqrt(max(variance, 1))))
    seen = f"{distinct:,} of {draws:,} sampled values are distinct"
    if p_value < SIGNIFICANCE:
        seen = f"streams overlap: only {seen}"
    return _check("distinct", p_value, 1, seen, f"about {ideal:,.0f}")


def correlation(sums: Mapping[str, tuple[float, int]], expected: Expectation) -> Check:
    """Test that related values are uncorrelated.

    `sums` maps the name of each relation to the sum of the products of its pairs' deviations from
    the mean, and the number of those pairs.
    """
    sigmas = {
        name: total / expected.variance / math.sqrt(pairs) for name, (total, pairs) in sums.items()
    }

    def severity(name: str) -> float:
        return math.inf if math.isnan(sigmas[name]) else abs(sigmas[name])

    worst = max(sigmas, key=severity)
    standard_error = 1 / math.sqrt(sums[worst][1])
    return _check(
        "correlation",
        _two_sided(sigmas[worst]),
        len(sums),
        f"the correlation between {worst} is {sigmas[worst] * standard_error:.5f}",
        f"0, with a standard error of {standard_error:.5f}",
    )
