"""Summarises the machine code that a comparison found, over all generators and targets."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from ..machine_code.kernels import ComparedKernel, ComparedTarget, Figures
from ..model import formatting as text
from ..run.outcome import Comparison

COLUMNS = ("instructions", "registers", "spills", "scratch", "shared memory", "occupancy")
REGRESSION = "lower occupancy, more spills or more scratch memory"


class ChangedKernel(NamedTuple):
    generator: str
    target: str
    kernel: ComparedKernel


@dataclass(frozen=True)
class CodeReview:
    """The machine-code part of a comparison's report."""

    comparisons: Mapping[str, Comparison]  # by generator
    columns = COLUMNS

    @property
    def builds(self) -> list[tuple[str, ComparedTarget]]:
        """Return the code of each generator for each target, with the generator's name."""
        return [
            (generator, code)
            for generator, comparison in self.comparisons.items()
            for code in comparison.code
        ]

    @property
    def changed(self) -> list[ChangedKernel]:
        """Return the kernels that differ, starting with those that may have become slower."""
        changed = [
            ChangedKernel(generator, code.target, kernel)
            for generator, code in self.builds
            for kernel in code.changed
        ]
        return sorted(changed, key=lambda entry: not entry.kernel.losses)

    @property
    def regression_count(self) -> int:
        return sum(1 for entry in self.changed if entry.kernel.losses)

    @property
    def summary(self) -> str:
        """Return the result for the "Machine code" row of the report."""
        total = sum(len(code.kernels) for _, code in self.builds)
        if not total:
            return "not compared"
        changed = self.changed
        if not changed:
            targets = ", ".join(sorted({code.target for _, code in self.builds}))
            return f"identical in all {total} kernels ({targets})"
        targets = ", ".join(sorted({entry.target for entry in changed}))
        summary = f"{len(changed)} of {total} kernels changed ({targets})"
        if self.regression_count:
            return f"{summary}; {self.regression_count} with {REGRESSION} than before"
        if not any(_occupancy(entry.kernel.change) for entry in changed):
            more = "more spills or scratch memory"
            return f"{summary}; none is reported to have {more}, and occupancy is unknown"
        return f"{summary}; none is reported to have {REGRESSION}"

    @property
    def regressions(self) -> list[str]:
        """Describe, for each generator and target, the kernel whose occupancy falls the most."""
        lines = []
        for generator, code in self.builds:
            worse = [kernel for kernel in code.kernels if kernel.losses]
            if not worse:
                continue
            worst = min(worse, key=_occupancy_ratio)
            line = f"{generator} on {code.target}: in {worst.title}, {' and '.join(worst.losses)}"
            if len(worse) > 1:
                line += f" (the worst of {len(worse)} kernels that need more resources)"
            lines.append(line)
        return lines

    @property
    def max_markdown_rows(self) -> int:
        """Return how many kernels comparison.md lists: only a few if output was compared too."""
        has_run = any(comparison.has_run for comparison in self.comparisons.values())
        return 5 if has_run else 100

    @staticmethod
    def cells(kernel: ComparedKernel) -> list[str]:
        """Return a kernel's cell for each column, as "old → new" where the sides differ."""
        pairs = zip(_cells_of(kernel.base), _cells_of(kernel.change), strict=True)
        return [old if old == new else f"{old} → {new}" for old, new in pairs]


def _cells_of(figures: Figures | None) -> list[str]:
    values: list[int | None] = [figures.instructions] if figures else []
    if figures and (used := figures.resources):
        values += [used.registers, used.spilled_bytes, used.stack_bytes]
        values += [used.shared_bytes, used.occupancy]
    values += [None] * (len(COLUMNS) - len(values))
    return [text.MISSING if value is None else str(value) for value in values]


def _occupancy_ratio(kernel: ComparedKernel) -> float:
    """Return the change's occupancy divided by the base's, or 1 if either is unknown."""
    old, new = _occupancy(kernel.base), _occupancy(kernel.change)
    return new / old if old and new else 1


def _occupancy(figures: Figures | None) -> int | None:
    return figures.resources.occupancy if figures and figures.resources else None
