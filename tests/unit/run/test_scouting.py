"""Which configs get a long build, with made-up times in place of a device."""

from types import SimpleNamespace

import pytest
from support.benches import MadeUpBench

from pytest_rocrand_tune.model.config import Config
from pytest_rocrand_tune.model.workload import Mix
from pytest_rocrand_tune.options.settings import Settings
from pytest_rocrand_tune.rocrand.generators import GENERATORS
from pytest_rocrand_tune.tuning.choice import Limits
from pytest_rocrand_tune.tuning.journal import Journal
from pytest_rocrand_tune.tuning.pipeline import _needs_scouting, _shortlist
from pytest_rocrand_tune.worker.process import VariantError

MIB = 2**20
MT19937 = GENERATORS["mt19937"]
MIX = Mix(MT19937.cases, {MIB: 1, 128 * MIB: 4})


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
    def needs_scouting(**named):
        plan = SimpleNamespace(settings=Settings(**named))
        return _needs_scouting(SimpleNamespace(plan=plan, generator=MT19937))

    assert needs_scouting()
    assert not needs_scouting(**named)


def scout(speeds):
    """`speeds` has those at the two sizes, by blocks. The incumbent has one block."""

    def speed(blocks, workload):
        assert workload.case.name in ("uint32-uniform", "float-normal")
        if speeds[blocks] is None:
            raise VariantError("compile_error", "no")
        return speeds[blocks][workload.size > MIB]

    generator_run, journal = MadeUpBench(speed, noise=0), Journal(None, "mt19937", None, fresh=True)
    scouts = generator_run.candidates.tunable(Config(64, blocks) for blocks in speeds)
    found = _shortlist(generator_run, scouts, [Config(64, 1)], Limits(MIX, 3), journal)
    return [config.blocks for config in found]


def test_the_two_best_that_slow_no_size_are_built():
    assert scout({1: (1, 1), 2: (1, 1.1), 3: (0.9, 2), 4: (1, 1.3), 5: (1, 1.2)}) == [4, 5]


def test_nothing_slower_is_built_but_a_config_that_cannot_be_scouted_is():
    assert scout({1: (1, 1), 2: (1, 0.99), 3: None}) == [3]
