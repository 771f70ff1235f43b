"""Compiles headers with a plain C++ compiler, with their values asserted."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..files import scratch_folder
from ..model.errors import Text, TuneError, excerpt
from ..model.generator import Generator
from ..programs import run_program
from ..rocrand.layout import DEFAULTS, TYPES, config_folder, enum_name, header_name, rng_folder
from .merge import render
from .selector import Selector
from .syntax import read_source, to_bytes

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


def compile_minimal(compiler: str, drafts: Sequence[Draft]) -> str | None:
    """The first error against declarations of our own, or None."""
    declarations = render(
        "minimal",
        enums=sorted({enum_name(draft.generator) for draft in drafts}),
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
    selector = f"{scope}::generator_config_selector<{enum_name(draft.generator)}, float>"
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
    with scratch_folder() as folder:
        for name, content in files.items():
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, name).write_bytes(to_bytes(content))
        done = run_program([*command, "check.cpp"], Path(folder), seconds=_SECONDS)
    if done.returncode == 0:
        return None
    lines = done.stderr.splitlines() or [f"{compiler} failed"]
    first = excerpt(next((line for line in lines if "error" in line), lines[0]), 300)
    for draft in drafts:
        scratch = f"rng/config/{header_name(draft.generator)}"
        first = first.removeprefix("./").replace(scratch, str(draft.text.path))
    return first


def failures(
    first_error: Callable[[Sequence[Draft]], str | None], drafts: Sequence[Draft]
) -> dict[Draft, str]:
    """Those of `drafts` that do not compile, each with its first error.

    They are for different generators, so one compilation holds them all, and mostly that is all.
    """
    if not drafts or first_error(drafts) is None:
        return {}
    return {draft: error for draft in drafts if (error := first_error([draft]))}
