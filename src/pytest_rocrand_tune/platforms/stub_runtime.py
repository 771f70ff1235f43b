"""Builds the stub HIP runtime of kernels/stub_runtime, for machines that have no AMD GPU."""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from ..files import cache_folder, locked, packaged_kernels
from ..model.errors import TuneError
from .compilers import query
from .rocm import HipCompiler

# All copies have one name, so a process loads one runtime even with libraries of two compilers.
RUNTIME_LIBRARY = "librocrand_tune_stub.so"
# The number only gives a meaning to block counts that are specified per compute unit.
COMPUTE_UNITS = 8
# This is what older clangs tell host code.
HOST_WAVE_SIZE = 64


def runtime_flags(hip: HipCompiler, arch: str, wave_size: int) -> list[str]:
    """Return the flags that compile the stub runtime for a device of this architecture."""
    return [
        *("-std=c++17", "-O2", "-fPIC", "-fno-math-errno"),
        *(flag for flag in hip.flags if flag.startswith(("-D", "-I"))),
        f'-DTUNE_GPU_NAME="{arch}"',
        f"-DTUNE_WAVE_SIZE={wave_size}",
        f"-DTUNE_COMPUTE_UNITS={COMPUTE_UNITS}",
    ]


def host_runtime_folder(hip: HipCompiler) -> Path:
    """Return the folder of a stub runtime that runs no kernels, and build it on first use."""
    flags = runtime_flags(hip, "cpu", HOST_WAVE_SIZE)
    launcher = packaged_kernels() / "stub_runtime/no_kernels.cpp"
    return cached_folder(
        (hip, flags), [], lambda folder: build_runtime(hip, flags, launcher, folder)
    )


def cached_folder(key: object, sources: Iterable[Path], fill: Callable[[Path], None]) -> Path:
    """Return a folder of the build cache, which `fill` populates on first use.

    The folder's name is a digest of the key, the sources and the stub runtime's own files. It
    appears in the flags of the builds that use it, so their identities depend on all of these.
    """
    digest = hashlib.sha256(repr(key).encode())
    own_files = (packaged_kernels() / "stub_runtime").glob("*pp")
    for path in sorted([*sources, *own_files, packaged_kernels() / "platform/stub_control.hpp"]):
        digest.update(path.read_bytes())
    folder = cache_folder() / "builds" / f"stub-{digest.hexdigest()[:32]}"
    marker = folder / "complete"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with locked(folder):
            if not marker.exists():
                fill(folder)
                marker.touch()
        folder.touch()  # The cache drops entries that have not been used for a while.
    except OSError as error:
        raise TuneError(
            f"cannot build the stub HIP runtime in the build cache {folder.parent}: "
            f"{error.strerror}. Set XDG_CACHE_HOME to a folder that can be written."
        ) from error
    return folder


def build_runtime(hip: HipCompiler, flags: Sequence[str], launcher: Path, folder: Path) -> None:
    """Build the stub runtime into `folder`. `launcher` implements stub_runtime/launch.hpp."""
    sources = [packaged_kernels() / "stub_runtime/runtime.cpp", launcher]
    link_flags = [
        "-shared",
        "-pthread",
        "-ldl",
        f"-Wl,-Bsymbolic-functions,-soname,{RUNTIME_LIBRARY}",
    ]
    compile_support_file(hip, [*flags, *map(str, sources), *link_flags], folder / RUNTIME_LIBRARY)


def compile_support_file(hip: HipCompiler, arguments: Sequence[str], product: Path) -> None:
    """Run the compiler on sources of ours, and raise TuneError if it fails."""
    done = query(hip.compiler, *arguments, "-o", str(product))
    if done.returncode:
        raise TuneError(f"{hip.compiler} cannot build the stub HIP runtime: {done.stderr[:600]}")
