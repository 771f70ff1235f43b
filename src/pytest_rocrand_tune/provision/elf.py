"""What `patchelf --clear-execstack` does; the patchelf of Debian 12 is too old to do it."""

import mmap
import struct
from pathlib import Path

_ELF64_LITTLE_ENDIAN = b"\x7fELF\x02\x01"
_PT_GNU_STACK = 0x6474E551
_PF_X = 1


def clear_executable_stack(library: Path) -> None:
    with library.open("r+b") as stream, mmap.mmap(stream.fileno(), 0) as image:
        if image[: len(_ELF64_LITTLE_ENDIAN)] != _ELF64_LITTLE_ENDIAN:
            return
        table, size, count = struct.unpack_from("<32xQ14xHH", image)  # of the program headers
        for offset in range(table, table + size * count, size):
            kind, flags = struct.unpack_from("<II", image, offset)
            if kind == _PT_GNU_STACK:
                struct.pack_into("<II", image, offset, kind, flags & ~_PF_X)
