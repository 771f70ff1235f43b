"""Compiles headers with a plain C++ compiler, with their values asserted."""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..catalogue import GENERATORS, Generator
from ..errors import TuneError
from ..results.text import Text, excerpt
from .render import render
from .selector import Selector
from .source import read_source, to_bytes
from .tree import DEFAULTS, TYPES, config_folder, header_name, rng_folder

_SECONDS = 60  # a check takes under one
_HIP_HEADERS = ("hip_runtime", "hip_runtime_api", "hip_fp16", "hip_vector_types")


@dataclass(frozen=True, eq=False)
class Draft:
    """A header that is yet to be checked."""

    generator: Generator
    selector: Selector
    expected: dict[tuple[str, str], int]  # by name and architecture
    original: Selector | None = None  # what it was merged into

    @property
    def text(self) -> Text:
        return self.selector.text


def find_compiler(given: str | None) -> str:
    names = [given] if given else ["c++", "g++", "clang++", *_versioned_clangs(), "amdclang++"]
    if found := next(filter(None, map(shutil.which, names)), None):
        return str(Path(found).absolute())
    missing = f"{given} was not found" if given else "no C++ compiler is on PATH; install g++"
    raise TuneError(f"Every header is compiled before it is written, but {missing}.")


def _versioned_clangs() -> list[str]:
    found = {path.name for folder in os.get_exec_path() for path in Path(folder).glob("clang++-*")}
    return sorted((name for name in found if re.fullmatch(r"clang\+\+-\d+", name)), reverse=True)


def compile_minimal(compiler: str, drafts: Sequence[Draft]) -> str | None:
    """The first error against declarations of our own, or None."""
    declarations = render(
        "minimal",
        enums=[generator.enum for generator in GENERATORS.values()],
        namespaces=sorted({draft.selector.namespace for draft in drafts}),
        archs=sorted({"unknown"}.union(*(draft.selector.archs for draft in drafts))),
    )
    files = {
        f"rng/{TYPES}": declarations,
        f"rng/config/{DEFAULTS}": f'#include "../{TYPES}"\n',
        "include/rocrand/rocrand.h": "",
    }
    return _compile(compiler, drafts, files, [])


def compile_in_tree(compiler: str, drafts: Sequence[Draft], tree: Path, types: Text) -> str | None:
    """The first error against the tree's declarations, with `types` as its config_types.hpp."""
    tree = tree.absolute()
    try:
        defaults = read_source(config_folder(tree) / DEFAULTS)
    except TuneError as error:
        return str(error)
    files = {
        f"rng/{TYPES}": types.content,
        f"rng/config/{DEFAULTS}": defaults.content,
        "include/rocrand/rocrand_version.h": "",  # CMake makes it
    }
    folders = (config_folder(tree), rng_folder(tree), tree / "library" / "include")
    return _compile(compiler, drafts, files, [f"-I{folder}" for folder in folders])


def _assertions(draft: Draft) -> str:
    scope = draft.selector.namespace
    selector = f"{scope}::generator_config_selector<{draft.generator.enum}, float>"
    lines = [f'#include "rng/config/{header_name(draft.generator)}"']
    for (name, arch), value in draft.expected.items():
        call = f"{selector}::get_{name}({scope}::target_arch::{arch})"
        lines.append(f'static_assert({call} == {value}u, "get_{name} for {arch} is not {value}");')
    # An architecture without a case must get a value too.
    for name in draft.selector.functions:
        lines.append(f"static_assert({selector}::get_{name}({scope}::target_arch::unknown) >= 0u);")
    return "\n".join(lines) + "\n"


def _compile(
    compiler: str, drafts: Sequence[Draft], files: dict[str, str], flags: list[str]
) -> str | None:
    files = {
        **files,
        **{f"include/hip/{name}.h": "#include <hip/names.h>\n" for name in _HIP_HEADERS},
        "include/hip/names.h": render("hip"),
        **{f"rng/config/{header_name(d.generator)}": d.text.content for d in drafts},
        "check.cpp": f'#include "rng/config/{DEFAULTS}"\n' + "".join(map(_assertions, drafts)),
    }
    command = [compiler, "-x", "c++", "-std=c++17", "-fsyntax-only", "-w", "-Iinclude", *flags]
    try:
        with tempfile.TemporaryDirectory(prefix="rocrand-tune-") as folder:
            for name, content in files.items():
                Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
                Path(folder, name).write_bytes(to_bytes(content))
            done = subprocess.run(
                [*command, "check.cpp"],
                cwd=folder,
                env={**os.environ, "LC_ALL": "C"},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=_SECONDS,
            )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise TuneError(f"The headers could not be checked with {compiler}: {error}") from error
    if done.returncode == 0:
        return None
    lines = done.stderr.decode(errors="replace").splitlines() or [f"{compiler} failed"]
    first = excerpt(next((line for line in lines if "error" in line), lines[0]), 300)
    for draft in drafts:
        scratch = f"rng/config/{header_name(draft.generator)}"
        first = first.removeprefix("./").replace(scratch, str(draft.text.path))
    return first
