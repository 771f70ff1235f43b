"""From a first pass to a choice, with made-up times in place of a device."""

import random
from pathlib import Path
from types import SimpleNamespace

import pytest

from pytest_rocrand_tune.measure.journal import Journal
from pytest_rocrand_tune.measure.samples import Samples
from pytest_rocrand_tune.measure.timer import gpu_noise
from pytest_rocrand_tune.model.candidate import Candidate, Target
from pytest_rocrand_tune.model.config import Config
from pytest_rocrand_tune.model.workload import Mix
from pytest_rocrand_tune.modes.checker import Verdict
from pytest_rocrand_tune.modes.finals import Finals
from pytest_rocrand_tune.modes.first_pass import FirstPass
from pytest_rocrand_tune.modes.log import Log
from pytest_rocrand_tune.options.settings import EFFORTS
from pytest_rocrand_tune.subjects.rocrand.generators import GENERATORS
from pytest_rocrand_tune.worker.client import VariantError

KIB, MIB = 2**10, 2**20
XORWOW = GENERATORS["xorwow"]
INCUMBENT = 1  # candidates are known by their blocks


class Device:
    """Stands in for the builds, the checks and the timer. `speeds` has a function of the size."""

    noise, shares_builds = staticmethod(gpu_noise), False

    def __init__(self, speeds, wrong, crashes):
        self.speeds, self.wrong, self.crashes = speeds, wrong, crashes
        self.random, self.screened = random.Random(0), set()

    def candidate(self, config):
        return Candidate("test", XORWOW, config)

    def target(self, config):
        return Target("test", XORWOW, config, "nvidia", Path())

    def settle(self):
        return {}

    def screen(self, target, in_full=True):
        if in_full:
            self.screened.add(target.config.blocks)

    def validate(self, target, stop_at_failure):
        is_wrong = target.config.blocks in self.wrong
        return Verdict({}, rejection=("invalid_output", "wrong") if is_wrong else None)

    def time(self, targets, workloads, rounds):
        def ms(target, size):
            speed = self.speeds[target.config.blocks](size)
            return size / 1e9 / speed * self.random.lognormvariate(0, 0.005)

        return [{x: [ms(t, x.size) for _ in range(rounds)] for x in workloads} for t in targets]

    def race(self, targets, workloads, batches, guards=(), status=None):
        if any(target.config.blocks in self.crashes for target in targets):
            raise VariantError("crash", "signal 11")
        timed = [self.time(targets, [*workloads, *guards], 3) for _ in range(batches)]
        return [Samples(of_target) for of_target in zip(*timed, strict=True)]


def tune(speeds, *, wrong=(), crashes=(), guards_bind=True, weights=()):
    speeds = {INCUMBENT: everywhere(1), **speeds}
    device = Device(speeds, wrong, crashes)
    mix = Mix(
        XORWOW.cases, {MIB: 1, 128 * MIB: 4}, guards=(16 * KIB, 1024 * MIB), guards_bind=guards_bind
    )
    shared = {
        **dict.fromkeys(("variants", "checker", "timer"), device),
        "log": Log("xorwow", SimpleNamespace(status=lambda _: None)),
        "mix": mix.weighted(weights),
        "effort": EFFORTS["normal"],
        "max_regression": None,
    }
    first_pass = FirstPass(
        journal=Journal(None, "xorwow", None, fresh=True),
        references=[device.candidate(Config(64, INCUMBENT))],
        expected=len(speeds),
        **shared,
    )
    for blocks in speeds:
        first_pass.measure(Config(64, blocks))
    with pytest.raises(StopIteration) as stop:
        next(Finals(first_pass=first_pass, build_for_winner=lambda _: None, **shared).run())
    statuses = {x["blocks"]: x["status"] for x in first_pass.entries.values()}
    return SimpleNamespace(
        chosen=stop.value.value.chosen.config.blocks, statuses=statuses, screened=device.screened
    )


def everywhere(speed):
    return lambda size: speed


def but(speed, at, there):
    return lambda size: there if size == at else speed


def test_the_best_weighted_score_wins():
    speeds = {2: but(1.02, MIB, 1.5), 3: but(1.08, MIB, 1)}
    assert tune(speeds).chosen == 2
    assert tune(speeds, weights=[(MIB, 0.1)]).chosen == 3


@pytest.mark.parametrize("size", [16 * KIB, MIB, 128 * MIB, 1024 * MIB])
@pytest.mark.parametrize("loss", [0.985, 0.8])
def test_a_loss_at_any_size_gives_the_place_to_the_next_best(size, loss):
    assert tune({2: but(5, size, loss), 3: everywhere(1.05)}).chosen == 3


@pytest.mark.parametrize("size", [16 * KIB, 1024 * MIB])
def test_the_finals_go_on_until_a_contender_holds(size):
    losers = {blocks: but(1.3 + blocks / 1000, size, 0.9) for blocks in range(10, 30)}
    done = tune({**losers, 2: everywhere(1.05)})
    assert done.chosen == 2
    assert set(done.statuses.values()) == {"ok"}
    assert tune(losers).chosen == INCUMBENT


def test_a_size_that_does_not_count_does_not_bind():
    assert tune({2: but(1.3, 16 * KIB, 0.5)}, guards_bind=False).chosen == 2
    assert tune({2: but(1.3, MIB, 0.5)}, weights=[(MIB, 0)]).chosen == 2


def test_the_guard_sizes_decide_a_tie_and_nothing_else():
    leader = everywhere(1.103)
    assert tune({2: leader, 3: but(1.1, 16 * KIB, 1.5)}).chosen == 3
    assert tune({2: leader, 3: but(1.1, 16 * KIB, 1.5)}, guards_bind=False).chosen == 2
    assert tune({2: leader, 3: but(1.1, 16 * KIB, 1.01)}).chosen == 2
    assert tune({2: leader, 3: but(1.09, 16 * KIB, 1.5)}).chosen == 2


@pytest.mark.parametrize(("speed_at_16_kib", "chosen"), [(1.18, 2), (1.26, 3)])
def test_a_small_lead_at_the_guard_sizes_does_not_pass_the_best_score(speed_at_16_kib, chosen):
    """Over the two guard sizes, these are leads of 3% and 7%."""
    assert tune({2: everywhere(1.103), 3: but(1.1, 16 * KIB, speed_at_16_kib)}).chosen == chosen


def test_a_winner_that_is_wrong_or_crashes_is_rejected():
    done = tune(
        {2: everywhere(1.3), 3: everywhere(1.2), 4: everywhere(1.1)}, wrong=[2], crashes=[3]
    )
    assert done.chosen == 4
    assert (done.statuses[2], done.statuses[3]) == ("invalid_output", "crash")


def test_only_what_can_win_is_screened_in_full():
    done = tune({2: but(2, 16 * KIB, 0.5), 3: everywhere(1.1), 4: everywhere(0.7)})
    assert (done.chosen, done.screened) == (3, {INCUMBENT, 2, 3})
