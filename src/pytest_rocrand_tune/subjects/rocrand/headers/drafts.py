"""Turns choices into headers that have compiled. Writes nothing."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from ....model.errors import Text, TuneError
from ....platforms.compilers import find_cpp_compiler
from ..layout import TYPES, config_folder, header_name, rng_folder
from .arch_list import ArchList, is_detected, parse_arch_list, register
from .merge import NAMESPACE, Choice, mark_unvalidated, merge, render_header, with_current_year
from .messages import Messages
from .patch import Change
from .selector import parse_selector
from .syntax import read_source, to_bytes
from .verify import Declarations, Draft, verify


class Drafter:
    def __init__(
        self, tree: Path | None, compiler: str | None, notes: Messages, errors: Messages
    ) -> None:
        self._tree, self._compiler, self._notes, self._errors = tree, compiler, notes, errors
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
                    self._notes.add(
                        "The tree does not know ", arch, f", so the patch adds to {TYPES} too."
                    )
                if not is_detected(arch_list, arch):
                    self._notes.add(
                        "Values for ",
                        arch,
                        f" cannot take effect: {TYPES} has no list of names "
                        "to add to, so add the architecture to its name parser yourself.",
                    )
        return _changes(texts)

    def _check(self, drafts: list[Draft], archs: list[str]) -> None:
        self._compiles |= {draft.text.content: False for draft in drafts}
        declarations = None
        if self._tree and self._arch_list:
            registered = _registered(self._arch_list, filter(self._can_register, set(archs)))
            declarations = Declarations(self._tree, self._arch_list, registered)
        try:
            verdicts = verify(find_cpp_compiler(self._compiler), drafts, declarations)
        except TuneError as error:
            self._errors.add(f"Every header is compiled before it is written: {error}")
            return
        for draft in drafts:
            name = draft.generator.name
            if failure := verdicts.failed.get(draft):
                self._errors.add("No header for ", name, f": it does not compile. {failure}")
                continue
            self._compiles[draft.text.content] = True
            if reason := verdicts.minimal.get(draft):
                self._notes.add("Checked against minimal declarations (", name, f"): {reason}.")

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
