"""A built librocrand.so, and what the file itself says. Nothing is loaded here."""

import re
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from elftools.common.exceptions import ELFError
from elftools.elf.dynamic import DynamicSegment
from elftools.elf.elffile import ELFFile

from ...model.errors import TuneError

# Below a prefix: those of an installation, of an unpacked package, and of CMake's build folder.
_INSTALLED = ("lib", "lib64", "lib/*-linux-gnu")
_FOLDERS = (".", *_INSTALLED, *(f"usr/{folder}" for folder in _INSTALLED), "library")
_BELOW_PREFIX = re.compile(r"/lib(64|/[^/]+-linux-gnu)?$")

UNNAMED = "librocrand-built.so"  # what a library with no soname is linked and loaded as

_FATBIN_MAGIC, _PTX = 0xBA55ED50, 1


@dataclass(frozen=True)
class Binary:
    path: Path  # with no link in it
    soname: str
    needed: tuple[str, ...]  # the libraries that it loads
    functions: frozenset[str]  # of the C API
    sections: dict[str, range]  # their bytes in the file

    @property
    def prefix(self) -> Path | None:
        folder, is_installed = _BELOW_PREFIX.subn("", str(self.path.parent))
        return Path(folder or "/") if is_installed else None

    @property
    def headers(self) -> Path | None:
        """The `include` folder of its prefix, if rocRAND's headers are there."""
        folder = self.prefix and self.prefix / "include"
        return folder if folder and (folder / "rocrand/rocrand.h").is_file() else None

    @property
    def hip_runtime(self) -> str | None:
        """The name under which it asks for AMD's runtime. A library for NVIDIA does not."""
        return next((name for name in self.needed if name.startswith("libamdhip64.")), None)

    def nvidia_targets(self) -> list[str]:
        """`sm_90` for machine code, and `compute_90` for code that the driver still compiles."""
        found, place = set(), self.sections.get(".nv_fatbin", range(0))
        with self.path.open("rb") as file:
            start = place.start
            while start < place.stop:
                file.seek(start)
                magic, header_bytes, size = struct.unpack("<I2xHQ", file.read(16))
                if magic != _FATBIN_MAGIC:
                    break
                entry, start = start + header_bytes, start + header_bytes + size
                while entry < start:
                    file.seek(entry)
                    kind, header_bytes, size, number = struct.unpack("<H2xIQ12xI", file.read(32))
                    found.add(f"{'compute' if kind == _PTX else 'sm'}_{number}")
                    entry += max(1, header_bytes + size)
        return sorted(found)


def library_in(given: Path) -> Path | None:
    """The file that was named, or the librocrand below a prefix."""
    if not given.is_dir():
        return given if given.exists() else None
    for name in ("librocrand.so", "librocrand.so.*", "librocrand.a"):
        paths = (path for folder in _FOLDERS for path in sorted(given.glob(f"{folder}/{name}")))
        if found := next(filter(Path.is_file, paths), None):
            return found
    return None


def read_binary(given: Path) -> Binary:
    if not (path := library_in(given)):
        problem = "has no librocrand.so, nor has its lib folder" if given.is_dir() else "is missing"
        raise TuneError(f"{given} {problem}.")
    try:
        binary = _read(path.resolve())
    except OSError as error:
        raise TuneError(f"cannot read {path}: {error.strerror}.") from None
    except ELFError as error:
        raise TuneError(f"{path} is not a shared library, or is cut short ({error}).") from None
    if "rocrand_create_generator" not in binary.functions:
        raise TuneError(f"{path} is not rocRAND: it has no function rocrand_create_generator.")
    if "/" in binary.soname + (binary.hip_runtime or ""):
        raise TuneError(
            f"{path} has a path for its own name or its runtime's, so it cannot be used."
        )
    return binary


def _read(path: Path) -> Binary:
    with path.open("rb") as file:
        if file.read(7) in (b"!<arch>", b"!<thin>"):
            raise TuneError(
                f"{path} is a static archive, which cannot be loaded. Build rocRAND with "
                "-DBUILD_SHARED_LIBS=ON."
            )
        elf = ELFFile(file)
        dynamic = next((x for x in elf.iter_segments() if isinstance(x, DynamicSegment)), None)
        if dynamic is None:
            raise ELFError("it has no dynamic symbols")
        tags: list[Any] = list(dynamic.iter_tags())
        defined = (x.name for x in dynamic.iter_symbols() if x["st_shndx"] != "SHN_UNDEF")
        return Binary(
            path,
            soname=next((x.soname for x in tags if x["d_tag"] == "DT_SONAME"), UNNAMED),
            needed=tuple(x.needed for x in tags if x["d_tag"] == "DT_NEEDED"),
            functions=frozenset(name for name in defined if name.startswith("rocrand_")),
            sections={
                x.name: range(x["sh_offset"], x["sh_offset"] + x["sh_size"])
                for x in elf.iter_sections()
            },
        )
