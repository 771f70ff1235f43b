"""Which configs get a long build, with made-up times in place of a device."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

from pytest_rocrand_tune.measure.timer import gpu_noise
from pytest_rocrand_tune.model.config import Config
from pytest_rocrand_tune.model.workload import Mix
from pytest_rocrand_tune.modes.scouting import needs_scouting, scouted_mix, shortlist
from pytest_rocrand_tune.options.settings import Settings
from pytest_rocrand_tune.subjects.rocrand.generators import GENERATORS
from pytest_rocrand_tune.worker.client import VariantError

MIB = 2**20
MT19937 = GENERATORS["mt19937"]
MIX = scouted_mix(Mix(MT19937.cases, {MIB: 1, 128 * MIB: 4}))


@pytest.mark.parametrize(
    "named",
    [
        {"size": (128 * MIB,)},
        {"weight": ((MIB, 0),)},
        {"threads": (64,)},
        {"param": (("UNROLL", (1, 2)),)},
        {"max_fevals": 3},
        {"strategy": "brute_force"},
        {"effort": "full"},
    ],
    ids=lambda named: next(iter(named)),
)
def test_a_search_that_the_user_shaped_is_not_scouted(named):
    preset = Settings()
    assert needs_scouting(SimpleNamespace(settings=preset), MT19937)
    assert not needs_scouting(SimpleNamespace(settings=replace(preset, **named)), MT19937)


def scout(speeds):
    """`speeds` has those at the two sizes, by blocks. The incumbent has one block."""

    def target(config, cases):
        if speeds[config.blocks] is None:
            raise VariantError("compile_error", "no")
        return dict(zip(MIX.sizes, speeds[config.blocks], strict=True))

    def time(targets, workloads, rounds):
        return [{x: [x.size / speed[x.size]] * rounds for x in workloads} for speed in targets]

    configs = [Config(64, blocks) for blocks in speeds]
    device = SimpleNamespace(target=target, time=time, forget=lambda: None, noise=gpu_noise)
    return [x.blocks for x in shortlist(configs, Config(64, 1), device, device, MIX)]


def test_the_two_best_that_slow_no_size_are_built():
    assert [case.name for case in MIX.cases] == ["uint32-uniform", "float-normal"]
    assert scout({1: (1, 1), 2: (1, 1.1), 3: (0.9, 2), 4: (1, 1.3), 5: (1, 1.2)}) == [4, 5]


def test_nothing_slower_is_built_but_a_config_that_cannot_be_scouted_is():
    assert scout({1: (1, 1), 2: (1, 0.99), 3: None}) == [3]
