"""Builds of the driver and of variants, started early and awaited late."""

import copy
import statistics
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeVar

from ..model.errors import MachineFault
from ..platforms import cpu
from ..platforms.toolchain import Toolchain
from .cache import BuildCache
from .compilation import Compilation, Inputs
from .identity import build_environment
from .kernels import DRIVER_SOURCE
from .pool import Pool
from .snapshot import Snapshot
from .workspace import Workspace

T = TypeVar("T")

# The largest build, rocRAND's mt19937 under nvcc, needs most of this.
_MEMORY_PER_BUILD = 3 * 2**29
_PAUSES = (0.5, 2.0)  # seconds before each further try, after a fault of the machine
_SLOW_FACTOR, _SLOW_SECONDS = 4, 10


@dataclass(frozen=True)
class Build:
    library: Path  # named by a hash of all that went into it
    files: frozenset[str]  # that it read: names in the snapshot, and absolute paths
    output: Path  # what the compiler said


def parallel_builds(share: int = 1) -> int:
    """How many compilers fit, when `share` processes are building."""
    return max(1, min(cpu.usable_cores(), cpu.usable_memory() // _MEMORY_PER_BUILD) // share)


class Builder:
    """Its futures raise BuildError or MachineFault."""

    def __init__(
        self,
        toolchain: Toolchain,
        snapshot: Snapshot,
        jobs: int,
        while_compiling: Callable[[], AbstractContextManager[None]] = nullcontext,
        timeout: float | None = None,
    ) -> None:
        """`snapshot` has the driver, and serves each build that names no other."""
        self._toolchain, self._snapshot = toolchain, snapshot
        self._while_compiling, self._timeout = while_compiling, timeout
        self._environment = build_environment()
        self._cache = BuildCache()
        self._pool = Pool(jobs, self._environment)
        self._workspaces: dict[Snapshot, Workspace] = {}
        self._builds: dict[tuple[Toolchain, Snapshot, str], Future[Build]] = {}
        self._compiling: dict[Future[Build], tuple[str, float]] = {}  # its name, and its start
        self._seconds: list[float] = []

    def using(self, toolchain: Toolchain) -> "Builder":
        """It shares this one's compilers and files, and ends when this one closes."""
        other = copy.copy(self)
        other._toolchain = toolchain
        return other

    def driver(self) -> Future[Build]:
        compilation = self._compilation(DRIVER_SOURCE, self._toolchain.driver_flags, None)
        return self._start(compilation, "the driver", urgent=True)

    def variant(
        self,
        text: str,
        snapshot: Snapshot | None = None,
        *,
        name: str = "a variant",
        urgent: bool = False,
    ) -> Future[Build]:
        compilation = self._compilation(text, self._toolchain.flags, snapshot)
        return self._start(compilation, name, urgent=urgent)

    def compile(self, text: str, name: str) -> Future[Build]:
        """Without linking. Nothing runs it, so its host code is not optimised."""
        flags = self._toolchain.flags
        if any(flag.startswith("--offload-arch") for flag in flags):
            flags += ("-Xarch_host", "-O0")
        else:  # nvcc's -O is for the host alone
            flags = (*(flag for flag in flags if not flag.startswith("-O")), "-O0")
        return self._start(self._compilation(text, (*flags, "-c"), None), name, urgent=False)

    def inputs(self, text: str, snapshot: Snapshot) -> Future[Inputs]:
        """What a variant would be built from. This only runs the preprocessor."""
        compilation = self._compilation(text, self._toolchain.flags, snapshot)
        future: Future[Inputs] = Future()
        self._pool.submit(future, partial(_patiently, compilation.inputs), urgent=True)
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

    def _compilation(
        self, text: str, flags: tuple[str, ...], snapshot: Snapshot | None
    ) -> Compilation:
        snapshot = snapshot or self._snapshot
        return Compilation(
            text=text,
            flags=flags,
            snapshot=snapshot,
            workspace=self._workspaces.setdefault(snapshot, Workspace(snapshot)),
            toolchain=self._toolchain,
            environment=self._environment,
            run=self._run,
            failures=self._cache.folder,
        )

    def _run(self, command: Sequence[str], folder: Path) -> tuple[int, str]:
        with self._while_compiling():
            return self._pool.run(command, folder, self._timeout)

    def _start(self, compilation: Compilation, name: str, *, urgent: bool) -> Future[Build]:
        key = (compilation.toolchain, compilation.snapshot, compilation.text)
        is_new = key not in self._builds
        future = self._builds.setdefault(key, Future())

        def compile_anew() -> tuple[bytes, str]:
            self._compiling[future] = name, (start := time.monotonic())
            made = compilation.compile()
            self._seconds.append(time.monotonic() - start)
            return made

        def build() -> Build:
            inputs = compilation.inputs()
            library, output = self._cache.obtain(inputs.key, compile_anew)
            return Build(library, frozenset(inputs.files), output)

        if is_new or (urgent and not future.done()):
            self._pool.submit(future, partial(_patiently, build), urgent=urgent)
        return future


def _patiently(work: Callable[[], T]) -> T:
    pauses = list(_PAUSES)
    while True:
        try:
            return work()
        except OSError as error:
            if not pauses:
                tries = len(_PAUSES) + 1
                raise MachineFault(f"a build failed {tries} times: {error}") from error
            time.sleep(pauses.pop(0))
