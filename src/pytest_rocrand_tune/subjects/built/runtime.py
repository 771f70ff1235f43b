"""The HIP runtime on which a built library is loaded: its own, or with no GPU our stub."""

import os
import re
import signal
import sys
from collections.abc import Iterable
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import msgspec

from ...build.builder import Builder
from ...build.cache import BuildCache
from ...build.diagnostics import BuildError
from ...build.missing_symbols import HIP_FUNCTIONS
from ...build.recipe import Recipe, digest
from ...files import write_atomically
from ...model.errors import TuneError
from ...platforms.toolchain import Toolchain, library_path
from ...programs import run_program
from ...provision.layout import hip_runtime_folder
from ..subject import read_kernels
from . import probe
from .binary import Binary

_CPP_LIBRARY = "libstdc++.so.6"

Launch = tuple[int, int, int]  # These are the kernel's address, its threads and its blocks.


@dataclass(frozen=True)
class ProbeReport:
    """Holds what probe.py prints about a library."""

    error: str = ""  # It is set if the library cannot be loaded.
    version: int = 0
    # Each generator type has its launch under the default ordering and under the dynamic one.
    launches: dict[int, tuple[Launch | None, Launch | None]] = field(default_factory=dict)


class CrashError(TuneError):
    """The library ended the probe's process."""


@dataclass(frozen=True)
class Runtime:
    """A built library together with the folders from which its dependencies are loaded."""

    binary: Binary
    folders: tuple[Path, ...]  # A process must search these for libraries first.
    stub: Path | None  # This file takes the place of libamdhip64 if there is no GPU.

    def query(self, arch: str = "cpu", rng_types: Iterable[int] = ()) -> ProbeReport:
        """Load the library in a new process, and report its version and what it launches."""
        arguments = [self.binary.path, self.stub or "", arch, *map(str, rng_types)]
        command = [sys.executable, "-I", "-S", probe.__file__, *arguments]
        done = run_program(command, environment=library_path(self.folders), seconds=120)
        with suppress(msgspec.DecodeError):
            return msgspec.json.decode(done.stdout.strip().rpartition("\n")[2], type=ProbeReport)
        causes = [signal.strsignal(-done.returncode)] if done.returncode < 0 else []
        cause = ": ".join(filter(None, [*causes, done.stderr.strip()[-300:]]))
        raise CrashError(f"crash: {self.binary.path} ends the process that calls it: {cause}")

    def hip_runtime(self) -> Path:
        """Return the file that the dynamic loader finds for the library's libamdhip64."""
        listing = run_program(["ldd", self.binary.path], environment=library_path(self.folders))
        match = re.search(r"libamdhip64\S* => (.+) \(0x", listing.stdout)
        if not match:
            raise TuneError(f"{self.binary.path} finds no {self.binary.hip_runtime}.")
        return Path(match[1])


def open_runtime(binary: Binary, host: Toolchain | None) -> tuple[Runtime, int]:
    """Return the library's runtime and its version, which is 0 if the library crashes.

    If a `host` toolchain is given, the library is loaded on that toolchain's stub runtime.
    """
    if re.search("[:;]", str(binary.path.parent)):
        raise TuneError(f"the loader cannot search {binary.path.parent}, which has a : or a ;.")
    stub = _build_stub(binary, host) if host else None
    runtime = _lay_out(binary, stub)
    try:
        report = runtime.query()
        # Debian's packages are built for a later libstdc++ than its stable releases have.
        later_cpp_library = hip_runtime_folder() / _CPP_LIBRARY
        if "GLIBCXX" in report.error and later_cpp_library.exists():
            runtime = _lay_out(binary, stub, later_cpp_library)
            report = runtime.query()
    except CrashError:
        return runtime, 0  # The library's items will report the crash.
    if report.error:
        raise TuneError(f"{binary.path} lacks something that it depends on: {report.error}")
    return runtime, report.version


def _build_stub(binary: Binary, host: Toolchain) -> bytes:
    """Return a library with the name of libamdhip64 that loads the stub runtime.

    It also records the built library's heap memory. It refers to every HIP function that the built
    library imports, so that the linker adds a placeholder for each one that the stub lacks.
    """
    functions = sorted(filter(re.compile(HIP_FUNCTIONS).fullmatch, binary.imported_symbols))
    references = "".join(f".quad {name}\\n" for name in functions)
    lines = [
        "#define TUNE_BUILT_LIBRARY",
        '#include "rocrand/heap_memory.hpp"',
        f'asm(".pushsection .data\\n{references}.popsection");',
    ]
    recipe = Recipe(
        name="the stub HIP runtime",
        snapshot=read_kernels("rocrand"),
        translation_unit="\n".join([*lines, ""]),
        toolchain=replace(
            host,
            flags=(*host.flags, "-fvisibility=default"),
            link_flags=(*host.link_flags, f"-Wl,-soname,{binary.hip_runtime}"),
        ),
    )
    with closing(Builder(1)) as builder:
        try:
            return builder.build(recipe).result().product.read_bytes()
        except BuildError as error:
            raise TuneError(f"{recipe.name} does not build: {error}") from error


def _lay_out(binary: Binary, stub: bytes | None, cpp_library: Path | None = None) -> Runtime:
    """Make a folder with the files that the library's own lacks, under the names it asks for."""
    name = digest(str(binary.path), binary.soname, stub or b"", str(cpp_library))
    folder = BuildCache().folder / f"runtime-{name}"
    folder.mkdir(exist_ok=True)
    os.utime(folder)  # The cache drops entries that have not been used for a while.
    links = {_CPP_LIBRARY: cpp_library} if cpp_library else {}
    if binary.path.with_name(binary.soname).resolve() != binary.path:
        links[binary.soname] = binary.path
    for link, target in links.items():
        with suppress(FileExistsError):
            (folder / link).symlink_to(target)
    stub_path = folder / str(binary.hip_runtime)
    if stub and not stub_path.exists():
        write_atomically(stub_path, stub)
    return Runtime(binary, (folder, binary.path.parent), stub_path if stub else None)
