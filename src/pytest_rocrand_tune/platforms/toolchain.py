"""The compiler and its flags, for each platform."""

import os
import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ..model.arch import SPIRV, platform_of
from . import cpu
from .amd_targets import compiler_for, finishes_spirv, target_flags, wave_size_flags
from .compilers import find_cpp_compiler, locate, version_line, version_text
from .resources import report_flags
from .rocm import HipCompiler, find_hip_compiler

__all__ = [
    "HipCompiler",
    "Toolchain",
    "find_cpp_compiler",
    "find_hip_compiler",
    "find_hip_host_toolchain",
    "find_toolchain",
]

# Variants share a process, so each must keep its symbols to itself.
_COMPILE = ("-std=c++17", "-fPIC", "-fvisibility=hidden")
_LINK = ("-shared", "-Wl,-Bsymbolic", "-Wl,-z,defs")
_PLAIN_CPU = ("-x", "c++", "-DTUNE_CPU", *_COMPILE, "-O2", "-march=native", "-pthread")
_DEVICE_BITCODE = ("--cuda-device-only", "-emit-llvm")
_HOST_WAVE_SIZE = 64  # what older clangs tell the host side
# Debian's is much quicker than its clang 19, and host code needs no device libraries that match.
_QUICK_CLANG = "clang++-22"


@dataclass(frozen=True)
class Toolchain:
    compiler: str
    version: str  # the line of `--version` that names it
    flags: tuple[str, ...]  # for a variant
    driver_flags: tuple[str, ...]
    link_flags: tuple[str, ...]
    identity: str  # whatever else decides what a build gives
    hip_includes: tuple[str, ...] = ()  # folders of `kernels/`, for a compiler that lacks HIP
    # Empty if a build gives a library. Otherwise how far it gets and why, to follow "compiled".
    stops_early: str = ""
    report_flags: tuple[str, ...] = ()  # for resources.py; they change no machine code


def find_toolchain(arch: str, compiler: str | None = None) -> Toolchain:
    """`arch` may be any target of `parse_target`."""
    platform = platform_of(arch)
    if platform == "nvidia":
        return _nvidia(arch, compiler)
    if platform == "amd":
        return _amd(arch, compiler)
    toolchain = _toolchain(find_cpp_compiler(compiler), _PLAIN_CPU, _PLAIN_CPU, _LINK, _processor())
    return replace(toolchain, hip_includes=("platform/cpu",))


def find_hip_host_toolchain(compiler: str | None, more_flags: Sequence[str]) -> Toolchain:
    """For the host side of real HIP source, on a machine with no HIP runtime."""
    hip = find_hip_compiler(compiler, allow_hipcc=False)
    if not compiler and hip.is_fetched and shutil.which(_QUICK_CLANG):
        hip = find_hip_compiler(_QUICK_CLANG)
    flags = ("-x", "hip", "--cuda-host-only", "-nogpulib", *hip.flags, *_COMPILE, "-O2")
    flags += ("-march=native", "-Wno-unused-command-line-argument", *more_flags)
    flags += wave_size_flags(hip, _HOST_WAVE_SIZE)
    link = (*_LINK, "-no-hip-rt")
    return _toolchain(hip.compiler, flags, _PLAIN_CPU, link, _processor() + hip.headers_version)


def _processor() -> str:
    """-march=native means something else on another machine that shares the build cache."""
    return cpu.cpuinfo("flags") + cpu.cpuinfo("Features")


def _amd(target: str, compiler: str | None) -> Toolchain:
    hip = compiler_for(target, compiler)
    flags = (*target_flags(hip, target), *_COMPILE, "-O3")
    link, stops_early = _LINK + hip.link_flags, ""
    if target == SPIRV and not finishes_spirv(hip):
        flags += _DEVICE_BITCODE
        link = ("-c",)
        stops_early = "as far as device bitcode, since this toolchain cannot finish SPIR-V"
    toolchain = _toolchain(hip.compiler, flags, flags, link, hip.headers_version)
    return replace(toolchain, stops_early=stops_early, report_flags=report_flags("amd"))


def _nvidia(arch: str, compiler: str | None) -> Toolchain:
    home = os.environ.get("CUDA_HOME")
    candidates = [*([f"{home}/bin/nvcc"] if home else []), "nvcc", "/usr/local/cuda/bin/nvcc"]
    found = locate(compiler, candidates, "CUDA", "Install the CUDA toolkit, or set CUDA_HOME.")
    # nvcc's -O is for the host alone, and -O3 would add a tenth to each build.
    flags: tuple[str, ...] = ("-x", "cu", f"-arch={arch}", "-std=c++17", "-O1")
    flags += ("--expt-relaxed-constexpr", "-Xcompiler=-fPIC,-fvisibility=hidden,-fno-gnu-unique")
    if re.search(r"release (1[3-9]|[2-9]\d)\.", version_text(found)):
        flags += ("-Xptxas=--split-compile=4",)  # the same machine code, with no long tail
    link = ("-shared", "-Xlinker=-Bsymbolic,-z,defs")
    host_compiler = version_text(gcc) if (gcc := shutil.which("gcc")) else ""
    toolchain = _toolchain(found, flags, flags, link, host_compiler)
    return replace(toolchain, hip_includes=("platform/cuda",), report_flags=report_flags("nvidia"))


def _toolchain(
    compiler: str,
    flags: tuple[str, ...],
    driver_flags: tuple[str, ...],
    link_flags: tuple[str, ...],
    identity: str,
) -> Toolchain:
    text = version_text(compiler)
    version = version_line(text)
    return Toolchain(compiler, version, flags, driver_flags, link_flags, text + identity)
