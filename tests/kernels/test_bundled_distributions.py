"""Each distribution is the documented function of the generator's bits, to its type's accuracy."""

import numpy as np
import pytest
from bundled.programs import DTYPES, platform_fixture, probe_for  # noqa: F401
from scipy import stats

WORDS = 2**20
PI = 4 * np.arctan(np.longdouble(1))


@pytest.fixture
def probe(platform):
    return probe_for(platform, "xorwow")


@pytest.fixture
def bits(probe):
    """Return the random words that the next call of `probe` will use."""
    words = probe.seed().fill(WORDS)
    probe.seed()
    return words


def uniforms(bits, kind):
    """Return the documented uniform values for these words."""
    if kind == "half":
        return (bits.view(np.uint16) + 1.0) / 2**16
    if kind == "float":
        return ((bits.astype(np.float32).astype(float) + 0.5) / 2**32).astype(np.float32)
    return ((bits.view(np.uint64) >> 11) + 1) / 2**53


def normals(bits, kind):
    """Return the Box-Muller values for these words in extended precision, and their radii."""
    units = uniforms(bits, kind).astype(np.longdouble)
    radius = np.sqrt(-2 * np.log(units[::2]))
    if kind == "half":
        turns = units[1::2] - 0.5
    elif kind == "float":
        turns = bits[1::2].view(np.int32).astype(np.longdouble) / 2**32
    else:
        words = bits.view(np.uint64)[1::2]
        turns = (words % 2**52).astype(np.longdouble) / 2**53 - 0.25 + (words >> 63) / 2
    directions = np.stack([np.cos(2 * PI * turns), np.sin(2 * PI * turns)], axis=1)
    return (radius[:, None] * directions).ravel(), radius.repeat(2)


def normal_tolerance(platform, kind):
    """Return the error allowed per unit of radius. A GPU's sine and cosine err by 2^-21.2."""
    return 2**-50 if kind == "double" else 2**-20 if platform == "gpu" else 2**-21


@pytest.mark.parametrize("kind", ["half", "float", "double"])
def test_uniform_reals_are_exactly_as_documented(probe, bits, kind):
    expected = uniforms(bits, kind).astype(DTYPES[kind])
    np.testing.assert_array_equal(probe.fill(expected.size, kind), expected)


@pytest.mark.parametrize("kind", ["half", "float", "double"])
def test_normals_are_box_muller(platform, probe, bits, kind):
    expected, radius = normals(bits, kind)
    seen = probe.fill(expected.size, kind, "normal")
    rounding = np.spacing(np.abs(seen)).astype(float) / 2
    assert (np.abs(seen - expected) <= normal_tolerance(platform, kind) * radius + rounding).all()


@pytest.mark.parametrize("kind", ["half", "float", "double"])
def test_log_normals_are_the_exponential_of_scaled_normals(platform, probe, bits, kind):
    standard, radius = normals(bits, kind)
    expected = np.exp(0.25 + 0.5 * standard)
    seen = probe.fill(expected.size, kind, "log_normal", 0.25, 0.5)
    allowed = normal_tolerance(platform, kind) * (1 + radius) * expected + np.spacing(seen) / 2
    assert (np.abs(seen - expected) <= allowed).all()


@pytest.mark.parametrize(("kind", "scale"), [("half", 10), ("float", 50), ("double", 700)])
def test_log_normals_overflow_and_underflow_as_their_type_does(probe, bits, kind, scale):
    with np.errstate(over="ignore", under="ignore"):
        expected = np.exp(scale * normals(bits, kind)[0]).astype(DTYPES[kind])
    assert np.isinf(expected).any()
    assert (expected == 0).any()
    seen = probe.fill(expected.size, kind, "log_normal", 0, scale)
    # Positive floats are ordered like their bit patterns, infinity included.
    steps = seen.view(f"i{seen.itemsize}").astype(int) - expected.view(f"i{seen.itemsize}")
    assert np.abs(steps).max() <= (1 if kind == "half" else 100 * scale)


@pytest.mark.parametrize("rate", [0.01, 1, 10, 511.5, 513, 4000, 4001, 1e9])
def test_poisson_fits(probe, rate):
    values = probe.seed().fill(WORDS, "uint32", "poisson", rate)
    # Rounding a normal equals taking the ceiling of one whose mean is half a unit lower.
    law = stats.poisson(rate) if rate <= 4000 else stats.norm(rate - 0.5, rate**0.5)
    quantiles = [1e-4, 1e-3, *np.linspace(0.01, 0.99, 50), 0.999]
    edges = np.unique(np.floor(law.ppf(quantiles)))
    counts = np.bincount(np.searchsorted(edges, values), minlength=edges.size + 1)
    assert stats.chisquare(counts, WORDS * np.diff([0, *law.cdf(edges), 1])).pvalue > 1e-4


def test_lambda_may_change_from_call_to_call(probe):
    probe.seed()
    for rate in (3, 300, 3, 1e5, 300):
        mean = probe.fill(10_000, "uint32", "poisson", rate).mean()
        assert mean == pytest.approx(rate, abs=5 * (rate / 10_000) ** 0.5)


@pytest.mark.parametrize("generator", ["mrg31k3p", "mrg32k3a"])
def test_every_bit_of_an_mrg_word_is_balanced(platform, generator):
    words = probe_for(platform, generator).seed().fill(WORDS)
    shares = np.unpackbits(words.view(np.uint8)).reshape(-1, 128).mean(axis=0)
    assert np.abs(shares - 0.5).max() < 5 * 0.5 / (WORDS / 4) ** 0.5
