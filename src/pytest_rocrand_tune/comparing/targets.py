"""Adds the AMD targets that compile a part of the change which the usual targets do not."""

import functools
import re
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from ..build.recipe import Recipe, Snapshot
from ..model.errors import TuneError
from ..model.generator import Generator
from ..run.generator_run import GeneratorRun
from ..run.outcome import Side
from ..run.plan import Plan
from ..run.planning import amd_target
from ..run.scheduler import Task, together
from ..subjects.candidates import Target
from .branches import FAILURE, Branch, branches_taken, joined
from .edits import Edit, compare_source, edits_of, find_edits
from .lines import changed_branches
from .sameness import files_named_by, may_be_affected
from .source import is_source

# One target of each family for which clang defines a macro, such as __GFX11__.
_FAMILIES = ("gfx1100", "gfx1030", "gfx90a", "gfx1010", "gfx1150", "gfx803")
_AMD_TARGET = re.compile(rb"gfx[1-9][0-9]?[0-9][0-9a-f](?![0-9a-z])")
_TARGET_MACRO = re.compile(rb"__(%s)__" % _AMD_TARGET.pattern)
# This matches a conditional directive, unless it is an include guard.
_CONDITIONAL = re.compile(rb"#[ \t]*(?:if\b|ifdef|el|ifndef\s+(\w++)(?!\s*#\s*define\s+\1))")


@dataclass(frozen=True)
class _Question:
    """What a change may do to a target, in terms of the branches that its preprocessor takes."""

    # These hold a changed line, or use a macro whose definition has changed.
    affected: dict[Side, frozenset[Branch]]
    # A changed directive can switch unchanged code on or off. Each pair is such code's branch in
    # the base and in the change.
    switchable: frozenset[tuple[Branch, Branch]]

    def asked(self, side: Side) -> frozenset[Branch]:
        index = list(Side).index(side)
        return self.affected[side] | {pair[index] for pair in self.switchable}

    def effects(self, in_base: set[Branch], in_change: set[Branch]) -> set[Hashable]:
        """Return what the change does to a target that takes these branches."""
        if FAILURE in in_base:
            return set()
        if FAILURE in in_change:
            return {FAILURE}
        effects: set[Hashable] = set()
        for side, taken in zip(Side, (in_base, in_change), strict=True):
            effects.update((side, branch) for branch in taken & self.affected[side])
        for old, new in self.switchable:
            if (old in in_base) != (new in in_change):
                effects.add((old, new, old in in_base))
        return effects


def choose_targets(run: GeneratorRun, usual: Sequence[Target]) -> Task[list[Target]]:
    """Return the usual targets, and others until all that the change does is compiled by one."""
    plan = run.plan
    assert plan.base
    edits = edits_of(plan)
    if not (usual and edits.by_file and may_be_affected(plan, run.generator.name)):
        return list(usual)
    recipes = _kernel_recipes(plan.for_target(usual[0]), run.generator)
    files = {file for recipe in recipes for file in files_named_by(recipe)}
    named = targets_named(edit for file, edit in edits.by_file.items() if file in files)
    chosen = {target.name: target for target in (*usual, *_available(plan, named))}
    question = _question(plan.base.subject.snapshot, plan.subject.snapshot)
    affected = {(side, branch) for side in Side for branch in question.affected[side]}
    if not (question.switchable or any(branch.line for _, branch in affected)):
        return list(chosen.values())

    answers = yield from together([_ask(run, target, question) for target in chosen.values()])
    seen = set().union(*answers)
    wanted = {(side, branch) for side, branch in affected if branch.file in files}
    names = dict.fromkeys([*_FAMILIES, *_targets_tested(plan.subject.snapshot)])
    if question.switchable or not wanted <= seen:
        others = list(_available(plan, (name for name in names if name not in chosen)))
        answers = yield from together([_ask(run, target, question) for target in others])
        for target, effects in zip(others, answers, strict=True):
            if not effects <= seen:
                chosen[target.name] = target
                seen |= effects
    return list(chosen.values())


def targets_named(edits: Iterable[Edit]) -> list[str]:
    """Return the targets that a changed line of code names, as a config header's `case` does."""
    names = set()
    for edit in edits:
        for side in Side:
            lines = {token.line for token in edit.changed_tokens(side) if not token.directive}
            for token in edit.tokens[side]:
                if token.line in lines and _AMD_TARGET.fullmatch(token.text):
                    names.add(token.text.decode())
    return sorted(names)


def _ask(run: GeneratorRun, target: Target, question: _Question) -> Task[set[Hashable]]:
    """Return what the change does to the kernels of a target.

    The source of every generator is read at once, so that one run of the preprocessor serves all.
    """
    plan = run.plan.for_target(target)
    tasks = []
    for side, of_side in zip(Side, (plan.for_base(), plan), strict=True):
        generators = [
            generator
            for generator in plan.subject.generators.values()
            if not of_side.subject.lacks_generator(generator, plan.subject)
        ]
        recipes = [recipe for one in generators for recipe in _kernel_recipes(of_side, one)]
        tasks.append(branches_taken(run.builder, joined(recipes), question.asked(side)))
    return question.effects(*(yield from together(tasks)))


def _kernel_recipes(plan: Plan, generator: Generator) -> list[Recipe]:
    candidates = plan.subject.candidates(generator.name, plan.target)
    return candidates.machine_code(generator.default).recipes


def _available(plan: Plan, names: Iterable[str]) -> Iterator[Target]:
    """Yield the targets that can be built. A line that needs another is listed as not compiled."""
    for name in names:
        try:
            yield amd_target(plan, name)
        except TuneError:
            continue


@functools.lru_cache(maxsize=1)
def _targets_tested(snapshot: Snapshot) -> list[str]:
    """Return the targets whose own macros, such as __gfx908__, the source mentions."""
    names = set()
    for file, content in snapshot.files.items():
        if is_source(file, content):
            names.update(_TARGET_MACRO.findall(content))
    return sorted(name.decode() for name in names)


@functools.lru_cache(maxsize=1)
def _question(old: Snapshot, new: Snapshot) -> _Question:
    edits = find_edits(old, new)
    affected = {side: changed_branches(edits, side) for side in Side}
    changed = [
        token
        for edit in edits.by_file.values()
        for side in Side
        for token in edit.changed_tokens(side)
    ]
    # Neither of these can switch other code on or off.
    if all(token.directive in (None, b"pragma") for token in changed):
        return _Question(affected, frozenset())

    macros = {token.macro for token in changed}
    switchable = set()
    for file in old.files.keys() & new.files.keys():
        before, after = old.files[file], new.files[file]
        if not (is_source(file, after) and _CONDITIONAL.search(before + after)):
            continue
        edit = edits.by_file.get(file) or compare_source(before, after)
        switchable |= {
            (Branch(file, one), Branch(file, other)) for one, other in edit.kept_branches
        }
        tokens = edit.tokens[Side.CHANGE]
        affected[Side.CHANGE] |= {Branch(file, use.branch) for use in tokens if use.text in macros}
    return _Question(affected, frozenset(switchable))
