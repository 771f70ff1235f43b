"""Checks what search/tuner.py needs of Kernel Tuner. Run it before widening the pinned range."""

import json
import random

import pytest
from support.hooked import before_each_call

from pytest_rocrand_tune.model.config import Config
from pytest_rocrand_tune.model.errors import TuneError
from pytest_rocrand_tune.search import tuner
from pytest_rocrand_tune.search.space import Space

THREADS, BLOCKS = (32, 64, 128, 256, 512, 1024), (128, 132, 256, 264, 512, 528, 1024)
SPACE = Space(
    THREADS,
    BLOCKS,
    (),
    lambda config: "too few" if config.threads * config.blocks < 16384 else None,
)
ALLOWED = {
    Config(threads, blocks) for threads in THREADS for blocks in BLOCKS if threads * blocks >= 16384
}


STRATEGY = """
import json, pathlib, types
from kernel_tuner.interface import strategy_map

def tune(searchspace, runner, options):
    if (96, 4) not in searchspace.list:  # the check that the strategy can run at all
        return runner.run(searchspace.list[:1], options)
    results = runner.run([(8, 4), (96, 4)], options)
    (journal,) = pathlib.Path("tune-output/.resume").iterdir()  # the finals will time it anew
    measured = json.loads(journal.read_text().splitlines()[-1].partition(" ")[2])["entry"]["score"]
    pathlib.Path("told.json").write_text(json.dumps([*(x.get("time") for x in results), measured]))
    return results

strategy_map["mine"] = types.SimpleNamespace(tune=tune, __doc__="")
"""


class FakeEvaluator:
    """An evaluator with made-up scores. 512 threads do not compile, and 132 blocks are rejected."""

    def __init__(self):
        self.built, self.measured = [], []

    def build(self, config):
        self.built.append(config)
        return config.threads != 512

    def measure(self, config):
        self.measured.append(config)
        return None if config.blocks == 132 else 1 + random.Random(str(config)).random()


def test_an_exhaustive_search_builds_and_runs_each_allowed_config_once(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    evaluator = FakeEvaluator()
    scores = tuner.search(SPACE, evaluator, "exhaustive", None, 1)
    assert sorted(evaluator.built) == sorted(ALLOWED) == tuner.configs(SPACE)
    assert sorted(evaluator.measured) == sorted(
        config for config in ALLOWED if config.threads != 512
    )
    assert {config for config in scores if scores[config] is None} == {
        config for config in ALLOWED if config.threads == 512 or config.blocks == 132
    }
    assert evaluator.built != sorted(evaluator.built)
    assert list(tuner.search(SPACE, FakeEvaluator(), "exhaustive", None, 2)) != list(scores)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.slow
def test_the_real_builds_of_a_search_are_those_that_the_strategy_asks_for(
    run, workplace, monkeypatch
):
    """Kernel Tuner runs a custom strategy, which writes down the scores that it is given."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(workplace / "cache"))
    (workplace / "conftest.py").write_text(STRATEGY)
    options = ("--tune-threads=8,32,64,96,128", "--tune-blocks=4,8", "--tune-size=64KiB")
    options += ("--tune-strategy=mine", "--tune-max-fevals=3", "--exclude-default-config")
    kernels = before_each_call(workplace, "")
    done = run("--tune", "--arch=cpu", "-k", "xorwow-uint32-uniform", kernels, *options)

    statuses = {config: entry["status"] for config, entry in done.entries().items()}
    assert statuses == {(8, 4): "compile_error", (96, 4): "ok"}
    broken, sound, measured = json.loads((workplace / "told.json").read_text())
    # The strategy's score is from the stored times, which keep six digits.
    assert (broken, sound) == (None, pytest.approx(measured, rel=1e-5))
    failed = [path.read_text() for path in workplace.glob("cache/*/builds/*.failed/variant.hip")]
    assert ["#define TUNE_THREADS 8\n" in text for text in failed] == [True]
    # The driver, and a shared and a fixed build each of the trial config and of 96 threads. Neither
    # 32 nor 64 threads are built.
    assert len(list(workplace.glob("cache/*/builds/*.so"))) == 5


@pytest.mark.parametrize("strategy", tuner.strategies())
def test_a_strategy_keeps_to_its_budget_and_repeats_from_a_seed(strategy, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    try:
        tuner.check_strategy(strategy)
    except TuneError as error:
        if "needs a package that is missing" not in str(error):
            raise
        pytest.skip(str(error))
    line = Space((256,), BLOCKS, (), lambda _: None)
    for space in (SPACE, line):
        evaluator = FakeEvaluator()
        visited = list(tuner.search(space, evaluator, strategy, 12, 7))
        assert 1 < len(visited) <= 12
        assert evaluator.built == visited
        assert set(visited) <= ALLOWED
        assert list(tuner.search(space, FakeEvaluator(), strategy, 12, 7)) == visited


def test_added_parameters_may_have_names_that_mean_something_to_kernel_tuner():
    space = Space((64,), (8,), (("block_size_y", (2, 1)), ("time", (5,))), lambda _: None)
    scores = tuner.search(space, FakeEvaluator(), "exhaustive", None, 0)
    assert sorted(map(str, scores)) == [f"64 x 8 block_size_y={y} time=5" for y in (1, 2)]


def test_an_error_of_ours_passes_through_and_leaves_no_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    evaluator = FakeEvaluator()
    evaluator.measure = lambda _: 1 / 0
    with pytest.raises(ZeroDivisionError):
        tuner.search(SPACE, evaluator, "exhaustive", None, 0)
    assert list(tmp_path.iterdir()) == []
