"""Builds of recipes, started early and awaited late."""

import functools
import statistics
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TypeVar

from ..model.errors import InfrastructureError
from ..platforms import cpu
from .cache import BuildCache
from .compilation import Compilation, Workspace, digest_of_compiler, search_paths
from .pool import Pool
from .recipe import BuildIdentity, Recipe, Snapshot

T = TypeVar("T")

# The largest build, rocRAND's mt19937 under nvcc, needs most of this.
_MEMORY_PER_BUILD = 3 * 2**29
_PAUSES = (0.5, 2.0)  # seconds before each further try, after a fault of the machine
_SLOW_FACTOR, _SLOW_SECONDS = 4, 10
_NO_FILES = Snapshot({}, (), {})


@dataclass(frozen=True)
class Build:
    product: Path
    output: Path  # what the compiler said
    identity: BuildIdentity


def parallel_builds(share: int = 1) -> int:
    """How many compilers fit, when `share` processes are building."""
    return max(1, min(cpu.usable_cores(), cpu.usable_memory() // _MEMORY_PER_BUILD) // share)


class Builder:
    """Its futures raise BuildError or MachineFault."""

    def __init__(
        self,
        jobs: int,
        while_compiling: Callable[[], AbstractContextManager[None]] = nullcontext,
        timeout: float | None = None,
    ) -> None:
        self._while_compiling, self._timeout = while_compiling, timeout
        self._cache = BuildCache()
        self._pool = Pool(jobs, search_paths())
        self._digest_of_compiler = functools.cache(digest_of_compiler)
        self._workspaces: dict[Snapshot, Workspace] = {}
        self._identities: dict[Recipe, BuildIdentity] = {}
        self._alike: dict[object, tuple[threading.Lock, list[BuildIdentity]]] = {}
        self._builds: dict[Recipe, Future[Build]] = {}
        self._compiling: dict[Future[Build], tuple[str, float]] = {}  # its name, and its start
        self._seconds: list[float] = []

    def identify(self, recipe: Recipe) -> Future[BuildIdentity]:
        """This runs only the preprocessor."""
        future: Future[BuildIdentity] = Future()
        work = partial(self._identity, self._compilation(recipe))
        self._pool.submit(future, partial(_with_retries, work), urgent=True)
        return future

    def build(self, recipe: Recipe, *, urgent: bool = False) -> Future[Build]:
        """Asking again gives the same future, and can move it up in the queue."""
        is_new, compilation = recipe not in self._builds, self._compilation(recipe)
        future = self._builds.setdefault(recipe, Future())

        parts = [self.build(part, urgent=urgent) for part in recipe.links]

        def compile_anew() -> tuple[bytes, str]:
            if parts:
                return compilation.link([part.result().product for part in parts])
            self._compiling[future] = recipe.name, (start := time.monotonic())
            made = compilation.compile()
            self._seconds.append(time.monotonic() - start)
            return made

        def build() -> Build:
            for part in parts:
                part.result()  # which raises its error
            identity = self._identity(compilation)
            return Build(*self._cache.obtain(identity.hash, compile_anew), identity)

        if is_new or (urgent and not future.done()):
            work = partial(_with_retries, build)
            _after(parts, partial(self._pool.submit, future, work, urgent=urgent or bool(parts)))
        return future

    def progress(self) -> tuple[int, int]:
        """Builds finished, and builds asked for, without those that the cache had."""
        done = {build for build in self._builds.values() if build.done()}
        compiled = set(self._compiling.copy())
        return len(done & compiled), len(self._builds) - len(done - compiled)

    def straggler(self) -> tuple[str, float] | None:
        """The name and the age of a build that takes far longer than the finished ones did."""
        running = [x for build, x in self._compiling.copy().items() if not build.done()]
        if not (running and self._seconds):
            return None
        name, start = min(running, key=lambda x: x[1])
        age, usual = time.monotonic() - start, statistics.median(self._seconds)
        return (name, age) if age > max(_SLOW_SECONDS, _SLOW_FACTOR * usual) else None

    def close(self) -> None:
        self._pool.close()
        for workspace in self._workspaces.values():
            workspace.close()
        self._cache.prune()

    def _identity(self, compilation: Compilation) -> BuildIdentity:
        recipe = compilation.recipe
        if recipe not in self._identities:
            parts = [self._identity(self._compilation(part)) for part in recipe.links]
            identity = compilation.identity_of_link(parts) if parts else self._asked(compilation)
            self._identities[recipe] = identity
        return self._identities[recipe]

    def _asked(self, compilation: Compilation) -> BuildIdentity:
        """The sides of a comparison mostly read equal files, and then one answer serves both."""
        recipe = compilation.recipe
        but_for_contents = replace(recipe, snapshot=_NO_FILES), recipe.snapshot.layout
        guard, known = self._alike.setdefault(but_for_contents, (threading.Lock(), []))
        with guard:
            if not (identity := next(filter(compilation.reads_the_same, known), None)):
                known.append(identity := compilation.identity())
        return identity

    def _compilation(self, recipe: Recipe) -> Compilation:
        if recipe.snapshot not in self._workspaces:
            self._workspaces[recipe.snapshot] = Workspace(recipe.snapshot)
        workspace = self._workspaces[recipe.snapshot]
        return Compilation(
            recipe, workspace, self._run, self._digest_of_compiler, self._cache.folder
        )

    def _run(self, command: Sequence[str], folder: Path) -> tuple[int, str]:
        with self._while_compiling():
            return self._pool.run(command, folder, self._timeout)


def _after(futures: Sequence[Future[Build]], action: Callable[[], None]) -> None:
    """No thread of the pool waits meanwhile."""
    if futures:
        futures[0].add_done_callback(lambda _: _after(futures[1:], action))
    else:
        action()


def _with_retries(work: Callable[[], T]) -> T:
    pauses = list(_PAUSES)
    while True:
        try:
            return work()
        except OSError as error:
            if not pauses:
                tries = len(_PAUSES) + 1
                raise InfrastructureError(f"a build failed {tries} times: {error}") from error
            time.sleep(pauses.pop(0))
