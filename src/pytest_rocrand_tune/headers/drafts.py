"""Turns choices into headers that have compiled. Writes nothing."""

import re
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path

from ..model.errors import Text, TuneError
from ..model.formatting import Sentences
from ..platforms.compilers import find_cpp_compiler
from ..rocrand.generators import GENERATORS
from ..rocrand.layout import TYPES, config_folder, enum_name, header_name, rng_folder
from .arch_list import ArchList, is_detected, parse_arch_list, register
from .merge import NAMESPACE, Choice, mark_unvalidated, merge, render_header, with_current_year
from .patch import Change
from .selector import parse_selector
from .syntax import read_source, to_bytes
from .verify import Draft, compile_in_tree, compile_minimal, failures


class Drafter:
    """Merges choices into headers and compiles them. One that fails is left out, with an error."""

    def __init__(self, tree: Path | None, compiler: str | None, errors: Sentences) -> None:
        self._tree, self._compiler, self._errors = tree, compiler, errors
        self.notes = Sentences()  # about the headers' code, not about their values
        self._compiles: dict[str, bool] = {}  # by content: a copy is mostly the tree's header
        self._arch_list: ArchList | None = None
        self._arch_list_error = ""
        try:
            if tree:
                self._arch_list = parse_arch_list(read_source(rng_folder(tree) / TYPES))
        except TuneError as error:
            self._arch_list_error = str(error)

    def headers(self, choices: Sequence[Choice], folder: Path | None) -> list[Draft]:
        """One header a generator: merged into the one in `folder`, or new if that has none."""
        drafts = []
        for generator in dict.fromkeys(choice.generator for choice in choices):
            try:
                own = [choice for choice in choices if choice.generator is generator]
                drafts.append(_draft(own, folder, self._arch_list))
            except TuneError as error:
                self._errors.add("No header for ", generator.name, f": {error}")
        if unchecked := [draft for draft in drafts if draft.text.content not in self._compiles]:
            self._check(unchecked, [choice.arch for choice in choices if choice.for_rocrand])
        return [draft for draft in drafts if self._compiles[draft.text.content]]

    def changes(self, choices: Sequence[Choice], tree: Path) -> list[Change]:
        """What differs from the tree's own files. config_types.hpp comes first: all need it."""
        choices = [choice for choice in choices if self._can_register(choice.arch)]
        drafts = self.headers(choices, config_folder(tree))
        done = {draft.generator for draft in drafts}
        archs = sorted({choice.arch for choice in choices if choice.generator in done})
        texts = [draft.text for draft in drafts]
        if self._arch_list and archs:
            arch_list = _registered(self._arch_list, archs)
            texts.insert(0, _dated(self._arch_list.text, arch_list.text))
            for arch in archs:
                if arch not in self._arch_list.enum:
                    self.notes.add(
                        "The tree does not know ", arch, f", so the patch adds to {TYPES} too."
                    )
                if not is_detected(arch_list, arch):
                    self.notes.add(
                        "Values for ",
                        arch,
                        f" cannot take effect: {TYPES} has no list of names "
                        "to add to, so add the architecture to its name parser yourself.",
                    )
        return _changes(texts)

    def _check(self, drafts: list[Draft], archs: list[str]) -> None:
        """Compile the drafts: against the tree's declarations where they fit, else against ours."""
        self._compiles |= {draft.text.content: False for draft in drafts}
        failed: dict[Draft, str] = {}
        misfits = dict.fromkeys(drafts, "no rocRAND tree's declarations were at hand")
        try:
            compiler = find_cpp_compiler(self._compiler)
            if (tree := self._tree) and (before := self._arch_list):
                after = _registered(before, filter(self._can_register, set(archs)))
                misfits = {x: reason for x in drafts if (reason := _misfit(x, tree, after))}
                in_tree = partial(compile_in_tree, compiler, tree=tree, types=after.text)
                for draft, error in failures(
                    in_tree, [x for x in drafts if x not in misfits]
                ).items():
                    # Minimal declarations excuse only what was broken before the merge.
                    unmerged = [Draft(draft.generator, x, {}) for x in [draft.original] if x]
                    if earlier := compile_in_tree(compiler, unmerged, tree, before.text):
                        misfits[draft] = f"the tree did not compile before the merge ({earlier})"
                    else:
                        failed[draft] = error
            failed |= failures(partial(compile_minimal, compiler), list(misfits))
        except TuneError as error:
            self._errors.add(f"Every header is compiled before it is written: {error}")
            return
        for draft in drafts:
            name = draft.generator.name
            if failure := failed.get(draft):
                self._errors.add("No header for ", name, f": it does not compile. {failure}")
                continue
            self._compiles[draft.text.content] = True
            if reason := misfits.get(draft):
                self.notes.add("Checked against minimal declarations (", name, f"): {reason}.")

    def _can_register(self, arch: str) -> bool:
        try:
            if self._arch_list is None:
                raise TuneError(self._arch_list_error)
            if arch not in self._arch_list.enum:
                register(self._arch_list, arch)
        except TuneError as error:
            self._errors.add("The patch leaves out ", arch, f": {error}")
            return False
        return True


def unchecked_changes(choice: Choice, tree: Path) -> list[Change]:
    """What `Drafter.changes` gives for one choice, for a caller that compiles it anyway."""
    before = parse_arch_list(read_source(rng_folder(tree) / TYPES))
    types = _dated(before.text, register(before, choice.arch).text)
    return _changes([types, _draft([choice], config_folder(tree), before).text])


def _draft(choices: list[Choice], folder: Path | None, arch_list: ArchList | None) -> Draft:
    generator = choices[0].generator
    path = (folder or Path()) / header_name(generator)
    original = None
    if folder and path.exists():
        original = parse_selector(read_source(path), generator)
        text = _dated(original.text, merge(original, choices))
    else:
        namespace = arch_list.namespace if arch_list else NAMESPACE
        text = mark_unvalidated(Text(path, render_header(choices, namespace)), choices)
    # The compiler also confirms that every other architecture kept its value.
    expected = original.known_values() if original else {}
    expected |= {(name, c.arch): value for c in choices for name, value in c.values.items()}
    return Draft(generator, parse_selector(text, generator), expected, original)


def _misfit(draft: Draft, tree: Path, arch_list: ArchList) -> str | None:
    """Why the tree's declarations cannot serve this header, if that shows without compiling."""
    if draft.selector.namespace != arch_list.namespace:
        return f"the header names the stale namespace {draft.selector.namespace}"
    if unknown := sorted(draft.selector.archs - arch_list.enum.keys()):
        return f"the tree does not know {', '.join(unknown)}"
    if draft.generator.name not in GENERATORS:
        interface = (tree / "library/include/rocrand/rocrand.h").read_bytes()
        if not re.search(rf"\b{enum_name(draft.generator)}\b".encode(), interface):
            return f"the tree does not know {enum_name(draft.generator)}"
    return None


def _registered(arch_list: ArchList, archs: Iterable[str]) -> ArchList:
    for arch in sorted(archs):
        arch_list = register(arch_list, arch)
    return arch_list


def _dated(old: Text, new: Text) -> Text:
    return new if new == old else with_current_year(new)


def _changes(texts: Iterable[Text]) -> list[Change]:
    changes = [
        Change(t.path, t.path.read_bytes() if t.path.exists() else None, to_bytes(t.content))
        for t in texts
    ]
    return [change for change in changes if change.old != change.new]
