"""Reads the listings of an AMD code object, from its metadata and LLVM's disassembly."""

import bisect
import io
import re
from collections.abc import Iterator
from typing import Any, NamedTuple, cast

import msgspec
from elftools.elf.elffile import ELFFile
from elftools.elf.relocation import RelocationSection
from elftools.elf.sections import NoteSection, Section, SymbolTableSection

from ..files import scratch_folder
from ..platforms.compilers import llvm_tool
from ..platforms.resources import REGISTER_BYTES, Resources
from ..programs import run_tool
from .listing import Listing, data_line

_INSTRUCTION_AND_ADDRESS = re.compile(r"^\t(\S.*?) *// ([0-9A-F]+):", re.MULTILINE)

# Code finds a function or a table by reading the program counter and adding an offset. It adds
# the offset either as 64 bits, or as a lower half followed by an upper half with a carry.
_READS_PROGRAM_COUNTER = re.compile(r"s_get_?pc_")
_ADDS_OFFSET = re.compile(r"(s_add\w+ .*, )(-?(?:0x[0-9a-f]+|\d+))$")
_ADDS_UPPER_HALF = re.compile(r"(s_add(?:c|_co_ci)_u32 .*, )\S+$")

_INSTRUCTIONS_WITHOUT_EFFECT = ("s_endpgm", "s_nop", "s_code_end")
_DESCRIPTOR_ENTRY_OFFSET = slice(16, 24)  # the distance from a kernel's descriptor to its code
_POINTER_BYTES = 8


class _Region(NamedTuple):
    """Represents the address range of a function or a table."""

    start: int
    end: int
    is_code: bool = False


def read_code_object(product: bytes, compiler: str) -> dict[str, Listing]:
    """Return the listings of a code object's kernels, by mangled name.

    The disassembler is the one that comes with `compiler`.
    """
    code_object = _CodeObject(product, compiler)
    return {
        metadata[".name"]: code_object.listing(metadata)
        for metadata in code_object.kernel_metadata()
    }


def _disassemble(product: bytes, compiler: str) -> list[tuple[str, str]]:
    """Return each instruction of a code object with its address in hexadecimal."""
    with scratch_folder() as folder:
        (folder / "code").write_bytes(product)
        disassembly = run_tool([llvm_tool(compiler, "llvm-objdump"), "-d", "code"], folder)
    return _INSTRUCTION_AND_ADDRESS.findall(disassembly)


def _read_symbols(sections: list[Section]) -> dict[str, _Region]:
    """Return the region of each function and table in the fullest symbol table, by name."""
    tables = [section for section in sections if isinstance(section, SymbolTableSection)]
    fullest_table = max(tables, key=lambda table: table.num_symbols())
    regions = {}
    for symbol in fullest_table.iter_symbols():
        start = symbol["st_value"]
        if start and symbol["st_size"]:
            is_code = symbol["st_info"]["type"] == "STT_FUNC"
            regions[symbol.name] = _Region(start, start + symbol["st_size"], is_code)
    return regions


def _as_int32(value: int) -> int:
    """Return the signed value of a 32-bit literal, which LLVM may print as unsigned."""
    return (value + 2**31) % 2**32 - 2**31


class _CodeObject:
    """Represents a disassembled code object, in which addresses can be resolved to regions."""

    def __init__(self, product: bytes, compiler: str) -> None:
        self._elf = ELFFile(io.BytesIO(product))
        sections = list(self._elf.iter_sections())
        self._loaded_sections = [section for section in sections if section["sh_addr"]]
        self._symbols = _read_symbols(sections)
        self._named_regions = sorted(set(self._symbols.values()))
        self._pointer_targets = dict(self._relocations())
        disassembly = _disassemble(product, compiler)
        self._addresses = [int(address, 16) for _, address in disassembly]
        self._instructions = [instruction for instruction, _ in disassembly]

    def kernel_metadata(self) -> Iterator[dict[str, Any]]:
        """Yield the metadata that the compiler recorded for each kernel."""
        for section in self._loaded_sections:
            if not isinstance(section, NoteSection):
                continue
            for note in section.iter_notes():
                if note["n_name"] == "AMDGPU":
                    yield from msgspec.msgpack.decode(note["n_descdata"])["amdhsa.kernels"]

    def listing(self, metadata: dict[str, Any]) -> Listing:
        """Return the listing of the kernel that `metadata` describes."""
        lines = list(self._reachable_lines(self._symbols[metadata[".name"]]))
        instructions = [line for line in lines if not (line.startswith(".") or line.endswith(":"))]
        is_empty = all(line.startswith(_INSTRUCTIONS_WITHOUT_EFFECT) for line in instructions)

        descriptor = bytearray(self._read_bytes(self._symbols[metadata[".symbol"]]))
        del descriptor[_DESCRIPTOR_ENTRY_OFFSET]
        lines.append(f".descriptor {descriptor.hex()}")
        lines.append(f".max_threads {metadata['.max_flat_workgroup_size']}")

        resources = Resources(
            registers=metadata[".vgpr_count"],
            spilled_bytes=metadata.get(".vgpr_spill_count", 0) * REGISTER_BYTES,
            stack_bytes=metadata[".private_segment_fixed_size"],
            shared_bytes=metadata[".group_segment_fixed_size"],
        )
        return Listing(tuple(lines), len(instructions), is_empty, resources)

    def _reachable_lines(self, kernel: _Region) -> Iterator[str]:
        """Yield the lines of a kernel, and then those of everything that it calls or reads.

        Regions are numbered in the order of their first use, so that their names and addresses
        do not appear in the listing.
        """
        reached = [kernel]
        for number, region in enumerate(reached):  # Listing a region can append to `reached`.
            if number > 0:
                yield f"symbol_{number}:"
            if region.is_code:
                yield from self._code_lines(region, reached)
            else:
                yield from self._data_lines(region, reached)

    def _code_lines(self, function: _Region, reached: list[_Region]) -> Iterator[str]:
        """Yield a function's instructions, with each computed address replaced by a reference."""
        first = bisect.bisect_left(self._addresses, function.start)
        end = bisect.bisect_left(self._addresses, function.end)
        program_counter = None
        expects_upper_half = False
        for index in range(first, end):
            instruction = self._instructions[index]
            if _READS_PROGRAM_COUNTER.match(instruction):
                program_counter = self._addresses[index + 1]
            elif program_counter and (addition := _ADDS_OFFSET.match(instruction)):
                address = program_counter + _as_int32(int(addition[2], 0))
                instruction = addition[1] + self._reference(address, reached)
                program_counter = None
                expects_upper_half = "_u32 " in instruction
            elif expects_upper_half and (addition := _ADDS_UPPER_HALF.match(instruction)):
                instruction = f"{addition[1]}its upper half"
                expects_upper_half = False
            yield instruction

    def _data_lines(self, table: _Region, reached: list[_Region]) -> Iterator[str]:
        """Yield a table's digest, and a line for each pointer that the loader writes into it."""
        yield data_line(self._read_bytes(table))
        pointers = [
            address for address in self._pointer_targets if table.start <= address < table.end
        ]
        for address in sorted(pointers):
            target = self._reference(self._pointer_targets[address], reached)
            yield f".pointer at {address - table.start} to {target}"

    def _reference(self, address: int, reached: list[_Region]) -> str:
        """Return an address as a region's number and an offset. Add a new region to `reached`."""
        region = self._region_at(address)
        if region not in reached:
            reached.append(region)
        return f"symbol_{reached.index(region)}+{address - region.start}"

    def _region_at(self, address: int) -> _Region:
        """Return the region that contains an address.

        A constant without a symbol, such as a string, has no recorded size. Its region is all
        the data between the two neighbouring symbols, without the zeros that pad it.
        """
        regions = self._named_regions
        next_index = bisect.bisect_right(regions, address, key=lambda region: region.start)
        previous = regions[next_index - 1] if next_index else _Region(0, 0)
        if address < previous.end:
            return previous

        section = self._section_at(address)
        if address in self._pointer_targets or not section:
            return _Region(address, address + _POINTER_BYTES)

        gap_start = max(previous.end, section["sh_addr"])
        gap_end = section["sh_addr"] + section["sh_size"]
        if next_index < len(regions):
            gap_end = min(gap_end, regions[next_index].start)
        content = self._read_bytes(_Region(gap_start, gap_end))
        data_start = gap_end - len(content.lstrip(b"\0"))
        data_end = gap_start + len(content.rstrip(b"\0"))
        return _Region(min(address, data_start), max(address, data_end))

    def _section_at(self, address: int) -> Section | None:
        for section in self._loaded_sections:
            if 0 <= address - section["sh_addr"] < section["sh_size"]:
                return section
        return None

    def _read_bytes(self, region: _Region) -> bytes:
        """Return a region's initial content, which is zeros if the file does not store it."""
        section = self._section_at(region.start)
        size = region.end - region.start
        if not section or section["sh_type"] == "SHT_NOBITS":
            return bytes(size)
        self._elf.stream.seek(section["sh_offset"] + region.start - section["sh_addr"])
        return bytes(self._elf.stream.read(size))

    def _relocations(self) -> Iterator[tuple[int, int]]:
        """Yield the address of each pointer that the loader writes, with the pointer's target."""
        for section in self._loaded_sections:
            if not isinstance(section, RelocationSection):
                continue
            symbols = cast("SymbolTableSection", self._elf.get_section(section["sh_link"]))
            for relocation in section.iter_relocations():
                symbol = symbols.get_symbol(relocation["r_info_sym"])
                yield relocation["r_offset"], symbol["st_value"] + relocation["r_addend"]
