"""Finds compilers and identifies them by their `--version` output."""

import functools
import os
import re
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from ..model.errors import TuneError
from ..programs import run_program


def find_cpp_compiler(compiler: str | None = None) -> str:
    """Return the path of a C++ compiler for the CPU."""
    candidates = ["g++", *clangs(), "c++", "amdclang++"]
    return locate(compiler, candidates, "C++", "Install g++ or clang++.")


def clangs() -> list[str]:
    """Return the names under which to look for clang++, in order of preference.

    Version 19 comes first, because `rocrand-tune setup` fetches device libraries for it.
    """
    names = {path.name for folder in os.get_exec_path() for path in Path(folder).glob("clang++-*")}
    versioned = sorted((name for name in names if name[-1].isdigit()), reverse=True)
    return ["clang++-19", "clang++", *versioned]


def locate(given: str | None, candidates: Sequence[str], kind: str, hint: str) -> str:
    """Return the path of the compiler that the user gave, or of the first candidate that exists.

    `kind` and `hint` go into the error message if there is none.
    """
    for name in [given] if given else candidates:
        if path := shutil.which(name):
            return str(Path(path).absolute())
    if given:
        raise TuneError(f"the compiler {given} is not an executable file.")
    unversioned = dict.fromkeys(Path(name).name for name in candidates if not name[-1].isdigit())
    raise TuneError(f"no {kind} compiler found: looked for {', '.join(unversioned)}. {hint}")


def query(
    program: str, *arguments: str, folder: Path | None = None
) -> subprocess.CompletedProcess[str]:
    """Run a compiler or one of its tools for a quick query, with a short time limit."""
    return run_program([program, *arguments], folder, seconds=60)


@functools.cache
def llvm_tool(compiler: str, name: str) -> str:
    """Return the path of the LLVM tool with this name that belongs to the given clang."""
    lines = query(compiler, f"-print-prog-name={name}").stdout.splitlines()
    return lines[-1] if lines else name


@functools.cache
def version_text(compiler: str) -> str:
    """Return what `--version` prints, or raise TuneError if the compiler does not work."""
    done = query(compiler, "--version")
    if done.returncode or not done.stdout.strip():
        raise TuneError(
            f"{compiler} is not a working compiler: `--version` exits with {done.returncode} "
            f"and prints {(done.stderr or done.stdout).strip()[:200]!r}"
        )
    return done.stdout.strip()


def version_line(text: str) -> str:
    """Return the line of the `--version` output that names the compiler."""
    lines = text.splitlines()
    return next((line for line in lines if "release" in line or "clang version" in line), lines[0])


def clang_major(text: str) -> int:
    """Return clang's major version from `--version` output, or 0 for another compiler."""
    match = re.search(r"clang version (\d+)", text)
    return int(match[1]) if match else 0


def cuda_major(text: str) -> int:
    """Return nvcc's major version from `--version` output, or 0 for another compiler."""
    match = re.search(r"release (\d+)\.", text)
    return int(match[1]) if match else 0
