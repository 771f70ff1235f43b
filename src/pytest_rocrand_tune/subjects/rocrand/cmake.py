"""Reads what a tree's CMake files say about the Release build of the library on Linux.

CMake itself is not run, because it needs a whole ROCm installation. This reader follows only
conditions that test a single known variable. Under any other condition, a source file counts as
part of the library and a definition does not.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

# CMake and HIP's package add these to every Release build of the shared library.
_RELEASE_DEFINITIONS = ("NDEBUG", "USE_PROF_API=1", "rocrand_EXPORTS")
_KNOWN_VARIABLES = {"UNIX": True, "WIN32": False, "MSVC": False, "APPLE": False, "CYGWIN": False}

_STRING_OR_COMMENT = re.compile(r'("(?:\\.|[^"\\])*")|#\[\[.*?\]\]|#[^\n]*', re.DOTALL)
_COMMAND = re.compile(r'(\w+)\s*\(((?:"(?:\\.|[^"\\])*"|[^()"]|\([^()]*\))*+)\)', re.DOTALL)
_ARGUMENT = re.compile(r'"((?:\\.|[^"\\])*)"|([^\s"]+)', re.DOTALL)
_VARIABLE = re.compile(r"\$\{\w+\}")
# Compiler drivers pass their arguments through a shell, so only plain definitions are taken.
_DEFINITION = re.compile(r"(?:-D)?([A-Za-z_]\w*(?:=[\w.+-]*)?)")
_SOURCE_FOLDER = re.compile(
    r"(?:\$\{(?:CMAKE_CURRENT_(?:SOURCE|LIST)_DIR\}|\w+_SOURCE_DIR\}/library)/)?(src[\w./-]*)"
)
_SCOPES = ("PRIVATE", "PUBLIC", "INTERFACE")


@dataclass
class CMakeProject:
    """The source files, definitions and include folders of rocRAND's library target."""

    definitions: list[str] = field(default_factory=lambda: list(_RELEASE_DEFINITIONS))
    include_folders: list[str] = field(default_factory=list)  # They are relative to `library/`.
    words: list[str] = field(default_factory=list)  # Any of these arguments may name a source.
    variables: dict[str, bool] = field(default_factory=lambda: dict(_KNOWN_VARIABLES))

    def read(self, text: str) -> None:
        """Add what one CMake file says."""
        for command, arguments, is_certain in self._active_commands(text):
            self.words += arguments
            if command == "option" and arguments:
                self.variables.setdefault(arguments[0], arguments[-1].upper() in ("ON", "TRUE"))
            elif not is_certain:
                continue
            elif command in ("add_definitions", "add_compile_definitions"):
                self._add_definitions(arguments)
            elif command == "target_compile_definitions":
                self._add_definitions(_arguments_for_library(arguments))
            elif command == "target_include_directories":
                matches = map(_SOURCE_FOLDER.fullmatch, _arguments_for_library(arguments))
                self.include_folders += (match[1] for match in matches if match)

    def lists(self, source: str) -> bool:
        """Return True if an argument names this file, with or without its extension."""
        path = PurePosixPath(source)
        for word in self.words:
            pattern = _VARIABLE.sub("*", word.rpartition("/")[2])
            if pattern.strip("*") and (fnmatchcase(path.name, pattern) or path.stem == pattern):
                return True
        return False

    def _add_definitions(self, arguments: Iterable[str]) -> None:
        self.definitions += (match[1] for match in map(_DEFINITION.fullmatch, arguments) if match)

    def _active_commands(self, text: str) -> Iterator[tuple[str, list[str], bool]]:
        """Yield each command that may run, its arguments, and whether it certainly runs."""
        # Each open `if` has the values of its conditions so far, where None means unknown.
        blocks: list[list[bool | None]] = []
        for name, body in _COMMAND.findall(_STRING_OR_COMMENT.sub(r"\1", text)):
            command = name.lower()
            arguments = [quoted or bare for quoted, bare in _ARGUMENT.findall(body)]
            if command == "if":
                blocks.append([self._evaluate(arguments)])
            elif command in ("elseif", "else") and blocks:
                blocks[-1].append(command == "else" or self._evaluate(arguments))
            elif command == "endif":
                del blocks[-1:]
            elif not any(block[-1] is False or True in block[:-1] for block in blocks):
                yield command, arguments, all(None not in block for block in blocks)

    def _evaluate(self, condition: list[str]) -> bool | None:
        match condition:
            case [name]:
                return self.variables.get(name)
            case ["NOT", name] if name in self.variables:
                return not self.variables[name]
        return None


def _arguments_for_library(arguments: list[str]) -> Iterator[str]:
    """Yield the arguments of a `target_*` command that apply when rocRAND itself is compiled."""
    if arguments[:1] != ["rocrand"]:
        return
    scope = ""
    for argument in arguments[1:]:
        if argument in _SCOPES:
            scope = argument
        elif scope in ("PRIVATE", "PUBLIC"):
            yield argument
