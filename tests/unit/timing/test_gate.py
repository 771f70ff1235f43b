"""Tests of a comparison's verdicts on speed, from simulated times with seeded noise."""

from dataclasses import replace

import pytest
from support.generator_runs import SimulatedRun

from pytest_rocrand_tune.comparing.speed import race_sides
from pytest_rocrand_tune.model.config import Config
from pytest_rocrand_tune.model.workload import CASES, Request, Workload
from pytest_rocrand_tune.run.scheduler import side_by_side

WORKLOADS = [Workload(Request(case), 2**20) for case in CASES[:3]]
FIRST = WORKLOADS[0]


def compare_speed(time, *, limit=0.03, workloads=WORKLOADS, **noise):
    """Compare with a change that takes `time` times as long in the first workload.

    `time` is a number, or a function of the number of processes that were started so far.
    """

    def speed(blocks, workload):
        is_changed = blocks == 2 and workload == FIRST
        if not is_changed:
            return 1
        return 1 / (time(run.processes) if callable(time) else time)

    run = SimulatedRun(speed, **noise)
    sides = [run.candidates.fixed(Config(64, blocks)) for blocks in (1, 2)]
    return run.finish(race_sides(run, sides, workloads, limit)), run


@pytest.mark.parametrize("seed", range(5))
def test_one_slow_case_fails_alone_despite_bursts(seed):
    (first, *others), _ = compare_speed(1.05, noise=0.01, bursts=0.03, seed=seed)
    assert first.is_too_slow
    assert first.low < 1 / 1.05 < first.high
    assert {(timed.verdict, timed.is_unclear) for timed in others} == {("same", False)}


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
    (timed,), run = compare_speed(time, noise=0.0005, limit=limit, workloads=[FIRST])
    assert (timed.verdict, timed.is_too_slow, timed.is_unclear) == (verdict, fails, False)
    assert (run.processes, timed.batches) == (4, 24)


def test_only_the_workloads_that_are_undecided_are_timed_further():
    (first, *others), run = compare_speed(lambda process: (1.0, 1.06)[process % 2], noise=0.0005)
    assert (first.is_unclear, first.is_too_slow, first.batches) == (True, False, 144)
    assert (run.processes, {timed.batches for timed in others}) == (12, {24})


def test_races_share_their_processes_and_each_ends_when_it_is_clear():
    def speed(blocks, _):
        return {2: (1, 1 / 1.06)[run.processes % 2], 3: 0.5}.get(blocks, 1)

    run = SimulatedRun(speed, noise=0.0005)
    pairs = [
        [run.candidates.fixed(Config(64, blocks)) for blocks in (1, other)] for other in (2, 3, 4)
    ]
    races = run.finish(side_by_side([race_sides(run, pair, [FIRST], 0.03) for pair in pairs]))
    verdicts = [(timed.verdict, timed.batches) for (timed,) in races]
    assert verdicts == [("too noisy to tell", 144), ("slower", 24), ("same", 24)]
    assert run.processes == 12


def test_a_clock_that_ticks_coarsely_gives_a_verdict():
    timed = compare_speed(2, noise=0)[0][0]
    assert (timed.ratio, timed.is_too_slow) == (pytest.approx(0.5), True)


def test_one_process_neither_fails_equal_code_nor_hides_a_slowdown():
    assert not compare_speed(lambda process: 1.2 if process == 1 else 1)[0][0].is_too_slow
    assert compare_speed(lambda process: 1 if process == 1 else 1.2)[0][0].is_too_slow


@pytest.mark.parametrize(("time", "bias", "failures"), [(1, 0.06, {0}), (1.05, 0.003, {99, 100})])
def test_a_bias_of_each_process_is_allowed_for(time, bias, failures):
    """On an H200, the times of mt19937's normals have a bias of 6% on each side."""
    runs = (compare_speed(time, bias=bias, seed=seed, workloads=[FIRST]) for seed in range(100))
    assert sum(timed.is_too_slow for (timed,), _ in runs) in failures


@pytest.mark.parametrize(("seeds_slowly", "times"), [(False, 24), (True, 4)])
def test_each_batch_has_new_generators_unless_they_seed_slowly(seeds_slowly, times):
    run = SimulatedRun(lambda *_: 1, noise=0)
    deviations = replace(run.generator.deviations, seeds_slowly=seeds_slowly)
    run.generator = replace(run.generator, deviations=deviations)
    sides = [run.candidates.fixed(Config(64, blocks)) for blocks in (1, 2)]
    run.finish(race_sides(run, sides, WORKLOADS, 0.03))
    assert run.resets == times
