"""Builds of the driver and of variants, started early and awaited late."""

import hashlib
import re
import shlex
import tempfile
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from ..files import write_atomically
from ..platforms import cpu
from ..platforms.toolchain import Toolchain
from .cache import BuildCache
from .pool import Pool
from .sources import GENERATED_VERSION_HEADER, Sources
from .variant import Variant, source_text

# The largest build, rocRAND's mt19937 under nvcc, needs most of this.
_MEMORY_PER_BUILD = 3 * 2**29
_TIMEOUT_SECONDS = 1800


class BuildError(Exception):
    """The compiler's first error, and a command that gives it again."""


def parallel_builds(share: int = 1) -> int:
    """How many compilers fit, when `share` processes are building."""
    return max(1, min(cpu.usable_cores(), cpu.usable_memory() // _MEMORY_PER_BUILD) // share)


class Builder:
    def __init__(
        self,
        toolchain: Toolchain,
        sources: Sources,
        jobs: int,
        while_compiling: Callable[[], AbstractContextManager[None]] = nullcontext,
    ) -> None:
        self._toolchain, self._sources, self._while_compiling = toolchain, sources, while_compiling
        self._cache = BuildCache()
        self._pool: Pool[Path] = Pool(jobs)
        self._builds: dict[Variant | None, Future[Path]] = {}
        self._guard = threading.Lock()
        self._workspace: tempfile.TemporaryDirectory[str] | None = None

    def driver(self) -> Future[Path]:
        return self._start(None, urgent=True)

    def variant(self, variant: Variant, *, urgent: bool = False) -> Future[Path]:
        """The library's path, or a BuildError."""
        return self._start(variant, urgent)

    def progress(self) -> tuple[int, int]:
        """Builds finished, and builds asked for."""
        return sum(build.done() for build in self._builds.values()), len(self._builds)

    def close(self) -> None:
        self._pool.close()
        if self._workspace:
            self._workspace.cleanup()
        self._cache.prune()

    def _start(self, variant: Variant | None, urgent: bool) -> Future[Path]:
        is_new = variant not in self._builds
        future = self._builds.setdefault(variant, Future())
        if not is_new and (future.done() or not urgent):
            return future
        toolchain, sources = self._toolchain, self._sources
        if variant:
            text, flags, digest = source_text(variant, sources), toolchain.flags, sources.digest
        else:
            text, flags = '#include "driver/driver.hip"\n', toolchain.driver_flags
            digest = sources.driver_digest
        recipe = (text, flags, digest, toolchain.link_flags, toolchain.compiler, toolchain.identity)
        key = hashlib.sha256(repr(recipe).encode()).hexdigest()[:32]
        if is_new and (library := self._cache.find(key)):
            future.set_result(library)
        else:
            self._pool.submit(
                future,
                lambda: self._cache.obtain(key, lambda: self._compile(key, text, flags)),
                urgent=urgent,
            )
        return future

    def _compile(self, key: str, text: str, flags: tuple[str, ...]) -> bytes:
        # nvcc and hipcc pass their arguments through a shell, so they get only names of our own.
        folder = self._open_workspace()
        (folder / f"{key}.hip").write_text(text)
        command = self._command(flags, key, kernels="kernels", tree="rocrand")
        with self._while_compiling():
            status, output = self._pool.run(command, folder, _TIMEOUT_SECONDS)
        library = folder / f"{key}.so"
        if status or not library.is_file():
            raise BuildError(self._explain(key, text, flags, output or f"exit status {status}"))
        content = library.read_bytes()
        library.unlink()
        return content

    def _command(self, flags: tuple[str, ...], name: str, kernels: str, tree: str) -> list[str]:
        includes = [kernels] + [f"{kernels}/platform/cuda"] * self._toolchain.maps_hip_to_cuda
        if self._sources.tree:
            library = f"{tree}/library"
            includes += [f"{library}/include", f"{library}/src", "generated", "generated/rocrand"]
        return [
            self._toolchain.compiler,
            *flags,
            *(f"-I{folder}" for folder in includes),
            *(f"{name}.hip", "-o", f"{name}.so"),
            *self._toolchain.link_flags,
        ]

    def _open_workspace(self) -> Path:
        with self._guard:
            if self._workspace is None:
                self._workspace = tempfile.TemporaryDirectory(
                    prefix="rocrand-tune-", ignore_cleanup_errors=True
                )
                for name, content in self._sources.files.items():
                    path = Path(self._workspace.name, name)
                    path.parent.mkdir(parents=True, exist_ok=True)
                    path.write_bytes(content)
            return Path(self._workspace.name)

    def _explain(self, key: str, text: str, flags: tuple[str, ...], output: str) -> str:
        """Keep what it takes to repeat a failed build, this time on the user's own files."""
        sources, folder = self._sources, self._cache.folder / f"{key}.failed"
        write_atomically(folder / "variant.hip", text.encode())
        write_atomically(folder / "output.txt", output.encode())
        if header := sources.files.get(GENERATED_VERSION_HEADER):
            write_atomically(folder / GENERATED_VERSION_HEADER, header)
        origins = {
            "kernels/": f"{sources.kernels_folder}/",
            "rocrand/library/": f"{sources.tree}/library/",
        }
        error = re.sub(
            r"(?<![\w/.])(?:\./)?(kernels/|rocrand/library/)",
            lambda found: origins[found[1]],
            _first_error(output),
        )
        command = self._command(flags, "variant", str(sources.kernels_folder), str(sources.tree))
        return f"{error}\ncommand: cd {shlex.quote(str(folder))} && {shlex.join(command)}"


def _first_error(output: str) -> str:
    lines = [line.strip() for line in output.splitlines() if line.strip()] or ["no output"]
    is_error = re.compile(r"\b(error|fatal)\b[^:]*:|undefined (reference|symbol)", re.IGNORECASE)
    return next(filter(is_error.search, lines), lines[-1])[:600]
