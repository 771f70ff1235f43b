"""Parses compilers' reports of each kernel's registers, spills, shared memory and occupancy."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from ..model.arch import Platform

# With link-time optimisation, lld compiles partitions of the code in several threads, whose
# reports interleave. A command that links no device code would warn that this flag is unused.
_ONE_LTO_PARTITION = (
    "--start-no-unused-arguments",
    "-Xoffload-linker",
    "--lto-partitions=1",
    "--end-no-unused-arguments",
)
_REPORT_FLAGS: dict[Platform, tuple[str, ...]] = {
    "amd": ("-Rpass-analysis=kernel-resource-usage", *_ONE_LTO_PARTITION),
    "nvidia": ("-Xptxas=-v",),
}
REGISTER_BYTES = 4

# With link-time optimisation, clang 23's default, the lines come from lld and lack "remark:".
_CLANG_KERNEL = re.compile(r"\d: (?:remark: )?Function Name: (\S+)")
_CLANG_FIGURE = re.compile(r" {4}([A-Z][A-Za-z ]*?)(?: \[\S+\])?: (\d+)(?: \[-Rpass|$)", re.M)
_PTXAS_KERNEL = re.compile(r"ptxas info +: Compiling entry function '(\S+)'")


@dataclass(frozen=True)
class Resources:
    """The resources that a kernel uses, per thread unless noted.

    A field is None if the compiler does not report it.
    """

    registers: int  # on AMD, the vector and accumulation registers together
    spilled_bytes: int  # spilled from those registers to memory
    stack_bytes: int  # spills, and arrays that stay out of registers
    shared_bytes: int  # per block, without dynamic shared memory
    scalar_registers: int | None = None  # per wave
    spilled_scalar_registers: int | None = None  # spilled into vector registers, which is cheap
    occupancy: int | None = None  # the maximum number of waves per SIMD

    @property
    def spills(self) -> bool:
        return self.spilled_bytes > 0


def report_flags(platform: Platform) -> tuple[str, ...]:
    """Return the flags that make a compiler print its report. They change no machine code."""
    return _REPORT_FLAGS.get(platform, ())


def parse_resources(output: str) -> dict[str, Resources]:
    """Return the resources in a compiler's output, by each kernel's mangled name.

    A kernel whose figures are not all numbers is left out.
    """
    kernels = {}
    for heading, parse in ((_CLANG_KERNEL, _from_clang), (_PTXAS_KERNEL, _from_ptxas)):
        _, *names_and_texts = heading.split(output)
        for name, text in zip(names_and_texts[::2], names_and_texts[1::2], strict=True):
            if resources := parse(text):
                kernels[name] = resources
    return kernels


def worst_of(kernels: Iterable[Resources]) -> Resources | None:
    """Return the worst value of each figure among the kernels, or None if there are none."""
    kernels = list(kernels)
    if not kernels:
        return None
    return Resources(
        registers=max(kernel.registers for kernel in kernels),
        spilled_bytes=max(kernel.spilled_bytes for kernel in kernels),
        stack_bytes=max(kernel.stack_bytes for kernel in kernels),
        shared_bytes=max(kernel.shared_bytes for kernel in kernels),
        scalar_registers=max(_known(kernel.scalar_registers for kernel in kernels), default=None),
        spilled_scalar_registers=max(
            _known(kernel.spilled_scalar_registers for kernel in kernels), default=None
        ),
        occupancy=min(_known(kernel.occupancy for kernel in kernels), default=None),
    )


def _known(figures: Iterable[int | None]) -> list[int]:
    return [figure for figure in figures if figure is not None]


def _from_clang(text: str) -> Resources | None:
    """Parse clang's remarks on one function, or return None if they are incomplete."""
    figures = {name: int(value) for name, value in _CLANG_FIGURE.findall(text)}
    # Older clangs also report on functions that are not kernels, without an LDS size.
    if not {"VGPRs", "VGPRs Spill", "ScratchSize", "LDS Size"} <= figures.keys():
        return None
    return Resources(
        registers=figures["VGPRs"] + figures.get("AGPRs", 0),
        spilled_bytes=figures["VGPRs Spill"] * REGISTER_BYTES,
        stack_bytes=figures["ScratchSize"],
        shared_bytes=figures["LDS Size"],
        # clang 22 calls them TotalSGPRs, and clang 19 SGPRs.
        scalar_registers=figures.get("TotalSGPRs", figures.get("SGPRs")),
        spilled_scalar_registers=figures.get("SGPRs Spill"),
        occupancy=figures.get("Occupancy"),
    )


def _from_ptxas(text: str) -> Resources | None:
    """Parse ptxas's lines on one kernel, which precede those on the functions it calls."""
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
