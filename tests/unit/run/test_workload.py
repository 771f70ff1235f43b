"""The options for sizes and weights decide the timed workload, in a run and in a replay."""

import pytest
from support.results_samples import make_result

from pytest_rocrand_tune.model.config import Config
from pytest_rocrand_tune.model.errors import TuneError
from pytest_rocrand_tune.model.workload import CASES, DISTRIBUTIONS, Case, Mix
from pytest_rocrand_tune.options import values
from pytest_rocrand_tune.options.settings import Settings
from pytest_rocrand_tune.results.times import stored_mix, stored_times
from pytest_rocrand_tune.run.planning import make_plan
from pytest_rocrand_tune.subjects.bundled import Bundled
from pytest_rocrand_tune.tuning.replay import replay

MIB = 2**20
UNIFORM, NORMAL = Case("float", "uniform"), Case("float", "normal")


def test_weights_that_apply_to_a_case_multiply():
    weights = map(values.weight, ["Float=2", "normal = 3", "float-normal=5", "1 MiB=7"])
    mix = Mix((UNIFORM, NORMAL), {MIB: 1, 2 * MIB: 1}).weighted(weights)
    assert [workload.weight for workload in mix.scored] == [14, 210, 2, 30]


def test_a_list_of_sizes_is_sorted_and_has_no_repeats():
    assert values.sizes("16 MiB, 1MiB 1m,4096") == (4096, MIB, 16 * MIB)


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        (["float=-1"], "at least 0"),
        (["float=nan"], "finite number"),
        (["float=heavy"], "not a number"),
        (["float"], "has no weight"),
        (["flaot=2"], "Did you mean float"),
        (["uint8-normal=2"], "is not a type, a distribution, a case or a size"),
        (["2MiB=2"], "2 MiB is not among the sizes: 64 KiB, 1 MiB"),
        (["1MiB=0", "64KiB=0"], "all the weights are zero"),
        ([f"{name}=0" for name in DISTRIBUTIONS], "all the weights are zero"),
        (["1MiB=1", "1024KiB=2"], "names 1 MiB twice"),
    ],
)
def test_a_bad_weight_is_refused_by_the_plan(texts, message):
    def plan():
        settings = Settings(arch="cpu", weight=tuple(map(values.weight, texts)))
        make_plan(settings, Bundled(settings))

    with pytest.raises(TuneError, match=message):
        plan()


def stored_result():
    """Return a made-up result with four configs."""
    # For each number of blocks, these are the milliseconds of both cases at 1 MiB and at 8 MiB.
    table = {1: (1, 1, 8, 8), 2: (0.5, 0.9, 7, 7), 3: (1, 0.5, 6, 6), 4: (2, 2, 3, 3)}
    mix = Mix((UNIFORM, NORMAL), {MIB: 1, 8 * MIB: 4})
    configs = {
        Config(64, blocks): dict(zip(mix.scored, ms, strict=True)) for blocks, ms in table.items()
    }
    return make_result(
        incumbent={"threads": 64, "blocks": 1},
        workload=stored_mix(mix),
        times=[stored_times(config, times) for config, times in configs.items()],
        configs=[
            {**config.as_dict(), "status": "ok", "score": 1, "cases": {}} for config in configs
        ],
    )


@pytest.mark.parametrize(
    ("options", "blocks"),
    [
        ({}, 3),
        ({"size": (MIB,)}, 2),
        ({"size": (8 * MIB,)}, 4),
        ({"weight": ((MIB, 0),)}, 4),
        ({"weight": (("normal", 0),)}, 2),
    ],
)
def test_a_replay_rescores_with_other_sizes_and_weights(options, blocks):
    outcome = replay(Settings(**options), {"xorwow": stored_result()}, "xorwow", CASES)
    assert outcome.summary.startswith(f"replay finds 64 x {blocks},")


@pytest.mark.parametrize(("limit", "blocks"), [(3, 2), (10, 3)])
def test_a_replay_respects_the_regression_limit_for_each_case(limit, blocks):
    result = stored_result()
    result["times"][2]["sizes"][0]["ms"]["float-uniform"] = 1.08
    summary = replay(Settings(max_regression=limit), {"xorwow": result}, "xorwow", CASES).summary
    assert summary.startswith(f"replay finds 64 x {blocks},")
    assert "64 x 4 scores better, but slows" in summary
