"""Compiles headers with a plain C++ compiler, with their values asserted."""

import os
import re
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from ....model.errors import Text, TuneError, excerpt
from ....model.generator import Generator
from ..generators import GENERATORS
from ..layout import DEFAULTS, TYPES, config_folder, enum_name, header_name, rng_folder
from .arch_list import ArchList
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
        raise TuneError(f"{compiler} cannot be run: {error}") from error
    if done.returncode == 0:
        return None
    lines = done.stderr.decode(errors="replace").splitlines() or [f"{compiler} failed"]
    first = excerpt(next((line for line in lines if "error" in line), lines[0]), 300)
    for draft in drafts:
        scratch = f"rng/config/{header_name(draft.generator)}"
        first = first.removeprefix("./").replace(scratch, str(draft.text.path))
    return first


Compile = Callable[[Sequence[Draft]], str | None]


@dataclass
class Verdicts:
    failed: dict[Draft, str] = field(default_factory=dict)  # with the first error
    minimal: dict[Draft, str] = field(default_factory=dict)  # why not the tree's declarations


@dataclass(frozen=True)
class Declarations:
    tree: Path
    before: ArchList
    after: ArchList  # with the new architectures


def verify(compiler: str, drafts: Sequence[Draft], declarations: Declarations | None) -> Verdicts:
    """`drafts` are for different generators, so that one compilation can hold them all."""
    verdicts = Verdicts()
    for draft in drafts:
        if reason := _misfit(draft, declarations):
            verdicts.minimal[draft] = reason
    fitting = [draft for draft in drafts if draft not in verdicts.minimal]
    if declarations and fitting:
        _verify_in_tree(compiler, fitting, declarations, verdicts)
    verdicts.failed |= _failures(partial(compile_minimal, compiler), list(verdicts.minimal))
    return verdicts


def _misfit(draft: Draft, declarations: Declarations | None) -> str | None:
    if declarations is None:
        return "no rocRAND tree's declarations were at hand"
    if draft.selector.namespace != declarations.after.namespace:
        return f"the header names the stale namespace {draft.selector.namespace}"
    if unknown := sorted(draft.selector.archs - declarations.after.enum.keys()):
        return f"the tree does not know {', '.join(unknown)}"
    if draft.generator.name not in GENERATORS and not _has_enum(declarations.tree, draft):
        return f"the tree does not know {enum_name(draft.generator)}"
    return None


def _has_enum(tree: Path, draft: Draft) -> bool:
    interface = tree / "library/include/rocrand/rocrand.h"
    return bool(re.search(rf"\b{enum_name(draft.generator)}\b".encode(), interface.read_bytes()))


def _verify_in_tree(
    compiler: str, drafts: list[Draft], declarations: Declarations, verdicts: Verdicts
) -> None:
    tree, before, after = declarations.tree, declarations.before.text, declarations.after.text
    in_tree = partial(compile_in_tree, compiler, tree=tree, types=after)
    if in_tree(drafts) is None:
        return
    if error := compile_in_tree(compiler, [], tree, before):
        reason = f"the tree's own declarations do not compile without HIP ({error})"
        verdicts.minimal |= dict.fromkeys(drafts, reason)
    elif after != before and (error := in_tree([])):
        verdicts.failed |= dict.fromkeys(drafts, f"{after.path}, once patched: {error}")
    else:
        for draft, error in _failures(in_tree, drafts, known_to_fail=True).items():
            # Minimal declarations excuse only what was broken before the merge.
            if draft.original and (
                earlier := in_tree([Draft(draft.generator, draft.original, {})])
            ):
                verdicts.minimal[draft] = f"the header did not compile in the tree ({earlier})"
            else:
                verdicts.failed[draft] = error


def _failures(
    build: Compile, drafts: list[Draft], *, known_to_fail: bool = False
) -> dict[Draft, str]:
    """Halves the set until each failure stands alone: most runs need one compilation."""
    if len(drafts) == 1:
        error = build(drafts)
        return {drafts[0]: error} if error else {}
    if not drafts or (not known_to_fail and build(drafts) is None):
        return {}
    half = len(drafts) // 2
    return _failures(build, drafts[:half]) | _failures(build, drafts[half:])
