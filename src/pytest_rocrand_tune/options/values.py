"""Parses the values of options. A parser raises TuneError, and its caller names the option."""

import math
import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from ..model.config import MAX_VALUE, check_parameter_name
from ..model.errors import TuneError, suggestion
from ..model.workload import CASES, DISTRIBUTIONS, TYPES

_MAX_LIST_LENGTH = 1000
_MAX_THREADS = 2**16
_MAX_BLOCKS = 2**24
_MIN_SIZE = 64
_MAX_SIZE = 64 * 2**30
_SIZE = re.compile(r"\s*([0-9]{1,15}(?:\.[0-9]+)?)\s*([kmg]?)(i?b?)\s*")
_EXPONENT_BY_PREFIX = {"": 0, "k": 1, "m": 2, "g": 3}


class Blocks(NamedTuple):
    """A number of blocks, either in total or for each compute unit."""

    number: int
    per_compute_unit: bool

    def on(self, compute_units: int) -> int:
        """Return the total on a device with this many compute units."""
        return self.number * compute_units if self.per_compute_unit else self.number

    def __str__(self) -> str:
        return f"{self.number}cu" if self.per_compute_unit else str(self.number)


def integer(minimum: int, maximum: int) -> Callable[[str], int]:
    """Return a parser for a whole number from `minimum` to `maximum`."""

    def parse(text: str) -> int:
        if not re.fullmatch(r"\s*[+-]?[0-9]{1,20}\s*", text):
            raise TuneError(f"{_quoted(text)} is not a whole number.")
        value = int(text)
        if not minimum <= value <= maximum:
            raise TuneError(f"it must be from {minimum} to {maximum}, not {value}.")
        return value

    return parse


def number(minimum: float, unit: str = "") -> Callable[[str], float]:
    """Return a parser for a finite number of at least `minimum`, which `unit` may follow."""

    def parse(text: str) -> float:
        try:
            value = float(text.strip().removesuffix(unit))
        except ValueError:
            raise TuneError(f"{_quoted(text)} is not a number.") from None
        if not minimum <= value < math.inf:
            raise TuneError(f"it must be a finite number of at least {minimum:g}, not {value:g}.")
        return value

    return parse


def one_of(*choices: str) -> Callable[[str], str]:
    """Return a parser for one of `choices`, in any letter case."""

    def parse(text: str) -> str:
        word = text.strip().lower()
        if word not in choices:
            raise TuneError(f"{_quoted(text)} is not a valid value. {suggestion(word, choices)}")
        return word

    return parse


def not_empty(text: str) -> str:
    """Accept any text that is not blank."""
    if not text.strip():
        raise TuneError("the value is empty.")
    return text


def path(text: str) -> Path:
    """Parse a path and expand a leading `~`, which the shell does not expand after `=`."""
    if not text.strip():
        raise TuneError("the path is empty.")
    try:
        return Path(text).expanduser()
    except RuntimeError:  # The name after `~` is not a user's.
        return Path(text)


def size(text: str) -> int:
    """Parse a size in bytes. K, M, G, KiB, MiB and GiB are binary; kB, MB and GB are decimal."""
    match = _SIZE.fullmatch(text.lower())
    if not match:
        raise TuneError(f"{_quoted(text)} is not a size. Write it like 128MiB or 134217728.")
    digits, prefix, suffix = match.groups()
    base = 1000 if suffix == "b" else 1024
    count = int(float(digits) * base ** _EXPONENT_BY_PREFIX[prefix])
    if not _MIN_SIZE <= count <= _MAX_SIZE:
        raise TuneError(f"the size must be from {_MIN_SIZE} bytes to 64 GiB, not {count} bytes.")
    return count


def sizes(text: str) -> tuple[int, ...]:
    """Parse a list of sizes, and return them sorted and without repeats."""
    # A space separates list items, except between a number and its unit.
    units_joined = re.sub(r"(?<=[0-9])\s+(?=[A-Za-z])", "", text)
    return tuple(sorted({size(item) for item in _split_list(units_joined)}))


def weight(text: str) -> tuple[str | int, float]:
    """Parse NAME=WEIGHT. If the name is a size, it is returned as a number of bytes."""
    name, equals_sign, value = (part.strip() for part in text.lower().partition("="))
    if not equals_sign:
        raise TuneError(f"{_quoted(text)} has no weight. Write it like float=2 or 1MiB=0.")
    amount = number(0)(value)
    if amount != 0 and not 1e-9 <= amount <= 1e9:
        raise TuneError(f"a weight must be 0, or from 1e-9 to 1e9, not {amount:g}.")
    if name[:1].isdigit():
        return size(name), amount
    known = [*TYPES, *DISTRIBUTIONS, *(case.name for case in CASES)]
    if name not in known:
        raise TuneError(
            f"{_quoted(name)} is not a type, a distribution, a case or a size. "
            f"{suggestion(name, known)}"
        )
    return name, amount


def names(text: str) -> tuple[str, ...]:
    """Parse a list of names, and return them in lower case."""
    return tuple(_split_list(text.lower()))


def poisson_lambda(text: str) -> float:
    """Parse the mean of a Poisson distribution."""
    value = number(0)(text)
    if not 0 < value <= 1e9:
        raise TuneError(f"it must be above 0 and at most 1e9, not {value:g}.")
    return value


def threads(text: str) -> tuple[int, ...]:
    """Parse a list of block sizes, and return them sorted and without repeats."""
    parse = integer(1, _MAX_THREADS)
    return tuple(sorted({parse(item) for item in _split_list(text)}))


def blocks(text: str) -> tuple[Blocks, ...]:
    """Parse a list of block counts such as `512,4cu`, and return them sorted without repeats."""
    parse = integer(1, _MAX_BLOCKS)
    items = _split_list(re.sub(r"\s+cu", "cu", text.lower()))
    counts = {Blocks(parse(item.removesuffix("cu")), item.endswith("cu")) for item in items}
    return tuple(sorted(counts))


def parameter(text: str) -> tuple[str, tuple[int, ...]]:
    """Parse NAME=LIST. The values keep their order, since the first can serve as the default."""
    name, equals_sign, values = text.partition("=")
    if not equals_sign:
        raise TuneError(f"{_quoted(text)} has no values. Write it like NAME=1,2,4.")
    numbers = map(integer(0, MAX_VALUE), _split_list(values))
    return check_parameter_name(name.strip()), tuple(dict.fromkeys(numbers))


def _split_list(text: str) -> list[str]:
    items = re.findall(r"[^,\s]+", text)
    if not 0 < len(items) <= _MAX_LIST_LENGTH:
        raise TuneError(f"give from 1 to {_MAX_LIST_LENGTH} values, separated by commas.")
    return items


def _quoted(text: str) -> str:
    """Quote the start of a user's text for an error message."""
    return repr(text[:40])
