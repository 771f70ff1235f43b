"""The values that a folder of headers gives today."""

from pathlib import Path

from ....model.config import MAX_VALUE, Config
from ....model.generator import Generator
from ....model.text import Text
from ..layout import enum_name, header_name
from .cursor import Cursor, product
from .selector import find_namespace, parse_selector
from .source import read_source


def read_incumbent(folder: Path, generator: Generator, arch: str) -> dict[str, int]:
    """The header's values for `arch` by lower-case name, less those that fall to `default:`."""
    path = folder / header_name(generator)
    if not path.exists():
        return {}
    selector = parse_selector(read_source(path), generator)
    cases = {name: selector.case(name, arch) for name in selector.functions}
    # A label stacked on `default: return 128;` does name a number for its architecture.
    return {n.lower(): case.value for n, case in cases.items() if case and case.value is not None}


def read_default(defaults: Text, generator: Generator) -> Config | None:
    """The generator's config in `config_defaults.hpp`, if that has one for it."""
    cursor = Cursor(defaults)
    if (
        find_namespace(cursor, "struct", "generator_config_defaults", "<", enum_name(generator))
        is None
    ):
        return None
    while cursor.peek() not in ("{", ""):
        cursor.take()
    start = cursor.index
    cursor.bracketed("{")
    end = cursor.index
    return Config(_member(cursor, start, end, "threads"), _member(cursor, start, end, "blocks"))


def _member(cursor: Cursor, start: int, end: int, name: str) -> int:
    cursor.index = start
    while cursor.index < end and not (cursor.accept(name, "=") or cursor.accept(name, "{")):
        cursor.take()
    first = cursor.index
    while cursor.index < end and cursor.peek() not in (";", ",", "}"):
        cursor.take()
    tokens, brace = cursor.tokens[first : cursor.index], cursor.tokens[start]
    value = product(tokens)
    if not value or value > MAX_VALUE or tokens[0].branch != brace.branch:
        raise cursor.text.error(
            (tokens or [brace])[0].start, f"the default for {name} is not one plain number."
        )
    return value
