"""What a comparison says of machine code: its part of the verdict, and the rows of its tables."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from ..machine_code.kernels import CodeOfTarget, Compared, Figures
from ..model import formatting as text
from ..run.outcome import Comparison

COLUMNS = ("instructions", "registers", "spills", "scratch", "shared memory", "occupancy")


@dataclass(frozen=True)
class CodeReview:
    comparisons: Mapping[str, Comparison]  # by generator
    columns = COLUMNS

    @property
    def builds(self) -> list[tuple[str, CodeOfTarget]]:
        return [(name, code) for name, x in self.comparisons.items() for code in x.code]

    @property
    def changed(self) -> list[tuple[str, str, Compared]]:
        """Each with its generator and target. Those that may have become slower come first."""
        each = ((name, code.target, x) for name, code in self.builds for x in code.changed)
        return sorted(each, key=lambda x: not x[2].losses)

    def known_issues(self) -> Iterator[str]:
        """The clauses of the verdict."""
        total = sum(len(code.kernels) for _, code in self.builds)
        if changed := self.changed:
            targets = ", ".join(sorted({target for _, target, _ in changed}))
            yield f"the machine code differs in {len(changed)} of {total} kernels ({targets})"
        elif total:
            targets = ", ".join(sorted({code.target for _, code in self.builds}))
            yield f"all {total} kernels have the same machine code ({targets})"
        if worse := sum(bool(kernel.losses) for _, _, kernel in changed):
            yield f"lower occupancy, or more spills or scratch, in {worse} of them"
        if emulated := sorted({name for x in self.comparisons.values() for name in x.emulated}):
            yield f"AMD's device code ran emulated ({', '.join(emulated)})"

    @property
    def losses(self) -> list[str]:
        """For each generator and target, the kernel whose occupancy falls the furthest."""
        lines = []
        for name, code in self.builds:
            if worse := [kernel for kernel in code.kernels if kernel.losses]:
                worst = min(worse, key=_occupancy_kept)
                line = f"{name} on {code.target}: in {worst.title}, {' and '.join(worst.losses)}"
                lines.append(line + (f"; {len(worse)} kernels lose in all" if worse[1:] else ""))
        return lines

    @property
    def most_rows(self) -> int:
        """In Markdown. Beside a comparison of output, machine code is a detail."""
        return 5 if any(x.has_run for x in self.comparisons.values()) else 100

    @staticmethod
    def cells(kernel: Compared) -> list[str]:
        """For each of the columns, the base's figure and the change's."""
        pairs = zip(_figures(kernel.base), _figures(kernel.change), strict=True)
        return [old if old == new else f"{old} → {new}" for old, new in pairs]


def _figures(side: Figures | None) -> list[str]:
    figures: list[int | None] = [side.instructions] if side else []
    if side and (x := side.resources):
        figures += [x.registers, x.spilled_bytes, x.stack_bytes, x.shared_bytes, x.occupancy]
    figures += [None] * (len(COLUMNS) - len(figures))
    return [text.MISSING if figure is None else str(figure) for figure in figures]


def _occupancy_kept(kernel: Compared) -> float:
    old, new = (x and x.resources and x.resources.occupancy for x in (kernel.base, kernel.change))
    return new / old if old and new else 1
