"""Schedules the builds of recipes, so that they can be started early and awaited late."""

import functools
import re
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
from .recipe import BuildIdentity, Recipe, Snapshot, digest

T = TypeVar("T")

# The largest build, rocRAND's mt19937 under nvcc, needs most of this.
_MEMORY_PER_BUILD = 3 * 2**29
_SECONDS_BEFORE_RETRIES = (0.5, 2.0)
# A build is reported as slow once it has taken this long, and this many times the median.
_SLOW_SECONDS = 10
_SLOW_FACTOR = 4
_NO_FILES = Snapshot({}, (), {})
_NVCC_TEMPORARY_NAME = re.compile(rb"tmpxft_[0-9a-f]{8}")


@dataclass(frozen=True)
class Build:
    """A finished build in the cache."""

    product: Path
    output: Path  # This file holds what the compiler printed.
    identity: BuildIdentity

    @property
    def code_digest(self) -> str:
        """A digest of the product, without the process id that nvcc writes into it."""
        return digest(_NVCC_TEMPORARY_NAME.sub(b"", self.product.read_bytes()))


def parallel_builds(processes: int = 1) -> int:
    """Return how many compilers one of this many building processes can run at once."""
    fitting = min(cpu.usable_cores(), cpu.usable_memory() // _MEMORY_PER_BUILD)
    return max(1, fitting // processes)


class Builder:
    """Builds recipes in the background. Its futures raise BuildError or InfrastructureError."""

    def __init__(
        self,
        jobs: int,
        while_compiling: Callable[[], AbstractContextManager[None]] = nullcontext,
        timeout: float | None = None,
    ) -> None:
        self._while_compiling = while_compiling
        self._timeout = timeout
        self._cache = BuildCache()
        self._pool = Pool(jobs, search_paths())
        self._digest_of_compiler = functools.cache(digest_of_compiler)
        self._workspaces: dict[Snapshot, Workspace] = {}
        self._identities: dict[Recipe, BuildIdentity] = {}
        self._identities_by_shape: dict[object, tuple[threading.Lock, list[BuildIdentity]]] = {}
        self._builds: dict[Recipe, Future[Build]] = {}
        # The builds that missed the cache, each with its name and the time at which it started.
        self._compiled: dict[Future[Build], tuple[str, float]] = {}
        self._durations: list[float] = []

    def identify(self, recipe: Recipe) -> Future[BuildIdentity]:
        """Start to compute a recipe's identity, which runs only the preprocessor."""
        future: Future[BuildIdentity] = Future()
        work = partial(self._identity, self._compilation(recipe))
        self._pool.submit(future, partial(_with_retries, work), urgent=True)
        return future

    def build(self, recipe: Recipe, *, urgent: bool = False) -> Future[Build]:
        """Start a build. Asking again returns the same future, and can move it up in the queue."""
        is_new = recipe not in self._builds
        future = self._builds.setdefault(recipe, Future())
        parts = [self.build(part, urgent=urgent) for part in recipe.parts]
        if is_new or (urgent and not future.done()):
            work = partial(self._obtain, self._compilation(recipe), parts)
            # A link is quick, and its result is usually awaited, so it does not queue again.
            is_urgent = urgent or bool(parts)
            submit = partial(
                self._pool.submit, future, partial(_with_retries, work), urgent=is_urgent
            )
            _call_when_done(parts, submit)
        return future

    def progress(self) -> tuple[int, int]:
        """Return the numbers of finished and of requested builds, not counting cache hits."""
        done = {build for build in self._builds.values() if build.done()}
        compiled = set(self._compiled.copy())
        return len(done & compiled), len(self._builds) - len(done - compiled)

    def straggler(self) -> tuple[str, float] | None:
        """Return the name and age of a build that takes far longer than the finished ones did."""
        running = [entry for build, entry in self._compiled.copy().items() if not build.done()]
        if not (running and self._durations):
            return None
        name, start = min(running, key=lambda entry: entry[1])
        age = time.monotonic() - start
        is_slow = age > max(_SLOW_SECONDS, _SLOW_FACTOR * statistics.median(self._durations))
        return (name, age) if is_slow else None

    def close(self) -> None:
        """Stop the compilers, delete the temporary files, and prune the cache."""
        self._pool.close()
        for workspace in self._workspaces.values():
            workspace.close()
        self._cache.prune()

    def _obtain(self, compilation: Compilation, parts: Sequence[Future[Build]]) -> Build:
        """Take a build from the cache, or make it. The error of a failed part is raised again."""
        objects = [part.result() for part in parts]
        identity = self._identity(compilation)
        make = (
            partial(_link, compilation, objects) if objects else partial(self._compile, compilation)
        )
        return Build(*self._cache.obtain(identity.hash, make), identity)

    def _compile(self, compilation: Compilation) -> tuple[bytes, str]:
        recipe = compilation.recipe
        start = time.monotonic()
        self._compiled[self._builds[recipe]] = recipe.name, start
        product_and_output = compilation.compile()
        self._durations.append(time.monotonic() - start)
        return product_and_output

    def _identity(self, compilation: Compilation) -> BuildIdentity:
        recipe = compilation.recipe
        if recipe not in self._identities:
            if parts := [self._identity(self._compilation(part)) for part in recipe.parts]:
                self._identities[recipe] = compilation.identity_of_link(parts)
            else:
                self._identities[recipe] = self._identity_of_source(compilation)
        return self._identities[recipe]

    def _identity_of_source(self, compilation: Compilation) -> BuildIdentity:
        """Run the preprocessor, unless another snapshot has the same text in every file it read.

        The two sides of a comparison mostly read equal files, and then one run serves both.
        """
        recipe = compilation.recipe
        shape = replace(recipe, snapshot=_NO_FILES), recipe.snapshot.layout
        lock, known = self._identities_by_shape.setdefault(shape, (threading.Lock(), []))
        with lock:
            identity = next(filter(compilation.reads_the_same, known), None)
            if not identity:
                identity = compilation.identity()
                known.append(identity)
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


def _link(compilation: Compilation, objects: Sequence[Build]) -> tuple[bytes, str]:
    """Link the objects, and keep their compilers' output, which has the register counts."""
    library, output = compilation.link([built.product for built in objects])
    return library, "".join(built.output.read_text() for built in objects) + output


def _call_when_done(futures: Sequence[Future[Build]], action: Callable[[], None]) -> None:
    """Call `action` once all the futures are done, without making a thread wait for them."""
    if futures:
        futures[0].add_done_callback(lambda _: _call_when_done(futures[1:], action))
    else:
        action()


def _with_retries(work: Callable[[], T]) -> T:
    """Return the result of `work`, and try again a few times if the machine fails."""
    pauses = list(_SECONDS_BEFORE_RETRIES)
    while True:
        try:
            return work()
        except OSError as error:
            if not pauses:
                tries = len(_SECONDS_BEFORE_RETRIES) + 1
                raise InfrastructureError(f"a build failed {tries} times: {error}") from error
            time.sleep(pauses.pop(0))
