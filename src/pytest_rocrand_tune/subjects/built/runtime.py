"""What a built library is loaded on: the runtime of its prefix, or with no GPU our stand-in."""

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
from ...build.compilation import BuildError
from ...build.recipe import Recipe, digest
from ...files import write_atomically
from ...model.errors import TuneError
from ...platforms.toolchain import Toolchain, library_path
from ...programs import run_program
from ...provision.layout import hip_runtime_folder
from ..subject import read_kernels
from . import probe
from .binary import Binary

_STAND_IN = '#include "rocrand/host_runtime.hpp"\n#include "rocrand/held_memory.hpp"\n'
_CPP_LIBRARY = "libstdc++.so.6"

Launch = tuple[int, int, int]  # the kernel's address, its threads and its blocks


@dataclass(frozen=True)
class Said:
    """What probe.py prints."""

    error: str = ""  # if the library cannot be loaded
    version: int = 0
    # By the generator's type: under the default ordering, and under the dynamic one.
    launches: dict[int, tuple[Launch | None, Launch | None]] = field(default_factory=dict)


class CrashError(TuneError):
    """The library ended the probe's process."""


@dataclass(frozen=True)
class Runtime:
    binary: Binary
    folders: tuple[Path, ...]  # in which a process must look for libraries first
    stub: Path | None

    def query(self, arch: str = "cpu", rng_types: Iterable[int] = ()) -> Said:
        arguments = [self.binary.path, self.stub or "", arch, *map(str, rng_types)]
        command = [sys.executable, "-I", "-S", probe.__file__, *arguments]
        done = run_program(command, environment=library_path(self.folders), seconds=120)
        with suppress(msgspec.DecodeError):
            return msgspec.json.decode(done.stdout.strip().rpartition("\n")[2], type=Said)
        end = signal.strsignal(-done.returncode) if done.returncode < 0 else done.stderr[-300:]
        raise CrashError(f"crash: {self.binary.path} ends the process that calls it: {end}")

    def hip_runtime(self) -> Path:
        """The file that the library gets when it asks for AMD's runtime."""
        listing = run_program(["ldd", self.binary.path], environment=library_path(self.folders))
        found = re.search(r"libamdhip64\S* => (.+) \(0x", listing.stdout)
        if not found:
            raise TuneError(f"{self.binary.path} finds no {self.binary.hip_runtime}.")
        return Path(found[1])


def open_runtime(binary: Binary, host: Toolchain | None) -> tuple[Runtime, int]:
    """Also gives the library's version, which is 0 if it crashes. `host` builds the stand-in."""
    if re.search("[:;]", str(binary.path.parent)):
        raise TuneError(f"the loader cannot search {binary.path.parent}, which has a : or a ;.")
    stub = _build_stand_in(binary, host) if host else None
    runtime = _laid_out(binary, stub)
    try:
        said = runtime.query()
        # Debian's packages are built for a later libstdc++ than its stable releases have.
        if "GLIBCXX" in said.error and (later := hip_runtime_folder() / _CPP_LIBRARY).exists():
            runtime = _laid_out(binary, stub, later)
            said = runtime.query()
    except CrashError:
        return runtime, 0  # which its items will report
    if said.error:
        raise TuneError(f"{binary.path} lacks something that it depends on: {said.error}")
    return runtime, said.version


def _build_stand_in(binary: Binary, host: Toolchain) -> bytes:
    flags = (*host.flags, "-fvisibility=default", "-fuse-cuid=none")
    link_flags = (*host.link_flags, f"-Wl,-soname,{binary.hip_runtime}")
    recipe = Recipe(
        name="the stand-in for HIP's runtime",
        snapshot=read_kernels("rocrand"),
        translation_unit=_STAND_IN,
        toolchain=replace(host, flags=flags, link_flags=link_flags),
    )
    with closing(Builder(1)) as builder:
        try:
            return builder.build(recipe).result().product.read_bytes()
        except BuildError as error:
            raise TuneError(f"{recipe.name} does not build: {error}") from error


def _laid_out(binary: Binary, stub: bytes | None, cpp_library: Path | None = None) -> Runtime:
    """A folder of ours has what the library's own lacks, each under the name that is asked for."""
    name = digest(str(binary.path), binary.soname, stub or b"", str(cpp_library))
    folder = BuildCache().folder / f"runtime-{name}"
    folder.mkdir(exist_ok=True)
    os.utime(folder)  # the cache drops what has not been used for a while
    links = {_CPP_LIBRARY: cpp_library}
    if binary.path.with_name(binary.soname).resolve() != binary.path:
        links[binary.soname] = binary.path
    for link, target in links.items():
        with suppress(FileExistsError):
            if target:
                (folder / link).symlink_to(target)
    place = folder / str(binary.hip_runtime)
    if stub and not place.exists():
        write_atomically(place, stub)
    return Runtime(binary, (folder, binary.path.parent), place if stub else None)
