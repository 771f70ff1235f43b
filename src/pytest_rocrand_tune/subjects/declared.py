"""User-defined generators: checks their declarations and collects their header files."""

import os
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from ..build.recipe import Snapshot
from ..model.config import Config
from ..model.errors import TuneError, excerpt
from ..model.generator import NAME, Code, Generator, Limit, Template
from ..model.workload import CASES, DISTRIBUTIONS, TYPES, Case
from ..results.plausible import why_no_gpu_launches

T = TypeVar("T")

# A generator's name becomes a pytest marker and a word in -k and -m, where these are in use.
_RESERVED_NAMES = {
    *(*TYPES, *DISTRIBUTIONS, "and", "or", "not"),
    *("benchmark", "filterwarnings", "parametrize", "skip", "skipif", "usefixtures", "xfail"),
    *("timeout", "xdist_group"),
}
_CPP_TYPE = re.compile(r"(::)?[A-Za-z_][\w:<>, ]*", re.ASCII)


def validate_declaration(declared: object, file: Path) -> Generator:
    """Validate a generator that `file` declares, and return it in normal form.

    The result records the file. If the header is the user's own, it becomes an absolute Path.
    """
    if not isinstance(declared, Generator):
        raise TuneError(
            f"{excerpt(repr(declared), 80)} is not a pytest_rocrand_tune.api.Generator."
        )
    try:
        generator = replace(
            declared,
            aliases=_tuple_of(str, declared.aliases, "aliases"),
            cases=tuple(sorted(_tuple_of(Case, declared.cases, "cases"), key=_case_index)),
            limits=_tuple_of(Limit, declared.limits, "limits"),
            code=_checked_code(declared.code, file),
            declared_in=file,
        )
        _check_names(generator)
        _check_cases(generator)
        _check_default(generator)
    except (TuneError, TypeError) as error:
        raise TuneError(f"the generator {excerpt(repr(declared.name), 60)}: {error}") from error
    return generator


def check_clashes(generators: Iterable[Generator]) -> None:
    """Refuse generators that share a name or an alias.

    One file may use a name twice: once for a rocRAND template, and once for other code.
    """
    owners: dict[str, list[Generator]] = {}
    for generator in generators:
        for name in dict.fromkeys((generator.name, *generator.aliases)):
            for earlier in owners.setdefault(name, []):
                is_same_kind = isinstance(earlier.code, Template) == isinstance(
                    generator.code, Template
                )
                if is_same_kind or earlier.declared_in != generator.declared_in:
                    raise TuneError(
                        f"{generator.declared_in}: the name {name} is taken by a generator of "
                        f"{earlier.declared_in or 'pytest-rocrand-tune'}."
                    )
            owners[name].append(generator)


def _tuple_of(kind: type[T], values: object, field: str) -> tuple[T, ...]:
    """Check the type of a field's items, and return them without duplicates."""
    if not isinstance(values, (tuple, list)) or not all(
        isinstance(value, kind) for value in values
    ):
        raise TuneError(f"`{field}` must be a list or a tuple of {kind.__name__}.")
    return tuple(dict.fromkeys(values))


def _case_index(case: Case) -> int:
    """Return the position of a case in the standard order, and refuse an unknown case."""
    if case not in CASES:
        known = ", ".join(known_case.name for known_case in CASES)
        raise TuneError(f"there is no case {excerpt(case.name, 60)}. Choose from {known}.")
    return CASES.index(case)


def _checked_code(code: object, file: Path) -> Code:
    """Validate a generator's `code`, and resolve a header that lies beside the declaring file."""
    if not isinstance(code, Code):
        raise TuneError("`code` must be an Engine, a Class or a Template.")
    type_names = [code.name, code.shapes] if isinstance(code, Template) else [code.name]
    for name in type_names:
        if not _CPP_TYPE.fullmatch(name):
            raise TuneError(f"{excerpt(repr(name), 80)} is not the name of a C++ type.")
    if isinstance(code, Template) and not (
        type(code.counter_words) is int and type(code.takes_offset) is bool
    ):
        raise TuneError("`counter_words` must be an int, and `takes_offset` a bool.")
    own_header = file.parent / code.header
    return replace(code, header=own_header.resolve() if own_header.is_file() else str(code.header))


def _check_names(generator: Generator) -> None:
    for name in (generator.name, *generator.aliases):
        if not NAME.fullmatch(name):
            raise TuneError(
                f"{excerpt(repr(name), 60)} is not a valid name. Use up to 40 lower-case letters, "
                "digits and underscores, and start with a letter."
            )
        if name in _RESERVED_NAMES:
            raise TuneError(
                f"the name {name} already has a meaning in `pytest -m`. Choose another."
            )


def _check_cases(generator: Generator) -> None:
    if generator.word_bits not in (32, 64):
        raise TuneError("`word_bits` must be 32 or 64.")
    if generator.word_bits == 32 and any(case.type == "uint64" for case in generator.cases):
        raise TuneError("the case uint64-uniform needs `word_bits=64`.")


def _check_default(generator: Generator) -> None:
    """Refuse a default config that is malformed or could not be launched."""
    default = generator.default
    is_plain = isinstance(default, Config) and not default.parameters
    if not is_plain or not all(
        type(number) is int and number > 0 for number in default.as_dict().values()
    ):
        raise TuneError("`default` must be a Config of threads and blocks, both above zero.")
    if not all(limit.threads_multiple_of > 0 for limit in generator.limits):
        raise TuneError("`threads_multiple_of` must be above zero.")
    if reason := why_no_gpu_launches(default) or generator.broken_limit(default):
        raise TuneError(f"its default, {default}, breaks a limit: {reason}.")


# Maps a folder to its counterpart at the base of a comparison.
Relocate = Callable[[Path], Path]

_INCLUDE = re.compile(rb'^(?:\xef\xbb\xbf)?[ \t]*#[ \t]*include[ \t]*"([^"\0\n]+)"', re.MULTILINE)


@dataclass(frozen=True)
class UserHeaders:
    """The header files of user-defined generators."""

    # For each generator: the folder that contains all its files, and its header's path in that.
    headers: Mapping[str, tuple[Path, str]]

    @classmethod
    def of(cls, generators: Iterable[Generator]) -> "UserHeaders":
        """Find the headers of those generators that bring their own."""
        headers = {}
        for generator in generators:
            header = generator.code and generator.code.header
            file = generator.declared_in
            if file and isinstance(header, Path):
                folders = [path.parent for path in (file, *_read_with_includes(header))]
                root = Path(os.path.commonpath(folders))
                name = header.relative_to(root).as_posix()
                headers[generator.name] = (root, name)
                if re.search(r'["\\\n\r]', name):
                    raise TuneError(
                        f"{file}: the header {name!r} has a quote, a backslash or a line break in "
                        "its name, so no #include can name it. Rename it."
                    )
        return cls(headers)

    @property
    def home(self) -> Path | None:
        """Return the last declared generator's folder: conftest.py loads after plugins."""
        return next((root for root, _ in reversed(list(self.headers.values()))), None)

    def moved(self, old: Path, new: Path, relocate: Relocate | None) -> "UserHeaders":
        """Return these files with folders inside `old` moved to `new`, and others relocated."""

        def move(root: Path) -> Path:
            if root.is_relative_to(old.resolve()):
                return new / root.relative_to(old.resolve())
            return relocate(root) if relocate else root

        return UserHeaders(
            {name: (move(root), file) for name, (root, file) in self.headers.items()}
        )

    def include(self, generator: Generator, folder: str) -> str:
        """Return a generator's #include line. The subject's own headers are in `folder`."""
        assert generator.code
        if generator.name in self.headers:
            return f'#include "own_{generator.name}/{self.headers[generator.name][1]}"'
        return f'#include "{folder}/{generator.code.header}"'

    @cached_property
    def snapshot(self) -> Snapshot:
        """Return the contents of the files, in one folder `own_<generator>` for each generator."""
        files = {}
        for name, (root, header) in self.headers.items():
            for path, content in _read_with_includes(root / header).items():
                if path.is_relative_to(root):
                    files[os.path.normpath(f"own_{name}/{path.relative_to(root)}")] = content
        origins = {f"own_{name}": root for name, (root, _) in self.headers.items()}
        return Snapshot(files, includes=(), origins=origins)


def check_headers(generators: Iterable[Generator], snapshot: Snapshot, folder: str) -> None:
    """Refuse a header that is neither the user's own nor in `folder` of the snapshot."""
    for generator in generators:
        header = generator.code and generator.code.header
        file = generator.declared_in
        if file and isinstance(header, str) and f"{folder}/{header}" not in snapshot.files:
            raise TuneError(
                f"{file}: the generator {generator.name!r}: its header {header[:200]} is neither "
                f"in {file.parent} nor in {snapshot.original(folder)}."
            )


def _read_with_includes(header: Path) -> dict[Path, bytes]:
    """Read a header and all files that it includes by relative paths.

    Missing files are skipped, because the compiler will report them.
    """
    files: dict[Path, bytes] = {}
    waiting = [header]
    while waiting:
        path = waiting.pop()
        if path in files or not path.is_file():
            continue
        try:
            files[path] = path.read_bytes()
        except OSError as error:
            raise TuneError(f"cannot read {path}: {error.strerror}") from error
        names = [os.fsdecode(name) for name in _INCLUDE.findall(files[path])]
        relative = [name for name in names if not name.startswith("/")]
        waiting += [Path(os.path.normpath(path.parent / name)) for name in relative]
    return files
