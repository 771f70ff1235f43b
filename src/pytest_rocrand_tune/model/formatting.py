"""Formatting of numbers and lists for people, and escaping of text for Markdown."""

import math
import re
from collections.abc import Iterable, Mapping
from typing import Any

from .config import Config
from .result import Gain
from .score import gigabytes_per_second, slowdown

MISSING = "\N{EN DASH}"

# An underscore inside a word is not markup. Leaving it alone keeps generators' names readable.
_MARKDOWN = re.compile(r"[\\`*\[\]<>|~&$#]|(?<![^\W_])_|_(?![^\W_])|^[-+](?=[-+ ]|$)")
# GitHub makes these into mentions and links even after a backslash, but not inside a code span.
_AUTOLINK = re.compile(r"((?:@\w[\w/-]*|://|www\.|(?:#|\bGH-)\d+)+)", re.IGNORECASE)
_LIST_NUMBER = re.compile(r"^(\d+)([.)] )")
# Stored results have either label.
_KNOWN_ISSUE_LABEL = re.compile("known (?:issue|finding): ")


def one_line(value: object) -> str:
    """Remove line breaks, which break a table, and control characters, which SVG forbids."""
    joined = " ".join(str(value).split())
    return "".join(character for character in joined if character.isprintable())


def markdown(value: object) -> str:
    """Return the value as one line of Markdown that renders as plain text."""
    parts = _AUTOLINK.split(one_line(value))
    escaped = "".join(
        f"`{part}`" if index % 2 else _MARKDOWN.sub(r"\\\g<0>", part)
        for index, part in enumerate(parts)
    )
    return _LIST_NUMBER.sub(r"\1\\\2", escaped)


def count(number: int, noun: str) -> str:
    """Return a number with its noun, such as "1 case" or "2 cases"."""
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"


def span(values: Iterable[Any]) -> str:
    """Return "lowest to highest", a single value if all are equal, or "" if there are none."""
    ordered = [str(value) for value in sorted(set(values))]
    return f"{ordered[0]} to {ordered[-1]}" if len(ordered) > 1 else "".join(ordered)


def known_issue(message: str) -> str:
    """Return the description of a known issue, without the label in front of it."""
    return _KNOWN_ISSUE_LABEL.split(message)[-1]


def config(values: Mapping[str, Any] | None) -> str:
    """Format a config's values, or an entry of a result, as in "256 × 512"."""
    return str(Config.from_dict(values)).replace(" x ", " × ", 1) if values else MISSING


def speed(score: float | None) -> str:
    """Format a score in GB/s, with at least three digits."""
    if not score:
        return MISSING
    value = gigabytes_per_second(score)
    return f"{value:.0f}" if value >= 100 else f"{value:#.3g}"


def percent(ratio: float) -> float:
    """Return how much longer the slower side takes. It is negative if the new side is slower."""
    if ratio <= 0:  # The lower end of a very wide interval can be negative.
        return -math.inf
    return 100 * (ratio - 1 if ratio >= 1 else -slowdown(ratio))


def change(ratio: float | None) -> str:
    """Format a ratio of speeds as in "+20.0%" or "33.2% slower"."""
    if ratio is None:
        return MISSING
    value = round(percent(ratio), 1)
    return f"{-value:.1f}% slower" if value < 0 else f"+{abs(value):.1f}%"


def gain(value: Gain | None) -> str:
    return change(value["ratio"] if value else None)


def interval(value: Gain | None) -> str:
    if not value or not value["confidence"]:
        return MISSING
    return f"{change(value['low'])} to {change(value['high'])}"


def case_change(worst_case: tuple[str, float] | None) -> str:
    """Format the slowdown of the worst case, which is given as its name and its ratio."""
    if not worst_case:
        return MISSING
    name, ratio = worst_case
    return f"{change(ratio)}: {name}" if round(percent(ratio), 1) < 0 else "none slower"


def distinct(values: Iterable[object]) -> str:
    """Join the distinct values that are not empty, in the order of their first appearance."""
    return "; ".join(dict.fromkeys(str(value) for value in values if value not in (None, "")))


class Sentences(list[str]):
    """A list of sentences that merges those which differ only in their subject.

    A remark that applies to eleven generators then takes one line, not eleven.
    """

    def __init__(self) -> None:
        # The text around a subject maps to the sentence's index and its subjects so far.
        self._added: dict[tuple[str, str], tuple[int, list[str]]] = {}

    def add(self, before: str, subject: str = "", after: str = "") -> None:
        """Add the sentence `before + subject + after`, or add the subject to an equal sentence."""
        index, subjects = self._added.setdefault((before, after), (len(self), []))
        if subject not in subjects:
            subjects.append(subject)
            self[index : index + 1] = [f"{before}{', '.join(subjects)}{after}"]
