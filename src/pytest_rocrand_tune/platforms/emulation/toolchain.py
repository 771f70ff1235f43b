"""The emulated device, and the toolchain that builds for it."""

import hashlib
import platform
import shlex
import sys
from dataclasses import replace
from pathlib import Path

from ...files import cache_folder, locked, packaged_kernels, write_atomically
from ...model.arch import names_a_device, platform_of, wave_size_of, without_features
from ...model.errors import TuneError
from .. import cpu
from ..compilers import query
from ..device import Device
from ..rocm import HipCompiler, find_hip_compiler
from ..toolchain import LINK, Toolchain, processor
from . import compiler

# It only gives a meaning to blocks that are counted by the compute unit.
_COMPUTE_UNITS = 8


def emulated_device(target: str) -> Device:
    if platform_of(target) != "amd" or not names_a_device(target):
        raise TuneError(
            f"--tune-emulate runs the code of an AMD GPU, and {target} is not one. "
            "Name one, as in --arch=gfx942."
        )
    if platform.machine() != "x86_64":
        raise TuneError(f"--tune-emulate needs an x86-64 processor, not {platform.machine()}.")
    (host,) = cpu.find_devices()
    return replace(
        host,
        arch=without_features(target),
        name=f"emulated on {host.name}",
        compute_units=_COMPUTE_UNITS,
        wave_size=wave_size_of(target),
        driver="the emulator",
        is_emulated=True,
    )


def emulating(toolchain: Toolchain, target: str) -> Toolchain:
    """An AMD target's toolchain, with our compiler around its own and our runtime for HIP's."""
    hip = find_hip_compiler(toolchain.compiler, allow_hipcc=False)
    folder = _prepared_folder(hip, target)
    runtime = (f"-L{folder}", f"-l:{compiler.RUNTIME}", "-Xlinker", "-rpath", "-Xlinker")
    return replace(
        toolchain,
        compiler=str(folder / "clang++"),
        driver_flags=(*toolchain.driver_flags, "-DTUNE_EMULATED"),
        link_flags=(*LINK, "-no-hip-rt", *runtime, str(folder)),
        report_flags=(),
    )


def runtime_flags(hip: HipCompiler, target: str) -> list[str]:
    """What the sources of kernels/emulator need to be compiled."""
    return [
        *("-std=c++17", "-O2", "-fPIC", "-fno-math-errno"),
        *(flag for flag in hip.flags if flag.startswith(("-D", "-I"))),
        f'-DTUNE_GPU_NAME="{target}"',
        f"-DTUNE_WAVE_SIZE={wave_size_of(target)}",
        f"-DTUNE_COMPUTE_UNITS={_COMPUTE_UNITS}",
    ]


def _prepared_folder(hip: HipCompiler, target: str) -> Path:
    """Its name is a digest of the whole emulator, so every build's identity depends on that."""
    sources, flags = packaged_kernels() / "emulator", runtime_flags(hip, target)
    facts = (sys.executable, hip, flags, processor())
    digest = hashlib.sha256(repr(facts).encode())
    for path in sorted([*sources.glob("*pp"), *Path(__file__).parent.glob("*.py")]):
        digest.update(path.read_bytes())
    folder = cache_folder() / "builds" / f"emulator-{digest.hexdigest()[:32]}"
    script = folder / "clang++"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with locked(folder):
            if not script.exists():
                _build_runtime(hip, flags, sources, folder)
                command = [sys.executable, "-P", "-m", compiler.__name__, hip.compiler, str(folder)]
                draft = script.with_suffix(".draft")
                write_atomically(draft, f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n'.encode())
                draft.chmod(0o755)
                draft.replace(script)
        folder.touch()  # the cache drops what has not been used for a while
    except OSError as error:
        raise TuneError(f"cannot build the emulator in {folder}: {error.strerror}") from error
    return folder


def _build_runtime(hip: HipCompiler, flags: list[str], sources: Path, folder: Path) -> None:
    intrinsics = folder / compiler.INTRINSICS
    write_atomically(intrinsics, (sources / intrinsics.name).read_bytes())
    # One name for all, so that a process has one runtime even with libraries of two compilers.
    link = ("-shared", "-pthread", "-ldl", f"-Wl,-Bsymbolic-functions,-soname,{compiler.RUNTIME}")
    steps = {
        compiler.RUNTIME: (sources / "runtime.cpp", sources / "launch.cpp", *link),
        compiler.INTRINSICS_BITCODE: (sources / intrinsics.name, "-c", "-emit-llvm"),
    }
    for name, arguments in steps.items():
        done = query(hip.compiler, *flags, *map(str, arguments), "-o", str(folder / name))
        if done.returncode:
            raise TuneError(f"{hip.compiler} cannot build the emulator: {done.stderr[:600]}")
