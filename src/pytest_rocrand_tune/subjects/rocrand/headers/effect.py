"""Reads a tree's source for reasons why a tuned value would not take effect there."""

from collections.abc import Iterator
from pathlib import Path

from ..layout import header_name
from ..tree import (
    FIXED_BOUND,
    Tree,
    forgets_ordering,
    has_fixed_bound,
    is_dispatch_compiled_out,
    refuses_dynamic_ordering,
)
from .merge import Choice


def obstacles(tree: Tree, choice: Choice) -> Iterator[str]:
    # A stored result does not say where a user's generator has its code.
    header = str(choice.generator.code.header) if choice.generator.code else ""
    if (code := tree.code.get(Path(header).name)) is None:
        return
    if is_dispatch_compiled_out(tree):
        yield "dispatch by architecture is compiled out, since nothing sets USE_DEVICE_DISPATCH"
    if not tree.mentions(header_name(choice.generator)):
        yield "no source file includes the header"
    if refuses_dynamic_ordering(code):
        yield "set_order refuses the dynamic ordering"
    elif forgets_ordering(code):
        yield "set_order accepts the dynamic ordering but never stores it"
    if choice.values["threads"] > FIXED_BOUND and has_fixed_bound(tree, choice.generator):
        yield f"the kernels are launched with a bound of {FIXED_BOUND} threads"
    for name in choice.values:
        if name not in ("threads", "blocks") and not tree.mentions(f" get_{name} "):
            yield f"no source file calls get_{name}, so that parameter is not read"
