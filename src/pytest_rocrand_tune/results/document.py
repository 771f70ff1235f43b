"""A JSON file, parsed within limits, and the names and numbers in it that reach headers and paths.

Both formats share these, and their errors name the file and the key.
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
    """An object that has a key twice. The last value stands, as in any JSON reader."""

    key: str


class NotJson(TuneError):
    """A file whose `text` could be decoded, but not parsed."""

    def __init__(self, path: Path, error: json.JSONDecodeError) -> None:
        near = excerpt(error.doc[error.pos : error.pos + 20]).strip()
        where = f"near {near!r}" if near else "at the end of the file"
        super().__init__(f"{path}:{error.lineno}: not valid JSON {where}: {error.msg}.")
        self.text = error.doc


@dataclass(frozen=True)
class Document:
    path: Path
    data: Any

    def error(self, keys: Iterable[Key], message: str) -> TuneError:
        """An error at the value that `keys` lead to."""
        name = "".join(f"[{k}]" if isinstance(k, int) else f".{excerpt(k, 80)}" for k in keys)
        where = f"{self.path}: {name.lstrip('.')}" if name else self.path
        return TuneError(f"{where}: {message}")


def read_document(path: Path) -> Document:
    content = read_bounded(path, MAX_BYTES)
    return parse(path, _unpack(path, content) if path.suffix.lower() == ".gz" else content)


def _unpack(path: Path, packed: bytes) -> bytes:
    try:
        content = gzip.GzipFile(fileobj=io.BytesIO(packed)).read(MAX_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise TuneError(f"{path} cannot be unpacked: {error}.") from error
    if len(content) > MAX_BYTES:
        raise TuneError(f"{path} unpacks to more than the limit of {MAX_BYTES // 2**20} MiB.")
    return content


def parse(path: Path, content: bytes | str) -> Document:
    try:
        # Not msgspec's parser: Kernel Tuner writes NaN, and editors write UTF-16.
        return Document(path, json.loads(content, parse_float=_real, object_pairs_hook=_object))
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


def _real(digits: str) -> int | float:
    # Tools that keep every number as a float save 256 as 256.0.
    value = float(digits)
    return int(value) if value.is_integer() and abs(value) < 2**53 else value


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    values = dict(pairs)
    if len(values) == len(pairs):
        return values
    repeats = WithRepeatedKey(values)
    # Up to the first repeat, the keys are those of `values` in the same order.
    order = [*values, None]
    repeats.key = next(key for (key, _), first in zip(pairs, order, strict=False) if key != first)
    return repeats


def generator_at(document: Document, key: str, name: object, generators: Registry) -> Generator:
    text = excerpt(str(name).strip(), 60)
    if generator := generators.find(text):
        return generator
    raise document.error([key], f"{text!r} is not a generator. {suggestion(text, generators)}")


def arch_at(document: Document, key: str, name: object) -> str:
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
        least = int(name in ("threads", "blocks"))
        try:
            if not least:
                check_parameter_name(name)
            if type(value) is not int or not least <= value <= MAX_VALUE:
                raise TuneError(
                    f"{name} is {excerpt(repr(value), 40)}, "
                    f"not a whole number from {least} to {MAX_VALUE}."
                )
        except TuneError as error:
            raise document.error(keys, str(error)) from error
    if len({name.lower() for name in values}) < len(values):
        raise document.error(keys, "two parameters differ only in letter case.")
