"""Finds out what a generator's source does with the macros that --tune-param defines."""

import functools
import posixpath
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from ..model.errors import TuneError
from .recipe import Snapshot

_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
_INCLUDE = re.compile(r'#[ \t]*include\b[ \t]*(?:"(?P<quoted>[^"\n]*)"|<(?P<angled>[^>\n]*)>|\w)')
# This matches `#ifndef NAME` and the `#define NAME` after it, up to the macro's value.
_GUARDED_DEFINITION = r"#\s*(?:ifndef\s+|if\s*!\s*defined\s*\(?\s*)(\w+)\s*\)?\s*#\s*define\s+\1\s+"
_DECIMAL_VALUE = r"\(?(0|[1-9]\d*)[uUlL]*\b"


@dataclass(frozen=True)
class IncludedCode:
    """The files of a snapshot that one translation unit includes, directly or not."""

    snapshot: Snapshot
    files: Mapping[str, str]  # This has each file's code without its comments.

    def reads(self, macro: str) -> bool:
        """Return True if the code does more with a macro than give it a default."""
        for _, code in self._files_with(macro):
            if re.search(rf"\b{macro}\b", re.sub(_GUARDED_DEFINITION, " ", code)):
                return True
        return False

    def default_of(self, macro: str) -> int | None:
        """Return the number in `#ifndef NAME` and `#define NAME number`, if there is one."""
        for _, code in self._files_with(macro):
            for name, number in re.findall(_GUARDED_DEFINITION + _DECIMAL_VALUE, code):
                if name == macro:
                    return int(number)
        return None

    def macros_with_defaults(self) -> set[str]:
        """Return every macro that is defined only if the build has not defined it."""
        return {
            macro for code in self.files.values() for macro in re.findall(_GUARDED_DEFINITION, code)
        }

    def macro_called(self, name: str) -> str | None:
        """Return how the code spells a parameter, whose name a config header has in lower case."""
        spellings: set[str] = set()
        for _, code in self._files_with(name):
            spellings.update(re.findall(rf"\b{name}\b", code, re.IGNORECASE))
        with_default = [macro for macro in spellings if self.default_of(macro) is not None]
        # Without a default, a lower-case word is more likely a variable or `#pragma unroll`.
        with_capitals = [macro for macro in spellings if not macro.islower()]
        return min(with_default or with_capitals, default=None)  # Capitals sort first.

    def check_overridable(self, macro: str) -> None:
        """Refuse a macro that the code redefines, since its values would differ only by noise."""
        for file, code in self._files_with(macro):
            definition = re.search(rf"#\s*define\s+{macro}\b", code)
            if not definition:
                continue
            earlier_directives = re.findall(rf"#\s*(\w+).*\b{macro}\b", code[: definition.start()])
            if not earlier_directives or earlier_directives[-1] == "undef":
                raise TuneError(
                    f"--tune-param: {self.snapshot.original(file)} defines {macro} itself, so the "
                    f"values would have no effect. Put `#ifndef {macro}` and `#endif` around that "
                    "line."
                )

    def _files_with(self, word: str) -> Iterator[tuple[str, str]]:
        """Yield the name and the code of each file that has `word` in any letter case."""
        for file, code in self.files.items():
            if word.lower() in code.lower():
                yield file, code


def included_code(snapshot: Snapshot, translation_unit: str) -> IncludedCode:
    """Follow the #include lines of a translation unit through the snapshot.

    Every branch of an #if is followed, since the target or a parameter's own value may select it.
    If a macro names the file to include, then any file may be meant, so all of them count.
    """
    files: dict[str, str] = {}
    waiting = [("", translation_unit)]
    while waiting:
        folder, code = waiting.pop()
        for directive in _INCLUDE.finditer(code):
            for file in _files_meant(snapshot, directive, folder):
                if file not in files:
                    files[file] = _without_comments(snapshot.files[file])
                    waiting.append((posixpath.dirname(file), files[file]))
    return IncludedCode(snapshot, files)


def _files_meant(snapshot: Snapshot, directive: re.Match[str], own_folder: str) -> list[str]:
    """Return the snapshot's files that an #include may read. A system header is not among them."""
    name = directive["quoted"] or directive["angled"]
    if not name:
        return list(snapshot.files)
    folders = (own_folder, *snapshot.includes) if directive["quoted"] else snapshot.includes
    for folder in folders:
        path = posixpath.normpath(posixpath.join(folder, name))
        if path in snapshot.files:
            return [path]
    return []


@functools.cache
def _without_comments(content: bytes) -> str:
    return _COMMENT.sub(" ", content.decode(errors="replace"))
