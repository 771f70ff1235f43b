"""Each kernel's machine code as lines of text, without what differs between equal builds."""

import hashlib
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import cast

from elftools.elf.elffile import ELFFile
from elftools.elf.relocation import RelocationSection
from elftools.elf.sections import SymbolTableSection


@dataclass(frozen=True)
class Listing:
    """A kernel with all that it calls and reads. Two that are equal behave and cost the same."""

    lines: tuple[str, ...]
    instructions: int
    is_empty: bool


def read_listings(product: bytes) -> dict[str, Listing]:
    """The kernels of AMD's assembly or of NVIDIA's cubin, by their mangled names."""
    if product.startswith(b"\x7fELF"):
        return _from_cubin(ELFFile(io.BytesIO(product)))
    return _from_assembly(product.decode(errors="replace"))


_DEFINITION = re.compile(
    r"^\t\.type\t(?P<name>\S+),@(?P<kind>function|object)\b.*?^(?P=name):[^\n]*\n"
    r"(?P<body>.*?)^\t\.size\t(?P=name), (?P<size>\S+)",
    re.MULTILINE | re.DOTALL,
)
_COMMENT = re.compile(r'("(?:[^"\\\n]|\\.)*")|;.*')
_LAYOUT = (".section", ".text", ".p2align", ".loc", ".file", ".cfi_", ".Lfunc_", ".Ltmp")
_BOUNDS = re.compile(r"\.max_flat_workgroup_size: +(\d+)\n +\.name: +(\S+)")
_WORD = re.compile(r"(?<![\w.$])(?:[\w.$]+(?=@)|\.L[\w.$]+)|(?<=\.quad )[A-Za-z_.$][\w.$]*")
# clang 20 and later may leave a figure as an expression in `FUNCTION.num_vgpr` and its kin.
_FIGURE_OF = re.compile(r"[\w.$]+(?=\.(?:num_|numbered_|private_seg|uses_|has_))")
_DOES_NOTHING = ("s_endpgm", "s_nop", "s_code_end")


def _from_assembly(text: str) -> dict[str, Listing]:
    bodies = {x["name"]: _body(x["kind"], x["body"], x["size"]) for x in _DEFINITION.finditer(text)}
    threads = {name: number for number, name in _BOUNDS.findall(text)}
    listings = {}
    for name in re.findall(r"^\t\.amdhsa_kernel (\S+)", text, re.MULTILINE):
        lines = (*_with_what_it_uses(name, bodies), f".max_threads {threads[name]}")
        instructions = [x for x in lines if not x.startswith(".") and not x.endswith(":")]
        is_empty = all(x.startswith(_DOES_NOTHING) for x in instructions)
        listings[name] = Listing(lines, len(instructions), is_empty)
    return listings


def _body(kind: str, text: str, size: str) -> str:
    """A table that points to nothing is given by its digest."""
    lines = (" ".join(x.split("\t")).strip() for x in _COMMENT.sub(r"\1", text).split("\n"))
    body = "\n".join(x for x in lines if x and not x.startswith(_LAYOUT))
    if kind == "object" and not _WORD.search(body):
        return f".data {size} bytes, digest {_digest(body.encode())}"
    return _FIGURE_OF.sub("", re.sub(r"(?m)^\.amdhsa_kernel .*", ".amdhsa_kernel", body))


def _with_what_it_uses(kernel: str, bodies: dict[str, str]) -> Iterator[str]:
    """Symbols and labels are numbered as they are met, so their own names do not count."""
    symbols, labels = [kernel], dict[str, int]()

    def renamed(word: re.Match[str]) -> str:
        name = word[0]
        if name in bodies:
            if name not in symbols:
                symbols.append(name)
            return f"symbol_{symbols.index(name)}"
        return f".L{labels.setdefault(name, len(labels))}" if name.startswith(".L") else name

    for number, name in enumerate(symbols):  # the list grows meanwhile
        if number:
            yield f"symbol_{number}:"
        yield from _WORD.sub(renamed, bodies[name]).split("\n")


_INSTRUCTION_BYTES = 16  # from sm_70 on
_NOP = 0x918  # in the low 12 bits; it pads a kernel's end
_EMPTY_KERNEL = 3  # instructions: it loads its stack pointer, exits, and ends in a loop
_SHARED_DATA = re.compile(r"(\.rela?)?\.nv\.(constant[1-9]\d*|global\.init)")


def _from_cubin(cubin: ELFFile) -> dict[str, Listing]:
    """Instructions are given by their encodings, since a disassembler need not come with nvcc.

    For the same reason, every table counts for every kernel. Called functions are part of their
    kernel's section.
    """
    sections = {section.name: section for section in cubin.iter_sections()}
    symbols = cast("SymbolTableSection", sections[".symtab"])

    def data(name: str) -> str:
        content = sections[name].data()
        if isinstance(pointers := sections[name], RelocationSection):
            targets = (
                (x["r_offset"], symbols.get_symbol(x["r_info_sym"])["st_value"], x["r_info_type"])
                for x in pointers.iter_relocations()
            )
            content = repr(sorted(targets)).encode()
        return f".data {sections[name].data_size} bytes, digest {_digest(content)}"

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
        listings[name] = Listing(lines, len(words), len(words) <= _EMPTY_KERNEL)
    return listings


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
