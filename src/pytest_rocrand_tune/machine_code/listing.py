"""A kernel's machine code as lines of text, without what differs between equal builds."""

import hashlib
import io
import re
from dataclasses import dataclass
from typing import cast

from elftools.elf.elffile import ELFFile
from elftools.elf.relocation import RelocationSection
from elftools.elf.sections import SymbolTableSection

from ..platforms.resources import Resources


@dataclass(frozen=True)
class Listing:
    """A kernel with all that it calls and reads. Two that are equal behave and cost the same."""

    lines: tuple[str, ...]
    instructions: int
    is_empty: bool
    resources: Resources | None  # without the occupancy, which only a compiler reports


def data_line(content: bytes) -> str:
    return f".data {len(content)} bytes, digest {hashlib.sha256(content).hexdigest()[:16]}"


_INSTRUCTION_BYTES = 16  # from sm_70 on
_NOP = 0x918  # in the low 12 bits; it pads a kernel's end
_EMPTY_KERNEL = 3  # instructions: it loads its stack pointer, exits, and ends in a loop
_SHARED_DATA = re.compile(r"(\.rela?)?\.nv\.(constant[1-9]\d*|global\.init)")


def read_cubin(product: bytes, reported: dict[str, Resources]) -> dict[str, Listing]:
    """NVIDIA's kernels, by their mangled names.

    Instructions are given by their encodings, since a disassembler need not come with nvcc. For
    the same reason, every table counts for every kernel. Called functions are part of their
    kernel's section.
    """
    sections = {x.name: x for x in ELFFile(io.BytesIO(product)).iter_sections()}
    symbols = cast("SymbolTableSection", sections[".symtab"])

    def data(name: str) -> str:
        content = sections[name].data()
        if isinstance(pointers := sections[name], RelocationSection):
            targets = (
                (x["r_offset"], symbols.get_symbol(x["r_info_sym"])["st_value"], x["r_info_type"])
                for x in pointers.iter_relocations()
            )
            content = repr(sorted(targets)).encode()
        return data_line(content)

    tables = [data(name) for name in sorted(sections) if _SHARED_DATA.fullmatch(name)]
    listings = {}
    for name in (x.removeprefix(".text.") for x in sections if x.startswith(".text.")):
        code = sections[f".text.{name}"].data()
        starts = range(0, len(code), _INSTRUCTION_BYTES)
        words = [int.from_bytes(code[k : k + _INSTRUCTION_BYTES], "little") for k in starts]
        while words and words[-1] & 0xFFF == _NOP:
            words.pop()
        own = [data(x) for x in (f".nv.constant2.{name}",) if x in sections]
        lines = (*(f"{word:032x}" for word in words), *own, *tables)
        listings[name] = Listing(lines, len(words), len(words) <= _EMPTY_KERNEL, reported.get(name))
    return listings
