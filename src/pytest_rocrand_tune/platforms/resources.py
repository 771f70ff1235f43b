"""What a compiler knows of each kernel: registers, spills, shared memory and occupancy."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from ..model.arch import Platform

_REPORT_FLAGS: dict[Platform, tuple[str, ...]] = {
    "amd": ("-Rpass-analysis=kernel-resource-usage",),
    "nvidia": ("-Xptxas=-v",),
}
REGISTER_BYTES = 4

# With link-time optimisation, clang 23's default, the lines come from lld and lack "remark:".
_CLANG_KERNEL = re.compile(r"\d: (?:remark: )?Function Name: (\S+)")
_CLANG_FIGURE = re.compile(r" {4}([A-Z][A-Za-z ]*?)(?: \[\S+\])?: (\d+)(?: \[-Rpass|$)", re.M)
_PTXAS_KERNEL = re.compile(r"ptxas info +: Compiling entry function '(\S+)'")


@dataclass(frozen=True)
class Resources:
    """A thread's, unless said otherwise. None is what that compiler does not report."""

    registers: int  # on AMD, the vector and accumulation registers together
    spilled_bytes: int  # of those registers
    stack_bytes: int  # spills, and arrays that stay out of registers
    shared_bytes: int  # a block's, without what a launch adds
    scalar_registers: int | None = None  # a wave's
    spilled_scalar_registers: int | None = None  # into vector registers, which costs little
    occupancy: int | None = None  # the most waves on one SIMD

    @property
    def spills(self) -> bool:
        return self.spilled_bytes > 0


def report_flags(platform: Platform) -> tuple[str, ...]:
    """They make the compiler print what `parse_resources` reads, and change no machine code."""
    return _REPORT_FLAGS.get(platform, ())


def parse_resources(output: str) -> dict[str, Resources]:
    """By each kernel's mangled name. A kernel whose figures are not all numbers is left out."""
    found = {}
    for start, read in ((_CLANG_KERNEL, _from_clang), (_PTXAS_KERNEL, _from_ptxas)):
        _, *parts = start.split(output)
        for name, text in zip(parts[::2], parts[1::2], strict=True):
            if resources := read(text):
                found[name] = resources
    return found


def worst_of(kernels: Iterable[Resources]) -> Resources | None:
    """Each figure from the kernel that does worst in it; None if there is no kernel."""
    every = list(kernels)
    if not every:
        return None
    return Resources(
        registers=max(x.registers for x in every),
        spilled_bytes=max(x.spilled_bytes for x in every),
        stack_bytes=max(x.stack_bytes for x in every),
        shared_bytes=max(x.shared_bytes for x in every),
        scalar_registers=max(_known(x.scalar_registers for x in every), default=None),
        spilled_scalar_registers=max(
            _known(x.spilled_scalar_registers for x in every), default=None
        ),
        occupancy=min(_known(x.occupancy for x in every), default=None),
    )


def _known(figures: Iterable[int | None]) -> list[int]:
    return [figure for figure in figures if figure is not None]


def _from_clang(text: str) -> Resources | None:
    figures = {name: int(value) for name, value in _CLANG_FIGURE.findall(text)}
    # Older clangs report on other functions too, and give those no shared memory.
    if not {"VGPRs", "VGPRs Spill", "ScratchSize", "LDS Size"} <= figures.keys():
        return None
    return Resources(
        registers=figures["VGPRs"] + figures.get("AGPRs", 0),
        spilled_bytes=figures["VGPRs Spill"] * REGISTER_BYTES,
        stack_bytes=figures["ScratchSize"],
        shared_bytes=figures["LDS Size"],
        scalar_registers=figures.get("TotalSGPRs", figures.get("SGPRs")),  # clang 22, and 19
        spilled_scalar_registers=figures.get("SGPRs Spill"),
        occupancy=figures.get("Occupancy"),
    )


def _from_ptxas(text: str) -> Resources | None:
    """The kernel's own lines come first; those of the functions that it calls may follow."""
    frame = re.search(r"(\d+) bytes stack frame, (\d+) bytes spill stores", text)
    used = re.search(r"Used (\d+) registers(?:.* (\d+) bytes smem)?", text)
    if not (frame and used):
        return None
    return Resources(
        registers=int(used[1]),
        spilled_bytes=int(frame[2]),
        stack_bytes=int(frame[1]),
        shared_bytes=int(used[2] or 0),
    )
