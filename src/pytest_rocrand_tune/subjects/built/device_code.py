"""The GPU code of a built library: which targets it covers, and its AMD code objects."""

import re
from functools import cached_property

from ...machine_code.bundles import Bundles, serves
from ...machine_code.kpack import CodeNotReadError
from ...model.arch import platform_of, without_features
from ...model.errors import TuneError
from ..rocrand.interfaces import host_toolchain
from .binary import Binary

_USE_THE_CPU = "Use --arch=cpu to check its host generators."


class DeviceCode:
    """A library's GPU code, which is either embedded in it or in `.kpack` archives beside it."""

    def __init__(self, binary: Binary, compiler: str | None) -> None:
        """Unpack the code with the tools of `compiler`, or else of the library's own ROCm."""
        self._binary = binary
        self._compiler = compiler

    @property
    def why_not_read(self) -> str:
        """Return a clause that says why we do not read the code, or an empty string if we do."""
        kpack = self._binary.kpack
        return f"its device code is in {kpack.description} and was not read" if kpack else ""

    def amd_architectures(self) -> list[str]:
        """Return the AMD GPUs that it has code for, or that its installed archives are named for.

        Raise TuneError if embedded code cannot be unpacked.
        """
        if not self._binary.hip_runtime:
            return []
        if self._binary.kpack:
            return self._binary.kpack.architectures()
        names = map(without_features, self._bundles.targets)
        return sorted({name for name in names if re.fullmatch(r"gfx\w+", name)})

    def lacks(self, target: str) -> bool:
        """Return True if the code was read, and none of it runs on this target."""
        if self.why_not_read:
            return False
        return not any(serves(built_for, target) for built_for in self._embedded_targets())

    def check_runs_on(self, arch: str) -> None:
        """Refuse a GPU that the library is known to have no code for."""
        path, is_for_amd = self._binary.path, self._binary.hip_runtime
        if is_for_amd and platform_of(arch) != "amd":
            raise TuneError(
                f"{path} is built for AMD GPUs, so cannot run on {arch}. {_USE_THE_CPU}"
            )
        if self.lacks(arch):
            targets = ", ".join(self._embedded_targets())
            others = f"It has code for {targets}." if targets else "It has no GPU code at all."
            advice = f" {_USE_THE_CPU}" if is_for_amd else ""
            raise TuneError(f"{path} has no code for this GPU ({arch}). {others}{advice}")

    def code_objects(self, source: str, target: str) -> list[bytes]:
        """Return the code objects that one generator's source file has for an AMD target.

        Raise CodeNotReadError if they are in archives, and TuneError if the library has none.
        """
        path = self._binary.path
        if self.why_not_read:
            raise CodeNotReadError(self.why_not_read)
        # Each source file has its own code object, whose kernel descriptors contain its name.
        descriptor = re.compile(rf"{source}(?<!scrambled_{source})\w*\.kd".encode())
        objects = self._bundles.code_objects(target, descriptor)
        if not objects:
            raise TuneError(f"{path} has no machine code of {source} for {target}")
        return objects

    def _embedded_targets(self) -> list[str]:
        return self._bundles.targets if self._binary.hip_runtime else self._binary.nvidia_targets()

    @cached_property
    def _bundles(self) -> Bundles:
        binary = self._binary
        compiler = host_toolchain(self._compiler or binary.installed_compiler).compiler
        return Bundles(binary.path, binary.sections.get(".hip_fatbin", range(0)), compiler)
