"""The only module that imports Kernel Tuner, which owns the space, restrictions and strategy.

Its stock back end for C ends the search at a compile error and dies with a variant that crashes,
and there is no public hook for another. So ours stands in for it during a search;
tests/unit/search/test_tuner_contract.py holds Kernel Tuner to what that relies on.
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


class _Refuser:
    def __init__(self, packages: tuple[str, ...]) -> None:
        self._packages = packages

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if name in self._packages:
            raise ModuleNotFoundError(f"{name} is not wanted here", name=name)


@contextmanager
def not_importable(*packages: str) -> Iterator[None]:
    """None in sys.modules would do this too, but SciPy takes an entry there for the package."""
    refuser = _Refuser(packages)
    sys.meta_path.insert(0, refuser)
    try:
        yield
    finally:
        sys.meta_path.remove(refuser)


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
# Coming back to a config costs nothing, but a strategy that only does that must still end.
_VISITS_PER_EVALUATION = 20
# Heuristics have nothing to offer in a smaller space, and several of them cannot start in one.
_LEAST_FOR_HEURISTICS = 6
_FAILED_SCORE = 1e6  # a quarter of an hour per GiB
_MAX_THREADS = 2**16  # the device's own limit is one of the space's restrictions


class Evaluator(Protocol):
    def build(self, config: Config) -> bool:
        """Whether the config's variant compiles."""

    def measure(self, config: Config) -> float | None:
        """The score, or None for a config that is rejected."""


def strategies() -> list[str]:
    """pyATF's do not work with its release on PyPI."""
    return ["exhaustive", *(name for name in strategy_map if name != "pyatf_strategies")]


def check_strategy(name: str) -> None:
    """Refuse a name that is unknown, or whose packages are missing, by trying it on a toy."""
    if name not in strategies():
        raise TuneError(f"there is no strategy {name[:40]!r}. {suggestion(name, strategies())}")
    if name not in EXHAUSTIVE:
        axis = tuple(range(1, 7))
        search(Space(axis, axis, (), lambda _: None), _Toy(), name, 3, 0)


def configs(space: Space) -> list[Config]:
    """What the restrictions leave of the space."""
    listed = Searchspace(_axes(space), _restriction(space), _MAX_THREADS).list
    return sorted(_config(space, values) for values in listed)


def budget(size: int, strategy: str, max_fevals: int | None) -> int:
    """How many of `size` configs a search may measure."""
    return min(size, max_fevals or (size if strategy in EXHAUSTIVE else _DEFAULT_BUDGET))


def search(
    space: Space, evaluator: Evaluator, strategy: str, max_fevals: int | None, seed: int
) -> dict[Config, float | None]:
    """The score of each config that the strategy visited, in that order."""
    size = len(configs(space))
    limit = budget(size, strategy, max_fevals)
    # In random order, so that a drift in temperature favours no corner of the space.
    name = "random_sample" if strategy in EXHAUSTIVE or size < _LEAST_FOR_HEURISTICS else strategy
    session = _Session(space, evaluator, name)
    backend = type("Backend", (_Backend,), {"session": session})
    try:
        if name != "random_sample":
            _import_ahead(name)
        with _seeded(seed), _silenced(), _replaced(compiler, "CompilerFunctions", backend):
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


def foresee(space: Space, strategy: str, max_fevals: int | None, seed: int) -> list[Config]:
    """What `search` will visit, if that does not depend on what it finds."""
    is_blind = strategy in (*EXHAUSTIVE, "random_sample")
    return list(search(space, _Toy(), strategy, max_fevals, seed)) if is_blind else []


def _import_ahead(strategy: str) -> None:
    """Importing draws random numbers, which would set a process's first search apart."""
    importlib.import_module("scipy.stats.qmc")
    with _silenced():
        _ = strategy_map[strategy].tune


def _population(strategy: str, size: int, limit: int) -> dict[str, Any]:
    """The default populations suit spaces of millions: in ours they overflow or never breed."""
    members = max(4, min(20, size // 3, limit // 3))
    if strategy == "diff_evo":
        return {"popsize": members, "popsize_times_dimensions": False}
    others = ("genetic_algorithm", "pso", "firefly_algorithm", "bayes_opt", "nsga2", "nsga3")
    return {"popsize": members} if strategy in others else {}


def _axes(space: Space) -> dict[str, list[int]]:
    """Kernel Tuner evaluates names as code, so it never sees those that the user chose."""
    added = {f"added_{k}": sorted(values) for k, (_, values) in enumerate(space.parameters)}
    return {"block_size_x": list(space.threads), "grid_size": list(space.blocks), **added}


def _config(space: Space, values: Sequence[int]) -> Config:
    threads, blocks, *added = map(int, values)
    names = (name for name, _ in space.parameters)
    return Config(threads, blocks, tuple(zip(names, added, strict=True)))


def _restriction(space: Space) -> Any:
    names = list(_axes(space))

    def allowed(parameters: Mapping[str, int]) -> bool:
        return space.objection(_config(space, [parameters[name] for name in names])) is None

    return allowed


class _Abort(BaseException):
    """Carries an error past Kernel Tuner, which would leave source files in the working folder."""

    def __init__(self, error: Exception) -> None:
        self.error = error


class _Session:
    """One search. To Kernel Tuner it is a strategy: the named one, with revisits made free."""

    def __init__(self, space: Space, evaluator: Evaluator, strategy: str) -> None:
        self.space, self.evaluator, self._strategy = space, evaluator, strategy
        self.scores: dict[Config, float | None] = {}
        self._visits = 0

    def tune(self, searchspace: Any, runner: Any, options: Any) -> Any:
        run = runner.run

        def run_and_count(points: Any, options: Any) -> list[Any]:
            results = []
            for point in points:
                results += run([point], options)
                self._visits += 1
                spent = max(len(self.scores), self._visits // _VISITS_PER_EVALUATION)
                options.budget.num_fevals = spent
            if self._strategy == "skopt":  # the cost of a failure, the largest float, gives it NaNs
                for result in filter(None, results):
                    if result.pop("__error__", None) is not None:
                        result["time"] = _FAILED_SCORE
            return results

        runner.run, options.strategy = run_and_count, self._strategy
        return strategy_map[self._strategy].tune(searchspace, runner, options)


class _Score(BenchmarkObserver):  # type: ignore[misc]
    score: float | None = None

    def get_results(self) -> dict[str, Any]:
        # It must be a Python float: with any other type the first config silently wins.
        failed = self.score is None
        return {"__error__": RuntimeFailedConfig()} if failed else {"time": float(self.score or 0)}


class _Backend(compiler.CompilerFunctions):  # type: ignore[misc]
    session: _Session

    def __init__(self, **_: Any) -> None:
        self.observers = [_Score()]
        self.name, self.max_threads, self.lib = "rocrand-tune", _MAX_THREADS, None
        self.env: dict[str, Any] = {}
        self.allocations: list[Any] = []

    def compile(self, instance: Any) -> Config | None:
        session = self.session
        config = _config(session.space, [instance.params[name] for name in _axes(session.space)])
        with _aborting():
            if config not in session.scores and not session.evaluator.build(config):
                session.scores[config] = None
                return None
        return config

    def run_kernel(self, config: Config, *_: Any) -> None:
        scores = self.session.scores
        with _aborting():
            if config not in scores:
                scores[config] = self.session.evaluator.measure(config)
        self.observers[0].score = scores[config]


class _Toy:
    def build(self, config: Config) -> bool:
        return True

    def measure(self, config: Config) -> float:
        return config.threads + 1 / config.blocks


@contextlib.contextmanager
def _aborting() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise _Abort(error) from error


@contextlib.contextmanager
def _replaced(module: object, name: str, ours: object) -> Iterator[None]:
    theirs = getattr(module, name)
    setattr(module, name, ours)
    try:
        yield
    finally:
        setattr(module, name, theirs)


@contextlib.contextmanager
def _seeded(seed: int) -> Iterator[None]:
    """Whatever Kernel Tuner's `seed` says, strategies use global or unseeded generators."""
    make = np.random.default_rng

    def default_rng(seed: Any = None) -> np.random.Generator:
        return make(random.getrandbits(64) if seed is None else seed)

    states = random.getstate(), np.random.get_state()
    random.seed(seed)
    np.random.seed(seed % 2**32)
    try:
        with _replaced(np.random, "default_rng", default_rng):
            yield
    finally:
        random.setstate(states[0])
        np.random.set_state(states[1])


@contextlib.contextmanager
def _silenced() -> Iterator[None]:
    """Strategies print, and warn about arithmetic on the huge cost of a failed config."""
    with warnings.catch_warnings(action="ignore"), contextlib.redirect_stdout(io.StringIO()):
        yield
