"""The kernels of two builds, paired and compared."""

import difflib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Literal, NamedTuple

from ..platforms.resources import Resources, parse_resources
from .amd import read_code_object
from .listing import Listing, read_cubin
from .names import Name, names_of

Status = Literal["same", "differs", "added", "removed", "emptied"]
_IN_WORDS: dict[Status, str] = {
    "same": "is the same",
    "differs": "differs",
    "added": "is new",
    "removed": "is gone",
    "emptied": "became empty",
}

# difflib's time grows with the square of the length, and a kernel may have 20,000 lines.
_LINES_COMPARED = 400
_LINES_SHOWN = 80
_CONTEXT = 2
_ELF_MACHINE_OF_AMD = 224


class Kernel(NamedTuple):
    mangled: str
    name: Name
    listing: Listing
    resources: Resources | None


@dataclass(frozen=True)
class Figures:
    instructions: int  # with those of the functions that it calls
    resources: Resources | None  # None if the compiler gave no numbers


@dataclass(frozen=True)
class Compared:
    """One kernel on both sides. A side that lacks it is None."""

    function: str
    case: str
    ordering: str
    status: Status
    base: Figures | None
    change: Figures | None
    difference: tuple[str, ...] = ()  # its start, as the lines of a unified diff

    @property
    def title(self) -> str:
        ordering = self.ordering and f"{self.ordering} ordering"
        where = ", ".join(filter(None, (self.case, ordering)))
        return f"{self.function} ({where})" if where else self.function

    @property
    def what_happened(self) -> str:
        return _IN_WORDS[self.status]

    @property
    def losses(self) -> list[str]:
        """What often makes a kernel slower. Only a time can show that it does."""
        old, new = (side and side.resources for side in (self.base, self.change))
        if not (old and new):
            return []
        found = []
        if old.occupancy and new.occupancy and new.occupancy < old.occupancy:
            found.append(
                f"occupancy falls from {old.occupancy} to {new.occupancy} "
                f"({old.registers} to {new.registers} registers)"
            )
        if new.spilled_bytes > old.spilled_bytes:
            found.append(f"spills grow from {old.spilled_bytes} to {new.spilled_bytes} bytes")
        if new.stack_bytes > old.stack_bytes:
            found.append(f"scratch grows from {old.stack_bytes} to {new.stack_bytes} bytes")
        return found


@dataclass(frozen=True)
class CodeOfTarget:
    """The kernels of one generator for one target."""

    target: str
    kernels: list[Compared]

    @property
    def changed(self) -> list[Compared]:
        return [kernel for kernel in self.kernels if kernel.status != "same"]

    @property
    def summary(self) -> str:
        total = f"{len(self.kernels)} kernels on {self.target}"
        if self.changed:
            return f"the machine code differs in {len(self.changed)} of {total}"
        return f"the same machine code in all {total}"


def read_kernels(product: bytes, compiler: str, compiler_output: str = "") -> list[Kernel]:
    """Those of AMD's code object or of NVIDIA's cubin. `compiler` comes with the disassembler."""
    reported = parse_resources(compiler_output)
    is_amds = int.from_bytes(product[18:20], "little") == _ELF_MACHINE_OF_AMD
    listings = read_code_object(product, compiler) if is_amds else read_cubin(product, reported)
    kernels = []
    for (mangled, listing), name in zip(listings.items(), names_of(list(listings)), strict=True):
        resources = listing.resources
        if resources and mangled in reported:
            resources = replace(resources, occupancy=reported[mangled].occupancy)
        kernels.append(Kernel(mangled, name, listing, resources))
    return kernels


def compare_kernels(base: Sequence[Kernel], change: Sequence[Kernel]) -> list[Compared]:
    """From 7.2 on, rocRAND has an empty copy of each kernel for every other architecture.

    So an empty kernel counts only where it takes the place of one that did something.
    """
    unpaired = [kernel for kernel in change if not kernel.listing.is_empty]
    emptied = [kernel for kernel in change if kernel.listing.is_empty]
    partners: dict[Kernel, Kernel | None] = {x: None for x in base if not x.listing.is_empty}
    # A type that was renamed, or another compiler, changes the mangled name and not the kernel.
    for pool in (unpaired, emptied):
        for key in (lambda x: x.mangled, lambda x: (x.name, x.listing), lambda x: x.name):
            for old in [kernel for kernel, partner in partners.items() if partner is None]:
                if new := next((x for x in pool if key(x) == key(old)), None):
                    partners[old] = new
                    pool.remove(new)
    return [
        *(_compared(old.name, old, new) for old, new in partners.items()),
        *(_compared(new.name, None, new) for new in unpaired),
    ]


def _compared(name: Name, old: Kernel | None, new: Kernel | None) -> Compared:
    base, change = (Figures(x.listing.instructions, x.resources) if x else None for x in (old, new))
    if not (old and new):
        return Compared(*name, "removed" if old else "added", base, change)
    if new.listing.is_empty:
        return Compared(*name, "emptied", base, change)
    if old.listing == new.listing:
        return Compared(*name, "same", base, change)
    difference = tuple(_difference(old.listing.lines, new.listing.lines))
    return Compared(*name, "differs", base, change, difference)


def _difference(old: Sequence[str], new: Sequence[str]) -> Iterator[str]:
    first = next((k for k, (x, y) in enumerate(zip(old, new, strict=False)) if x != y), 0)
    start = max(0, first - _CONTEXT)
    end = start + _LINES_COMPARED
    lines = difflib.unified_diff(old[start:end], new[start:end], n=_CONTEXT, lineterm="")
    for line in islice(lines, 3, 3 + _LINES_SHOWN):  # after the files' names and the first place
        yield "..." if line.startswith("@@") else line
