"""How the outputs of a base and a change differ, in words."""

import numpy as np
from numpy.typing import NDArray

from ..device.driver import FIRST_POISON, SECOND_POISON
from ..device.figures import Tally


def describe(
    base: NDArray[np.generic], change: NDArray[np.generic], different: Tally, start: int = 0
) -> str:
    """`start` is the index, in their call, of the first of these values."""
    old = _value(base[different.first], FIRST_POISON)
    new = _value(change[different.first], SECOND_POISON)
    text = (
        f"element {start + different.first} is {old} in the base and {new} in the change; "
        f"{different.total} of {len(base)} values differ"
    )
    if base.dtype.kind != "f":
        return text
    distance = int(units_in_last_place(base, change).max())
    return f"{text}, by up to {distance} unit{'s' if distance > 1 else ''} in the last place"


def units_in_last_place(one: NDArray[np.generic], other: NDArray[np.generic]) -> NDArray[np.uint64]:
    """How many steps from one number to the next lie between them. Both zeros count."""
    first, second = _ranks(one), _ranks(other)
    return np.asarray(np.maximum(first, second) - np.minimum(first, second), np.uint64)


def _ranks(reals: NDArray[np.generic]) -> NDArray[np.uint64]:
    bits = reals.view(f"u{reals.itemsize}")
    sign = bits.dtype.type(1 << (8 * reals.itemsize - 1))
    return np.where(bits & sign, ~bits, bits | sign).astype(np.uint64)


def _value(value: np.generic, poison: int) -> str:
    # A narrow value is too often the poison by chance.
    is_unwritten = value.itemsize >= 4 and set(value.tobytes()) == {poison}
    return "not written" if is_unwritten else str(value)
