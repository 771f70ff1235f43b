"""Tests how many calls are timed together, and how many warm the generator up first."""

from pathlib import Path

import pytest

from pytest_rocrand_tune.device.driver import Series
from pytest_rocrand_tune.device.library import Runnable
from pytest_rocrand_tune.rocrand.generators import GENERATORS
from pytest_rocrand_tune.worker.service import series_of

MIB = 2**20
TWISTERS_STATE = 8192 * 624 * 4  # bytes, at its default config


def on_a_gpu(name):
    return Runnable(GENERATORS[name], GENERATORS[name].default, "nvidia", Path())


@pytest.mark.parametrize(("size", "calls"), [(MIB, 8), (16 * MIB, 2), (128 * MIB, 1)])
def test_smaller_calls_are_timed_in_longer_series(size, calls):
    assert series_of(on_a_gpu("xorwow"), size) == Series(calls, warming_calls=1)


@pytest.mark.parametrize("size", [MIB // 4, MIB, 4 * MIB, 16 * MIB])
def test_mt19937_is_warmed_up_to_a_refill_and_timed_over_whole_periods(size):
    calls, warming_calls = series_of(on_a_gpu("mt19937"), size)
    assert warming_calls * size >= TWISTERS_STATE
    refills = round(calls * size / TWISTERS_STATE)
    assert refills >= 1
    assert abs(calls * size - refills * TWISTERS_STATE) <= size / 2
