"""The choice, on seeded noise of the size that an H200 shows."""

import math

import numpy as np
import pytest

from pytest_rocrand_tune.measure import choice
from pytest_rocrand_tune.measure.plausibility import time_fault
from pytest_rocrand_tune.measure.samples import Samples
from pytest_rocrand_tune.model.candidate import Candidate
from pytest_rocrand_tune.model.config import Config
from pytest_rocrand_tune.model.workload import Workload, timed_request
from pytest_rocrand_tune.subjects.rocrand.generators import GENERATORS

XORWOW = GENERATORS["xorwow"]
WORKLOADS = [Workload(timed_request(case), 2**27) for case in XORWOW.cases]
OLD, NEW, THIRD = (
    Candidate("rocrand", XORWOW, Config(*values)) for values in ((256, 512), (768, 132), (512, 264))
)


def race(seed, speeds, drift=0.0):
    """Each launch is off by 1.5%, and one in fifty takes twice as long."""
    rng = np.random.default_rng(seed)
    shape = (12, len(WORKLOADS), 3)
    common = np.linspace(1, 1 + drift, 12)[:, None, None]

    def samples(speed):
        noise = rng.lognormal(0, 0.015, shape) * (1 + (rng.random(shape) < 0.02))
        ms = common * noise / np.reshape(speed, (-1, 1))
        return Samples([dict(zip(WORKLOADS, batch, strict=True)) for batch in ms.tolist()])

    return {candidate: samples(speed) for candidate, speed in speeds.items()}


def test_an_equally_fast_config_does_not_replace_the_incumbent():
    races = (race(seed, {OLD: 1, NEW: 1, THIRD: 1}) for seed in range(300))
    assert sum(choice.decide(x, OLD, None)[0] != OLD for x in races) <= 3


def test_a_real_gain_is_taken_even_while_the_clocks_drift():
    for seed in range(50):
        assert choice.decide(race(seed, {OLD: 1, NEW: 1.05}, drift=0.3), OLD, None)[0] == NEW


def test_the_interval_holds_the_true_gain_as_often_as_it_claims():
    gains = [choice.gain(race(seed, {OLD: 1, NEW: 1.05}), OLD, NEW) for seed in range(500)]
    assert sum(x["low"] <= 1.05 <= x["high"] for x in gains) >= 485
    assert np.median([x["high"] - x["low"] for x in gains]) < 0.02


def test_the_limit_on_regressions_falls_back_on_the_next_best():
    samples = race(0, {OLD: 1, NEW: [0.8] + [1.2] * 12, THIRD: 1.08})
    assert choice.decide(samples, OLD, None)[0] == NEW
    assert choice.decide(samples, OLD, 5)[0] == THIRD
    del samples[THIRD]
    chosen, reason = choice.decide(samples, OLD, 5)
    assert chosen == OLD
    assert "slows uint8-uniform by" in reason


@pytest.mark.parametrize("ms", [0, -1, math.nan, math.inf])
def test_one_impossible_sample_spoils_a_time(ms):
    assert time_fault([1, 1, ms], 1000, 1e9)
    assert time_fault([1, 1, 1], 1000, 1e9) is None


def test_only_close_configs_contend():
    assert choice.contenders({OLD: 1.2, NEW: 1.0, THIRD: 1.01}, 8) == [NEW, THIRD]
