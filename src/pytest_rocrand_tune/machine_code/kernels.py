"""Pairs the kernels of two builds, and compares the machine code of each pair."""

import difflib
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Literal, NamedTuple

from ..platforms.resources import Resources, parse_resources
from .amd import read_code_object
from .listing import Listing, read_cubin
from .names import (
    KernelName,
    Signature,
    count_differing_arguments,
    distinct_labels,
    parse_signatures,
)

Status = Literal["same", "differs", "added", "removed", "emptied"]
_STATUS_PHRASES: dict[Status, str] = {
    "same": "is the same",
    "differs": "differs",
    "added": "is new",
    "removed": "is gone",
    "emptied": "became empty",
}

# difflib's time grows with the square of the length, and a kernel may have 20,000 lines.
_DIFF_LINES_COMPARED = 400
_DIFF_LINES_SHOWN = 80
_DIFF_CONTEXT_LINES = 2
_DIFF_HEADER_LINES = 3  # the two file names and the first hunk's position

_ELF_MACHINE_FIELD = slice(18, 20)
_ELF_MACHINE_AMDGPU = 224


class Kernel(NamedTuple):
    """Represents one kernel of one build."""

    mangled: str
    signature: Signature
    listing: Listing
    resources: Resources | None  # with the occupancy, if the compiler reported it

    @property
    def name(self) -> KernelName:
        return self.signature.name


@dataclass(frozen=True)
class Figures:
    """Represents the size and the resource usage of one side's kernel."""

    instructions: int  # including those of the functions that the kernel calls
    resources: Resources | None  # None if the compiler reported no numbers


@dataclass(frozen=True)
class ComparedKernel:
    """Represents one kernel in the base and in the change. A side that lacks it is None."""

    function: str  # unique among the kernels of this generator, target, case and ordering
    case: str
    ordering: str
    status: Status
    base: Figures | None
    change: Figures | None
    difference: tuple[str, ...] = ()  # the first lines of a unified diff of the two listings

    @property
    def title(self) -> str:
        """Return the kernel's name in tables and messages."""
        details = []
        if self.case:
            details.append(self.case)
        if self.ordering:
            details.append(f"{self.ordering} ordering")
        return f"{self.function} ({', '.join(details)})" if details else self.function

    @property
    def what_happened(self) -> str:
        """Return the status as a phrase that can follow the title."""
        return _STATUS_PHRASES[self.status]

    @property
    def losses(self) -> list[str]:
        """Describe the changes that often slow a kernel down. Only timing can confirm that."""
        old = self.base.resources if self.base else None
        new = self.change.resources if self.change else None
        if not (old and new):
            return []
        losses = []
        if old.occupancy and new.occupancy and new.occupancy < old.occupancy:
            losses.append(
                f"occupancy falls from {old.occupancy} to {new.occupancy} "
                f"({old.registers} to {new.registers} registers)"
            )
        if new.spilled_bytes > old.spilled_bytes:
            losses.append(f"spills grow from {old.spilled_bytes} to {new.spilled_bytes} bytes")
        if new.stack_bytes > old.stack_bytes:
            losses.append(f"scratch grows from {old.stack_bytes} to {new.stack_bytes} bytes")
        return losses


@dataclass(frozen=True)
class ComparedTarget:
    """Represents the compared kernels of one generator for one target."""

    target: str
    kernels: list[ComparedKernel]

    @property
    def changed(self) -> list[ComparedKernel]:
        return [kernel for kernel in self.kernels if kernel.status != "same"]

    @property
    def summary(self) -> str:
        """Return a clause that says how many of the kernels changed."""
        total = f"{len(self.kernels)} kernels on {self.target}"
        if self.changed:
            return f"the machine code differs in {len(self.changed)} of {total}"
        return f"the same machine code in all {total}"


def read_kernels(product: bytes, compiler: str, compiler_output: str = "") -> list[Kernel]:
    """Return the kernels of an AMD code object or an NVIDIA cubin.

    A code object is read with the disassembler that comes with `compiler`. `compiler_output` is
    what the compiler printed about each kernel's resources.
    """
    reported = parse_resources(compiler_output)
    if int.from_bytes(product[_ELF_MACHINE_FIELD], "little") == _ELF_MACHINE_AMDGPU:
        listings = read_code_object(product, compiler)
    else:
        listings = read_cubin(product, reported)

    kernels = []
    signatures = parse_signatures(list(listings))
    for (mangled, listing), signature in zip(listings.items(), signatures, strict=True):
        resources = listing.resources
        if resources and mangled in reported:
            resources = replace(resources, occupancy=reported[mangled].occupancy)
        kernels.append(Kernel(mangled, signature, listing, resources))
    return kernels


def compare_kernels(base: Sequence[Kernel], change: Sequence[Kernel]) -> list[ComparedKernel]:
    """Pair the kernels of two builds, and return a comparison with its own title for each pair."""
    pairs = _pair_kernels(base, change)
    labels = distinct_labels([pair.signature for pair in pairs])
    return [_compare_pair(pair, label) for pair, label in zip(pairs, labels, strict=True)]


class _Pair(NamedTuple):
    """Represents a kernel of the base and its counterpart in the change. One may be missing."""

    old: Kernel | None
    new: Kernel | None

    @property
    def signature(self) -> Signature:
        """Return the signature that names the pair, which is the one with more arguments."""
        signatures = [kernel.signature for kernel in (self.new, self.old) if kernel]
        return max(signatures, key=lambda signature: len(signature.template_arguments))


# What identifies a kernel across two builds, from the strictest key to the loosest. A renamed
# type, a new template parameter or another compiler changes the mangled name of the same kernel.
_PAIRING_KEYS: tuple[Callable[[Kernel], Hashable], ...] = (
    lambda kernel: kernel.mangled,
    lambda kernel: (kernel.name, kernel.listing),
    lambda kernel: kernel.name,
)


def _pair_kernels(base: Sequence[Kernel], change: Sequence[Kernel]) -> list[_Pair]:
    """Return the base's kernels with their counterparts, followed by the new kernels.

    From ROCm 7.2 on, rocRAND has an empty copy of each kernel for every other architecture. An
    empty kernel therefore counts only if it replaces a working one. If its mangled name is new,
    it must also have no working copy in the change.
    """
    old_kernels = [kernel for kernel in base if not kernel.listing.is_empty]
    new_kernels = [kernel for kernel in change if not kernel.listing.is_empty]
    old_names = {kernel.mangled for kernel in old_kernels}
    working_signatures = {kernel.signature for kernel in new_kernels}
    empty_kernels = [
        kernel
        for kernel in change
        if kernel.listing.is_empty
        and (kernel.mangled in old_names or kernel.signature not in working_signatures)
    ]

    counterparts: dict[str, Kernel] = {}  # by the mangled name in the base
    paired_new_names = set()
    for candidates in (new_kernels, empty_kernels):
        for key in _PAIRING_KEYS:
            for old, new in _matches(old_kernels, candidates, key):
                if old.mangled not in counterparts and new.mangled not in paired_new_names:
                    counterparts[old.mangled] = new
                    paired_new_names.add(new.mangled)

    pairs = [_Pair(old, counterparts.get(old.mangled)) for old in old_kernels]
    pairs += [_Pair(None, new) for new in new_kernels if new.mangled not in paired_new_names]
    return pairs


def _matches(
    old_kernels: Sequence[Kernel], new_kernels: Sequence[Kernel], key: Callable[[Kernel], Hashable]
) -> list[tuple[Kernel, Kernel]]:
    """Return all pairs with equal keys, starting with those whose template arguments agree most."""
    new_by_key = defaultdict(list)
    for new in new_kernels:
        new_by_key[key(new)].append(new)
    matches = [(old, new) for old in old_kernels for new in new_by_key[key(old)]]
    matches.sort(key=lambda pair: count_differing_arguments(pair[0].signature, pair[1].signature))
    return matches


def _compare_pair(pair: _Pair, label: str) -> ComparedKernel:
    """Return the comparison of one pair, with `label` as the name of its function."""
    old, new = pair
    status: Status
    difference: tuple[str, ...] = ()
    if old is None:
        status = "added"
    elif new is None:
        status = "removed"
    elif new.listing.is_empty:
        status = "emptied"
    elif old.listing == new.listing:
        status = "same"
    else:
        status = "differs"
        difference = tuple(_first_differences(old.listing.lines, new.listing.lines))
    name = pair.signature.name
    return ComparedKernel(
        label, name.case, name.ordering, status, _figures(old), _figures(new), difference
    )


def _figures(kernel: Kernel | None) -> Figures | None:
    return Figures(kernel.listing.instructions, kernel.resources) if kernel else None


def _first_differences(old_lines: Sequence[str], new_lines: Sequence[str]) -> Iterator[str]:
    """Yield the start of a unified diff, from the first line in which two listings differ."""
    line_pairs = enumerate(zip(old_lines, new_lines, strict=False))
    first_difference = next((index for index, (old, new) in line_pairs if old != new), 0)
    start = max(0, first_difference - _DIFF_CONTEXT_LINES)
    window = slice(start, start + _DIFF_LINES_COMPARED)
    diff = difflib.unified_diff(
        old_lines[window], new_lines[window], n=_DIFF_CONTEXT_LINES, lineterm=""
    )
    for line in islice(diff, _DIFF_HEADER_LINES, _DIFF_HEADER_LINES + _DIFF_LINES_SHOWN):
        yield "..." if line.startswith("@@") else line
