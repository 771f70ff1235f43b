"""What differs between versions of rocRAND. A tree is judged by its source, not by its number."""

import re
from collections.abc import Iterable
from dataclasses import replace

from ...model.errors import TuneError
from ...model.generator import Generator, Limit, Registry
from .generators import source_name
from .layout import TYPES, too_old
from .tree import Tree

DYNAMIC = "ROCRAND_ORDERING_PSEUDO_DYNAMIC"
FIXED_BOUND = 256  # ROCRAND_DEFAULT_MAX_BLOCK_SIZE, for a launch that names no provider
_BOUND = Limit(
    f"threads must be at most {FIXED_BOUND}: before rocRAND 7.0, its kernels have that bound",
    most_threads=FIXED_BOUND,
)
_LAUNCH_WITHOUT_PROVIDER = re.compile(r"launch < generate_\w+ < [^<>;]{0,500}> > \(")

# Our headers replace these two functions, which is safe only while they have these shapes.
_DYNAMIC_DISPATCH = re.compile(r"auto dynamic_dispatch \( rocrand_ordering \w+ , \w+ & ?& \w+ \)")
_FOR_EACH_ARCH = re.compile(r"void for_each_arch \( \w+ & ?& \w+ \)")

_SWITCH = "USE_DEVICE_DISPATCH"
_SET_ORDER = re.compile(r"set_order \( (?:const )?rocrand_ordering (\w+) \) \{ ")


def check_age(tree: Tree) -> None:
    """Up to 6.2, no `set_stream` returns a status."""
    if tree.mentions("void set_stream (") and not tree.mentions("rocrand_status set_stream ("):
        raise TuneError(too_old(tree.root))


def generators_of(tree: Tree, generators: Iterable[Generator]) -> Registry:
    """With the limits and the orderings that they have in this tree."""
    return Registry.of(
        replace(
            x,
            limits=(*x.limits, _BOUND) if has_fixed_bound(tree, x) else x.limits,
            runs_only_as_is=has_own_type(tree, x) and refuses_dynamic_ordering(tree.code_of(x)),
        )
        for x in generators
    )


def refuses_dynamic_ordering(code: str) -> bool:
    """`code` is a generator's header, as in `Tree.code`."""
    body = _body(code, match.end()) if (match := _SET_ORDER.search(code)) else ""
    return "ROCRAND_ORDERING_PSEUDO_DEFAULT" in body and DYNAMIC not in body


def forgets_ordering(code: str) -> bool:
    if not (match := _SET_ORDER.search(code)):
        return False
    return not re.search(rf" = {match[1]} ;|\w \( {match[1]} \) ;", _body(code, match.end()))


def has_fixed_bound(tree: Tree, generator: Generator) -> bool:
    """Whether its kernels ignore the config's threads in their bound, as mt19937's did in 6.4."""
    return bool(_LAUNCH_WITHOUT_PROVIDER.search(tree.code_of(generator)))


def has_own_type(tree: Tree, generator: Generator) -> bool:
    """Whether the tree itself puts the generator together. A user's may be only a declaration."""
    return not generator.declared_in or tree.mentions(f"using {source_name(generator)}_generator =")


def can_build_one_ordering(tree: Tree) -> bool:
    return bool(_DYNAMIC_DISPATCH.search(tree.code.get(TYPES, "")))


def has_arch_list(tree: Tree) -> bool:
    """From 7.2 on, the host picks one of a list of kernels, by the device's architecture."""
    return bool(_FOR_EACH_ARCH.search(tree.code.get(TYPES, "")))


def is_dispatch_compiled_out(tree: Tree) -> bool:
    """Whether the tree needs its switch and never sets it. From 7.1 on, a 0 does not set it."""
    types = tree.code.get(TYPES, "")
    if _SWITCH not in types:
        return False
    is_tested_by_value = re.search(rf"#(el)?if !? ?{_SWITCH}\b", types)
    setting = rf"#define {_SWITCH}\b" + (r"(?! 0\b)" if is_tested_by_value else "")
    return not any(re.search(setting, code) for code in tree.code.values())


def _body(code: str, start: int) -> str:
    depth = 1
    for brace in re.compile(r"[{}]").finditer(code, start):
        depth += 1 if brace[0] == "{" else -1
        if depth == 0:
            return code[start : brace.start()]
    return code[start:]
