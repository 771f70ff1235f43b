"""What applications depend on besides values: the layout of a state, and a generator's memory."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from .formatting import count

# A generator may hold this many times the base's memory.
MEMORY_FACTOR = 2
_WORD_BYTES = 4


@dataclass(frozen=True, kw_only=True)
class StateLayout:
    """How a state type of the device API uses its bytes. Each word has 32 bits.

    The type's members are private, so the layout is observed: a state is constructed in memory that
    is filled with a pattern, and is then used.
    """

    name: str
    size: int
    alignment: int
    initial_words: list[int | None]  # A word that the constructor does not set is None.
    written_words: dict[str, list[int]]  # These are the indices that each function changes.
    first_values: list[int]


@dataclass(frozen=True, kw_only=True)
class Footprint:
    """The layout and the memory of one build. Each is missing if the build does not show it."""

    layout: StateLayout | None = None
    held_bytes: dict[str, int] = field(default_factory=dict)  # The key is the kind of generator.


def breaking_changes(base: Footprint, change: Footprint) -> list[str]:
    """Return a clause for a changed layout, and one for a generator that holds far more memory."""
    findings = [
        _layout_changes(base.layout, change.layout) if base.layout and change.layout else iter(()),
        _memory_growth(base.held_bytes, change.held_bytes),
    ]
    return [first for clauses in findings if (first := next(clauses, None))]


def _layout_changes(base: StateLayout, change: StateLayout) -> Iterator[str]:
    name = change.name
    if base.size != change.size:
        yield f"{name} has {base.size} bytes in the base and {change.size} in the change"
        return
    if base.alignment != change.alignment:
        yield (
            f"{name} is aligned to {count(base.alignment, 'byte')} in the base and to "
            f"{change.alignment} in the change"
        )
    for index, (old, new) in enumerate(zip(base.initial_words, change.initial_words, strict=True)):
        if old is None or old == new:
            continue
        word = f"the word at byte {index * _WORD_BYTES}"
        if old and old in change.initial_words:
            new_offset = change.initial_words.index(old) * _WORD_BYTES
            yield f"{name} has another layout: {word} has moved to byte {new_offset}"
        elif new is None:
            yield f"{name} has another layout: its constructor no longer sets {word}"
        elif base.first_values == change.first_values:  # Otherwise the output itself differs.
            yield f"{name} has another layout: {word} is {new:#x} in place of {old:#x}"
    for function, old_indices in base.written_words.items():
        if moved := set(old_indices) ^ set(change.written_words[function]):
            offset = min(moved) * _WORD_BYTES
            yield f"{name} has another layout: {function} writes elsewhere, from byte {offset}"


def _memory_growth(base: dict[str, int], change: dict[str, int]) -> Iterator[str]:
    for kind, new in change.items():
        if kind in base and new > MEMORY_FACTOR * base[kind]:
            yield (
                f"a {kind} generator holds {_amount(new)} of memory in the change and "
                f"{_amount(base[kind])} in the base, which is over {MEMORY_FACTOR} times as much"
            )


def _amount(size: int) -> str:
    return f"{size / 2**20:,.1f} MiB" if size >= 2**20 else f"{size:,} bytes"
