"""Lists what a user should know about tuned values before relying on them."""

from collections.abc import Iterator
from pathlib import Path

from ...headers.merge import Choice
from ...headers.selector import LAUNCH_VALUES
from ...model.arch import platform_of
from ...model.formatting import Sentences
from ...model.generator import Generator
from ...rocrand.layout import header_name
from .tree import (
    DYNAMIC,
    FIXED_BOUND,
    Tree,
    forgets_ordering,
    has_fixed_bound,
    is_dispatch_compiled_out,
    refuses_dynamic_ordering,
)

ORDERING = (
    f"rocRAND uses tuned values only under {DYNAMIC}. A new value changes that ordering's "
    "sequences for every generator whose output depends on its config. Other orderings are not "
    "affected."
)


def add_caveats(choices: list[Choice], root: Path | None, notes: Sentences) -> None:
    """Add the caveats for these recommended configs to `notes`. `root` is the rocRAND tree."""
    tree = Tree(root) if root else None
    for choice in choices:
        name = choice.generator.name
        arch = choice.arch
        if not choice.validated:
            notes.add(
                f"On {arch} the recommended config is not validated for ",
                name,
                ", so its output may be wrong. Check it with `pytest --validate-only`.",
            )
        for parameter in choice.values.keys() - set(LAUNCH_VALUES) - choice.defaults.keys():
            notes.add(
                f"The results give no default for {parameter} (",
                name,
                f"), so a new get_{parameter} returns the tuned value for every architecture.",
            )
        if choice.kernels == "bundled":
            notes.add("The bundled kernels were measured, so these values do not apply to rocRAND.")
        if platform_of(arch) != "amd":
            notes.add(
                "Values for ",
                arch,
                " are for reference only. They are never written into a rocRAND tree or a patch.",
            )
        elif choice.for_rocrand:
            notes.add(ORDERING)
        if tree and (reasons := list(obstacles(tree, choice))):
            notes.add(
                "In this tree, a tuned value cannot take effect for ",
                name,
                f": {'; '.join(reasons)}.",
            )


def obstacles(tree: Tree, choice: Choice) -> Iterator[str]:
    """Yield each reason in the tree's source why rocRAND would not use a recommended config."""
    if _code_of(tree, choice.generator) is None:
        return
    yield from why_header_is_unused(tree, choice.generator)
    if choice.values["threads"] > FIXED_BOUND and has_fixed_bound(tree, choice.generator):
        yield f"the kernels are launched with a bound of {FIXED_BOUND} threads"
    for name in choice.values:
        if name not in LAUNCH_VALUES and not tree.mentions(f" get_{name} "):
            yield f"no source file calls get_{name}, so that parameter is not read"


def why_header_is_unused(tree: Tree, generator: Generator) -> Iterator[str]:
    """Yield each reason in the tree's source why no value of a config header takes effect."""
    code = _code_of(tree, generator)
    if code is None:
        return
    if is_dispatch_compiled_out(tree):
        yield "dispatch by architecture is compiled out, since nothing sets USE_DEVICE_DISPATCH"
    if not tree.mentions(header_name(generator)):
        yield "no source file includes the header"
    if refuses_dynamic_ordering(code):
        yield "set_order refuses the dynamic ordering"
    elif forgets_ordering(code):
        yield "set_order accepts the dynamic ordering but never stores it"


def _code_of(tree: Tree, generator: Generator) -> str | None:
    # A stored result does not record which file holds the code of a user's generator.
    header = str(generator.code.header) if generator.code else ""
    return tree.code.get(Path(header).name)
