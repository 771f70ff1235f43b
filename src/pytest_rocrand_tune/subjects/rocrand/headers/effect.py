"""Reads a tree's source for reasons why a tuned value would not take effect there."""

import re
from collections.abc import Iterator
from pathlib import Path

from ..layout import header_name
from ..tree import Tree
from ..versions import FIXED_BOUND, has_fixed_bound, is_dispatch_compiled_out
from .choice import Choice

DYNAMIC = "ROCRAND_ORDERING_PSEUDO_DYNAMIC"
_SET_ORDER = re.compile(r"set_order \( (?:const )?rocrand_ordering (\w+) \) \{ ")


def obstacles(tree: Tree, choice: Choice) -> Iterator[str]:
    # A stored result does not say where a user's generator has its code.
    header = str(choice.generator.code.header) if choice.generator.code else ""
    if (code := tree.code.get(Path(header).name)) is None:
        return
    if is_dispatch_compiled_out(tree):
        yield "dispatch by architecture is compiled out, since nothing sets USE_DEVICE_DISPATCH"
    if not tree.mentions(header_name(choice.generator)):
        yield "no source file includes the header"
    if match := _SET_ORDER.search(code):
        body = _body(code, match.end())
        if "ROCRAND_ORDERING_" in body and DYNAMIC not in body:
            yield "set_order refuses the dynamic ordering"
        elif not re.search(rf" = {match[1]} ;|\w \( {match[1]} \) ;", body):
            yield "set_order accepts the dynamic ordering but never stores it"
    if choice.values["threads"] > FIXED_BOUND and has_fixed_bound(tree, choice.generator):
        yield f"the kernels are launched with a bound of {FIXED_BOUND} threads"
    for name in choice.values:
        if name not in ("threads", "blocks") and not tree.mentions(f" get_{name} "):
            yield f"no source file calls get_{name}, so that parameter is not read"


def _body(code: str, start: int) -> str:
    depth = 1
    for brace in re.compile(r"[{}]").finditer(code, start):
        depth += 1 if brace[0] == "{" else -1
        if depth == 0:
            return code[start : brace.start()]
    return code[start:]
