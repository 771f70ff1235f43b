"""The code objects in a built library for AMD's GPUs, and which GPUs a target's code serves."""

import mmap
import re
from functools import cached_property
from itertools import pairwise
from pathlib import Path

from ..files import scratch_folder
from ..model.arch import SPIRV, without_features
from ..platforms.compilers import llvm_tool
from ..programs import run_tool

_PLAIN, _COMPRESSED = b"__CLANG_OFFLOAD_BUNDLE__", b"CCOB"
_ALIGNMENT = 4096
_TARGET = re.compile(r"^(hip\w*-(?:amdgcn|spirv64)-amd-amdhsa--(\S+))$", re.MULTILINE)
_SERVED_BY_GENERIC = {
    "gfx9-generic": "gfx90[02469c]",
    "gfx9-4-generic": "gfx9[45].",
    "gfx10-1-generic": "gfx101.",
    "gfx10-3-generic": "gfx103.",
    "gfx11-generic": "gfx11[05].",
    "gfx12-generic": "gfx120.",
    SPIRV: "gfx.*",
}


def serves(held: str, wanted: str) -> bool:
    """Whether code for the first target runs on the second. NVIDIA's runs on later GPUs too."""
    if nvidia := re.fullmatch(r"(sm|compute)_(\d+) sm_(\d+)", f"{held} {wanted}"):
        old, new = int(nvidia[2]), int(nvidia[3])
        return old <= new and (nvidia[1] == "compute" or old // 10 == new // 10)
    (name, *features), (arch, *asked) = held.split(":"), wanted.split(":")
    opposites = {x[:-1] + ("-" if x.endswith("+") else "+") for x in features}
    is_for_arch = name == arch or re.fullmatch(_SERVED_BY_GENERIC.get(name, ""), arch)
    return bool(is_for_arch) and not opposites.intersection(asked)


class Bundles:
    """Each source file of a library has a bundle, with a code object for each target."""

    def __init__(self, library: Path, section: range, compiler: str) -> None:
        """`section` is where `.hip_fatbin` lies in the file. `compiler` comes with LLVM's tools."""
        self._library, self._section, self._compiler = library, section, compiler
        self._objects: dict[str, list[bytes]] = {}

    @cached_property
    def targets(self) -> list[str]:
        """Those of the first bundle. One build gives them all the same."""
        return sorted(self._entries)

    def code_objects(self, wanted: str, mark: re.Pattern[bytes]) -> list[bytes]:
        """Those for this target in which `mark` is found. SPIR-V is no machine code yet."""
        serving = [x for x in self.targets if serves(x, wanted) and x != SPIRV]
        if not serving:
            return []
        held = min(serving, key=lambda x: without_features(x) != without_features(wanted))
        if held not in self._objects:
            options = ("--unbundle", "--allow-missing-bundles", f"--targets={self._entries[held]}")
            self._objects[held] = [self._run(place, *options)[1] for place in self._places]
        return [code for code in self._objects[held] if mark.search(code)]

    @cached_property
    def _entries(self) -> dict[str, str]:
        listing = "".join(self._run(place, "--list")[0] for place in self._places[:1])
        return {target: entry for entry, target in _TARGET.findall(listing)}

    @cached_property
    def _places(self) -> list[range]:
        with self._library.open("rb") as file:
            content = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)
        with content:
            heads = {start: content[start : start + 24] for start in self._section[::_ALIGNMENT]}
        starts = [start for start, x in heads.items() if x.startswith((_PLAIN, _COMPRESSED))]
        return [
            range(start, start + (_compressed_size(heads[start]) or end - start))
            for start, end in pairwise([*starts, self._section.stop])
        ]

    def _run(self, place: range, *options: str) -> tuple[str, bytes]:
        """What the bundler prints, and what it writes."""
        bundler = llvm_tool(self._compiler, "clang-offload-bundler")
        with scratch_folder() as folder:
            output = ["--output=code"] * ("--unbundle" in options)
            with self._library.open("rb") as file:
                file.seek(place.start)
                (folder / "bundle").write_bytes(file.read(len(place)))
            printed = run_tool([bundler, "--type=o", "--input=bundle", *options, *output], folder)
            return printed, (folder / "code").read_bytes() if output else b""


def _compressed_size(head: bytes) -> int:
    """The bundler refuses padding after it. The first version of the format does not say."""
    version = int.from_bytes(head[4:6], "little") if head.startswith(_COMPRESSED) else 0
    return int.from_bytes(head[8 : 12 if version == 2 else 16], "little") if version > 1 else 0
