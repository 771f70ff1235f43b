"""The kernels of an AMD code object, as LLVM's disassembler and the object's metadata give them."""

import bisect
import io
import re
from collections.abc import Iterator
from typing import Any, NamedTuple, cast

import msgspec
from elftools.elf.elffile import ELFFile
from elftools.elf.relocation import RelocationSection
from elftools.elf.sections import NoteSection, SymbolTableSection

from ..files import scratch_folder
from ..platforms.compilers import llvm_tool
from ..platforms.resources import REGISTER_BYTES, Resources
from ..programs import run_tool
from .listing import Listing, data_line

_INSTRUCTION = re.compile(r"^\t(\S.*?) *// ([0-9A-F]+):", re.MULTILINE)
# An address is the program counter plus a distance, which is added in one or two halves.
_TAKES_COUNTER = re.compile(r"s_get_?pc_")
_ADDS_DISTANCE = re.compile(r"(s_add\w+ .*, )(-?(?:0x[0-9a-f]+|\d+))$")
_ADDS_CARRY = re.compile(r"(s_add(?:c|_co_ci)_u32 .*, )\S+$")
_DOES_NOTHING = ("s_endpgm", "s_nop", "s_code_end")
_ENTRY_OFFSET = slice(16, 24)  # in a kernel's descriptor
_POINTER_BYTES = 8


class _Piece(NamedTuple):
    """A function or a table, by its addresses."""

    start: int
    end: int
    is_code: bool


def read_code_object(product: bytes, compiler: str) -> dict[str, Listing]:
    """By the kernels' mangled names. `compiler` comes with the disassembler."""
    code = _CodeObject(product, compiler)
    return {kernel[".name"]: code.listing(kernel) for kernel in code.kernels()}


class _CodeObject:
    def __init__(self, product: bytes, compiler: str) -> None:
        self._elf = elf = ELFFile(io.BytesIO(product))
        sections = list(elf.iter_sections())
        self._loaded = [x for x in sections if x["sh_addr"]]
        tables = [x for x in sections if isinstance(x, SymbolTableSection)]
        table = max(tables, key=lambda x: x.num_symbols())
        self._symbols = {
            x.name: _Piece(start, start + x["st_size"], x["st_info"]["type"] == "STT_FUNC")
            for x in table.iter_symbols()
            if x["st_size"] and (start := x["st_value"])
        }
        self._pieces = sorted(set(self._symbols.values()))
        self._pointers = dict(self._relocations())
        with scratch_folder() as folder:
            (folder / "code").write_bytes(product)
            text = run_tool([llvm_tool(compiler, "llvm-objdump"), "-d", "code"], folder)
        found = _INSTRUCTION.findall(text)
        self._addresses = [int(address, 16) for _, address in found]
        self._instructions = [instruction for instruction, _ in found]

    def kernels(self) -> Iterator[dict[str, Any]]:
        for section in (x for x in self._loaded if isinstance(x, NoteSection)):
            for note in (x for x in section.iter_notes() if x["n_name"] == "AMDGPU"):
                yield from msgspec.msgpack.decode(note["n_descdata"])["amdhsa.kernels"]

    def listing(self, kernel: dict[str, Any]) -> Listing:
        """What it calls and reads is numbered as it is met, so names and places do not count."""
        pieces, lines = [self._symbols[kernel[".name"]]], list[str]()
        for number, piece in enumerate(pieces):  # the list grows meanwhile
            lines += [f"symbol_{number}:"] if number else []
            lines += self._code(piece, pieces) if piece.is_code else self._data(piece, pieces)
        instructions = [x for x in lines if not x.startswith(".") and not x.endswith(":")]
        descriptor = bytearray(self._bytes(self._symbols[kernel[".symbol"]]))
        del descriptor[_ENTRY_OFFSET]
        lines += [
            f".descriptor {descriptor.hex()}",
            f".max_threads {kernel['.max_flat_workgroup_size']}",
        ]
        resources = Resources(
            registers=kernel[".vgpr_count"],
            spilled_bytes=kernel.get(".vgpr_spill_count", 0) * REGISTER_BYTES,
            stack_bytes=kernel[".private_segment_fixed_size"],
            shared_bytes=kernel[".group_segment_fixed_size"],
        )
        is_empty = all(x.startswith(_DOES_NOTHING) for x in instructions)
        return Listing(tuple(lines), len(instructions), is_empty, resources)

    def _code(self, piece: _Piece, met: list[_Piece]) -> Iterator[str]:
        first, last = (bisect.bisect_left(self._addresses, x) for x in piece[:2])
        counter, has_carry = None, False
        for k in range(first, last):
            text = self._instructions[k]
            if _TAKES_COUNTER.match(text):
                counter = self._addresses[k + 1]
            elif counter and (added := _ADDS_DISTANCE.match(text)):
                distance = (int(added[2], 0) + 2**31) % 2**32 - 2**31
                text = added[1] + self._named(counter + distance, met)
                counter, has_carry = None, "_u32 " in text
            elif has_carry and (added := _ADDS_CARRY.match(text)):
                text, has_carry = f"{added[1]}its upper half", False
            yield text

    def _data(self, piece: _Piece, met: list[_Piece]) -> Iterator[str]:
        yield data_line(self._bytes(piece))
        for place in sorted(x for x in self._pointers if piece.start <= x < piece.end):
            yield f".pointer at {place - piece.start} to {self._named(self._pointers[place], met)}"

    def _named(self, address: int, met: list[_Piece]) -> str:
        if (piece := self._piece_at(address)) not in met:
            met.append(piece)
        return f"symbol_{met.index(piece)}+{address - piece.start}"

    def _piece_at(self, address: int) -> _Piece:
        """Constants with no name, such as strings, count with all that lie between two names."""
        after = bisect.bisect_right(self._pieces, address, key=lambda piece: piece.start)
        before = self._pieces[after - 1] if after else _Piece(0, 0, is_code=False)
        if address < before.end:
            return before
        section = self._section_at(address)
        if address in self._pointers or not section:
            return _Piece(address, address + _POINTER_BYTES, is_code=False)
        ends = [section["sh_addr"] + section["sh_size"], *(x.start for x in self._pieces[after:])]
        start, end = max(before.end, section["sh_addr"]), min(ends)
        content = self._bytes(_Piece(start, end, is_code=False))
        first = min(address, end - len(content.lstrip(b"\0")))  # without the padding
        return _Piece(first, max(address, start + len(content.rstrip(b"\0"))), is_code=False)

    def _section_at(self, address: int) -> Any:
        inside = (x for x in self._loaded if 0 <= address - x["sh_addr"] < x["sh_size"])
        return next(inside, None)

    def _bytes(self, piece: _Piece) -> bytes:
        section, size = self._section_at(piece.start), piece.end - piece.start
        if not section or section["sh_type"] == "SHT_NOBITS":
            return bytes(size)
        self._elf.stream.seek(section["sh_offset"] + piece.start - section["sh_addr"])
        return bytes(self._elf.stream.read(size))

    def _relocations(self) -> Iterator[tuple[int, int]]:
        """Where the loader writes a pointer, and to which address."""
        for section in (x for x in self._loaded if isinstance(x, RelocationSection)):
            symbols = cast("SymbolTableSection", self._elf.get_section(section["sh_link"]))
            for x in section.iter_relocations():
                yield x["r_offset"], symbols.get_symbol(x["r_info_sym"])["st_value"] + x["r_addend"]
