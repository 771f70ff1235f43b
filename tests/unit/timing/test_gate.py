"""The gate's verdicts on speed, from seeded noise with a known truth."""

from dataclasses import replace

import pytest
from support.benches import MadeUpBench

from pytest_rocrand_tune.comparing.compare import race_sides
from pytest_rocrand_tune.model.config import Config
from pytest_rocrand_tune.model.workload import CASES, Request, Workload
from pytest_rocrand_tune.run.scheduler import side_by_side

WORKLOADS = [Workload(Request(case), 2**20) for case in CASES[:3]]
FIRST = WORKLOADS[0]


def gate(time, *, limit=0.03, workloads=WORKLOADS, **noise):
    """The change takes `time` in the first workload; a function of the process, or a number."""

    def speed(blocks, workload):
        is_changed = blocks == 2 and workload == FIRST
        return 1 / (time(generator_run.processes) if callable(time) else time) if is_changed else 1

    generator_run = MadeUpBench(speed, **noise)
    sides = [generator_run.candidates.fixed(Config(64, blocks)) for blocks in (1, 2)]
    return generator_run.finish(race_sides(generator_run, sides, workloads, limit)), generator_run


@pytest.mark.parametrize("seed", range(5))
def test_one_slow_case_fails_alone_despite_bursts(seed):
    (first, *others), _ = gate(1.05, noise=0.01, bursts=0.03, seed=seed)
    assert first.is_too_slow
    assert first.low < 1 / 1.05 < first.high
    assert {(x.verdict, x.is_unclear) for x in others} == {("same", False)}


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
    (found,), generator_run = gate(time, noise=0.0005, limit=limit, workloads=[FIRST])
    assert (found.verdict, found.is_too_slow, found.is_unclear) == (verdict, fails, False)
    assert (generator_run.processes, found.batches) == (4, 24)


def test_only_the_workloads_that_are_open_are_timed_further():
    (first, *others), generator_run = gate(lambda process: (1.0, 1.06)[process % 2], noise=0.0005)
    assert (first.is_unclear, first.is_too_slow, first.batches) == (True, False, 144)
    assert (generator_run.processes, {x.batches for x in others}) == (12, {24})


def test_races_share_their_processes_and_each_ends_when_it_is_clear():
    def speed(blocks, _):
        return {2: (1, 1 / 1.06)[generator_run.processes % 2], 3: 0.5}.get(blocks, 1)

    generator_run = MadeUpBench(speed, noise=0.0005)
    pairs = [
        [generator_run.candidates.fixed(Config(64, x)) for x in (1, other)] for other in (2, 3, 4)
    ]
    found = generator_run.finish(
        side_by_side([race_sides(generator_run, x, [FIRST], 0.03) for x in pairs])
    )
    verdicts = [(x.verdict, x.batches) for (x,) in found]
    assert verdicts == [("too noisy to tell", 144), ("slower", 24), ("same", 24)]
    assert generator_run.processes == 12


def test_a_clock_that_ticks_coarsely_gives_a_verdict():
    found = gate(2, noise=0)[0][0]
    assert (found.ratio, found.is_too_slow) == (pytest.approx(0.5), True)


def test_one_process_neither_fails_equal_code_nor_hides_a_slowdown():
    assert not gate(lambda process: 1.2 if process == 1 else 1)[0][0].is_too_slow
    assert gate(lambda process: 1 if process == 1 else 1.2)[0][0].is_too_slow


@pytest.mark.parametrize(("time", "bias", "failures"), [(1, 0.06, {0}), (1.05, 0.003, {99, 100})])
def test_a_bias_of_each_process_is_allowed_for(time, bias, failures):
    """A bias of 6% on each side is that of mt19937's normals on an H200."""
    runs = (gate(time, bias=bias, seed=seed, workloads=[FIRST]) for seed in range(100))
    assert sum(found.is_too_slow for (found,), _ in runs) in failures


@pytest.mark.parametrize(("seeds_slowly", "times"), [(False, 24), (True, 4)])
def test_each_batch_has_new_generators_unless_they_seed_slowly(seeds_slowly, times):
    generator_run = MadeUpBench(lambda *_: 1, noise=0)
    deviations = replace(generator_run.generator.deviations, seeds_slowly=seeds_slowly)
    generator_run.generator = replace(generator_run.generator, deviations=deviations)
    sides = [generator_run.candidates.fixed(Config(64, blocks)) for blocks in (1, 2)]
    generator_run.finish(race_sides(generator_run, sides, WORKLOADS, 0.03))
    assert generator_run.forgotten == times
