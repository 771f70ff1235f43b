"""The names and numbers in a file that end up in headers and paths. Both formats share them."""

from collections.abc import Mapping, Sequence
from typing import Any

from ..model.arch import parse_arch
from ..model.config import MAX_VALUE, check_parameter_name
from ..model.errors import TuneError, excerpt, suggestion
from ..model.generator import Generator, Registry
from .document import Document, Key

MAX_VALUES = 64  # in a config, and so in a header; rocRAND has two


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
