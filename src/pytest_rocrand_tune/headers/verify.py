"""Compiles config headers with a plain C++ compiler, and asserts the values that they return."""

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

_TIMEOUT_SECONDS = 60  # A compilation normally takes less than a second.
_HIP_HEADERS = ("hip_runtime", "hip_runtime_api", "hip_fp16", "hip_vector_types")


@dataclass(frozen=True, eq=False)
class Draft:
    """A header that has not been written yet, and the values that it must return."""

    generator: Generator
    selector: Selector
    expected: dict[tuple[str, str], int]  # The key is the value's name and the architecture.
    original: Selector | None = None  # This is the header before the merge, if there was one.

    @property
    def text(self) -> Text:
        return self.selector.text


def compile_minimal(compiler: str, drafts: Sequence[Draft]) -> str | None:
    """Compile drafts against stubs of rocRAND's declarations, and return the first error."""
    archs = {"unknown"}
    for draft in drafts:
        archs |= draft.selector.archs
    declarations = render(
        "minimal",
        enums=sorted({enum_name(draft.generator) for draft in drafts}),
        namespaces=sorted({draft.selector.namespace for draft in drafts}),
        archs=sorted(archs),
    )
    files = {
        f"rng/{TYPES}": declarations,
        f"rng/config/{DEFAULTS}": f'#include "../{TYPES}"\n',
        "include/rocrand/rocrand.h": "",
    }
    return _compile(compiler, drafts, files, [])


def compile_in_tree(compiler: str, drafts: Sequence[Draft], tree: Path, types: Text) -> str | None:
    """Compile drafts against the tree's declarations, and return the first error.

    `types` takes the place of the tree's `config_types.hpp`.
    """
    tree = tree.absolute()
    try:
        defaults = read_source(config_folder(tree) / DEFAULTS)
    except TuneError as error:
        return str(error)
    files = {
        f"rng/{TYPES}": types.content,
        f"rng/config/{DEFAULTS}": defaults.content,
        "include/rocrand/rocrand_version.h": "",  # CMake generates this, so the tree lacks it.
    }
    folders = (config_folder(tree), rng_folder(tree), tree / "library" / "include")
    return _compile(compiler, drafts, files, [f"-I{folder}" for folder in folders])


def errors_by_draft(
    compile_drafts: Callable[[Sequence[Draft]], str | None], drafts: Sequence[Draft]
) -> dict[Draft, str]:
    """Return the first error of each draft that does not compile.

    The drafts are for different generators, so they can be compiled together. They are compiled
    one by one only if that fails.
    """
    if not drafts or compile_drafts(drafts) is None:
        return {}
    errors = {draft: compile_drafts([draft]) for draft in drafts}
    return {draft: error for draft, error in errors.items() if error}


def _scratch_path(draft: Draft) -> str:
    return f"rng/config/{header_name(draft.generator)}"


def _assertions(draft: Draft) -> str:
    """Return C++ that includes a draft and asserts each of its expected values."""
    scope = draft.selector.namespace
    selector = f"{scope}::generator_config_selector<{enum_name(draft.generator)}, float>"
    lines = [f'#include "{_scratch_path(draft)}"']
    for (name, arch), value in draft.expected.items():
        call = f"{selector}::get_{name}({scope}::target_arch::{arch})"
        lines.append(f'static_assert({call} == {value}u, "get_{name} for {arch} is not {value}");')
    # An architecture without a case must get a value too.
    for name in draft.selector.functions:
        lines.append(f"static_assert({selector}::get_{name}({scope}::target_arch::unknown) >= 0u);")
    return "\n".join(lines) + "\n"


def _compile(
    compiler: str, drafts: Sequence[Draft], declarations: dict[str, str], flags: list[str]
) -> str | None:
    """Compile the drafts in a scratch folder, and return the first error or None."""
    files = {
        **declarations,
        **{f"include/hip/{name}.h": "#include <hip/names.h>\n" for name in _HIP_HEADERS},
        "include/hip/names.h": render("hip"),
        **{_scratch_path(draft): draft.text.content for draft in drafts},
        "check.cpp": f'#include "rng/config/{DEFAULTS}"\n' + "".join(map(_assertions, drafts)),
    }
    command = [compiler, "-x", "c++", "-std=c++17", "-fsyntax-only", "-w", "-Iinclude", *flags]
    with scratch_folder() as folder:
        for name, content in files.items():
            path = Path(folder, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(to_bytes(content))
        process = run_program([*command, "check.cpp"], Path(folder), seconds=_TIMEOUT_SECONDS)
    if process.returncode == 0:
        return None
    lines = process.stderr.splitlines() or [f"{compiler} failed"]
    first_error = next((line for line in lines if "error" in line), lines[0])
    message = excerpt(first_error, 300).removeprefix("./")
    for draft in drafts:  # Name the user's file and not its scratch copy.
        message = message.replace(_scratch_path(draft), str(draft.text.path))
    return message
