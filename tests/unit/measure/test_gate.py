"""The verdicts on speed, from seeded noise with a known truth."""

import random
from functools import partial

import pytest

from pytest_rocrand_tune.measure.gate import LOOKS, compare_speeds, confirm
from pytest_rocrand_tune.measure.samples import Samples
from pytest_rocrand_tune.model.case import CASES, Request
from pytest_rocrand_tune.model.workload import Workload

WORKLOADS = [Workload(Request(case), 2**20) for case in CASES]
FIRST = WORKLOADS[0]


def speeds(times, noise, *, seed=0, limit=0.03, bursts=0.0, comparisons=870):
    """`times` has the change's, where they are not the base's 1."""
    chance = random.Random(seed)

    def sample(ms):
        return ms * chance.lognormvariate(0, noise) * (3 if chance.random() < bursts else 1)

    def race(workloads, batches):
        return tuple(
            Samples([{x: [sample(side.get(x, 1))] for x in workloads} for _ in range(batches)])
            for side in ({}, times)
        )

    return compare_speeds(race, WORKLOADS, limit, comparisons)


@pytest.mark.parametrize("seed", range(5))
def test_one_slow_case_fails_alone_despite_bursts(seed):
    found = speeds({FIRST: 1.05}, 0.01, seed=seed, bursts=0.03)
    assert [x for x, speed in found.items() if speed["is_too_slow"]] == [FIRST]
    assert found[FIRST]["low"] < 1 / 1.05 < found[FIRST]["high"]
    assert {found[x]["verdict"] for x in WORKLOADS[1:]} == {"same"}


@pytest.mark.parametrize(
    ("time", "limit", "verdict", "fails"),
    [
        (0.9, 0.03, "faster", False),
        (1.005, 0.03, "same", False),
        (1.02, 0.03, "slower", False),
        (1.04, 0.03, "slower", True),
        (1.04, 0.1, "slower", False),
        (1.005, 0.0, "slower", True),
    ],
)
def test_only_a_slowdown_beyond_the_limit_fails(time, limit, verdict, fails):
    found = speeds({FIRST: time}, 0.0005, limit=limit)[FIRST]
    assert (found["verdict"], found["is_too_slow"], found["is_unclear"]) == (verdict, fails, False)
    assert found["batches"] == LOOKS[0]


def test_noise_gets_more_batches_and_is_then_called_unclear():
    found = speeds({FIRST: 1.05}, 0.3).values()
    assert not any(speed["is_too_slow"] for speed in found)
    assert all(speed["is_unclear"] and speed["batches"] == LOOKS[-1] for speed in found)


def test_an_interval_widens_with_the_number_of_comparisons():
    few, many = (speeds({}, 0.001, comparisons=count)[FIRST] for count in (1, 1000))
    assert many["low"] < few["low"] < few["high"] < many["high"]


def test_a_clock_that_ticks_coarsely_gives_a_verdict():
    assert speeds({FIRST: 2}, 0)[FIRST]["ratio"] == pytest.approx(0.5)


@pytest.mark.parametrize(
    ("repeats", "fails"), [((1.2, 1.2), True), ((0.8, 1.2), False), ((1.2, 1), False)]
)
def test_a_slowdown_stands_only_if_every_further_race_shows_it(repeats, fails):
    def race(time, workloads, batches):
        assert workloads == [FIRST]
        return Samples([{FIRST: [1]}] * batches), Samples([{FIRST: [time]}] * batches)

    first = speeds({FIRST: 1.25}, 0)
    found = confirm(first, [partial(partial, race, time) for time in repeats], 0.03, 870)
    assert (found[FIRST]["is_too_slow"], found[FIRST]["is_unclear"]) == (fails, not fails)
    assert found | {FIRST: first[FIRST]} == first
