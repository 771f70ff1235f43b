"""Builds of the driver and of variants, started early and awaited late."""

import functools
import os
import re
import shlex
import tempfile
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path

from ..files import write_atomically
from ..platforms import cpu
from ..platforms.toolchain import Toolchain
from .cache import BuildCache
from .identity import build_environment, digest, digest_of_all, digest_of_file, prerequisites
from .kernels import DRIVER_SOURCE
from .pool import Pool
from .snapshot import Snapshot

# The largest build, rocRAND's mt19937 under nvcc, needs most of this.
_MEMORY_PER_BUILD = 3 * 2**29
_TIMEOUT_SECONDS = 1800


class BuildError(Exception):
    """The compiler's first error, and a command that gives it again."""


@dataclass(frozen=True)
class Build:
    library: Path  # named by a hash of all that went into it
    files: frozenset[str]  # that it read: names in the snapshot, and absolute paths


def parallel_builds(share: int = 1) -> int:
    """How many compilers fit, when `share` processes are building."""
    return max(1, min(cpu.usable_cores(), cpu.usable_memory() // _MEMORY_PER_BUILD) // share)


class Builder:
    def __init__(
        self,
        toolchain: Toolchain,
        snapshot: Snapshot,
        jobs: int,
        while_compiling: Callable[[], AbstractContextManager[None]] = nullcontext,
    ) -> None:
        self._toolchain, self._snapshot = toolchain, snapshot
        self._while_compiling = while_compiling
        self._environment = build_environment()
        self._cache = BuildCache()
        self._pool: Pool[Build] = Pool(jobs, self._environment)
        self._builds: dict[str, Future[Build]] = {}  # by source text
        self._compiled: set[str] = set()
        self._digest = functools.cache(digest_of_file)
        self._guard = threading.Lock()
        self._workspace: tempfile.TemporaryDirectory[str] | None = None

    def driver(self) -> Future[Build]:
        return self._start(DRIVER_SOURCE, self._toolchain.driver_flags, urgent=True)

    def variant(self, text: str, *, urgent: bool = False) -> Future[Build]:
        """The library of this source text, or a BuildError."""
        return self._start(text, self._toolchain.flags, urgent=urgent)

    def compile(self, text: str) -> Future[Build]:
        """Without linking. Nothing runs it, so its host code is not optimised."""
        flags = self._toolchain.flags
        if any(flag.startswith("--offload-arch") for flag in flags):
            flags += ("-Xarch_host", "-O0")
        else:  # nvcc's -O is for the host alone
            flags = (*(flag for flag in flags if not flag.startswith("-O")), "-O0")
        return self._start(text, (*flags, "-c"), urgent=False)

    def progress(self) -> tuple[int, int]:
        """Builds finished, and builds asked for, without those that the cache had."""
        done = {text for text, build in self._builds.items() if build.done()}
        return len(done & self._compiled), len(self._builds) - len(done - self._compiled)

    def close(self) -> None:
        self._pool.close()
        if self._workspace:
            self._workspace.cleanup()
        self._cache.prune()

    def _start(self, text: str, flags: tuple[str, ...], *, urgent: bool) -> Future[Build]:
        is_new = text not in self._builds
        future = self._builds.setdefault(text, Future())
        if is_new or (urgent and not future.done()):
            self._pool.submit(future, lambda: self._build(text, flags), urgent=urgent)
        return future

    def _build(self, text: str, flags: tuple[str, ...]) -> Build:
        # nvcc and hipcc pass their arguments through a shell, so they get only names of our own.
        folder, name, toolchain = self._open_workspace(), digest(text.encode()), self._toolchain
        source, library = f"{name}.hip", f"{name}.so"
        (folder / source).write_text(text)

        def run(*arguments: str) -> str:
            # nvcc refuses -c beside -M.
            wanted = [x for x in flags if x != "-c" or "-M" not in arguments]
            command = self._command(wanted, self._includes, source, *arguments)
            with self._while_compiling():
                status, output = self._pool.run(command, folder, _TIMEOUT_SECONDS)
            if status or (library in arguments and not (folder / library).is_file()):
                raise BuildError(self._explain(text, flags, output or f"exit status {status}"))
            return output

        def compile_and_link() -> bytes:
            self._compiled.add(text)
            run("-o", library, *self._link_flags(flags))
            content = (folder / library).read_bytes()
            (folder / library).unlink()
            return content

        names = {os.path.normpath(word) for word in prerequisites(run("-M"))} - {source}
        files = {name: found for name in names if (found := self._digest(folder / name))}
        command = (toolchain.compiler, flags, toolchain.link_flags, self._environment)
        key = digest(repr((text, command, toolchain.identity, digest_of_all(files))).encode())
        return Build(self._cache.obtain(key, compile_and_link), frozenset(files))

    @property
    def _includes(self) -> list[str]:
        hip_on_cuda = ["kernels/platform/cuda"] if self._toolchain.maps_hip_to_cuda else []
        return [*hip_on_cuda, *self._snapshot.includes]

    def _link_flags(self, flags: Sequence[str]) -> tuple[str, ...]:
        return () if "-c" in flags else self._toolchain.link_flags

    def _command(self, flags: Sequence[str], includes: Sequence[str], *rest: str) -> list[str]:
        return [self._toolchain.compiler, *flags, *(f"-I{folder}" for folder in includes), *rest]

    def _open_workspace(self) -> Path:
        with self._guard:
            if self._workspace is None:
                self._workspace = tempfile.TemporaryDirectory(
                    prefix="rocrand-tune-", ignore_cleanup_errors=True
                )
                for name, content in self._snapshot.files.items():
                    path = Path(self._workspace.name, name)
                    path.parent.mkdir(parents=True, exist_ok=True)
                    path.write_bytes(content)
            return Path(self._workspace.name)

    def _explain(self, text: str, flags: tuple[str, ...], output: str) -> str:
        """Keep what it takes to repeat a failed build, this time on the user's own files."""
        snapshot = self._snapshot
        folder = self._cache.folder / f"{digest(repr((text, flags, output)).encode())}.failed"
        made = {x: content for x, content in snapshot.files.items() if snapshot.original(x) == x}
        made |= {"variant.hip": text.encode(), "output.txt": output.encode()}
        for name, content in made.items():
            write_atomically(folder / name, content)
        error = re.sub(
            rf"(?<![\w/.])(?:\./)?((?:{'|'.join(snapshot.origins)})/[\w./-]+)",
            lambda found: snapshot.original(found[1]),
            _first_error(output),
        )
        includes = [snapshot.original(name) for name in self._includes]
        rest = ("variant.hip", "-o", "variant.so", *self._link_flags(flags))
        command = shlex.join(self._command(flags, includes, *rest))
        return f"{error}\ncommand: cd {shlex.quote(str(folder))} && {command}"


def _first_error(output: str) -> str:
    lines = [line.strip() for line in output.splitlines() if line.strip()] or ["no output"]
    is_error = re.compile(r"\b(error|fatal)\b[^:]*:|undefined (reference|symbol)", re.IGNORECASE)
    return next(filter(is_error.search, lines), lines[-1])[:600]
