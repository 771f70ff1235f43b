"""Wraps clang to compile for the emulator: `python -m THIS_MODULE CLANG RUNTIME ARGUMENTS...`.

It takes clang's arguments, so the builder uses it like clang. A HIP source is compiled in three
steps. Its device side is compiled for the GPU as far as LLVM IR. That IR is retargeted and built
for the CPU. The host side is then compiled with the result embedded in place of the GPU's code.
Any other command, such as `-M` or a link, is passed to clang unchanged.

RUNTIME is the stub HIP runtime. Its folder also holds the intrinsics of kernels/emulator.
"""

import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from .retarget import retarget

INTRINSICS = "intrinsics.cpp"
INTRINSICS_BITCODE = "intrinsics.bc"

_MAKES_NO_CODE = {"-M", "-MM", "-E", "-###", "-fsyntax-only"}
_QUIET = "-Wno-unused-command-line-argument"
# Unrolling mt19937 as its pragmas ask makes ten times the code, which helps only on a GPU.
_LESS_UNROLLING = ("-mllvm", "-pragma-unroll-threshold=256", "-Wno-pass-failed")
_DEVICE_SIDE = ("--cuda-device-only", "-emit-llvm", "-S", *_LESS_UNROLLING)
# The code is already optimised, so it needs little more than the intrinsics inlined.
_FOR_THE_CPU = ("-O1", "-march=native", "-fPIC", "-shared", "-Wno-override-module")
# Device code with coverage counters names this symbol, only to pull in clang's profile runtime.
_NO_PROFILE_RUNTIME = "-Wl,--defsym=__llvm_profile_runtime=0"


def main(clang: str, runtime: Path, arguments: Sequence[str]) -> int:
    """Carry out one compiler command, and return its exit status."""
    if _MAKES_NO_CODE.intersection(arguments) or not _has_hip_source(arguments):
        return _run(clang, *arguments)
    with tempfile.TemporaryDirectory(prefix="emulated-") as scratch:
        module = Path(scratch, "device.ll")
        code = Path(scratch, "device.so")
        # A link may have further inputs after `-x c++`, which have no device side.
        device_arguments = _without_cpp_sources(arguments)
        # If two outputs are named, clang takes the last.
        if status := _run(clang, *device_arguments, _QUIET, *_DEVICE_SIDE, "-o", module):
            return status
        if status := _build_for_cpu(clang, runtime, module, code):
            print("error: the emulator cannot build this device code for the CPU", file=sys.stderr)
            return status
        embed = ("-Xclang", "-fcuda-include-gpubinary", "-Xclang", code)
        return _run(clang, *arguments, _QUIET, "--cuda-host-only", "-O1", *embed)


def _build_for_cpu(clang: str, runtime: Path, module: Path, output: Path) -> int:
    """Retarget a file of device IR, link it as a shared object, and return the exit status."""
    folder = runtime.parent
    module.write_text(retarget(module.read_text(), (folder / INTRINSICS).read_text()))
    inline = ("-Xclang", "-mlink-builtin-bitcode", "-Xclang", folder / INTRINSICS_BITCODE)
    link = (runtime, "-Wl,-Bsymbolic,-z,defs,-s", _NO_PROFILE_RUNTIME)
    return _run(clang, *_FOR_THE_CPU, *inline, module, "-o", output, *link)


def _has_hip_source(arguments: Sequence[str]) -> bool:
    language = "none"
    for previous, word in zip(["", *arguments], arguments, strict=False):
        if previous == "-x":
            language = word
        elif word.endswith(".hip") and language == "hip":
            return True
    return False


def _without_cpp_sources(arguments: Sequence[str]) -> list[str]:
    return [word for word in arguments if not word.endswith(".cpp")]


def _run(*command: str | Path) -> int:
    """Run a command and return its status as a shell would, so the builder can detect a signal."""
    status = subprocess.run(command).returncode
    return status if status >= 0 else 128 - status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], Path(sys.argv[2]), sys.argv[3:]))
