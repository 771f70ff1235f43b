"""The compiler and its flags, for each platform and target."""

import functools
import os
import re
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from ..files import packaged_kernels, scratch_folder
from ..model.arch import SPIRV, is_generic, platform_of, wave_size_of, without_features
from ..model.errors import TuneError
from . import cpu, stub_runtime
from .compilers import (
    clang_major,
    clangs,
    cuda_major,
    find_cpp_compiler,
    locate,
    query,
    version_line,
    version_text,
)
from .resources import report_flags
from .rocm import HipCompiler, find_hip_compiler, flags_to_link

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
    return (*flags, *_for_hip_6(hip, wave_size_of(target)))


def _for_hip_6(hip: HipCompiler, wave_size: int) -> tuple[str, ...]:
    """Its headers need a macro that clang 22 dropped, and declarations that clang 23 dropped."""
    clang = clang_major(hip.version_text)
    if hip.hip_major != 6 or clang < 22:
        return ()
    declarations = ("-include", str(packaged_kernels() / "platform/hip_6.hpp"))
    return (f"-D__AMDGCN_WAVEFRONT_SIZE={wave_size}", *(declarations if clang >= 23 else ()))


def finishes_spirv(hip: HipCompiler) -> bool:
    """The last step needs AMD's own translator, which a plain clang comes without."""
    return _try(hip, "amdgcnspirv", "-c").returncode == 0


def _complaint(hip: HipCompiler, target: str) -> str:
    return _try(hip, target, "-E").stderr


def _try(hip: HipCompiler, target: str, stage: str) -> subprocess.CompletedProcess[str]:
    """Without HIP's headers, this takes a few hundredths of a second."""
    with scratch_folder() as folder:
        Path(folder, "probe.hip").write_text(_KERNEL)
        arguments = ("--cuda-device-only", "-nogpuinc", stage, "probe.hip", "-o", "probe.out")
        return query(hip.compiler, *target_flags(hip, target), *arguments, folder=folder)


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
LINK = ("-shared", "-Wl,-Bsymbolic", "-Wl,-z,defs", "-Wl,--no-demangle")
_PLAIN_CPU = ("-x", "c++", "-DTUNE_CPU", *_COMPILE, "-O2", "-march=native", "-pthread")
_DEVICE_BITCODE = ("--cuda-device-only", "-emit-llvm")
# With link-time optimisation, this would stop at LLVM's own language.
_CODE_OBJECT = ("--cuda-device-only", "--no-gpu-bundle-output", "-c", "-fno-offload-lto")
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
    # In the place of the link flags, they give the GPU's code in a form that machine_code/ reads.
    machine_code_flags: tuple[str, ...] = ()
    # Where a process that loads its builds must look for libraries first. No build depends on it.
    library_path: tuple[Path, ...] = field(default=(), repr=False)
    uses_stub_runtime: bool = field(default=False, repr=False)

    @property
    def language(self) -> str:
        """The language in which sources are compiled, as the compiler's -x names it."""
        return self.flags[1]


def library_path(folders: Sequence[Path]) -> dict[str, str]:
    """The environment of a process that looks for libraries in these folders first."""
    entries = [*map(str, folders), os.environ.get("LD_LIBRARY_PATH", "")]
    return {"LD_LIBRARY_PATH": os.pathsep.join(filter(None, entries))}


def find_toolchain(arch: str, compiler: str | None = None) -> Toolchain:
    """`arch` may be any target of `parse_target`."""
    platform = platform_of(arch)
    if platform == "nvidia":
        return _nvidia(arch, compiler)
    if platform == "amd":
        return _amd(arch, compiler)
    toolchain = _toolchain(find_cpp_compiler(compiler), _PLAIN_CPU, _PLAIN_CPU, LINK, processor())
    return replace(toolchain, hip_includes=("platform/cpu",))


def find_hip_host_toolchain(compiler: str | None, more_flags: Sequence[str]) -> Toolchain:
    """For the host side of real HIP source, on a machine with no HIP runtime."""
    hip = find_hip_compiler(compiler, allow_hipcc=False)
    if not compiler and hip.is_fetched and shutil.which(_QUICK_CLANG):
        hip = find_hip_compiler(_QUICK_CLANG)
    flags = ("-x", "hip", "--cuda-host-only", "-nogpulib", *hip.flags, *_COMPILE, "-O2")
    flags += ("-march=native", "-Wno-unused-command-line-argument", *more_flags)
    flags += _for_hip_6(hip, stub_runtime.HOST_WAVE_SIZE)
    # With no device code to embed, the object would refer to symbols that nothing defines.
    flags += ("-Xclang", "-fcuda-include-gpubinary", "-Xclang", os.devnull)
    toolchain = _toolchain(hip.compiler, flags, _PLAIN_CPU, LINK, processor() + hip.headers_version)
    return with_stub_runtime(toolchain, stub_runtime.host_runtime_folder(hip))


def with_stub_runtime(toolchain: Toolchain, folder: Path) -> Toolchain:
    """Return the toolchain, changed to link with the stub HIP runtime in this folder."""
    link_flags = (*LINK, *flags_to_link(folder / stub_runtime.RUNTIME_LIBRARY))
    return replace(toolchain, link_flags=link_flags, uses_stub_runtime=True)


def without_device_code(nvcc: Toolchain) -> Toolchain:
    """Return an nvcc toolchain that checks device code but generates none, from CUDA 13 on."""
    if cuda_major(nvcc.version) < 13:
        return nvcc
    return replace(nvcc, flags=(*nvcc.flags, "-fdevice-syntax-only"), report_flags=())


@functools.cache
def find_assembler() -> Toolchain:
    """Return a toolchain for `.S` files, which hold only data and so serve every target."""
    flags = ("-x", "assembler-with-cpp", "-fPIC")
    return _toolchain(find_cpp_compiler(), flags, flags, (), "")


def processor() -> str:
    """-march=native means something else on another machine that shares the build cache."""
    return cpu.cpuinfo("flags") + cpu.cpuinfo("Features")


def _amd(target: str, compiler: str | None) -> Toolchain:
    hip = compiler_for(target, compiler)
    flags = (*target_flags(hip, target), *_COMPILE, "-O3")
    link, stops_early = LINK + hip.link_flags, ""
    if target == SPIRV and not finishes_spirv(hip):
        flags += _DEVICE_BITCODE
        link = ("-c",)
        stops_early = "as far as device bitcode, since this toolchain cannot finish SPIR-V"
    toolchain = _toolchain(hip.compiler, flags, flags, link, hip.headers_version)
    return replace(
        toolchain,
        stops_early=stops_early,
        report_flags=report_flags("amd"),
        machine_code_flags=() if target == SPIRV else _CODE_OBJECT,
    )


def _nvidia(arch: str, compiler: str | None) -> Toolchain:
    home = os.environ.get("CUDA_HOME")
    candidates = [*([f"{home}/bin/nvcc"] if home else []), "nvcc", "/usr/local/cuda/bin/nvcc"]
    found = locate(compiler, candidates, "CUDA", "Install the CUDA toolkit, or set CUDA_HOME.")
    # nvcc's -O is for the host alone, and -O3 would add a tenth to each build.
    flags: tuple[str, ...] = ("-x", "cu", f"-arch={arch}", "-std=c++17", "-O1")
    flags += ("--expt-relaxed-constexpr", "-Xcompiler=-fPIC,-fvisibility=hidden,-fno-gnu-unique")
    if cuda_major(version_text(found)) >= 13:
        flags += ("-Xptxas=--split-compile=4",)  # the same machine code, with no long tail
    link = ("-shared", "-Xlinker=-Bsymbolic,-z,defs,--no-demangle")
    host_compiler = version_text(gcc) if (gcc := shutil.which("gcc")) else ""
    toolchain = _toolchain(found, flags, flags, link, host_compiler)
    return replace(
        toolchain,
        hip_includes=("platform/cuda",),
        report_flags=report_flags("nvidia"),
        machine_code_flags=("-cubin",),
    )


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
