"""The statistical checks pass good samples, and fail and name each planted defect."""

import numpy as np
import pytest

from pytest_rocrand_tune.checks import statistics
from pytest_rocrand_tune.checks.expectation import byte_probabilities, expectation
from pytest_rocrand_tune.device.driver import Summary, Tally
from pytest_rocrand_tune.model.workload import Case, Request

COUNT = 2**18
NORMAL = expectation(Request(Case("float", "normal")))
EXACT = statistics.Allowance()
WORDS = Case("uint32", "uniform")


def normals(seed=0, count=COUNT):
    return np.random.default_rng(seed).standard_normal(count)


def summary(z):
    counts = np.bincount(np.searchsorted(NORMAL.edges, z), minlength=len(NORMAL.edges) + 1)
    return Summary(Tally(0, 0), np.array([(z**k).sum() for k in range(1, 5)]), counts)


def byte_counts(values):
    columns = values.view("u1").reshape(-1, 8).T
    return np.array([np.bincount(column, minlength=256) for column in columns])


@pytest.mark.parametrize(
    "statistical_check", [statistics.moments, statistics.fit, statistics.tails]
)
def test_p_values_of_good_samples_are_not_too_small(statistical_check):
    figures = [
        statistical_check(summary(normals(seed, 2**14)), NORMAL, EXACT)["figure"]
        for seed in range(100)
    ]
    assert sum(p < 0.05 for p in figures) <= 12
    assert min(figures) < 0.3


@pytest.mark.parametrize(
    ("statistical_check", "add_defect", "words"),
    [
        (statistics.moments, lambda z: z + 0.02, "the mean is"),
        (statistics.moments, lambda z: z * 1.02, "the variance is"),
        (statistics.fit, lambda z: np.round(z * 50) / 50, "chi-squared"),
        (statistics.tails, lambda z: np.minimum(z, 3.4), "0 values lie above 3.5"),
    ],
)
def test_a_defect_fails_and_is_named(statistical_check, add_defect, words):
    check = statistical_check(summary(add_defect(normals())), NORMAL, EXACT)
    assert check["verdict"] == "fail"
    assert words in check["seen"]


def test_an_allowance_excuses_its_own_error_and_no_more():
    allowance = statistics.Allowance(moments=(0.02, 0, 0.06, 0))
    verdicts = [
        statistics.moments(summary(normals() + shift), NORMAL, allowance)["verdict"]
        for shift in (0.02, 0.04)
    ]
    assert verdicts == ["pass", "fail"]


def test_a_biased_bit_is_named():
    rng = np.random.default_rng(0)
    words = rng.integers(2**32, size=COUNT, dtype="u4")
    ideal = byte_probabilities(0.5)
    assert statistics.integer_bits(byte_counts(words), ideal, WORDS)["verdict"] == "pass"
    words[rng.random(COUNT) < 0.05] |= 1 << 19
    check = statistics.integer_bits(byte_counts(words), ideal, WORDS)
    assert (check["verdict"], check["seen"][:6]) == ("fail", "bit 19")


@pytest.mark.parametrize("draws", [2**12, 2**21])
def test_copied_values_fail_and_chance_repeats_pass(draws):
    values = np.random.default_rng(0).integers(2**24, size=draws)
    assert statistics.distinct_values(draws, len(set(values)), 2**24)["verdict"] == "pass"
    values[: draws // 100] = values[-(draws // 100) :]
    assert statistics.distinct_values(draws, len(set(values)), 2**24)["verdict"] == "fail"


@pytest.mark.parametrize(("total", "verdict"), [(900, "pass"), (9000, "fail"), (np.nan, "fail")])
def test_a_large_or_undefined_correlation_fails(total, verdict):
    check = statistics.correlation({"twins": (total, 10**6), "others": (0, 10**6)}, NORMAL)
    assert check["verdict"] == verdict
    assert "twins" in check["seen"]
