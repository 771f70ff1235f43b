"""Tests the choice of a config, with seeded noise as large as that of an H200."""

import math

import numpy as np
import pytest

from pytest_rocrand_tune.model.config import Config
from pytest_rocrand_tune.model.workload import Mix
from pytest_rocrand_tune.rocrand.generators import GENERATORS
from pytest_rocrand_tune.timing.race import Samples
from pytest_rocrand_tune.timing.timer import why_samples_impossible
from pytest_rocrand_tune.tuning import choice, intervals

XORWOW = GENERATORS["xorwow"]
MIX = Mix(XORWOW.cases, {2**27: 1})
WORKLOADS = MIX.scored
OLD, NEW, THIRD = Config(256, 512), Config(768, 132), Config(512, 264)
NO_CASE_LIMIT = choice.Limits(MIX, 1000)


def race(seed, speeds, drift=0.0):
    """Make samples in which each launch is off by 1.5%, and one in fifty takes twice as long."""
    rng = np.random.default_rng(seed)
    shape = (12, len(WORKLOADS), 3)
    common = np.linspace(1, 1 + drift, 12)[:, None, None]

    def samples(speed):
        noise = rng.lognormal(0, 0.015, shape) * (1 + (rng.random(shape) < 0.02))
        ms = common * noise / np.reshape(speed, (-1, 1))
        batches = [dict(zip(WORKLOADS, batch, strict=True)) for batch in ms.tolist()]
        return Samples([batches[first : first + 3] for first in range(0, 12, 3)])

    return {candidate: samples(speed) for candidate, speed in speeds.items()}


def decide(samples):
    return choice.decide([choice.Card.from_race(samples, [OLD], NO_CASE_LIMIT)], OLD)


def test_an_equally_fast_config_does_not_replace_the_current_one():
    races = (race(seed, {OLD: 1, NEW: 1, THIRD: 1}) for seed in range(300))
    assert sum(decide(samples).chosen != OLD for samples in races) <= 3


def test_a_real_gain_is_taken_even_while_the_clocks_drift():
    races = (race(seed, {OLD: 1, NEW: 1.05}, drift=0.3) for seed in range(50))
    decisions = [decide(samples) for samples in races]
    undecided = [decision for decision in decisions if decision.chosen != NEW]
    assert len(undecided) <= 2
    assert all(decision.open_workloads for decision in undecided)


def test_the_interval_holds_the_true_gain_as_often_as_it_claims():
    gains = [
        intervals.gain(race(seed, {OLD: 1, NEW: 1.05}), OLD, NEW, WORKLOADS) for seed in range(500)
    ]
    assert sum(gain["low"] <= 1.05 <= gain["high"] for gain in gains) >= 485
    assert np.median([gain["high"] - gain["low"] for gain in gains]) < 0.03


def loss(new, *references, limit=1000):
    """Describe the worst slowdown. Each argument is a config's speed, or its speed in each case."""

    def times(speed):
        return dict(zip(WORKLOADS, 1 / np.broadcast_to(speed, len(WORKLOADS)), strict=True))

    worst = choice.Limits(MIX, limit).worst_loss(times(new), list(map(times, references)))
    return worst and worst.text


def test_a_slowed_case_is_a_loss_only_beyond_the_limit():
    losses = [loss([0.8] + [1.2] * 12, 1, limit=limit) for limit in (30, 5)]
    assert losses == [None, "slows uint8-uniform at 128 MiB by 25.0%"]


def test_a_size_may_lose_1_percent():
    assert (loss(0.995, 1), loss(0.983, 1)) == (None, "slows calls of 128 MiB by 1.7%")


@pytest.mark.parametrize(("speed", "is_lost"), [(0.965, True), (0.98, False)])
def test_small_losses_do_not_add_up_against_the_default(speed, is_lost):
    assert not loss(speed, 0.972)
    assert bool(loss(speed, 0.972, 1)) == is_lost


def test_the_losses_of_one_case_do_not_add_up_either():
    once, twice = [0.975] + [1.1] * 12, [0.95] + [1.2] * 12
    assert not loss(once, 1, 1, limit=3)
    assert not loss(twice, once, limit=3)
    assert loss(twice, once, 1, limit=3).endswith("by 5.3% against the default config")


@pytest.mark.parametrize("ms", [0, -1, math.nan, math.inf])
def test_one_impossible_sample_spoils_a_time(ms):
    assert why_samples_impossible([1, 1, ms], 1000, 1e9)
    assert why_samples_impossible([1, 1, 1], 1000, 1e9) is None


def test_only_close_configs_contend():
    assert choice.contenders({OLD: 1.2, NEW: 1.0, THIRD: 1.01}, 8) == [NEW, THIRD]
