"""The compiler and its flags, for each platform."""

import os
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..model.arch import platform_of
from ..model.errors import TuneError
from ..provision import layout
from . import cpu

# Variants share a process, so each must keep its symbols to itself.
_COMPILE = ("-std=c++17", "-fPIC", "-fvisibility=hidden")
_LINK = ("-shared", "-Wl,-Bsymbolic", "-Wl,-z,defs")
_PLAIN_CPU = ("-x", "c++", "-DTUNE_CPU", *_COMPILE, "-O2", "-march=native", "-pthread")

_SETUP_HINT = "Install ROCm, or run `rocrand-tune setup` for a toolchain that needs no GPU."


@dataclass(frozen=True)
class Toolchain:
    compiler: str
    version: str  # the line of `--version` that names it
    flags: tuple[str, ...]  # for a variant
    driver_flags: tuple[str, ...]
    link_flags: tuple[str, ...]
    identity: str  # whatever else decides what a build gives
    maps_hip_to_cuda: bool = False


@dataclass(frozen=True)
class HipCompiler:
    """A compiler and what it needs to find HIP, before a target is named."""

    compiler: str
    flags: tuple[str, ...]
    link_flags: tuple[str, ...]
    headers_version: str


def find_toolchain(arch: str, compiler: str | None = None) -> Toolchain:
    platform = platform_of(arch)
    if platform == "nvidia":
        return _nvidia(arch, compiler)
    if platform == "amd":
        hip = find_hip_compiler(compiler)
        flags = ("-x", "hip", f"--offload-arch={arch}", *hip.flags, *_COMPILE, "-O3")
        return _toolchain(hip.compiler, flags, flags, _LINK + hip.link_flags, hip.headers_version)
    return _toolchain(find_cpp_compiler(compiler), _PLAIN_CPU, _PLAIN_CPU, _LINK, _processor())


def find_hip_host_toolchain(compiler: str | None, more_flags: Sequence[str]) -> Toolchain:
    """For the host side of real HIP source, on a machine with no HIP runtime."""
    hip = find_hip_compiler(compiler, allow_hipcc=False)
    flags = ("-x", "hip", "--cuda-host-only", "-nogpulib", *hip.flags, *_COMPILE, "-O2")
    flags += ("-march=native", "-Wno-unused-command-line-argument", *more_flags)
    link = (*_LINK, "-no-hip-rt")
    return _toolchain(hip.compiler, flags, _PLAIN_CPU, link, _processor() + hip.headers_version)


def find_cpp_compiler(compiler: str | None = None) -> str:
    candidates = ["g++", *_clangs(), "c++", "amdclang++"]
    return _locate(compiler, candidates, "C++", "Install g++ or clang++.")


def _clangs() -> list[str]:
    """19 comes first: it is the version that `rocrand-tune setup` fetches device libraries for."""
    names = {path.name for folder in os.get_exec_path() for path in Path(folder).glob("clang++-*")}
    return ["clang++-19", "clang++", *sorted((x for x in names if x[-1].isdigit()), reverse=True)]


def _processor() -> str:
    """-march=native means something else on another machine that shares the build cache."""
    return cpu.cpuinfo("flags") + cpu.cpuinfo("Features")


def find_hip_compiler(compiler: str | None = None, *, allow_hipcc: bool = True) -> HipCompiler:
    """hipcc turns every source into GPU code, so host code needs the bare compiler."""
    names = ["hipcc", "amdclang++"] if allow_hipcc else ["amdclang++"]
    rocm = os.environ.get("ROCM_PATH")
    candidates = [
        *([f"{rocm}/bin/{name}" for name in names] + [f"{rocm}/llvm/bin/clang++"] if rocm else []),
        *names,
        *(f"/opt/rocm/bin/{name}" for name in names),
        *_clangs(),
    ]
    found = _locate(compiler, candidates, "HIP", _SETUP_HINT)
    resolved = Path(found).resolve()
    # ROCm's own compilers sit in <root>/bin, <root>/llvm/bin or <root>/lib/llvm/bin.
    roots = [Path(rocm)] if rocm else []
    if Path(found).name.startswith(("hipcc", "amdclang")):
        roots += resolved.parents
    roots += [layout.hip_root(), Path("/opt/rocm"), *resolved.parents, Path("/usr")]
    root = next((r for r in roots if (r / "include/hip/hip_runtime.h").is_file()), None)
    if root is None:
        raise TuneError(f"{found} is here, but HIP's headers are not. {_SETUP_HINT}")

    flags = ["-D__HIP_PLATFORM_AMD__", f"--rocm-path={root}"]
    runtime = root / "lib"
    if root == layout.hip_root():
        flags.append(f"--rocm-device-lib-path={layout.device_libraries()}")
        runtime = layout.hip_runtime_folder()
    if root not in (Path("/usr"), Path("/")):  # naming /usr/include breaks #include_next
        flags.append(f"-I{root}/include")
    version = root / "include/hip/hip_version.h"
    return HipCompiler(
        found,
        tuple(flags),
        (f"-L{runtime}", "-lamdhip64", "-Xlinker", "-rpath", "-Xlinker", str(runtime)),
        version.read_text(errors="replace") if version.is_file() else "",
    )


def _nvidia(arch: str, compiler: str | None) -> Toolchain:
    home = os.environ.get("CUDA_HOME")
    candidates = [*([f"{home}/bin/nvcc"] if home else []), "nvcc", "/usr/local/cuda/bin/nvcc"]
    found = _locate(compiler, candidates, "CUDA", "Install the CUDA toolkit, or set CUDA_HOME.")
    flags: tuple[str, ...] = (
        "-x",
        "cu",
        f"-arch={arch}",
        "-std=c++17",
        "-O3",
        "--expt-relaxed-constexpr",
    )
    flags += ("-Xcompiler=-fPIC,-fvisibility=hidden,-fno-gnu-unique",)
    link = ("-shared", "-Xlinker=-Bsymbolic,-z,defs")
    host_compiler = _version_text(gcc) if (gcc := shutil.which("gcc")) else ""
    return _toolchain(found, flags, flags, link, host_compiler, maps_hip_to_cuda=True)


def _locate(given: str | None, candidates: Sequence[str], kind: str, hint: str) -> str:
    found = next(filter(None, map(shutil.which, [given] if given else candidates)), None)
    if found:
        return str(Path(found).absolute())
    if given:
        raise TuneError(f"the compiler {given} is not an executable file.")
    names = dict.fromkeys(Path(c).name for c in candidates if not c[-1].isdigit())
    raise TuneError(f"no {kind} compiler found: looked for {', '.join(names)}. {hint}")


def _toolchain(
    compiler: str,
    flags: tuple[str, ...],
    driver_flags: tuple[str, ...],
    link_flags: tuple[str, ...],
    identity: str,
    maps_hip_to_cuda: bool = False,
) -> Toolchain:
    text = _version_text(compiler)
    lines = text.splitlines()
    version = next((x for x in lines if "release" in x or "clang version" in x), lines[0])
    return Toolchain(
        compiler, version, flags, driver_flags, link_flags, text + identity, maps_hip_to_cuda
    )


def _version_text(compiler: str) -> str:
    try:
        done = subprocess.run(
            [compiler, "--version"],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=60,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise TuneError(f"the compiler {compiler} cannot be run: {error}") from error
    if done.returncode or not done.stdout.strip():
        raise TuneError(
            f"{compiler} is not a working compiler: `--version` exits with {done.returncode} "
            f"and prints {(done.stderr or done.stdout).strip()[:200]!r}"
        )
    return done.stdout.strip()
