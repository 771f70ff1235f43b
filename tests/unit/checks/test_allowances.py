"""Each allowance covers the approximation that it is for, and is not much wider than that."""

import numpy as np
import pytest

from pytest_rocrand_tune.checks.calls import battery_requests
from pytest_rocrand_tune.checks.expectation import expectation
from pytest_rocrand_tune.checks.statistics import Allowance, allowance_for
from pytest_rocrand_tune.model.generator import Deviations
from pytest_rocrand_tune.model.workload import Case, timed_request
from pytest_rocrand_tune.rocrand.generators import GENERATORS
from pytest_rocrand_tune.subjects import bundled


def allowance(generator, request, generators=GENERATORS):
    return allowance_for(generators[generator].deviations, request)


def errors(values, weights, request):
    """Return the errors of a weighted population, in the order of `numbers`."""
    expected = expectation(request)
    weights = weights / weights.sum()
    z = ((np.log(values) if expected.of_logarithm else values) - expected.center) / expected.spread
    moments = [
        abs(weights @ (z * z if k == 1 else z ** (k + 1)) - expected.moments[k]) for k in range(4)
    ]
    ideal = expected.probabilities
    seen = np.bincount(np.searchsorted(expected.edges, values), weights, len(ideal))
    tails = 0.0
    if depth := expected.tail_bins:
        for side in (slice(None), slice(None, None, -1)):
            ratios = np.cumsum(seen[side][:depth]) / np.cumsum(ideal[side][:depth])
            tails = max(tails, np.abs(ratios - 1).max())
        starts = [0, *range(depth, len(ideal) - depth + 1)]
        seen, ideal = np.add.reduceat(seen, starts), np.add.reduceat(ideal, starts)
    return np.array([*moments, ((seen - ideal) ** 2 / ideal).sum(), tails])


def numbers(allowance):
    return np.array([*allowance.moments, allowance.fit, allowance.tails])


def closed_form_normals():
    """Return normals from Winitzki's inverse error function with a = 0.147, on a fine grid."""
    x = (np.arange(2**22) + 0.5) / 2**21 - 1
    logarithm = np.log1p(-x * x)
    middle = 2 / (np.pi * 0.147) + logarithm / 2
    return np.sign(x) * np.sqrt(2 * (np.sqrt(middle**2 - logarithm / 0.147) - middle))


def half(values):
    return values.astype(np.float16).astype(np.float64)


def half_precision_normals():
    """Return Box-Muller normals and their weights, with every step rounded to half precision.

    They cover every radius, with a seeded sample of angles for each.
    """
    fractions, counts = np.unique(half(np.arange(1, 65537) / 65536), return_counts=True)
    radii = half(np.sqrt(half(-2 * half(np.log(fractions)))))
    strata = np.arange(256) + np.random.default_rng(0).random((len(radii), 1))
    angles = half(np.ceil(strata * 256) / 65536 * 2 * np.pi)
    waves = half(np.concatenate([np.sin(angles), np.cos(angles)], axis=1))
    # A GPU's half intrinsics hold ln 2 and 1 / 2 pi in half precision, with about this error.
    error = 2.0**-12
    z = half(radii[:, None] * waves * (1 + error) + error)
    return z.ravel(), np.repeat(counts, 512).astype(float)


def transformed(z, request, rounded=lambda x: x):
    x = rounded(request.location + request.scale * z)
    return rounded(np.exp(x)) if request.case.distribution == "log_normal" else x


def normal_requests(type_name):
    cases = [Case(type_name, "normal"), Case(type_name, "log_normal")]
    return [battery_requests(case)[0] for case in cases] + [timed_request(cases[1])]


def assert_covers_tightly(worst, allowance):
    allowed = numbers(allowance)
    assert (worst <= allowed + 1e-9).all(), (worst, allowed)
    assert (allowed <= 4 * worst + 1e-9).all(), (worst, allowed)


def test_the_closed_form_inverse_fits_its_allowance():
    z, requests = closed_form_normals(), normal_requests("double")
    worst = np.max(
        [errors(transformed(z, request), np.ones(len(z)), request) for request in requests], axis=0
    )
    assert_covers_tightly(worst, allowance("threefry2_32_20", requests[0]))


def test_half_arithmetic_fits_its_allowance():
    (z, weights), requests = half_precision_normals(), normal_requests("half")
    worst = np.max(
        [errors(transformed(z, request, half), weights, request) for request in requests], axis=0
    )
    assert_covers_tightly(worst, allowance("xorwow", requests[0]))


def test_a_rounded_normal_passes_for_a_huge_lambda():
    request = battery_requests(Case("uint32", "poisson"))[-2]
    values = np.round(request.location + request.location**0.5 * closed_form_normals())
    actual = errors(values, np.ones(len(values)), request)
    assert (actual <= numbers(allowance("xorwow", request)) + 1e-5).all(), actual


@pytest.mark.parametrize("generator", GENERATORS)
def test_the_bundled_kernels_are_excused_only_for_rounding(generator):
    assert bundled.GENERATORS[generator].deviations == Deviations()
    for case in GENERATORS[generator].cases:
        if case.type != "half":
            assert allowance(generator, timed_request(case), bundled.GENERATORS) == Allowance()
