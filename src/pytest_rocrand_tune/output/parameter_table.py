"""Tabulates the registers and spills of each value of a --tune-param parameter."""

from collections.abc import Iterable, Iterator, Sequence

from ..headers.selector import LAUNCH_VALUES
from ..model.formatting import span
from ..model.result import KernelResources

_HEADING = ["generator", "target", "parameter", "registers", "spilled bytes"]


def parameter_rows(builds: Iterable[tuple[str, str, Sequence[KernelResources]]]) -> list[list[str]]:
    """Return a heading and a row for each value, or nothing if no variant has a parameter.

    Each of `builds` has a generator, a target and the variants that were built for them. A row
    gives the range over the variants with that value, whose other values differ.
    """
    rows = []
    for generator, target, variants in builds:
        for name, value in sorted(set(_parameter_values(variants))):
            with_value = [usage for usage in variants if usage["variant"].get(name) == value]
            registers = span(usage["registers"] for usage in with_value)
            spills = span(usage["spilled_bytes"] for usage in with_value)
            rows.append([generator, target, f"{name}={value}", registers, spills])
    return [_HEADING, *rows] if rows else []


def _parameter_values(variants: Iterable[KernelResources]) -> Iterator[tuple[str, int]]:
    for usage in variants:
        for name, value in usage["variant"].items():
            if name not in LAUNCH_VALUES:
                yield name, value
