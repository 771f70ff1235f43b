"""The verdicts on speed, from seeded noise with a known truth."""

import random
from functools import partial

import pytest

from pytest_rocrand_tune.measure.gate import LOOKS, compare_speeds, confirm
from pytest_rocrand_tune.measure.samples import Samples
from pytest_rocrand_tune.model.workload import CASES, Request, Workload

WORKLOADS = [Workload(Request(case), 2**20) for case in CASES]
FIRST, SECOND = WORKLOADS[:2]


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


def confirmed(first, further):
    """`first` has the change's times in the first process, and `further` in each one after it."""
    started = []

    def start(times):
        started.append(times)
        return lambda workloads, batches: tuple(
            Samples([{x: [side.get(x, 1)] for x in workloads}] * batches) for side in ({}, times)
        )

    found = confirm(speeds(first, 0), [partial(start, x) for x in further], 0.03, 870)
    return found, len(started)


@pytest.mark.parametrize(
    ("times", "verdict", "fails", "is_unclear"),
    [
        ((1.21, 1.2, 1.2, 1.2), "slower", True, False),
        ((1.21, 0.8, 1.2, 1.2), "same", False, True),
        ((1.21, 1.2, 1.2, 1.0), "same", False, True),
        ((1.04, 1.04, 1.02, *[1.04] * 5), "slower", False, True),
        ((1.1, 1.1, 1.02, *[1.1] * 6), "slower", True, False),
        ((0.8, 0.81, 0.8, 0.8), "faster", False, False),
        ((0.8, 1.0, 0.8, 0.8), "same", False, False),
        ((0.8, 1.2, 1.2, 1.2), "same", False, True),
    ],
)
def test_a_difference_stands_only_if_every_further_race_shows_it(times, verdict, fails, is_unclear):
    first, *further = ({FIRST: time} for time in times)
    found = confirmed(first, further)[0][FIRST]
    assert (found["verdict"], found["is_too_slow"]) == (verdict, fails)
    assert found["is_unclear"] == is_unclear


def test_a_confirmed_ratio_is_the_mean_of_the_races_and_its_interval_allows_for_their_scatter():
    found, races = confirmed({FIRST: 1.25}, [{FIRST: x} for x in (1.24, 1.26, 1.25, 9)])
    assert 1 / 1.35 < found[FIRST]["low"] < 1 / 1.26 < 1 / 1.24 < found[FIRST]["high"] < 1 / 1.15
    assert found[FIRST]["ratio"] == pytest.approx((1.24 * 1.26 * 1.25**2) ** -0.25)
    assert (races, found[FIRST]["batches"]) == (3, 4 * LOOKS[0])
    assert found[SECOND]["batches"] == LOOKS[0]


def test_equal_times_start_no_further_race():
    assert confirmed({}, [{FIRST: 2}])[1] == 0


def test_a_refuted_difference_is_not_timed_again():
    assert confirmed({FIRST: 1.2}, [{}] * 8)[1] == 1


def test_races_that_scatter_need_more_of_them():
    """Each is slower than the limit, as in the false failure of mt19937 on an H200."""
    first, *further = ({FIRST: x} for x in (1.06, 1.14, 1.09, 1.05))
    found = confirmed(first, further)[0][FIRST]
    assert (found["is_too_slow"], found["is_unclear"]) == (False, True)
    found, races = confirmed({FIRST: 1.3}, [{FIRST: x} for x in (1.4, 1.2) * 4])
    assert found[FIRST]["is_too_slow"]
    assert 3 < races < 8


@pytest.mark.parametrize(
    ("time", "scatter", "failures"), [(1, 0.09, range(2)), (1.05, 0.004, range(297, 301))]
)
def test_a_bias_of_each_process_neither_fails_equal_code_nor_hides_a_slowdown(
    time, scatter, failures
):
    chance = random.Random(0)

    def start():
        ms = time * chance.lognormvariate(0, scatter)
        return lambda _, batches: tuple(Samples([{FIRST: [x]}] * batches) for x in (1, ms))

    def fails():
        found = compare_speeds(start(), [FIRST], 0.03, 870)
        return confirm(found, [start] * 8, 0.03, 870)[FIRST]["is_too_slow"]

    assert sum(fails() for _ in range(300)) in failures
