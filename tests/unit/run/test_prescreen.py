"""Tests which configs the pre-screen keeps, with made-up times in place of a device."""

from types import SimpleNamespace

import pytest
from support.generator_runs import SimulatedRun

from pytest_rocrand_tune.model.config import Config
from pytest_rocrand_tune.model.workload import Mix
from pytest_rocrand_tune.options.settings import Settings
from pytest_rocrand_tune.rocrand.generators import GENERATORS
from pytest_rocrand_tune.tuning.choice import Limits
from pytest_rocrand_tune.tuning.journal import Journal
from pytest_rocrand_tune.tuning.prescreen import needs_prescreen, shortlist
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
def test_a_customised_search_has_no_prescreen(named):
    def is_prescreened(**named):
        plan = SimpleNamespace(settings=Settings(**named))
        plan.named_parameters = lambda generator: plan.settings.param
        return needs_prescreen(SimpleNamespace(plan=plan, generator=MT19937))

    assert is_prescreened()
    assert not is_prescreened(**named)


def prescreen(speeds):
    """Return the shortlisted block counts. `speeds` has each one's speed at the two sizes.

    The current config has one block, and None stands for a config that does not compile.
    """

    def speed(blocks, workload):
        assert workload.case.name in ("uint32-uniform", "float-normal")
        if speeds[blocks] is None:
            raise VariantError("compile_error", "no")
        return speeds[blocks][workload.size > MIB]

    run, journal = SimulatedRun(speed, noise=0), Journal(None, "mt19937", None, fresh=True)
    candidates = run.candidates.tunable(Config(64, blocks) for blocks in speeds)
    promising = shortlist(run, candidates, [Config(64, 1)], Limits(MIX, 3), journal)
    return [config.blocks for config in promising]


def test_the_two_best_that_slow_no_size_are_built():
    assert prescreen({1: (1, 1), 2: (1, 1.1), 3: (0.9, 2), 4: (1, 1.3), 5: (1, 1.2)}) == [4, 5]


def test_a_slower_config_is_dropped_but_one_that_fails_the_prescreen_is_kept():
    assert prescreen({1: (1, 1), 2: (1, 0.99), 3: None}) == [3]
