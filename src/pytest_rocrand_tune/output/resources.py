"""What the compiler reported under --compile-only: a table, and a file with every variant."""

import csv
import io
from collections.abc import Iterator, Sequence
from pathlib import Path

from ..files import write_atomically
from ..model.result import KernelResources
from ..modes.outcome import Outcome

_FIGURES = [name for name in KernelResources.__annotations__ if name != "variant"]
_SHOWN = ("registers", "spilled_bytes", "shared_bytes", "occupancy")


def resource_rows(outcomes: Sequence[Outcome]) -> list[list[str]]:
    """A heading, and the range of each figure over a generator's variants. Empty on the CPU."""
    rows = [
        [generator, target, str(len(found)), *(_range(found, name) for name in _SHOWN)]
        for generator, target, found in _each(outcomes)
    ]
    heading = ["generator", "target", "variants", *(name.replace("_", " ") for name in _SHOWN)]
    return [heading, *rows] if rows else []


def write_resources(outcomes: Sequence[Outcome], folder: Path) -> Path:
    text = io.StringIO()
    table = csv.DictWriter(text, ["generator", "target", "variant", *_FIGURES])
    table.writeheader()
    for generator, target, found in _each(outcomes):
        for x in found:
            variant = " ".join(f"{name}={value}" for name, value in x["variant"].items())
            table.writerow({**x, "generator": generator, "target": target, "variant": variant})
    write_atomically(folder / "resources.csv", text.getvalue().encode())
    return folder / "resources.csv"


def _each(outcomes: Sequence[Outcome]) -> Iterator[tuple[str, str, list[KernelResources]]]:
    for outcome in outcomes:
        for target, found in outcome.get("resources", {}).items():
            if found:
                yield outcome["generator"], target, found


def _range(found: Sequence[KernelResources], name: str) -> str:
    values = sorted({value for x in found if isinstance(value := x.get(name), int)})
    return " to ".join(map(str, dict.fromkeys(values[:1] + values[-1:]))) or "-"
