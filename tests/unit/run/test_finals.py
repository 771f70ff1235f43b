"""Tests the first pass and the finals, with made-up times in place of a device."""

import random
from types import SimpleNamespace

import pytest
from support.generator_runs import SimulatedRun

from pytest_rocrand_tune.model.config import Config
from pytest_rocrand_tune.model.workload import Mix
from pytest_rocrand_tune.run.search_builds import SearchBuilds
from pytest_rocrand_tune.tuning import intervals
from pytest_rocrand_tune.tuning.choice import Limits, Reason
from pytest_rocrand_tune.tuning.finals import Finals
from pytest_rocrand_tune.tuning.first_pass import FirstPass
from pytest_rocrand_tune.tuning.journal import Journal
from pytest_rocrand_tune.worker.process import VariantError

KIB, MIB = 2**10, 2**20
CURRENT = 1  # Configs are identified by their block count.


def tune(
    speeds,
    *,
    wrong=(),
    crashes=(),
    regression_sizes_bind=True,
    weights=(),
    default=None,
    limit=1000,
    disturb=lambda process, blocks, workload: 1,
    **noise,
):
    """Tune the configs in `speeds`, which maps each to a function from call size to speed.

    `disturb` gives a further factor on a speed, by process, block count and workload.
    """
    speeds = {CURRENT: everywhere(1), **speeds}

    def speed(blocks, workload):
        return speeds[blocks](workload.size) * disturb(run.processes, blocks, workload)

    run = SimulatedRun(speed, **noise)
    run.wrong, run.crashes = set(wrong), set(crashes)
    if noise:
        run.timer.noise = lambda _: 0.3  # as on a CPU
    sizes, regression_sizes = {MIB: 1, 128 * MIB: 4}, (16 * KIB, 1024 * MIB)
    mix = Mix(
        run.cases[:4],
        sizes,
        regression_sizes=regression_sizes,
        regression_sizes_bind=regression_sizes_bind,
    ).weighted(weights)
    run.cases = mix.cases
    first_pass = FirstPass(
        run=run,
        builds=SearchBuilds(run),
        journal=Journal(None, "xorwow", None, fresh=True),
        limits=Limits(mix, limit),
        references=[Config(64, blocks) for blocks in (CURRENT, default) if blocks],
        expected_count=len(speeds),
    )
    for blocks in speeds:
        first_pass.measure(Config(64, blocks))
    final = run.finish(Finals(first_pass).run())
    decision = final.decision
    return SimpleNamespace(
        chosen=decision.chosen.blocks,
        decision=decision,
        race=final.race,
        mix=mix,
        statuses={entry["blocks"]: entry["status"] for entry in first_pass.entries.values()},
        smoke_tested=run.smoke_tested,
        processes=run.processes,
    )


def everywhere(speed):
    return lambda size: speed


def but(speed, odd_size, odd_speed):
    """Return a speed function that gives `speed` at every size except one."""
    return lambda size: odd_speed if size == odd_size else speed


def test_the_best_weighted_score_wins():
    speeds = {2: but(1.02, MIB, 1.5), 3: but(1.08, MIB, 1)}
    assert tune(speeds).chosen == 2
    assert tune(speeds, weights=[(MIB, 0.1)]).chosen == 3


@pytest.mark.parametrize("size", [16 * KIB, MIB, 128 * MIB, 1024 * MIB])
@pytest.mark.parametrize("loss", [0.985, 0.8])
def test_a_loss_at_any_size_gives_the_place_to_the_next_best(size, loss):
    assert tune({2: but(5, size, loss), 3: everywhere(1.05)}).chosen == 3


@pytest.mark.parametrize("size", [16 * KIB, 1024 * MIB])
def test_the_finals_repeat_until_a_config_is_within_the_limits(size):
    losers = {blocks: but(1.3 + blocks / 1000, size, 0.9) for blocks in range(10, 30)}
    done = tune({**losers, 2: everywhere(1.05)})
    assert done.chosen == 2
    assert set(done.statuses.values()) == {"ok"}
    assert tune(losers).chosen == CURRENT


def test_a_slowdown_at_a_size_that_does_not_count_is_allowed():
    assert tune({2: but(1.3, 16 * KIB, 0.5)}, regression_sizes_bind=False).chosen == 2
    assert tune({2: but(1.3, MIB, 0.5)}, weights=[(MIB, 0)]).chosen == 2


def test_the_regression_check_sizes_decide_only_a_tie():
    leader = everywhere(1.103)
    assert tune({2: leader, 3: but(1.1, 16 * KIB, 1.5)}).chosen == 3
    assert tune({2: leader, 3: but(1.1, 16 * KIB, 1.5)}, regression_sizes_bind=False).chosen == 2
    assert tune({2: leader, 3: but(1.1, 16 * KIB, 1.01)}).chosen == 2
    assert tune({2: leader, 3: but(1.09, 16 * KIB, 1.5)}).chosen == 2


@pytest.mark.parametrize(("speed_at_16_kib", "chosen"), [(1.18, 2), (1.26, 3)])
def test_a_small_lead_at_the_regression_check_sizes_does_not_win(speed_at_16_kib, chosen):
    """Over the two regression-check sizes, these are leads of 3% and 7%."""
    assert tune({2: everywhere(1.103), 3: but(1.1, 16 * KIB, speed_at_16_kib)}).chosen == chosen


def test_a_winner_that_is_wrong_or_crashes_is_rejected():
    done = tune(
        {2: everywhere(1.3), 3: everywhere(1.2), 4: everywhere(1.1)}, wrong=[2], crashes=[3]
    )
    assert done.chosen == 4
    assert (done.statuses[2], done.statuses[3]) == ("invalid_output", "crash")


def test_only_a_config_that_can_win_gets_the_full_smoke_test():
    done = tune({2: but(2, 16 * KIB, 0.5), 3: everywhere(1.1), 4: everywhere(0.7)})
    assert (done.chosen, done.smoke_tested) == (3, {CURRENT, 2, 3})


def test_the_default_that_lost_becomes_the_baseline_if_the_current_config_crashes():
    """The default breaks a limit in the first final. In the second, the current config crashes."""

    def current_config(size):
        if timed_sizes.count(16 * KIB) > 40:
            raise VariantError("crash", "signal 11")
        timed_sizes.append(size)
        return 1

    timed_sizes = []
    speeds = {CURRENT: current_config, 2: but(1.2, 16 * KIB, 0.5), 3: everywhere(1.1)}
    done = tune(speeds, default=2)
    assert (done.statuses[CURRENT], done.chosen) == ("crash", 2)


def test_a_bias_of_each_process_is_not_taken_for_a_gain():
    runs = (tune({2: everywhere(1), 3: everywhere(1)}, bias=0.06, seed=seed) for seed in range(40))
    assert sum(done.chosen != CURRENT for done in runs) <= 1


@pytest.mark.parametrize("seed", range(10))
def test_under_load_a_large_gain_is_timed_until_it_is_sure(seed):
    assert tune({2: everywhere(2.75)}, noise=0.4, bias=0.2, bursts=0.1, seed=seed).chosen == 2


def test_a_quiet_machine_needs_four_processes_and_a_noisy_one_is_called_noisy():
    assert tune({2: everywhere(1.05)}).processes == 4
    done = tune({2: everywhere(1.2)}, bias=0.2, seed=2)
    assert (done.chosen, done.processes, done.decision.unproven) == (CURRENT, 8, Config(64, 2))
    assert "64 x 2 may be faster (+" in done.decision.text
    assert "too noisy to tell" in done.decision.text


def is_the_slowed_case(workload):
    return (workload.case.name, workload.size) == ("uint8-uniform", MIB)


def under_load(loaded_processes):
    """Config 2 slows one case by 29%, which load on the current config hides in some processes."""

    def disturb(process, blocks, workload):
        if not is_the_slowed_case(workload):
            return 1
        if blocks == CURRENT:
            return 0.5 if process in loaded_processes else 1
        return 1 / 1.29 / 1.5

    return tune({2: everywhere(1.5)}, limit=3, disturb=disturb)


def test_a_loss_that_a_load_hid_is_found_by_timing_only_that_case_again():
    done = under_load({1, 2, 3})
    assert done.chosen == CURRENT
    assert "slows uint8-uniform at 1 MiB" in done.decision.over_limit[Config(64, 2)]
    fifth_process = done.race[Config(64, 2)].processes[4]
    assert [list(map(is_the_slowed_case, batch)) for batch in fifth_process] == [[True]] * 6


def test_a_loss_that_cannot_be_ruled_out_keeps_the_current_config():
    def disturb(process, blocks, workload):
        if blocks == CURRENT or not is_the_slowed_case(workload):
            return 1
        return 0.2 if process in (2, 6) else 1

    done = tune({2: everywhere(1.5)}, limit=3, disturb=disturb)
    assert (done.chosen, done.processes) == (CURRENT, 8)
    assert done.decision.reason is Reason.LOSS_NOT_RULED_OUT
    assert "too noisy to rule out that it slows uint8-uniform at 1 MiB by" in done.decision.text


def test_the_scatter_of_a_quiet_gpu_costs_no_process_and_no_gain():
    """Each workload is off by 2% in each process, and one is off by up to 8%."""

    def tune_quietly(seed):
        def disturb(process, blocks, workload):
            draw = random.Random(f"{seed} {process} {blocks} {workload}")
            if is_the_slowed_case(workload):
                return draw.uniform(0.92, 1.08)
            return draw.lognormvariate(0, 0.02)

        return tune({2: everywhere(1.07)}, limit=3, disturb=disturb)

    runs = [tune_quietly(seed) for seed in range(20)]
    assert sum(done.chosen == 2 for done in runs) >= 19
    assert sum(done.processes == 4 for done in runs) >= 18


@pytest.mark.parametrize(("noise", "confidence"), [({}, 0.99), ({"bias": 0.2, "seed": 2}, 0.998)])
def test_a_gain_states_the_confidence_of_its_interval(noise, confidence):
    done = tune({2: everywhere(1.2)}, **noise)
    old, new, scored = Config(64, CURRENT), Config(64, 2), done.mix.scored
    gain = intervals.gain(done.race, old, new, scored)
    assert gain["confidence"] == confidence
    assert gain["low"] == intervals.speedup(done.race[old], done.race[new], scored, confidence).low
