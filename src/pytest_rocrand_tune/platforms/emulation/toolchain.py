"""Describes the emulated AMD device, and makes the toolchain that builds for it."""

import platform
import shlex
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

from ...files import packaged_kernels, write_atomically
from ...model.arch import names_a_device, platform_of, wave_size_of, without_features
from ...model.errors import TuneError
from .. import cpu, stub_runtime
from ..device import Device
from ..rocm import HipCompiler, find_hip_compiler
from ..toolchain import Toolchain, processor, with_stub_runtime
from . import compiler


def emulated_device(target: str) -> Device:
    """Describe an AMD GPU that is emulated on this machine's processor."""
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
        compute_units=stub_runtime.COMPUTE_UNITS,
        wave_size=wave_size_of(target),
        driver="the emulator",
        is_emulated=True,
    )


def emulating(toolchain: Toolchain, target: str) -> Toolchain:
    """Return an AMD target's toolchain with our compiler wrapper and the stub HIP runtime."""
    hip = find_hip_compiler(toolchain.compiler, allow_hipcc=False)
    flags = stub_runtime.runtime_flags(hip, target, wave_size_of(target))
    sources = [*(packaged_kernels() / "emulator").glob("*pp"), *Path(__file__).parent.glob("*.py")]
    key = (sys.executable, hip, flags, processor())
    folder = stub_runtime.cached_folder(key, sources, partial(_build_emulator, hip, flags))
    return replace(
        with_stub_runtime(toolchain, hip, folder),
        compiler=str(folder / "clang++"),
        driver_flags=(*toolchain.driver_flags, "-DTUNE_EMULATED"),
        report_flags=(),
    )


def _build_emulator(hip: HipCompiler, flags: list[str], folder: Path) -> None:
    """Build the runtime and the intrinsics, and write the script that takes clang's place."""
    sources = packaged_kernels() / "emulator"
    stub_runtime.build_runtime(hip, flags, sources / "launch.cpp", folder)
    intrinsics = sources / compiler.INTRINSICS
    write_atomically(folder / intrinsics.name, intrinsics.read_bytes())
    arguments = [*flags, str(intrinsics), "-c", "-emit-llvm"]
    stub_runtime.compile_support_file(hip, arguments, folder / compiler.INTRINSICS_BITCODE)
    runtime = folder / stub_runtime.RUNTIME_LIBRARY
    command = [sys.executable, "-P", "-m", compiler.__name__, hip.compiler, str(runtime)]
    script = folder / "clang++"
    write_atomically(script, f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n'.encode())
    script.chmod(0o755)
