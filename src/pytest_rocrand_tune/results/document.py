"""Parses JSON within limits, and checks the names and numbers that reach headers and paths.

Results files and Kernel Tuner caches both use these functions. Errors name the file and the key.
"""

import gzip
import io
import json
import zlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..model.arch import parse_arch
from ..model.config import MAX_VALUE, check_parameter_name
from ..model.errors import TuneError, excerpt, read_bounded, suggestion
from ..model.generator import Generator, Registry

MAX_BYTES = 32 * 2**20  # a default run writes about 0.3 MiB a generator
MAX_DEPTH = 32  # results nest 6 deep
MAX_CONFIGS = 100_000  # the default space has about 150
MAX_VALUES = 64  # in a config, and so in a header; rocRAND has two
TOO_DEEP = f"values nest deeper than the limit of {MAX_DEPTH}."

Key = str | int


class WithRepeatedKey(dict[str, Any]):
    """A JSON object in which `key` appears twice. As in any JSON reader, the last value wins."""

    key: str


class NotJson(TuneError):
    """The error for a file that could be decoded into `text`, but not parsed."""

    def __init__(self, path: Path, error: json.JSONDecodeError) -> None:
        near = excerpt(error.doc[error.pos : error.pos + 20]).strip()
        where = f"near {near!r}" if near else "at the end of the file"
        super().__init__(f"{path}:{error.lineno}: not valid JSON {where}: {error.msg}.")
        self.text = error.doc


@dataclass(frozen=True)
class Document:
    """The parsed content of a JSON file, with its path for error messages."""

    path: Path
    data: Any

    def error(self, keys: Iterable[Key], message: str) -> TuneError:
        """Return an error that names the file and the value that `keys` lead to."""
        name = "".join(
            f"[{key}]" if isinstance(key, int) else f".{excerpt(key, 80)}" for key in keys
        )
        where = f"{self.path}: {name.lstrip('.')}" if name else self.path
        return TuneError(f"{where}: {message}")


def read_document(path: Path) -> Document:
    """Read and parse a JSON file, which may be compressed with gzip."""
    content = read_bounded(path, MAX_BYTES)
    return parse(path, _unpack(path, content) if path.suffix.lower() == ".gz" else content)


def _unpack(path: Path, packed: bytes) -> bytes:
    """Decompress gzip data, and stop as soon as it exceeds the size limit."""
    try:
        content = gzip.GzipFile(fileobj=io.BytesIO(packed)).read(MAX_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise TuneError(f"{path} cannot be unpacked: {error}.") from error
    if len(content) > MAX_BYTES:
        raise TuneError(f"{path} unpacks to more than the limit of {MAX_BYTES // 2**20} MiB.")
    return content


def parse(path: Path, content: bytes | str) -> Document:
    """Parse the content of `path`, and turn every kind of failure into a TuneError."""
    try:
        # msgspec's parser would refuse Kernel Tuner's NaN, and the UTF-16 that editors write.
        return Document(
            path, json.loads(content, parse_float=_parse_number, object_pairs_hook=_parse_object)
        )
    except UnicodeDecodeError as error:
        raise TuneError(
            f"{path} cannot be decoded: byte {error.start} is not valid {error.encoding.upper()}. "
            "Save the file as UTF-8."
        ) from error
    except json.JSONDecodeError as error:
        if not error.doc.strip():
            raise TuneError(f"{path}: the file is empty.") from error
        raise NotJson(path, error) from error
    except RecursionError as error:
        raise TuneError(f"{path}: {TOO_DEEP}") from error
    except ValueError as error:
        raise TuneError(f"{path}: a number has too many digits.") from error


def _parse_number(digits: str) -> int | float:
    """Parse a number, as an int if it is whole, since some tools save 256 as 256.0."""
    value = float(digits)
    return int(value) if value.is_integer() and abs(value) < 2**53 else value


def _parse_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Build a JSON object, and mark it if a key appears twice."""
    values = dict(pairs)
    if len(values) == len(pairs):
        return values
    repeats = WithRepeatedKey(values)
    # Up to the first repeat, the keys are those of `values` in the same order.
    order = [*values, None]
    repeats.key = next(key for (key, _), first in zip(pairs, order, strict=False) if key != first)
    return repeats


def generator_at(document: Document, key: str, name: object, generators: Registry) -> Generator:
    """Return the generator called `name`, or raise an error that points to `key`."""
    text = excerpt(str(name).strip(), 60)
    if generator := generators.find(text):
        return generator
    raise document.error([key], f"{text!r} is not a generator. {suggestion(text, generators)}")


def arch_at(document: Document, key: str, name: object) -> str:
    """Return the architecture called `name`, or raise an error that points to `key`."""
    try:
        return parse_arch(str(name))
    except TuneError as error:
        raise document.error([key], str(error)) from error


def check_values(document: Document, keys: Sequence[Key], values: Mapping[str, Any]) -> None:
    """Refuse a config whose names are not identifiers or whose values are not `unsigned int`."""
    if len(values) > MAX_VALUES:
        raise document.error(keys, f"more than the limit of {MAX_VALUES} values in one config.")
    for name in ("threads", "blocks"):
        if name not in values:
            raise document.error(keys, f"{name} is missing.")
    for name, value in values.items():
        is_launch_size = name in ("threads", "blocks")
        minimum = 1 if is_launch_size else 0
        try:
            if not is_launch_size:
                check_parameter_name(name)
            if type(value) is not int or not minimum <= value <= MAX_VALUE:
                raise TuneError(
                    f"{name} is {excerpt(repr(value), 40)}, "
                    f"not a whole number from {minimum} to {MAX_VALUE}."
                )
        except TuneError as error:
            raise document.error(keys, str(error)) from error
    if len({name.lower() for name in values}) < len(values):
        raise document.error(keys, "two parameters differ only in letter case.")
