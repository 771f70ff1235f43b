"""Checks of the lookup tables that the C API creates for discrete distributions."""

import ctypes
from collections.abc import Iterator, Sequence

import numpy as np
from scipy import special

from ..device.driver import Driver
from ..device.rocrand import Table
from ..model.result import Check
from ..model.workload import Case
from .calls import BYTES
from .expectation import Floats
from .session import Session
from .verdicts import exact

# An uneven discrete distribution: the weight of each value, and the value that the first one has.
WEIGHTS = (3.0, 0.0, 0.25, 8.0, 1.0, 1.0, 0.0, 0.01, 5.5)
FIRST_VALUE = 7

# A table is created either from weights or from a Poisson distribution's lambda.
TableSource = Sequence[float] | float

_DOUBLES, _WORDS = Case("double", "uniform"), Case("uint32", "uniform")


def poisson_probabilities(mean: float, first: int, count: int) -> Floats:
    """Return the Poisson probabilities of `count` consecutive values."""
    values = np.arange(first, first + count)
    return np.asarray(np.exp(values * np.log(mean) - special.gammaln(values + 1) - mean))


def read_table(driver: Driver, address: int) -> tuple[int, dict[str, Floats]]:
    """Return a table's first value, and the probabilities that each of its two forms implies."""
    table = Table.from_buffer_copy(driver.copy_back(address, BYTES, ctypes.sizeof(Table)).tobytes())
    size = table.size
    cdf = driver.copy_back(table.cdf, _DOUBLES, size).astype(float)
    # In an alias table, each column gives its own value with some probability, or else its alias.
    kept = driver.copy_back(table.probability, _DOUBLES, size).astype(float).clip(0, 1)
    aliases = driver.copy_back(table.alias, _WORDS, size).astype(np.int64)
    received = np.bincount(aliases.clip(0, size), 1 - kept, size + 1)[:size]
    return table.offset, {"alias table": (kept + received) / size, "CDF": np.diff(cdf, prepend=0)}


def check_tables(session: Session) -> Iterator[Check]:
    """Check that both forms of some tables give each value its probability."""
    sources: tuple[TableSource, ...] = (WEIGHTS, (2.0,), 0.5, 30.0, 4500.0)
    for source in sources:
        yield from _check_table(session, source)


def _check_table(session: Session, source: TableSource) -> Iterator[Check]:
    expected = "a table that gives each value its probability"
    with session.api.table(source, FIRST_VALUE) as address:
        first, forms = read_table(session.driver, address)
    count = len(forms["CDF"])
    if isinstance(source, Sequence):
        call = f"rocrand_create_discrete_distribution for {len(source)} weights"
        ideal = np.array(source) / sum(source)
        is_complete = (first, count) == (FIRST_VALUE, len(source))
    else:
        call = f"rocrand_create_poisson_distribution({source:g})"
        ideal = poisson_probabilities(source, first, count)
        is_complete = ideal.sum() > 1 - 1e-9
    if not is_complete:
        yield exact("table", 1, f"{call} holds {count} values, starting at {first}", expected)
        return
    for form, probabilities in forms.items():
        wrong_indices = np.flatnonzero(~(np.abs(probabilities - ideal) < 1e-9))
        index = int(wrong_indices[0]) if wrong_indices.size else 0
        seen = (
            f"the {form} from {call} gives the value {first + index} the probability "
            f"{probabilities[index]:.9g}, not {ideal[index]:.9g}"
        )
        yield exact("table", wrong_indices.size, seen, expected)
