"""Distances in units in the last place agree with NumPy's `nextafter`."""

import numpy as np
import pytest

from pytest_rocrand_tune.checks.same import units_in_last_place


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_each_step_to_the_next_number_is_one_unit(dtype):
    start = np.random.default_rng(1).normal(0, 100, 1000).astype(dtype)
    start[:2] = 1, -1  # The exponent changes next to these values.
    for toward in (dtype(np.inf), dtype(-np.inf)):
        moved = start
        for steps in range(4):
            assert set(units_in_last_place(start, moved)) == {steps}
            moved = np.nextafter(moved, toward)


def test_the_distance_across_zero_does_not_overflow():
    largest = np.array([np.finfo(np.float64).max])
    assert units_in_last_place(largest, -largest)[0] == 2 * 0x7FEF_FFFF_FFFF_FFFF + 1
