"""Finding a compiler, and asking it what it is."""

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
    candidates = ["g++", *clangs(), "c++", "amdclang++"]
    return locate(compiler, candidates, "C++", "Install g++ or clang++.")


def clangs() -> list[str]:
    """19 comes first: it is the version that `rocrand-tune setup` fetches device libraries for."""
    names = {path.name for folder in os.get_exec_path() for path in Path(folder).glob("clang++-*")}
    return ["clang++-19", "clang++", *sorted((x for x in names if x[-1].isdigit()), reverse=True)]


def locate(given: str | None, candidates: Sequence[str], kind: str, hint: str) -> str:
    """The compiler that the user gave, or else the first candidate that exists."""
    found = next(filter(None, map(shutil.which, [given] if given else candidates)), None)
    if found:
        return str(Path(found).absolute())
    if given:
        raise TuneError(f"the compiler {given} is not an executable file.")
    names = dict.fromkeys(Path(c).name for c in candidates if not c[-1].isdigit())
    raise TuneError(f"no {kind} compiler found: looked for {', '.join(names)}. {hint}")


def query(
    program: str, *arguments: str, folder: Path | None = None
) -> subprocess.CompletedProcess[str]:
    """Run a compiler, or one of its tools, for an answer that takes it a moment."""
    return run_program([program, *arguments], folder, seconds=60)


@functools.cache
def llvm_tool(compiler: str, name: str) -> str:
    """The one that comes with this clang."""
    said = query(compiler, f"-print-prog-name={name}").stdout.splitlines()
    return said[-1] if said else name


@functools.cache
def version_text(compiler: str) -> str:
    done = query(compiler, "--version")
    if done.returncode or not done.stdout.strip():
        raise TuneError(
            f"{compiler} is not a working compiler: `--version` exits with {done.returncode} "
            f"and prints {(done.stderr or done.stdout).strip()[:200]!r}"
        )
    return done.stdout.strip()


def version_line(text: str) -> str:
    """The line of `--version` that names the compiler."""
    lines = text.splitlines()
    return next((x for x in lines if "release" in x or "clang version" in x), lines[0])


def clang_major(text: str) -> int:
    """0 if `--version` is not that of a clang."""
    found = re.search(r"clang version (\d+)", text)
    return int(found[1]) if found else 0


def cuda_major(text: str) -> int:
    """0 if `--version` is not that of an nvcc."""
    found = re.search(r"release (\d+)\.", text)
    return int(found[1]) if found else 0
