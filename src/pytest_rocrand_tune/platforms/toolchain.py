"""Chooses the compiler and its flags for each platform and target."""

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

_TEST_KERNEL = "__attribute__((global)) void kernel(int* x) { *x = 1; }\n"
_UNKNOWN_TARGET = re.compile(r"invalid target ID|unsupported HIP gpu architecture")
_NO_LIBRARY = "cannot find ROCm device library"

# These are the targets that clang 22 supports, starting with the first GPU that rocRAND runs on.
_KNOWN_TO_CLANG_22 = re.compile(
    r"gfx(803|90[024689ac]|942|950|101[0-3]|103[0-6]|110[0-3]|115[0-3]|120[01]|125[01])"
    r"|gfx(9|9-4|10-1|10-3|11|12)-generic|amdgcnspirv"
)
_CLANG_22 = "clang 22 (in Debian: clang-22, lld-22, clang-tools-22 and llvm-22)"

# Variants share a process, so their symbols must not bind to each other's.
_COMPILE = ("-std=c++17", "-fPIC", "-fvisibility=hidden")
LINK = ("-shared", "-Wl,-Bsymbolic", "-Wl,-z,defs", "-Wl,--no-demangle")
_PLAIN_CPU = ("-x", "c++", "-DTUNE_CPU", *_COMPILE, "-O2", "-march=native", "-pthread")
_DEVICE_BITCODE = ("--cuda-device-only", "-emit-llvm")
_CODE_OBJECT = (
    *("--cuda-device-only", "--no-gpu-bundle-output", "-c"),
    "-fno-offload-lto",  # With link-time optimisation, this would stop at LLVM bitcode.
    "-fuse-cuid=none",  # This id depends on the folder, so equal code would get different bytes.
)
# Debian's clang 22 is much faster than its clang 19, and host code needs no device library.
_QUICK_CLANG = "clang++-22"


@dataclass(frozen=True)
class Toolchain:
    """Represents a compiler together with the flags that build for one target."""

    compiler: str
    version: str  # This is the line of `--version` that names the compiler.
    flags: tuple[str, ...]  # These compile a variant.
    driver_flags: tuple[str, ...]
    link_flags: tuple[str, ...]
    identity: str  # This holds whatever else affects a build's result, for the cache key.
    # These folders of `kernels/` supply HIP's headers to a compiler that lacks them.
    hip_includes: tuple[str, ...] = ()
    # If a build cannot produce a library, this says how far it gets and why. It follows the word
    # "compiled" in a message.
    stops_early: str = ""
    # These make the compiler print what resources.py parses. They do not change the machine code.
    report_flags: tuple[str, ...] = ()
    # These replace the link flags to produce GPU code in a form that machine_code/ can read.
    machine_code_flags: tuple[str, ...] = ()
    # A process that loads the builds searches these folders first. They do not affect any build.
    library_path: tuple[Path, ...] = field(default=(), repr=False)
    # If the builds link with the stub runtime, this is the clang that compiles them.
    clang_of_stub_runtime: str = field(default="", repr=False)

    @property
    def uses_stub_runtime(self) -> bool:
        return bool(self.clang_of_stub_runtime)

    @property
    def language(self) -> str:
        """Return the source language, as the compiler's -x option names it."""
        return self.flags[1]


def compiler_for(target: str, given: str | None) -> HipCompiler:
    """Return a HIP compiler that supports the target, or raise TuneError with advice.

    With the files from `rocrand-tune setup` and no compiler given, any installed clang may be used.
    """
    hip = find_hip_compiler(given)
    name = without_features(target)
    errors = _target_errors(hip, name)
    if _UNKNOWN_TARGET.search(errors):
        other = next(_clangs_that_know(name), None)
        if given or not hip.is_fetched or not other:
            raise TuneError(
                f"{hip.compiler} ({version_line(hip.version_text)}) does not know {name}. "
                + _advice(hip, name, other)
            )
        hip = other
        errors = _target_errors(hip, name)
    if _NO_LIBRARY in errors:
        raise TuneError(
            f"{hip.compiler} finds no device library for {name} that matches {hip.root}. "
            "Install the device libraries of a ROCm that supports it."
        )
    if target != name and _UNKNOWN_TARGET.search(_target_errors(hip, target)):
        raise TuneError(f"{name} lacks a feature that {target} sets. Leave the flag out.")
    return hip


def target_flags(hip: HipCompiler, target: str) -> tuple[str, ...]:
    """Return the flags that compile HIP source for an AMD target."""
    flags = ["-x", "hip", f"--offload-arch={target}", *hip.flags]
    if is_generic(target):
        flags.append("-mcode-object-version=6")  # Earlier versions have no generic targets.
    return (*flags, *_for_hip_6(hip, wave_size_of(target)))


def _for_hip_6(hip: HipCompiler, wave_size: int) -> tuple[str, ...]:
    """Return the flags that let a recent clang compile the headers of HIP 6.

    Those headers need a macro that clang 22 dropped, and declarations that clang 23 dropped.
    """
    clang = clang_major(hip.version_text)
    if hip.hip_major != 6 or clang < 22:
        return ()
    flags = [f"-D__AMDGCN_WAVEFRONT_SIZE={wave_size}"]
    if clang >= 23:
        flags += ["-include", str(packaged_kernels() / "platform/hip_6.hpp")]
    return tuple(flags)


def finishes_spirv(hip: HipCompiler) -> bool:
    """Return True if the compiler has AMD's SPIR-V translator, which a plain clang lacks."""
    return _compile_test_kernel(hip, "amdgcnspirv", "-c").returncode == 0


def _target_errors(hip: HipCompiler, target: str) -> str:
    """Return what the compiler prints when it preprocesses a kernel for this target."""
    return _compile_test_kernel(hip, target, "-E").stderr


def _compile_test_kernel(
    hip: HipCompiler, target: str, stage: str
) -> subprocess.CompletedProcess[str]:
    """Compile a tiny kernel up to `stage`. Without HIP's headers, that takes tens of ms."""
    with scratch_folder() as folder:
        Path(folder, "probe.hip").write_text(_TEST_KERNEL)
        arguments = ("--cuda-device-only", "-nogpuinc", stage, "probe.hip", "-o", "probe.out")
        return query(hip.compiler, *target_flags(hip, target), *arguments, folder=folder)


def _clangs_that_know(target: str) -> Iterator[HipCompiler]:
    for clang in filter(None, map(shutil.which, clangs())):
        with suppress(TuneError):  # This clang is broken, or has no HIP headers.
            hip = find_hip_compiler(clang)
            if not _UNKNOWN_TARGET.search(_target_errors(hip, target)):
                yield hip


def _advice(hip: HipCompiler, target: str, other: HipCompiler | None) -> str:
    """Say how to get a compiler that supports the target. `other` is an installed one."""
    if other:
        return f"{other.compiler} does: pass --tune-compiler={other.compiler}."
    if not _KNOWN_TO_CLANG_22.fullmatch(target):
        return "Nor does clang 22. Check the name, or install the ROCm that came with that GPU."
    if hip.is_fetched:
        return f"Install {_CLANG_22}, which does."
    return f"Install a later ROCm, or {_CLANG_22}, which does."


def library_path(folders: Sequence[Path]) -> dict[str, str]:
    """Return the environment variables that make a process search these folders first."""
    entries = [*map(str, folders), os.environ.get("LD_LIBRARY_PATH", "")]
    return {"LD_LIBRARY_PATH": os.pathsep.join(filter(None, entries))}


def find_toolchain(arch: str, compiler: str | None = None) -> Toolchain:
    """Return the toolchain for `arch`, which may be any target that `parse_target` accepts."""
    platform = platform_of(arch)
    if platform == "nvidia":
        return _nvidia_toolchain(arch, compiler)
    if platform == "amd":
        return _amd_toolchain(arch, compiler)
    toolchain = _toolchain(find_cpp_compiler(compiler), _PLAIN_CPU, _PLAIN_CPU, LINK, processor())
    return replace(toolchain, hip_includes=("platform/cpu",))


def find_hip_host_toolchain(compiler: str | None, more_flags: Sequence[str]) -> Toolchain:
    """Return a toolchain that builds only the host side of HIP source, on the stub runtime."""
    hip = find_hip_compiler(compiler, allow_hipcc=False)
    if not compiler and hip.is_fetched and shutil.which(_QUICK_CLANG):
        hip = find_hip_compiler(_QUICK_CLANG)
    flags = ("-x", "hip", "--cuda-host-only", "-nogpulib", *hip.flags, *_COMPILE, "-O2")
    flags += ("-march=native", "-Wno-unused-command-line-argument", *more_flags)
    flags += _for_hip_6(hip, stub_runtime.HOST_WAVE_SIZE)
    # With no device code to embed, the object would refer to symbols that nothing defines.
    flags += ("-Xclang", "-fcuda-include-gpubinary", "-Xclang", os.devnull)
    toolchain = _toolchain(hip.compiler, flags, _PLAIN_CPU, LINK, processor() + hip.headers_version)
    return with_stub_runtime(toolchain, hip, stub_runtime.host_runtime_folder(hip))


def with_stub_runtime(toolchain: Toolchain, hip: HipCompiler, folder: Path) -> Toolchain:
    """Return the toolchain, changed to link with the stub HIP runtime in this folder."""
    link_flags = (*LINK, *flags_to_link(folder / stub_runtime.RUNTIME_LIBRARY))
    return replace(toolchain, link_flags=link_flags, clang_of_stub_runtime=hip.compiler)


def with_line_counters(toolchain: Toolchain, file_list: Path) -> Toolchain:
    """Return a clang toolchain whose builds count how often each region of the source runs.

    `file_list` says which files get counters, in the format of -fprofile-list. The driver's own
    flags would link the profile runtime, and would leave out the device pass.
    """
    options = (
        "-fprofile-instrument=clang",
        "-fcoverage-mapping",
        "-fcoverage-compilation-dir=.",
        "-mllvm",
        "-limited-coverage-experimental",  # This leaves out the headers' unused functions.
        f"-fprofile-list={file_list}",
    )
    flags = (word for option in options for word in ("-Xclang", option))
    return replace(toolchain, flags=(*toolchain.flags, *flags))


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


def find_gcc_toolchain(target: Toolchain, compiler: str | None) -> Toolchain | None:
    """Return g++ with the runtime's headers of a GPU toolchain, or None if there is no g++.

    Its objects keep all their functions to themselves, except those marked `externally_visible`.
    """
    gcc = shutil.which("g++")
    if not gcc or "clang" in version_text(gcc):
        return None
    common = ("-x", "c++", "-std=c++17", "-O2")
    of_gcc = ("-fPIC", "-fwhole-program", "-ffp-contract=off")
    if target.language == "cu":  # nvcc passes plain C++ to g++, and adds its own include folders.
        of_nvcc = (*common, f"-Xcompiler={','.join(of_gcc)}")
        return replace(target, flags=of_nvcc, report_flags=(), machine_code_flags=())
    hip = find_hip_compiler(compiler)
    flags = (*common, *of_gcc, "-D__HIP_PLATFORM_AMD__", f"-I{hip.root / 'include'}")
    return _toolchain(gcc, flags, flags, (), hip.headers_version)


def processor() -> str:
    """Return the CPU's feature flags, for a cache key.

    Machines may share a build cache, and -march=native means something different on each.
    """
    return cpu.cpuinfo("flags") + cpu.cpuinfo("Features")


def _amd_toolchain(target: str, compiler: str | None) -> Toolchain:
    hip = compiler_for(target, compiler)
    flags = (*target_flags(hip, target), *_COMPILE, "-O3")
    link = LINK + hip.link_flags
    stops_early = ""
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


def _nvidia_toolchain(arch: str, compiler: str | None) -> Toolchain:
    home = os.environ.get("CUDA_HOME")
    candidates = ["nvcc", "/usr/local/cuda/bin/nvcc"]
    if home:
        candidates.insert(0, f"{home}/bin/nvcc")
    nvcc = locate(compiler, candidates, "CUDA", "Install the CUDA toolkit, or set CUDA_HOME.")
    # nvcc's -O affects only host code, and -O3 would add a tenth to each build.
    flags: tuple[str, ...] = ("-x", "cu", f"-arch={arch}", "-std=c++17", "-O1")
    flags += ("--expt-relaxed-constexpr", "-Xcompiler=-fPIC,-fvisibility=hidden,-fno-gnu-unique")
    if cuda_major(version_text(nvcc)) >= 13:
        # This assembles kernels in parallel, and gives the same machine code.
        flags += ("-Xptxas=--split-compile=4",)
    link = ("-shared", "-Xlinker=-Bsymbolic,-z,defs,--no-demangle")
    gcc = shutil.which("gcc")
    host_compiler = version_text(gcc) if gcc else ""
    toolchain = _toolchain(nvcc, flags, flags, link, host_compiler)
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
