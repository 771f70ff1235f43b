"""The model of a Sobol sequence agrees with SciPy's points, and with counting the filled cells."""

import numpy as np
import pytest
from scipy.stats import qmc

from pytest_rocrand_tune.checks.sobol_model import Sequence, scipy_directions


@pytest.mark.parametrize("bits", [32, 64])
def test_the_direction_numbers_give_scipys_points(bits):
    sequence = Sequence(np.zeros(50, np.uint64), scipy_directions(50, bits))
    scipy_points = qmc.Sobol(50, scramble=False, bits=bits).random(4096).T
    assert np.array_equal(sequence.points(0, 4096, 50) / 2.0**bits, scipy_points)
    assert np.array_equal(sequence.points(1001, 77, 3) / 2.0**bits, scipy_points[:3, 1001:1078])
    assert sequence.first_unstratified(bits) is None


@pytest.mark.parametrize("seed", range(20))
def test_the_first_empty_cell_is_where_counting_finds_it(seed):
    random = np.random.default_rng(seed)
    directions = scipy_directions(50, 32)[seed : seed + 1].copy()
    number = random.integers(10)
    directions[0, number] ^= np.uint64(1 << 31 - number | random.integers(1 << 16))
    sequence = Sequence(random.integers(2**32, size=1, dtype=np.uint64), directions)
    cells = {m: sequence.points(0, 2**m, 1) >> np.uint64(32 - m) for m in range(1, 12)}
    first = next(m for m in cells if len(np.unique(cells[m])) < 2**m)
    assert sequence.first_unstratified(32) == (0, first)
