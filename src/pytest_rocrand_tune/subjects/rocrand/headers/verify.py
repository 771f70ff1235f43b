"""Decides which declarations each header is compiled against, and finds the ones that fail."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from ..generators import GENERATORS
from ..layout import enum_name
from .arch_list import ArchList
from .compiler import Draft, compile_in_tree, compile_minimal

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
