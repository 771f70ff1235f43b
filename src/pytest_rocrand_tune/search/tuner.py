"""The adapter for Kernel Tuner, and the only module that imports it.

Kernel Tuner enumerates the space, applies the restrictions and runs the search strategy. Its own
back end for C ends the search at a compile error and dies with a variant that crashes, and it has
no public hook for another back end. So `_Backend` replaces it for the duration of a search.
tests/unit/search/test_tuner_contract.py checks the behaviour of Kernel Tuner that this relies on.
"""

import contextlib
import importlib
import io
import random
import sys
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Protocol

import numpy as np

from ..model.config import Config
from ..model.errors import TuneError, suggestion
from .space import Space


class _ImportBlocker:
    """An import hook that makes the named packages appear to be missing."""

    def __init__(self, packages: tuple[str, ...]) -> None:
        self._packages = packages

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if name in self._packages:
            raise ModuleNotFoundError(f"{name} is deliberately not imported", name=name)


@contextmanager
def not_importable(*packages: str) -> Iterator[None]:
    """Make importing `packages` fail inside the block.

    Setting their entries in sys.modules to None would do that too, but SciPy mistakes such an entry
    for the imported package.
    """
    blocker = _ImportBlocker(packages)
    sys.meta_path.insert(0, blocker)
    try:
        yield
    finally:
        sys.meta_path.remove(blocker)


# Kernel Tuner loads these if they are installed, which takes seconds and serves nothing here.
with not_importable("torch", "cupy"):
    from kernel_tuner import tune_kernel
    from kernel_tuner.backends import compiler
    from kernel_tuner.interface import strategy_map
    from kernel_tuner.observers import BenchmarkObserver
    from kernel_tuner.searchspace import Searchspace
    from kernel_tuner.util import RuntimeFailedConfig

EXHAUSTIVE = ("exhaustive", "brute_force")
_DEFAULT_BUDGET = 100  # as in rocRAND's own tuner
# Revisiting a config is free, but a strategy that only revisits must still end. So this many
# visits count as one evaluation.
_VISITS_PER_EVALUATION = 20
# Heuristics have nothing to offer in a smaller space, and several of them cannot start in one.
_MIN_SIZE_FOR_HEURISTICS = 6
_FAILED_SCORE = 1e6  # milliseconds per GiB, which is far slower than any real config
_MAX_THREADS = 2**16  # never reached: the space's restrictions hold the device's real limit


class Evaluator(Protocol):
    """Builds and scores the configs that a search strategy asks for."""

    def build(self, config: Config) -> bool:
        """Return True if the config's variant compiles."""

    def measure(self, config: Config) -> float | None:
        """Return the config's score, where lower is better, or None if it is rejected."""


def strategies() -> list[str]:
    """Return the names of the strategies. pyATF's do not work with its release on PyPI."""
    return ["exhaustive", *(name for name in strategy_map if name != "pyatf_strategies")]


def check_strategy(name: str) -> None:
    """Raise TuneError if a strategy is unknown, or fails a tiny trial for lack of a package."""
    if name not in strategies():
        raise TuneError(f"there is no strategy {name[:40]!r}. {suggestion(name, strategies())}")
    if name not in EXHAUSTIVE:
        axis = tuple(range(1, 7))
        search(Space(axis, axis, (), lambda _: None), _DummyEvaluator(), name, 3, 0)


def configs(space: Space) -> list[Config]:
    """Return the configs of `space` that pass its restrictions, sorted."""
    listed = Searchspace(_axes(space), _restriction(space), _MAX_THREADS).list
    return sorted(_config(space, values) for values in listed)


def budget(size: int, strategy: str, max_fevals: int | None) -> int:
    """Return how many configs a search may measure in a space of `size` configs."""
    return min(size, max_fevals or (size if strategy in EXHAUSTIVE else _DEFAULT_BUDGET))


def search(
    space: Space, evaluator: Evaluator, strategy: str, max_fevals: int | None, seed: int
) -> dict[Config, float | None]:
    """Run Kernel Tuner, and return the score of each visited config in the order of visits."""
    size = len(configs(space))
    limit = budget(size, strategy, max_fevals)
    # An exhaustive search goes in random order, so that thermal drift favours no part of the space.
    name = (
        "random_sample" if strategy in EXHAUSTIVE or size < _MIN_SIZE_FOR_HEURISTICS else strategy
    )
    session = _Session(space, evaluator, name)
    backend = type("Backend", (_Backend,), {"session": session})
    try:
        if name != "random_sample":
            _import_ahead(name)
        with _seeded(seed), _silenced(), _replaced(compiler, "CompilerFunctions", backend):
            # The kernel's name and source are placeholders, since `_Backend` does the building.
            tune_kernel(
                "variant",
                'extern "C" float variant();',
                1,
                [],
                _axes(space),
                restrictions=_restriction(space),
                lang="C",
                defines={},
                iterations=1,
                quiet=True,
                parallel=False,
                strategy=session,
                strategy_options={"max_fevals": limit, **_population(name, size, limit)},
            )
    except _Abort as abort:
        raise abort.error from None
    except ImportError as error:
        raise TuneError(
            f"the strategy {strategy} needs a package that is missing: {error}"
        ) from error
    except Exception as error:
        if len(session.scores) < limit:
            raise TuneError(f"Kernel Tuner's strategy {strategy} failed: {error!r}") from error
    return session.scores


def predict_visits(space: Space, strategy: str, max_fevals: int | None, seed: int) -> list[Config]:
    """Return the configs that `search` will visit, or none if that depends on their scores."""
    ignores_scores = strategy in (*EXHAUSTIVE, "random_sample")
    return (
        list(search(space, _DummyEvaluator(), strategy, max_fevals, seed)) if ignores_scores else []
    )


def _import_ahead(strategy: str) -> None:
    """Import a strategy's modules before the random generators are seeded.

    Importing them draws random numbers, so a process's first search would differ from later ones.
    """
    importlib.import_module("scipy.stats.qmc")
    with _silenced():
        _ = strategy_map[strategy].tune


def _population(strategy: str, size: int, limit: int) -> dict[str, Any]:
    """Return the options that scale a strategy's population to the size of the space.

    The defaults suit spaces of millions of configs. In a small space they exceed its size, or use
    up the budget in the first generation.
    """
    members = max(4, min(20, size // 3, limit // 3))
    if strategy == "diff_evo":
        return {"popsize": members, "popsize_times_dimensions": False}
    others = ("genetic_algorithm", "pso", "firefly_algorithm", "bayes_opt", "nsga2", "nsga3")
    return {"popsize": members} if strategy in others else {}


def _axes(space: Space) -> dict[str, list[int]]:
    """Return the axes under fixed names, since Kernel Tuner evaluates names as Python code."""
    added = {f"added_{index}": sorted(values) for index, (_, values) in enumerate(space.parameters)}
    return {"block_size_x": list(space.threads), "grid_size": list(space.blocks), **added}


def _config(space: Space, values: Sequence[int]) -> Config:
    """Convert a point of Kernel Tuner's, in the order of `_axes`, into a config."""
    threads, blocks, *added = map(int, values)
    names = (name for name, _ in space.parameters)
    return Config(threads, blocks, tuple(zip(names, added, strict=True)))


def _restriction(space: Space) -> Any:
    """Return the space's rule for excluding configs as a Kernel Tuner restriction."""
    names = list(_axes(space))

    def allowed(parameters: Mapping[str, int]) -> bool:
        return space.objection(_config(space, [parameters[name] for name in names])) is None

    return allowed


class _Abort(BaseException):
    """Carries an error past Kernel Tuner, which would leave source files in the working folder."""

    def __init__(self, error: Exception) -> None:
        self.error = error


class _Session:
    """The state of one search. Kernel Tuner calls it as a custom strategy."""

    def __init__(self, space: Space, evaluator: Evaluator, strategy: str) -> None:
        self.space, self.evaluator, self._strategy = space, evaluator, strategy
        self.scores: dict[Config, float | None] = {}
        self._visits = 0

    def tune(self, searchspace: Any, runner: Any, options: Any) -> Any:
        """Run the named strategy, without charging revisited configs to its budget."""
        run = runner.run

        def run_and_count(points: Any, options: Any) -> list[Any]:
            results = []
            for point in points:
                results += run([point], options)
                self._visits += 1
                spent = max(len(self.scores), self._visits // _VISITS_PER_EVALUATION)
                options.budget.num_fevals = spent
            # Kernel Tuner scores a failure as the largest float, which gives skopt NaNs.
            if self._strategy == "skopt":
                for result in filter(None, results):
                    if result.pop("__error__", None) is not None:
                        result["time"] = _FAILED_SCORE
            return results

        runner.run = run_and_count
        options.strategy = self._strategy
        return strategy_map[self._strategy].tune(searchspace, runner, options)


class _ScoreObserver(BenchmarkObserver):  # type: ignore[misc]
    """Reports the evaluator's score to Kernel Tuner as the kernel's time."""

    score: float | None = None

    def get_results(self) -> dict[str, Any]:
        if self.score is None:
            return {"__error__": RuntimeFailedConfig()}
        # The time must be a Python float. With any other type, the first config silently wins.
        return {"time": float(self.score)}


class _Backend(compiler.CompilerFunctions):  # type: ignore[misc]
    """A Kernel Tuner back end that hands each build and measurement to the evaluator."""

    session: _Session

    def __init__(self, **_: Any) -> None:
        self.observers = [_ScoreObserver()]
        self.name = "rocrand-tune"
        self.max_threads = _MAX_THREADS
        self.lib = None
        self.env: dict[str, Any] = {}
        self.allocations: list[Any] = []

    def compile(self, instance: Any) -> Config | None:
        """Build a config, and return it in place of a kernel, or None if the build fails."""
        session = self.session
        config = _config(session.space, [instance.params[name] for name in _axes(session.space)])
        with _aborting():
            if config not in session.scores and not session.evaluator.build(config):
                session.scores[config] = None
                return None
        return config

    def run_kernel(self, config: Config, *_: Any) -> None:
        """Measure a config on its first visit, and pass its score to the observer."""
        scores = self.session.scores
        with _aborting():
            if config not in scores:
                scores[config] = self.session.evaluator.measure(config)
        self.observers[0].score = scores[config]


class _DummyEvaluator:
    """An evaluator with made-up scores, for searches that only need the order of visits."""

    def build(self, config: Config) -> bool:
        return True

    def measure(self, config: Config) -> float:
        return config.threads + 1 / config.blocks


@contextlib.contextmanager
def _aborting() -> Iterator[None]:
    """Wrap an exception in `_Abort`, so that Kernel Tuner's handlers do not catch it."""
    try:
        yield
    except Exception as error:
        raise _Abort(error) from error


@contextlib.contextmanager
def _replaced(module: object, name: str, replacement: object) -> Iterator[None]:
    """Replace an attribute of a module inside the block."""
    original = getattr(module, name)
    setattr(module, name, replacement)
    try:
        yield
    finally:
        setattr(module, name, original)


@contextlib.contextmanager
def _seeded(seed: int) -> Iterator[None]:
    """Seed every source of randomness inside the block, and restore them afterwards.

    Kernel Tuner's strategies ignore its `seed`, and use global or unseeded generators.
    """
    original_default_rng = np.random.default_rng

    def default_rng(seed: Any = None) -> np.random.Generator:
        return original_default_rng(random.getrandbits(64) if seed is None else seed)

    python_state = random.getstate()
    numpy_state = np.random.get_state()
    random.seed(seed)
    np.random.seed(seed % 2**32)
    try:
        with _replaced(np.random, "default_rng", default_rng):
            yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)


@contextlib.contextmanager
def _silenced() -> Iterator[None]:
    """Hide what strategies print, and their warnings about a failed config's huge score."""
    with warnings.catch_warnings(action="ignore"), contextlib.redirect_stdout(io.StringIO()):
        yield
