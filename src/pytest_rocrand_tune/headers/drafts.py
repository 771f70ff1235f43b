"""Turns recommended configs into headers that are known to compile. Nothing is written here."""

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
from .parameters import misread_parameters
from .patch import Change
from .selector import parse_selector
from .syntax import read_source, to_bytes
from .verify import Draft, compile_in_tree, compile_minimal, errors_by_draft


class Drafter:
    """Merges recommended configs into headers and compiles them.

    A header that cannot be merged or compiled is omitted, and the reason is added to `errors`.
    `notes` collects what a reader should know about the headers' code.
    """

    def __init__(self, tree: Path | None, compiler: str | None, errors: Sentences) -> None:
        self.notes = Sentences()
        self._tree = tree
        self._compiler = compiler
        self._errors = errors
        # The header for the output folder usually equals the tree's, so it is compiled once.
        self._compiles_by_content: dict[str, bool] = {}
        self._arch_list: ArchList | None = None
        self._arch_list_error = ""
        try:
            if tree:
                self._arch_list = _read_arch_list(tree)
        except TuneError as error:
            self._arch_list_error = str(error)

    def headers(self, choices: Sequence[Choice], folder: Path | None) -> list[Draft]:
        """Return a header for each generator, merged into the one in `folder` if that exists."""
        drafts = []
        for generator in dict.fromkeys(choice.generator for choice in choices):
            own_choices = [choice for choice in choices if choice.generator is generator]
            try:
                drafts.append(_make_draft(own_choices, folder, self._arch_list))
            except TuneError as error:
                self._errors.add("No header for ", generator.name, f": {error}")
        compiles = self._compiles_by_content
        unchecked = [draft for draft in drafts if draft.text.content not in compiles]
        if unchecked:
            self._compile(unchecked, {choice.arch for choice in choices if choice.for_rocrand})
        drafts = [draft for draft in drafts if compiles[draft.text.content]]
        for draft in drafts:
            self._note_misread_parameters(draft)
        return drafts

    def changes(self, choices: Sequence[Choice], tree: Path) -> list[Change]:
        """Return the changes to the tree. `config_types.hpp` is first, since the rest need it."""
        choices = [choice for choice in choices if self._can_register(choice.arch)]
        drafts = self.headers(choices, config_folder(tree))
        drafted = {draft.generator for draft in drafts}
        archs = sorted({choice.arch for choice in choices if choice.generator in drafted})
        texts = [draft.text for draft in drafts]
        if self._arch_list and archs:
            extended = _register_all(self._arch_list, archs)
            texts.insert(0, _date_if_changed(self._arch_list.text, extended.text))
            for arch in archs:
                self._note_registration(arch, self._arch_list, extended)
        return _changes_to_files(texts)

    def _note_misread_parameters(self, draft: Draft) -> None:
        for name in misread_parameters(draft.selector):
            self.notes.add(
                f"rocRAND's own tuning scripts would misread get_{name} in the header of ",
                draft.generator.name,
                ": they take every case after the text `get_threads` or `get_blocks` for a block "
                "size or a grid size. Before you use them on this header, make sure that neither "
                "text appears in the function's name or above it.",
            )

    def _note_registration(self, arch: str, before: ArchList, after: ArchList) -> None:
        if arch not in before.enum:
            self.notes.add("The tree does not know ", arch, f", so the patch adds to {TYPES} too.")
        if not is_detected(after, arch):
            self.notes.add(
                "Values for ",
                arch,
                f" cannot take effect: {TYPES} has no list of names to add to. Add the "
                "architecture to its name parser yourself.",
            )

    def _compile(self, drafts: list[Draft], archs: set[str]) -> None:
        """Compile drafts against the tree's declarations where possible, and else against stubs."""
        self._compiles_by_content |= {draft.text.content: False for draft in drafts}
        try:
            compiler = find_cpp_compiler(self._compiler)
            errors, stub_reasons = self._compile_in_tree(compiler, drafts, archs)
            errors |= errors_by_draft(partial(compile_minimal, compiler), list(stub_reasons))
        except TuneError as error:
            self._errors.add(f"Every header is compiled before it is written: {error}")
            return
        for draft in drafts:
            name = draft.generator.name
            if draft in errors:
                self._errors.add("No header for ", name, f": it does not compile. {errors[draft]}")
                continue
            self._compiles_by_content[draft.text.content] = True
            if reason := stub_reasons.get(draft):
                self.notes.add(
                    "The header of ",
                    name,
                    f" was compiled only against minimal declarations, because {reason}.",
                )

    def _compile_in_tree(
        self, compiler: str, drafts: list[Draft], archs: set[str]
    ) -> tuple[dict[Draft, str], dict[Draft, str]]:
        """Compile drafts against the tree's declarations, with `archs` registered.

        Return the errors of the drafts that failed, and the reason for each draft that must be
        compiled against stubs instead.
        """
        if not self._tree or not self._arch_list:
            return {}, dict.fromkeys(drafts, "no rocRAND tree's declarations were available")
        extended = _register_all(self._arch_list, filter(self._can_register, archs))
        stub_reasons = {}
        for draft in drafts:
            if reason := _why_incompatible(draft, self._tree, extended):
                stub_reasons[draft] = reason
        compatible = [draft for draft in drafts if draft not in stub_reasons]
        compile_drafts = partial(compile_in_tree, compiler, tree=self._tree, types=extended.text)
        errors = {}
        for draft, error in errors_by_draft(compile_drafts, compatible).items():
            # Fall back on stubs only if the error is not the merge's doing.
            unmerged = [Draft(draft.generator, draft.original, {})] if draft.original else []
            old_error = compile_in_tree(compiler, unmerged, self._tree, self._arch_list.text)
            if old_error:
                stub_reasons[draft] = f"the tree did not compile before the merge ({old_error})"
            else:
                errors[draft] = error
        return errors, stub_reasons

    def _can_register(self, arch: str) -> bool:
        """Return True if the tree knows `arch` or it can be added. Otherwise record an error."""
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
    """Return what `Drafter.changes` would, without compiling, for a caller that builds the tree."""
    arch_list = _read_arch_list(tree)
    types = _date_if_changed(arch_list.text, register(arch_list, choice.arch).text)
    draft = _make_draft([choice], config_folder(tree), arch_list)
    return _changes_to_files([types, draft.text])


def _read_arch_list(tree: Path) -> ArchList:
    return parse_arch_list(read_source(rng_folder(tree) / TYPES))


def _make_draft(choices: list[Choice], folder: Path | None, arch_list: ArchList | None) -> Draft:
    """Merge one generator's choices into its header in `folder`, or render a new header."""
    generator = choices[0].generator
    path = (folder or Path()) / header_name(generator)
    original = None
    if folder and path.exists():
        original = parse_selector(read_source(path), generator)
        text = _date_if_changed(original.text, merge(original, choices))
    else:
        namespace = arch_list.namespace if arch_list else NAMESPACE
        text = mark_unvalidated(Text(path, render_header(choices, namespace)), choices)
    # The compiler also confirms that every other architecture has kept its value.
    expected = original.known_values() if original else {}
    for choice in choices:
        expected |= {(name, choice.arch): value for name, value in choice.values.items()}
    return Draft(generator, parse_selector(text, generator), expected, original)


def _why_incompatible(draft: Draft, tree: Path, arch_list: ArchList) -> str | None:
    """Return why a draft cannot compile in the tree, if that is evident without a compiler."""
    if draft.selector.namespace != arch_list.namespace:
        return f"it names the stale namespace {draft.selector.namespace}"
    if unknown := sorted(draft.selector.archs - arch_list.enum.keys()):
        return f"the tree does not know {', '.join(unknown)}"
    if draft.generator.name not in GENERATORS:
        public_header = (tree / "library/include/rocrand/rocrand.h").read_bytes()
        if not re.search(rf"\b{enum_name(draft.generator)}\b".encode(), public_header):
            return f"the tree does not know {enum_name(draft.generator)}"
    return None


def _register_all(arch_list: ArchList, archs: Iterable[str]) -> ArchList:
    for arch in sorted(archs):
        arch_list = register(arch_list, arch)
    return arch_list


def _date_if_changed(old: Text, new: Text) -> Text:
    """Return `new`, with this year in its copyright notice if it differs from `old`."""
    return new if new == old else with_current_year(new)


def _changes_to_files(texts: Iterable[Text]) -> list[Change]:
    """Return a change for each text that differs from the file at its path."""
    changes = []
    for text in texts:
        old = text.path.read_bytes() if text.path.exists() else None
        new = to_bytes(text.content)
        if new != old:
            changes.append(Change(text.path, old, new))
    return changes
