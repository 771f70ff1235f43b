"""Whether a HIP compiler can build for a target, and the flags that it needs to."""

import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ..model.arch import is_generic, wave_size_of, without_features
from ..model.errors import TuneError
from .compilers import ask, clang_major, clangs, version_line
from .rocm import HipCompiler, find_hip_compiler

_KERNEL = "__attribute__((global)) void kernel(int* x) { *x = 1; }\n"
_UNKNOWN_TARGET = re.compile(r"invalid target ID|unsupported HIP gpu architecture")
_NO_LIBRARY = "cannot find ROCm device library"

# What clang 22 knows, from the first GPU that rocRAND runs on.
_KNOWN_TO_CLANG_22 = re.compile(
    r"gfx(803|90[024689ac]|942|950|101[0-3]|103[0-6]|110[0-3]|115[0-3]|120[01]|125[01])"
    r"|gfx(9|9-4|10-1|10-3|11|12)-generic|amdgcnspirv"
)
_CLANG_22 = "clang 22 (in Debian: clang-22, lld-22, clang-tools-22 and llvm-22)"


def compiler_for(target: str, given: str | None) -> HipCompiler:
    """The HIP compiler, if it knows the target. Of plain clangs, the first that does is taken."""
    hip = find_hip_compiler(given)
    name = without_features(target)
    complaint = _complaint(hip, name)
    if _UNKNOWN_TARGET.search(complaint):
        other = next(_clangs_that_know(name), None)
        if given or not hip.is_fetched or not other:
            raise TuneError(
                f"{hip.compiler} ({version_line(hip.version_text)}) does not know {name}. "
                + _advice(hip, name, other)
            )
        hip, complaint = other, _complaint(other, name)
    if _NO_LIBRARY in complaint:
        raise TuneError(
            f"{hip.compiler} finds no device library for {name} that goes with {hip.root}. "
            "Install the device libraries of a ROCm that supports it."
        )
    if target != name and _UNKNOWN_TARGET.search(_complaint(hip, target)):
        raise TuneError(f"{name} lacks a feature that {target} sets. Leave the flag out.")
    return hip


def target_flags(hip: HipCompiler, target: str) -> tuple[str, ...]:
    flags = ["-x", "hip", f"--offload-arch={target}", *hip.flags]
    if is_generic(target):
        flags.append("-mcode-object-version=6")  # the first that can hold one
    return (*flags, *wave_size_flags(hip, wave_size_of(target)))


def wave_size_flags(hip: HipCompiler, wave_size: int) -> tuple[str, ...]:
    """HIP 6's headers need a macro that clang 22 no longer defines."""
    if hip.hip_major == 6 and clang_major(hip.version_text) >= 22:
        return (f"-D__AMDGCN_WAVEFRONT_SIZE={wave_size}",)
    return ()


def finishes_spirv(hip: HipCompiler) -> bool:
    """The last step needs AMD's own translator, which a plain clang comes without."""
    return _try(hip, "amdgcnspirv", "-c").returncode == 0


def _complaint(hip: HipCompiler, target: str) -> str:
    return _try(hip, target, "-E").stderr


def _try(hip: HipCompiler, target: str, stage: str) -> subprocess.CompletedProcess[str]:
    """Without HIP's headers, this takes a few hundredths of a second."""
    with tempfile.TemporaryDirectory(prefix="rocrand-tune-") as folder:
        Path(folder, "probe.hip").write_text(_KERNEL)
        arguments = ("--cuda-device-only", "-nogpuinc", stage, "probe.hip", "-o", "probe.out")
        return ask(hip.compiler, *target_flags(hip, target), *arguments, folder=folder)


def _clangs_that_know(target: str) -> Iterator[HipCompiler]:
    for clang in filter(None, map(shutil.which, clangs())):
        with suppress(TuneError):  # it is broken, or has no headers
            hip = find_hip_compiler(clang)
            if not _UNKNOWN_TARGET.search(_complaint(hip, target)):
                yield hip


def _advice(hip: HipCompiler, target: str, other: HipCompiler | None) -> str:
    if other:
        return f"{other.compiler} does: pass --tune-compiler={other.compiler}."
    if not _KNOWN_TO_CLANG_22.fullmatch(target):
        return "Nor does clang 22. Check the name, or install the ROCm that came with that GPU."
    if hip.is_fetched:
        return f"Install {_CLANG_22}, which does."
    return f"Install a later ROCm, or {_CLANG_22}, which does."
