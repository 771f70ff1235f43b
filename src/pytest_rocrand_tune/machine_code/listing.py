"""Defines a kernel's listing, and reads the listings of an NVIDIA cubin.

A listing is machine code as lines of text. It omits symbol names and addresses, which differ
between builds that behave the same.
"""

import hashlib
import io
import re
from dataclasses import dataclass
from typing import cast

from elftools.elf.elffile import ELFFile
from elftools.elf.relocation import RelocationSection
from elftools.elf.sections import Section, SymbolTableSection

from ..platforms.resources import Resources


@dataclass(frozen=True)
class Listing:
    """Represents a kernel with the functions that it calls and the tables that it reads.

    Two kernels with equal listings compute the same results at the same cost.
    """

    lines: tuple[str, ...]
    instructions: int
    is_empty: bool
    resources: Resources | None  # without the occupancy, which only a compiler reports


def data_line(content: bytes) -> str:
    """Return the line that stands for a table in a listing."""
    return f".data {len(content)} bytes, digest {hashlib.sha256(content).hexdigest()[:16]}"


_INSTRUCTION_BYTES = 16  # from sm_70 on
_OPCODE_MASK = 0xFFF
_NOP_OPCODE = 0x918
_EMPTY_KERNEL_INSTRUCTIONS = 3  # It loads its stack pointer, exits, and ends in a loop.
_SHARED_TABLE_SECTION = re.compile(r"(\.rela?)?\.nv\.(constant[1-9]\d*|global\.init)")


def read_cubin(product: bytes, reported: dict[str, Resources]) -> dict[str, Listing]:
    """Return the listings of a cubin's kernels, by mangled name.

    nvcc may be installed without a disassembler. So instructions are listed as their encodings,
    and every shared table counts for every kernel. The functions that a kernel calls are part of
    its section. `reported` holds the resources that the compiler printed for each kernel.
    """
    elf = ELFFile(io.BytesIO(product))
    sections = {section.name: section for section in elf.iter_sections()}
    symbols = cast("SymbolTableSection", sections[".symtab"])
    shared_tables = [
        _table_line(sections[name], symbols)
        for name in sorted(sections)
        if _SHARED_TABLE_SECTION.fullmatch(name)
    ]

    listings = {}
    for section_name, section in sections.items():
        if not section_name.startswith(".text."):
            continue
        kernel = section_name.removeprefix(".text.")
        instructions = _split_instructions(section.data())
        lines = [f"{instruction:032x}" for instruction in instructions]
        own_constants = sections.get(f".nv.constant2.{kernel}")
        if own_constants is not None:
            lines.append(_table_line(own_constants, symbols))
        listings[kernel] = Listing(
            lines=(*lines, *shared_tables),
            instructions=len(instructions),
            is_empty=len(instructions) <= _EMPTY_KERNEL_INSTRUCTIONS,
            resources=reported.get(kernel),
        )
    return listings


def _split_instructions(code: bytes) -> list[int]:
    """Return the encodings of a kernel's instructions, without the NOPs that pad its end."""
    instructions = [
        int.from_bytes(code[start : start + _INSTRUCTION_BYTES], "little")
        for start in range(0, len(code), _INSTRUCTION_BYTES)
    ]
    while instructions and instructions[-1] & _OPCODE_MASK == _NOP_OPCODE:
        instructions.pop()
    return instructions


def _table_line(section: Section, symbols: SymbolTableSection) -> str:
    """Return the listing's line for a section of data or of relocations."""
    if not isinstance(section, RelocationSection):
        return data_line(section.data())
    # A relocation refers to its symbol by an index, which can change while the target does not.
    pointers = []
    for relocation in section.iter_relocations():
        target = symbols.get_symbol(relocation["r_info_sym"])["st_value"]
        pointers.append((relocation["r_offset"], target, relocation["r_info_type"]))
    return data_line(repr(sorted(pointers)).encode())
