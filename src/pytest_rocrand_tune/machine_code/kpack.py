"""References from a built library to the `.kpack` archives that hold its device code.

From TheRock 7.13 on, AMD's packages move the code objects out of each library and into archives
that the HIP runtime loads. We read where those archives are, but never their contents.
"""

import glob
import re
from dataclasses import dataclass
from pathlib import Path

import msgspec

from ..model.errors import TuneError

KPACK_SECTION = ".rocm_kpack_ref"
_ARCH_PLACEHOLDER = "@GFXARCH@"  # the HIP runtime replaces it with the GPU's architecture
# This matches one architecture, such as gfx90a, but not a family, such as gfx94X.
_ARCH_IN_NAME = re.compile(r"gfx[1-9]\d{1,2}[0-9a-f](?![0-9A-Za-z])")


class CodeNotReadError(TuneError):
    """A library's machine code is stored where we do not read it, so nothing is known about it."""


class _Section(msgspec.Struct):
    """The part that we use of the MessagePack map in `.rocm_kpack_ref`."""

    kpack_search_paths: tuple[str, ...]


@dataclass(frozen=True)
class KpackReference:
    """The places where a library tells the HIP runtime to look for its device code."""

    folder: Path  # the library's folder, to which the search paths are relative
    search_paths: tuple[str, ...]  # empty if the section has a format that we do not know

    @classmethod
    def parse(cls, section: bytes, library: Path) -> "KpackReference":
        """Decode the contents of a library's `.rocm_kpack_ref` section."""
        try:
            decoded = msgspec.msgpack.decode(section.rstrip(b"\0"), type=_Section)
        except (msgspec.DecodeError, UnicodeDecodeError):
            return cls(library.parent, ())  # its presence alone shows that the code was moved
        return cls(library.parent, decoded.kpack_search_paths)

    @property
    def description(self) -> str:
        """Return a phrase that names the archives, for use in messages."""
        if not self.search_paths:
            return ".kpack archives"
        first, *others = self.search_paths
        more = f" and {len(others)} more" if others else ""
        return f".kpack archives ({first}{more})"

    def architectures(self) -> list[str]:
        """Return the architectures that appear in the names of the installed archives."""
        names: set[str] = set()
        for search_path in self.search_paths:
            pattern = glob.escape(search_path).replace(_ARCH_PLACEHOLDER, "*")
            # Path.glob would refuse a search path that is absolute.
            for archive in glob.glob(pattern, root_dir=self.folder):  # noqa: PTH207
                names.update(_ARCH_IN_NAME.findall(Path(archive).name))
        return sorted(names)
