"""How figures are worded, and how foreign text is kept from becoming markup."""

import math
import re
from collections.abc import Iterable, Mapping
from typing import Any

from .config import Config
from .result import Gain
from .score import gigabytes_per_second, slowdown

MISSING = "\N{EN DASH}"

# An underscore inside a word is no markup, and generators' names stay readable without escapes.
_MARKDOWN = re.compile(r"[\\`*\[\]<>|~&$#]|(?<![^\W_])_|_(?![^\W_])|^[-+](?=[-+ ]|$)")
_LIST_NUMBER = re.compile(r"^(\d+)([.)] )")


def one_line(value: object) -> str:
    """Without line breaks and control characters, which break a table and are invalid in SVG."""
    return "".join(c for c in " ".join(str(value).split()) if c.isprintable())


def markdown(value: object) -> str:
    return _LIST_NUMBER.sub(r"\1\\\2", _MARKDOWN.sub(r"\\\g<0>", one_line(value)))


def config(values: Mapping[str, Any] | None) -> str:
    """`256 × 512`, from a config's values or from an entry."""
    return str(Config.from_dict(values)).replace(" x ", " × ", 1) if values else MISSING


def speed(score: float | None) -> str:
    """GB/s, to three digits or more."""
    if not score:
        return MISSING
    value = gigabytes_per_second(score)
    return f"{value:.0f}" if value >= 100 else f"{value:#.3g}"


def percent(ratio: float) -> float:
    """How much longer the slower of the two takes: negative if that is the new one."""
    if ratio <= 0:  # the lower end of a very wide interval
        return -math.inf
    return 100 * (ratio - 1 if ratio >= 1 else -slowdown(ratio))


def change(ratio: float | None) -> str:
    """A ratio of speeds as `+20.0%` or `33.2% slower`."""
    if ratio is None:
        return MISSING
    value = round(percent(ratio), 1)
    return f"{-value:.1f}% slower" if value < 0 else f"+{abs(value):.1f}%"


def gain(value: Gain | None) -> str:
    return change(value["ratio"] if value else None)


def interval(value: Gain | None) -> str:
    return f"{change(value['low'])} to {change(value['high'])}" if value else MISSING


def case_change(case: tuple[str, float] | None) -> str:
    """How much longer the worst case takes."""
    if not case:
        return MISSING
    name, ratio = case
    return f"{change(ratio)}: {name}" if round(percent(ratio), 1) < 0 else "none slower"


def distinct(values: Iterable[object]) -> str:
    """The different values that are not empty, in the order of their first appearance."""
    return "; ".join(dict.fromkeys(str(value) for value in values if value not in (None, "")))


class Sentences(list[str]):
    """A list of sentences, in which one thing said of eleven generators takes one line."""

    def __init__(self) -> None:
        self._added: dict[tuple[str, str], tuple[int, list[str]]] = {}

    def add(self, before: str, subject: str = "", after: str = "") -> None:
        """Sentences that differ only in their subject become one, with the subjects listed."""
        index, subjects = self._added.setdefault((before, after), (len(self), []))
        if subject not in subjects:
            subjects.append(subject)
            self[index : index + 1] = [f"{before}{', '.join(subjects)}{after}"]
