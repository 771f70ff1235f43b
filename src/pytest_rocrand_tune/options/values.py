"""Parsers for the values of options. Each raises TuneError with what is wrong."""

import math
import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from ..model.config import MAX_VALUE, check_parameter_name
from ..model.errors import TuneError, suggestion
from ..model.workload import CASES, DISTRIBUTIONS, TYPES

_MAX_LIST = 1000
_MAX_BLOCKS = 2**24
_SIZES = range(64, 2**36 + 1)
_UNITS = {"": 1, "k": 2**10, "m": 2**20, "g": 2**30}


class Blocks(NamedTuple):
    number: int
    per_compute_unit: bool

    def on(self, compute_units: int) -> int:
        return self.number * (compute_units if self.per_compute_unit else 1)

    def __str__(self) -> str:
        return f"{self.number}{'cu' if self.per_compute_unit else ''}"


def integer(least: int, most: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not re.fullmatch(r"\s*[+-]?[0-9]{1,20}\s*", text):
            raise TuneError(f"{text[:40]!r} is not a whole number.")
        if not least <= int(text) <= most:
            raise TuneError(f"it must be from {least} to {most}, not {int(text)}.")
        return int(text)

    return parse


def number(least: float, unit: str = "") -> Callable[[str], float]:
    def parse(text: str) -> float:
        try:
            value = float(text.strip().removesuffix(unit))
        except ValueError:
            raise TuneError(f"{text[:40]!r} is not a number.") from None
        if not least <= value < math.inf:
            raise TuneError(f"it must be a finite number of at least {least:g}, not {value:g}.")
        return value

    return parse


def one_of(*choices: str) -> Callable[[str], str]:
    def parse(text: str) -> str:
        if (word := text.strip().lower()) not in choices:
            raise TuneError(f"there is no {text[:40]!r}. {suggestion(word, choices)}")
        return word

    return parse


def not_empty(text: str) -> str:
    if not text.strip():
        raise TuneError("the value is empty.")
    return text


def path(text: str) -> Path:
    if not text.strip():
        raise TuneError("the path is empty.")
    try:
        return Path(text).expanduser()  # the shell leaves a ~ after = alone
    except RuntimeError:
        return Path(text)


def size(text: str) -> int:
    """Bytes. K, M and G are binary, as are KiB, MiB and GiB; kB, MB and GB are decimal."""
    match = re.fullmatch(r"\s*([0-9]{1,15}(?:\.[0-9]+)?)\s*([kmg]?)(i?b?)\s*", text.lower())
    if not match:
        raise TuneError(f"{text[:40]!r} is not a size. Write it like 128MiB or 134217728.")
    digits, prefix, ending = match.groups()
    unit = 1000 ** list(_UNITS).index(prefix) if ending == "b" else _UNITS[prefix]
    if (count := int(float(digits) * unit)) not in _SIZES:
        raise TuneError(f"the size must be from {_SIZES.start} bytes to 64 GiB, not {count} bytes.")
    return count


def _items(text: str) -> list[str]:
    items = re.findall(r"[^,\s]+", text)
    if not 0 < len(items) <= _MAX_LIST:
        raise TuneError(f"give from 1 to {_MAX_LIST} values, separated by commas.")
    return items


def sizes(text: str) -> tuple[int, ...]:
    return tuple(sorted(set(map(size, _items(re.sub(r"(?<=[0-9])\s+(?=[A-Za-z])", "", text))))))


def weight(text: str) -> tuple[str | int, float]:
    """A size comes back as its bytes."""
    name, equals, value = (part.strip() for part in text.lower().partition("="))
    if not equals:
        raise TuneError(f"{text[:40]!r} has no weight. Write it like float=2 or 1MiB=0.")
    if (amount := number(0)(value)) and not 1e-9 <= amount <= 1e9:
        raise TuneError(f"a weight must be 0, or from 1e-9 to 1e9, not {amount:g}.")
    if name[:1].isdigit():
        return size(name), amount
    known = [*TYPES, *DISTRIBUTIONS, *(case.name for case in CASES)]
    if name not in known:
        raise TuneError(
            f"{name[:40]!r} is not a type, a distribution, a case or a size. "
            f"{suggestion(name, known)}"
        )
    return name, amount


def names(text: str) -> tuple[str, ...]:
    return tuple(_items(text.lower()))


def poisson_lambda(text: str) -> float:
    if not 0 < (value := number(0)(text)) <= 1e9:
        raise TuneError(f"it must be above 0 and at most 1e9, not {value:g}.")
    return value


def threads(text: str) -> tuple[int, ...]:
    return tuple(sorted(set(map(integer(1, 2**16), _items(text)))))


def blocks(text: str) -> tuple[Blocks, ...]:
    parse = integer(1, _MAX_BLOCKS)
    items = _items(re.sub(r"\s+cu", "cu", text.lower()))
    return tuple(sorted({Blocks(parse(x.removesuffix("cu")), x.endswith("cu")) for x in items}))


def parameter(text: str) -> tuple[str, tuple[int, ...]]:
    """The values keep their order, since the first can serve as the default."""
    name, equals, values = text.partition("=")
    if not equals:
        raise TuneError(f"{text[:40]!r} has no values. Write it like NAME=1,2,4.")
    numbers = map(integer(0, MAX_VALUE), _items(values))
    return check_parameter_name(name.strip()), tuple(dict.fromkeys(numbers))
