"""Reads the counters of clang's source-based coverage, and asks llvm-cov which code they stand for.

The counters are read from memory, in place of linking clang's profile runtime. That runtime is a
separate package, and it writes its counts at exit, which a worker never reaches.
"""

import ctypes
import hashlib
import io
import json
import os
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from elftools.elf.elffile import ELFFile

from ..files import scratch_folder
from ..model.errors import TuneError
from ..platforms.compilers import llvm_tool
from ..programs import run_tool
from .library import load

Position = tuple[int, int]  # a line and a column, both from 1

# llvm-cov's kinds of region: code, a macro's expansion, and what `if constexpr` or `#if` skips.
# The others, gaps and branches, hold no statements of their own.
_REGION_KINDS = (0, 1, 2)
_EMULATED_MODULE = b"/proc/self/fd/"  # kernels/emulator/launch.cpp loads device code from there.


class Region(NamedTuple):
    """A stretch of source that is always executed as a whole."""

    start: Position
    end: Position
    has_run: bool


# For each file, this holds the regions of each function, template instantiation and macro in it.
Regions = dict[str, list[tuple[Region, ...]]]


class _LinkMap(ctypes.Structure):
    """The dynamic loader's entry for one loaded object, as <link.h> declares it."""

    _fields_ = (
        ("address", ctypes.c_size_t),
        ("name", ctypes.c_char_p),
        ("dynamic_section", ctypes.c_void_p),
        ("next", ctypes.c_void_p),
    )


def regions_run(library: Path, clang: str) -> Regions:
    """Return what has run in this process, of a library and of its emulated device code."""
    regions: Regions = {}
    for image, base in _loaded_modules(library):

        def read(address: int, count: int, base: int = base) -> list[int]:
            return list((ctypes.c_uint64 * count).from_address(base + address))

        for file, functions in _export(image, _text_profile(image, read), clang).items():
            regions.setdefault(file, []).extend(functions)
    return regions


def regions_emitted(library: Path, clang: str) -> Regions:
    """Return a library's regions, in which `has_run` only says that it holds code for them.

    There are none if LLVM's tools are missing.
    """
    image = library.read_bytes()
    profile = _text_profile(image, lambda _, count: [1] * count)
    try:
        return _export(image, profile, clang, whole_functions=True)
    except TuneError:
        return {}


def _loaded_modules(library: Path) -> Iterator[tuple[bytes, int]]:
    """Yield the file and the load address of a library, and of the device code that it embeds."""
    image = library.read_bytes()
    entry = _LinkMap.from_address(load(library)._handle)
    yield image, entry.address
    while entry.next:
        entry = _LinkMap.from_address(entry.next)
        if entry.name.startswith(_EMULATED_MODULE):
            module = Path(os.fsdecode(entry.name)).read_bytes()
            if module in image:
                yield module, entry.address


def _text_profile(image: bytes, read: Callable[[int, int], list[int]]) -> str:
    """Return a module's counts in llvm-profdata's text format. `read` gets them by address.

    A function's record starts with the MD5 of its name, the hash of its structure and the offset of
    its counters. The rest varies between versions of LLVM, so it is not used.
    """
    elf = ELFFile(io.BytesIO(image))
    names, records, counters = (
        elf.get_section_by_name(f"__llvm_prf_{part}") for part in ("names", "data", "cnts")
    )
    if not (names and records and counters):
        return ""
    name_by_md5 = {
        int.from_bytes(hashlib.md5(name, usedforsecurity=False).digest()[:8], "little"): name
        for name in _function_names(names.data())
    }
    words = np.frombuffer(records.data(), np.uint64).tolist()
    functions = {}
    for index, word in enumerate(words):
        if word in name_by_md5:
            address = (records["sh_addr"] + 8 * index + words[index + 2]) % 2**64
            functions[address] = os.fsdecode(name_by_md5[word]), words[index + 1]
    starts = sorted(functions)
    ends = [*starts[1:], counters["sh_addr"] + counters["sh_size"]]
    lines: list[object] = []
    for start, end in zip(starts, ends, strict=False):
        counts = read(start, (end - start) // 8)
        lines += [*functions[start], len(counts), *counts, ""]
    return "\n".join(map(str, lines))


def _function_names(section: bytes) -> Iterator[bytes]:
    """Yield the names in `__llvm_prf_names`, which has a block for each translation unit."""
    stream = io.BytesIO(section)
    while stream.tell() < len(section):
        if size := _read_leb128(stream):  # A zero is padding.
            compressed_size = _read_leb128(stream)
            block = stream.read(compressed_size or size)
            yield from (zlib.decompress(block) if compressed_size else block).split(b"\x01")


def _read_leb128(stream: io.BytesIO) -> int:
    (byte,) = stream.read(1)
    return byte if byte < 128 else byte - 128 + 128 * _read_leb128(stream)


def _export(image: bytes, profile: str, clang: str, *, whole_functions: bool = False) -> Regions:
    """Run llvm-cov on one module. Raise TuneError if the tools are missing or fail."""
    if not profile:
        return {}
    with scratch_folder() as folder:
        (folder / "module").write_bytes(image)
        (folder / "counts.txt").write_bytes(os.fsencode(profile))
        run_tool([llvm_tool(clang, "llvm-profdata"), "merge", "counts.txt", "-o=counts"], folder)
        arguments = ("export", "-instr-profile=counts", "-skip-expansions", "-j=1", "module")
        exported = json.loads(run_tool([llvm_tool(clang, "llvm-cov"), *arguments], folder))

    by_file: dict[str, set[tuple[Region, ...]]] = {}
    for function in exported["data"][0]["functions"]:
        # A function has a file number for its own body, and one for each macro that it expands.
        by_number: dict[int, list[Region]] = {}
        for line, column, end_line, end_column, count, number, _, kind in function["regions"]:
            if kind in _REGION_KINDS:
                if whole_functions and kind != _REGION_KINDS[-1]:
                    count = function["count"]
                # A count that is derived by subtraction can be negative, as after an exception.
                region = Region((line, column), (end_line, end_column), 0 < count < 2**62)
                by_number.setdefault(number, []).append(region)
        for number, regions in by_number.items():
            file = os.path.normpath(function["filenames"][number])
            by_file.setdefault(file, set()).add(tuple(regions))
    return {file: sorted(functions) for file, functions in by_file.items()}
