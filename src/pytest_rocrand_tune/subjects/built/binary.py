"""Finds a built librocrand.so and reads its ELF file. Nothing here loads the library."""

import re
import shutil
import struct
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

from elftools.common.exceptions import ELFError
from elftools.elf.dynamic import DynamicSegment
from elftools.elf.elffile import ELFFile

from ...machine_code.bundles import first_code_object
from ...machine_code.kpack import KPACK_SECTION, KpackReference
from ...model.errors import TuneError
from ...platforms.rocm import compilers_below

# Where the library lies below an installation prefix, an unpacked package or a CMake build folder.
_LIB_FOLDERS = ("lib", "lib64", "lib/*-linux-gnu")
_SEARCHED_FOLDERS = (".", *_LIB_FOLDERS, *(f"usr/{folder}" for folder in _LIB_FOLDERS), "library")
_LIB_FOLDER_SUFFIX = re.compile(r"/lib(64|/[^/]+-linux-gnu)?$")

UNNAMED = "librocrand-built.so"  # a library with no soname is linked and loaded under this name

_NVIDIA_FATBIN_MAGIC = 0xBA55ED50
_PTX_ENTRY = 1


@dataclass(frozen=True)
class Binary:
    """The facts that a built librocrand.so records about itself."""

    path: Path  # with symbolic links resolved
    soname: str
    needed: tuple[str, ...]  # the libraries that it depends on
    functions: frozenset[str]  # the functions of the C API that it defines
    imported_symbols: frozenset[str]
    sections: dict[str, range]  # the bytes of each section that has contents in the file
    compilers: tuple[str, ...]  # empty if the file does not record them
    kpack: KpackReference | None  # set if its device code was moved into archives

    @property
    def prefix(self) -> Path | None:
        """Return the installation prefix, if the library lies in a `lib` folder."""
        folder, is_installed = _LIB_FOLDER_SUFFIX.subn("", str(self.path.parent))
        return Path(folder or "/") if is_installed else None

    @property
    def headers(self) -> Path | None:
        """Return the `include` folder of the prefix, if rocRAND's headers are there."""
        if self.prefix and (self.prefix / "include/rocrand/rocrand.h").is_file():
            return self.prefix / "include"
        return None

    @property
    def installed_compiler(self) -> str | None:
        """Return the HIP compiler in the library's prefix, if that is a ROCm with one."""
        candidates = compilers_below(self.prefix) if self.prefix else []
        return next(filter(shutil.which, candidates), None)

    @property
    def hip_runtime(self) -> str | None:
        """Return the soname of the HIP runtime that it needs, or None for an NVIDIA build."""
        return next((name for name in self.needed if name.startswith("libamdhip64.")), None)

    def nvidia_targets(self) -> list[str]:
        """Return its NVIDIA targets, named like `sm_90` for machine code, `compute_90` for PTX."""
        targets = set()
        section = self.sections.get(".nv_fatbin", range(0))
        with self.path.open("rb") as file:
            position = section.start
            while position < section.stop:
                file.seek(position)
                magic, header_bytes, size = struct.unpack("<I2xHQ", file.read(16))
                if magic != _NVIDIA_FATBIN_MAGIC:
                    break
                entry = position + header_bytes
                position = entry + size  # where the next fat binary starts
                while entry < position:
                    file.seek(entry)
                    kind, header_bytes, size, number = struct.unpack("<H2xIQ12xI", file.read(32))
                    targets.add(f"compute_{number}" if kind == _PTX_ENTRY else f"sm_{number}")
                    entry += max(1, header_bytes + size)
        return sorted(targets)


def library_in(given: Path) -> Path | None:
    """Return `given` if it is a file, or the librocrand below it if it is a folder."""
    if not given.is_dir():
        return given if given.exists() else None
    for name in ("librocrand.so", "librocrand.so.*", "librocrand.a"):
        for folder in _SEARCHED_FOLDERS:
            for path in sorted(given.glob(f"{folder}/{name}")):
                if path.is_file():
                    return path
    return None


def read_binary(given: Path) -> Binary:
    """Read the library that the user named, and refuse a file that is not a shared rocRAND."""
    path = library_in(given)
    if not path and given.is_dir():
        raise TuneError(
            f"{given} has no librocrand.so, either directly or in a lib folder. Name the library "
            "or its installation prefix."
        )
    if not path:
        raise TuneError(f"{given} is missing.")
    try:
        binary = _read_elf(path.resolve())
    except OSError as error:
        raise TuneError(f"cannot read {path}: {error.strerror}.") from None
    except ELFError as error:
        raise TuneError(f"{path} is not a shared library, or is truncated ({error}).") from None
    if "rocrand_create_generator" not in binary.functions:
        raise TuneError(f"{path} is not rocRAND: it has no function rocrand_create_generator.")
    if "/" in binary.soname + (binary.hip_runtime or ""):
        raise TuneError(
            f"{path} cannot be used: its soname, or that of the HIP runtime it needs, contains a /."
        )
    return binary


def _read_elf(path: Path) -> Binary:
    with path.open("rb") as file:
        if file.read(7) in (b"!<arch>", b"!<thin>"):
            raise TuneError(
                f"{path} is a static archive, which cannot be loaded. Build rocRAND with "
                "-DBUILD_SHARED_LIBS=ON."
            )
        elf = ELFFile(file)
        dynamic = next((s for s in elf.iter_segments() if isinstance(s, DynamicSegment)), None)
        if dynamic is None:
            raise ELFError("it has no dynamic symbols")
        tags: list[Any] = list(dynamic.iter_tags())
        symbols = list(dynamic.iter_symbols())
        imported = frozenset(symbol.name for symbol in symbols if symbol["st_shndx"] == "SHN_UNDEF")
        defined = {symbol.name for symbol in symbols} - imported
        sections = {
            section.name: range(section["sh_offset"], section["sh_offset"] + section["sh_size"])
            for section in elf.iter_sections()
            if section["sh_type"] != "SHT_NOBITS"
        }
        kpack = elf.get_section_by_name(KPACK_SECTION)
        return Binary(
            path,
            soname=next((tag.soname for tag in tags if tag["d_tag"] == "DT_SONAME"), UNNAMED),
            needed=tuple(tag.needed for tag in tags if tag["d_tag"] == "DT_NEEDED"),
            imported_symbols=imported,
            functions=frozenset(name for name in defined if name.startswith("rocrand_")),
            sections=sections,
            compilers=_compilers(elf) or _device_compilers(file, sections),
            kpack=KpackReference.parse(kpack.data(), path) if kpack else None,
        )


def _compilers(elf: ELFFile) -> tuple[str, ...]:
    """Return the compilers that an ELF file's `.comment` section names, with any clang first.

    A library that clang built also names GCC, which compiled the C runtime's start-up files.
    """
    section = elf.get_section_by_name(".comment")
    entries = section.data().decode(errors="replace").split("\0") if section else []
    names = {e for e in entries if e and e.isprintable() and not e.startswith("Linker:")}
    return tuple(sorted(names, key=lambda name: ("clang" not in name, name)))


def _device_compilers(file: BinaryIO, sections: dict[str, range]) -> tuple[str, ...]:
    """Return the compilers that the first AMD code object names.

    Distributions strip `.comment` from the library, but not from the code objects inside it.
    Those also name the compiler of AMD's device libraries, if that was a different one.
    """
    if code_object := first_code_object(file, sections.get(".hip_fatbin", range(0))):
        with suppress(ELFError):
            return _compilers(ELFFile(code_object))
    return ()
