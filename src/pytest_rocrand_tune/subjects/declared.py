"""A user's own generators: refusing a wrong declaration, and the headers that they bring along."""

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

# A generator's name is also a marker, and a word in -k and -m.
_TAKEN = {
    *(*TYPES, *DISTRIBUTIONS, "and", "or", "not"),
    *("benchmark", "filterwarnings", "parametrize", "skip", "skipif", "usefixtures", "xfail"),
    *("timeout", "xdist_group"),
}
_CPP_TYPE = re.compile(r"(::)?[A-Za-z_][\w:<>, ]*", re.ASCII)


def checked(found: object, file: Path) -> Generator:
    """With its file noted, and its header as an absolute Path if that is the user's own."""
    if not isinstance(found, Generator):
        raise TuneError(f"{excerpt(repr(found), 80)} is not a pytest_rocrand_tune.api.Generator.")
    try:
        generator = replace(
            found,
            aliases=_tuple_of(str, found.aliases, "aliases"),
            cases=tuple(sorted(_tuple_of(Case, found.cases, "cases"), key=_place)),
            limits=_tuple_of(Limit, found.limits, "limits"),
            code=_located(found.code, file),
            declared_in=file,
        )
        _check_names(generator)
        _check_cases(generator)
        _check_default(generator)
    except (TuneError, TypeError) as error:
        raise TuneError(f"the generator {excerpt(repr(found.name), 60)}: {error}") from error
    return generator


def check_clashes(generators: Iterable[Generator]) -> None:
    """A name belongs to one file, which may use it once for rocRAND and once without it."""
    owners: dict[str, list[Generator]] = {}
    for new in generators:
        for name in dict.fromkeys((new.name, *new.aliases)):
            for old in owners.setdefault(name, []):
                is_alike = isinstance(old.code, Template) == isinstance(new.code, Template)
                if is_alike or old.declared_in != new.declared_in:
                    raise TuneError(
                        f"{new.declared_in}: the name {name} is taken by a generator of "
                        f"{old.declared_in or 'pytest-rocrand-tune'}."
                    )
            owners[name].append(new)


def _tuple_of(kind: type[T], values: object, field: str) -> tuple[T, ...]:
    if not isinstance(values, (tuple, list)) or not all(isinstance(x, kind) for x in values):
        raise TuneError(f"`{field}` must be a list or a tuple of {kind.__name__}.")
    return tuple(dict.fromkeys(values))


def _place(case: Case) -> int:
    if case not in CASES:
        known = ", ".join(x.name for x in CASES)
        raise TuneError(f"there is no case {excerpt(case.name, 60)}. Choose from {known}.")
    return CASES.index(case)


def _located(code: object, file: Path) -> Code:
    if not isinstance(code, Code):
        raise TuneError("`code` must be an Engine, a Class or a Template.")
    names = [code.name, *([code.shapes] if isinstance(code, Template) else [])]
    if wrong := [name for name in names if not _CPP_TYPE.fullmatch(name)]:
        raise TuneError(f"{excerpt(repr(wrong[0]), 80)} is not the name of a C++ type.")
    if isinstance(code, Template) and not (
        type(code.counter_words) is int and type(code.takes_offset) is bool
    ):
        raise TuneError("`counter_words` must be an int, and `takes_offset` a bool.")
    own = file.parent / code.header
    return replace(code, header=own.resolve() if own.is_file() else str(code.header))


def _check_names(generator: Generator) -> None:
    for name in (generator.name, *generator.aliases):
        if not NAME.fullmatch(name):
            raise TuneError(
                "a name has up to 40 small letters, digits and underscores, and starts with a "
                f"letter. {excerpt(repr(name), 60)} does not."
            )
        if name in _TAKEN:
            raise TuneError(f"the name {name} already has a meaning in `pytest -m`.")


def _check_cases(generator: Generator) -> None:
    if generator.word_bits not in (32, 64):
        raise TuneError("`word_bits` must be 32 or 64.")
    if generator.word_bits == 32 and any(case.type == "uint64" for case in generator.cases):
        raise TuneError("the case uint64-uniform needs `word_bits=64`.")


def _check_default(generator: Generator) -> None:
    default = generator.default
    is_plain = isinstance(default, Config) and not default.parameters
    if not is_plain or not all(type(x) is int and x > 0 for x in default.as_dict().values()):
        raise TuneError("`default` must be a Config of threads and blocks, both above zero.")
    if not all(limit.threads_multiple_of > 0 for limit in generator.limits):
        raise TuneError("`threads_multiple_of` must be above zero.")
    if reason := why_no_gpu_launches(default) or generator.broken_limit(default):
        raise TuneError(f"its default, {default}, breaks a limit: {reason}.")


# Gives a folder as it is at the base of a comparison.
Relocate = Callable[[Path], Path]

_INCLUDE = re.compile(rb'^(?:\xef\xbb\xbf)?[ \t]*#[ \t]*include[ \t]*"([^"\0\n]+)"', re.MULTILINE)


@dataclass(frozen=True)
class OwnFiles:
    headers: Mapping[str, tuple[Path, str]]  # by generator: a folder with all of them, and a name

    @classmethod
    def of(cls, generators: Iterable[Generator]) -> "OwnFiles":
        headers = {}
        for generator in generators:
            header, file = generator.code and generator.code.header, generator.declared_in
            if file and isinstance(header, Path):
                folders = [path.parent for path in (file, *_read_from(header))]
                root = Path(os.path.commonpath(folders))
                headers[generator.name] = root, (name := header.relative_to(root).as_posix())
                if re.search(r'["\\\n\r]', name):
                    raise TuneError(f"{file}: no #include can name the header {name!r}.")
        return cls(headers)

    @property
    def home(self) -> Path | None:
        """That of the last declaration, since pytest loads a conftest.py after the plugins."""
        return next((root for root, _ in reversed(list(self.headers.values()))), None)

    def moved(self, old: Path, new: Path, relocate: Relocate | None) -> "OwnFiles":
        """What is inside `old` is taken from `new`."""

        def move(root: Path) -> Path:
            if root.is_relative_to(old.resolve()):
                return new / root.relative_to(old.resolve())
            return relocate(root) if relocate else root

        return OwnFiles({name: (move(root), file) for name, (root, file) in self.headers.items()})

    def include(self, generator: Generator, folder: str) -> str:
        """`folder` has the subject's own headers."""
        assert generator.code
        if generator.name in self.headers:
            return f'#include "own_{generator.name}/{self.headers[generator.name][1]}"'
        return f'#include "{folder}/{generator.code.header}"'

    @cached_property
    def snapshot(self) -> Snapshot:
        files = {
            os.path.normpath(f"own_{name}/{path.relative_to(root)}"): content
            for name, (root, header) in self.headers.items()
            for path, content in _read_from(root / header).items()
            if path.is_relative_to(root)
        }
        origins = {f"own_{name}": root for name, (root, _) in self.headers.items()}
        return Snapshot(files, includes=(), origins=origins)


def check_headers(generators: Iterable[Generator], snapshot: Snapshot, folder: str) -> None:
    """That each header which is not a user's own is in this folder of the snapshot."""
    for generator in generators:
        header, file = generator.code and generator.code.header, generator.declared_in
        if file and isinstance(header, str) and f"{folder}/{header}" not in snapshot.files:
            raise TuneError(
                f"{file}: the generator {generator.name!r}: its header {header[:200]} is neither "
                f"in {file.parent} nor in {snapshot.original(folder)}."
            )


def _read_from(header: Path) -> dict[Path, bytes]:
    """With the files that it includes by relative names. A build reports any that is missing."""
    files: dict[Path, bytes] = {}
    waiting = [header]
    while waiting:
        if (path := waiting.pop()) in files or not path.is_file():
            continue
        try:
            files[path] = path.read_bytes()
        except OSError as error:
            raise TuneError(f"cannot read {path}: {error.strerror}") from error
        names = [os.fsdecode(name) for name in _INCLUDE.findall(files[path])]
        waiting += [Path(os.path.normpath(path.parent / x)) for x in names if x[0] != "/"]
    return files
