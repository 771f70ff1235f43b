"""The choice, on seeded noise of the size that an H200 shows."""

import math

import numpy as np
import pytest

from pytest_rocrand_tune.measure import choice
from pytest_rocrand_tune.measure.plausibility import time_fault
from pytest_rocrand_tune.measure.samples import Samples, speedup
from pytest_rocrand_tune.model.candidate import Candidate
from pytest_rocrand_tune.model.config import Config
from pytest_rocrand_tune.model.workload import Mix
from pytest_rocrand_tune.subjects.rocrand.generators import GENERATORS

XORWOW = GENERATORS["xorwow"]
MIX = Mix(XORWOW.cases, {2**27: 1})
WORKLOADS = MIX.scored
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
    assert sum(choice.decide(x, OLD, MIX)[0] != OLD for x in races) <= 3


def test_a_real_gain_is_taken_even_while_the_clocks_drift():
    for seed in range(50):
        assert choice.decide(race(seed, {OLD: 1, NEW: 1.05}, drift=0.3), OLD, MIX)[0] == NEW


def test_the_interval_holds_the_true_gain_as_often_as_it_claims():
    gains = [
        choice.gain(race(seed, {OLD: 1, NEW: 1.05}), OLD, NEW, WORKLOADS) for seed in range(500)
    ]
    assert sum(x["low"] <= 1.05 <= x["high"] for x in gains) >= 485
    assert np.median([x["high"] - x["low"] for x in gains]) < 0.02


def test_a_slowed_case_is_an_objection_only_beyond_the_limit():
    samples = race(0, {OLD: 1, NEW: [0.8] + [1.2] * 12})
    found = [choice.objection(samples[NEW], [samples[OLD]], MIX, x) for x in (None, 30, 5)]
    assert found[:2] == [None, None]
    assert "slows uint8-uniform by" in found[2]


@pytest.mark.parametrize(("speed", "is_objected_to"), [(0.965, True), (0.98, False)])
def test_small_losses_do_not_add_up_against_the_default(speed, is_objected_to):
    samples = race(0, {OLD: 0.972, THIRD: 1, NEW: speed})
    assert not choice.objection(samples[NEW], [samples[OLD]], MIX, None)
    found = choice.objection(samples[NEW], [samples[OLD], samples[THIRD]], MIX, None)
    assert bool(found) == is_objected_to


@pytest.mark.parametrize(("speed", "is_objected_to"), [(0.983, True), (0.995, False)])
def test_a_loss_that_another_run_may_find_above_2_percent_is_an_objection(speed, is_objected_to):
    """On an H100, mrg32k3a had 0.983 with an interval up to 0.994, and the judge found 0.977."""
    scatter = [1.008, 1 / 1.008] * 4

    def samples(speeds):
        return Samples([dict.fromkeys(WORKLOADS, (1 / x,)) for x in speeds])

    old, new = samples([1] * 8), samples([speed * x for x in scatter])
    assert speedup(old, new).high > 0.99
    assert bool(choice.objection(new, [old], MIX, None)) == is_objected_to


def test_noise_alone_is_seldom_an_objection():
    races = (race(seed, {OLD: 1, NEW: 1}) for seed in range(200))
    assert sum(bool(choice.objection(x[NEW], [x[OLD]], MIX, None)) for x in races) <= 1


@pytest.mark.parametrize("ms", [0, -1, math.nan, math.inf])
def test_one_impossible_sample_spoils_a_time(ms):
    assert time_fault([1, 1, ms], 1000, 1e9)
    assert time_fault([1, 1, 1], 1000, 1e9) is None


def test_only_close_configs_contend():
    assert choice.contenders({OLD: 1.2, NEW: 1.0, THIRD: 1.01}, 8) == [NEW, THIRD]
