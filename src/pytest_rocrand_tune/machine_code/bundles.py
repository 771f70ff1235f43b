"""Reads the AMD code objects in a built library, and decides which GPUs can run a target's code."""

import io
import re
import struct
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import BinaryIO

from ..files import scratch_folder
from ..model.arch import SPIRV, without_features
from ..model.errors import TuneError
from ..platforms.compilers import llvm_tool
from ..programs import run_tool

_PLAIN_MAGIC = b"__CLANG_OFFLOAD_BUNDLE__"
_COMPRESSED_MAGIC = b"CCOB"
_HEADER_BYTES = len(_PLAIN_MAGIC)  # also enough for a compressed bundle's version and size
_ALIGNMENT = 4096  # Each bundle starts at a multiple of this within the section.
# The environment part of the triple is empty in most entries, but "unknown" in some SPIR-V ones.
_ENTRY = re.compile(r"^(hip\w*-(?:amdgcn|spirv64)-amd-amdhsa-(?:unknown)?-(\S+))$", re.MULTILINE)
_SERVED_BY_GENERIC = {
    "gfx9-generic": "gfx90[02469c]",
    "gfx9-4-generic": "gfx9[45].",
    "gfx10-1-generic": "gfx101.",
    "gfx10-3-generic": "gfx103.",
    "gfx11-generic": "gfx11[05].",
    "gfx12-generic": "gfx120.",
    SPIRV: "gfx.*",
}


def serves(built_for: str, wanted: str) -> bool:
    """Return True if code that was built for one target runs on the wanted target."""
    if nvidia := re.fullmatch(r"(sm|compute)_(\d+) sm_(\d+)", f"{built_for} {wanted}"):
        # PTX runs on any later GPU, and machine code on later GPUs of the same major version.
        is_ptx, built, device = nvidia[1] == "compute", int(nvidia[2]), int(nvidia[3])
        return built <= device and (is_ptx or built // 10 == device // 10)
    name, *features = built_for.split(":")
    arch, *wanted_features = wanted.split(":")
    opposites = {feature[:-1] + ("-" if feature.endswith("+") else "+") for feature in features}
    is_for_arch = name == arch or re.fullmatch(_SERVED_BY_GENERIC.get(name, ""), arch)
    return bool(is_for_arch) and not opposites.intersection(wanted_features)


def first_code_object(library: BinaryIO, section: range) -> io.BytesIO | None:
    """Return the first code object in `.hip_fatbin` without running any tool.

    Return None if the section does not start with a complete, uncompressed bundle.
    """
    library.seek(section.start)
    if not section or library.read(_HEADER_BYTES) != _PLAIN_MAGIC:
        return None
    table = io.BytesIO(library.read(_ALIGNMENT))
    table.seek(8)  # past the number of entries
    while len(entry := table.read(24)) == 24:
        offset, size, name_bytes = struct.unpack("<3Q", entry)
        if offset + size > len(section) or name_bytes > _ALIGNMENT:
            break
        if b"-amdgcn-" in table.read(name_bytes):
            library.seek(section.start + offset)
            return io.BytesIO(library.read(size))
    return None


class Bundles:
    """A library's offload bundles: one per source file, each with a code object per target."""

    def __init__(self, library: Path, section: range, compiler: str) -> None:
        """Read the bytes `section` of the library with the bundler that comes with `compiler`."""
        self._library = library
        self._section = section
        self._compiler = compiler
        self._objects_by_target: dict[str, list[bytes]] = {}

    @cached_property
    def targets(self) -> list[str]:
        """Return the targets of the first bundle. One build gives every bundle the same targets."""
        return sorted(self._entry_by_target)

    def code_objects(self, wanted: str, pattern: re.Pattern[bytes]) -> list[bytes]:
        """Return the code objects that run on the wanted target and contain `pattern`.

        SPIR-V is left out, because it is not machine code yet.
        """
        usable = [target for target in self.targets if serves(target, wanted) and target != SPIRV]
        if not usable:
            return []
        exact = [name for name in usable if without_features(name) == without_features(wanted)]
        target = (exact or usable)[0]
        if target not in self._objects_by_target:
            entry = self._entry_by_target[target]
            self._objects_by_target[target] = [self._extract(span, entry) for span in self._spans]
        return [code for code in self._objects_by_target[target] if pattern.search(code)]

    @cached_property
    def _entry_by_target(self) -> dict[str, str]:
        if not self._spans:
            return {}
        with scratch_folder() as folder:
            listing = self._run_bundler(self._spans[0], folder, "--list")
        return {target: entry for entry, target in _ENTRY.findall(listing)}

    @cached_property
    def _spans(self) -> list[range]:
        """Return the bytes of each bundle in the library's file."""
        headers = {}
        with self._library.open("rb", buffering=0) as file:
            for start in self._section[::_ALIGNMENT]:
                file.seek(start)
                header = file.read(_HEADER_BYTES)
                if header.startswith((_PLAIN_MAGIC, _COMPRESSED_MAGIC)):
                    headers[start] = header
        # The bundler refuses padding after a compressed bundle, so use its own size if it has one.
        return [
            range(start, start + (_compressed_size(headers[start]) or end - start))
            for start, end in pairwise([*headers, self._section.stop])
        ]

    def _extract(self, span: range, entry: str) -> bytes:
        """Return the code object that one bundle has for an entry, or no bytes if it has none."""
        options = ("--unbundle", "--allow-missing-bundles", f"--targets={entry}", "--output=code")
        with scratch_folder() as folder:
            self._run_bundler(span, folder, *options)
            return (folder / "code").read_bytes()

    def _run_bundler(self, span: range, folder: Path, *options: str) -> str:
        """Copy one bundle into `folder`, run the bundler on it, and return what that prints."""
        with self._library.open("rb") as file:
            file.seek(span.start)
            bundle = file.read(len(span))
        (folder / "bundle").write_bytes(bundle)
        bundler = llvm_tool(self._compiler, "clang-offload-bundler")
        try:
            return run_tool([bundler, "--type=o", "--input=bundle", *options], folder)
        except TuneError as error:
            version = _compression_version(bundle)
            if not version:
                raise TuneError(
                    f"cannot unpack the device code of {self._library}: {error}"
                ) from error
            raise TuneError(
                f"cannot unpack the device code of {self._library}, which is compressed in "
                f"version {version} of the bundle format. The bundler of {self._compiler} may be "
                "too old for that. Pass --tune-compiler with a clang at least as new as the one "
                f"that built the library (clang 22 reads version 3).\n{error}"
            ) from error


def _compression_version(header: bytes) -> int:
    """Return the format version of a compressed bundle, or 0 if the bundle is not compressed."""
    return int.from_bytes(header[4:6], "little") if header.startswith(_COMPRESSED_MAGIC) else 0


def _compressed_size(header: bytes) -> int:
    """Return the size that a compressed bundle records, which it does from version 2 on, or 0."""
    version = _compression_version(header)
    if version < 2:
        return 0
    return int.from_bytes(header[8:12] if version == 2 else header[8:16], "little")
