"""A built librocrand.so. Its generators are reached through the public interfaces alone."""

import re
import shutil
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path

from ...build.recipe import Snapshot, read_files
from ...headers.destination import Destination
from ...machine_code.bundles import Bundles, serves
from ...model.arch import platform_of, without_features
from ...model.errors import TuneError
from ...model.generator import Generator, Registry
from ...model.result import Kernels
from ...options.settings import Settings
from ...platforms.rocm import compilers_below, flags_to_link
from ...platforms.toolchain import LINK, Toolchain, find_toolchain
from ...rocrand.contracts import CONTRACTS
from ...rocrand.generators import GENERATORS, release_name, with_faults_of_its_distributions
from ..candidates import Target
from ..declared import Relocate
from ..rocrand.interfaces import host_toolchain
from ..subject import Subject, read_kernels
from .binary import read_binary
from .candidates import BuiltCandidates
from .runtime import Runtime, Said, open_runtime


class BuiltLibrary(Subject):
    name: Kernels = "rocrand"
    has_source = False

    def __init__(
        self,
        given: Path,
        settings: Settings,
        generators: Sequence[Generator] = tuple(GENERATORS.values()),
    ) -> None:
        self.binary, self.settings, self._declared = read_binary(given), settings, generators
        self.generators = Registry.of(map(with_faults_of_its_distributions, generators))
        self.home, self.options = self.binary.path, {"--rocrand-lib": self.binary.path}
        self.destination = Destination.of(self.name, self.generators, settings, tree=None)
        # With no headers of its own, it gets our declarations of the C API.
        own = Snapshot({}, ("kernels/rocrand/declared",), {})
        if folder := self.binary.headers:
            files = {f"include/{k}": x for k, x in read_files(folder, ["rocrand/**/*"]).items()}
            own = Snapshot(files, ("include", "include/rocrand"), {"include": folder})
        self.snapshot, self.has_headers = read_kernels("rocrand") | own, bool(folder)
        self._toolchain, self.launches = cache(self._find_toolchain), cache(self._ask_launches)
        self._runtime: Runtime | None = None

    @property
    def description(self) -> str:  # type: ignore[override]
        on = "our stand-in for HIP's runtime" if self.runtime.stub else "its own runtime"
        return f"{self.release}, built, from {self.home}; in a process of its own, on {on}"

    @property
    def runtime(self) -> Runtime:
        """It is chosen with the first toolchain, since all of a run's targets need the same."""
        assert self._runtime
        return self._runtime

    @cached_property
    def bundles(self) -> Bundles:
        """Its code for AMD's GPUs."""
        compiler = host_toolchain(self._compiler(None)).compiler
        return Bundles(self.home, self.binary.sections.get(".hip_fatbin", range(0)), compiler)

    def at(self, home: Path, relocate: Relocate | None = None) -> "BuiltLibrary":
        return BuiltLibrary(home, self.settings, self._declared)

    def toolchain(self, target: str, compiler: str | None) -> Toolchain:
        return self._toolchain(target, compiler)

    def candidates(self, generator: str, target: Target) -> BuiltCandidates:
        return BuiltCandidates(self, self.generators[generator], target)

    def amd_targets(self) -> list[str]:
        held = map(without_features, self.bundles.targets) if self.binary.hip_runtime else ()
        return sorted({name for name in held if re.fullmatch(r"gfx\w+", name)})

    def omitted(self, device_is_gpu: bool) -> list[str]:
        hidden = "extreme words" + " and leaks" * device_is_gpu
        lines = [f"A built library cannot be checked for {hidden}."]
        if not device_is_gpu:
            lines.append("With no GPU its host generators ran, and none of its device code.")
        if not self.has_headers:
            lines.append(
                "No headers lie beside it, so its C++ wrapper and device API were not checked."
            )
        return lines

    def _compiler(self, given: str | None) -> str | None:
        """That of its own ROCm, if the prefix has one."""
        own = compilers_below(self.binary.prefix) if self.binary.prefix else []
        return given or next(filter(shutil.which, own), None)

    def _find_toolchain(self, target: str, compiler: str | None) -> Toolchain:
        platform, settings = platform_of(target), self.settings
        if platform != "nvidia":
            compiler = self._compiler(compiler)
        runs_on_gpu = platform != "cpu" and not settings.only_compiles
        if platform == "nvidia" and not runs_on_gpu:
            raise TuneError(
                f"--compile-only reads a built library only for AMD's GPUs, not {target}."
            )
        if platform == "cpu" and not settings.only_compiles:
            self._check_host_generators()
        if not (runs_on_gpu or self.binary.hip_runtime):
            raise TuneError(f"{self.home} is not built for AMD's GPUs, so it needs its own GPU.")
        if self._runtime is None:
            if runs_on_gpu:
                self._check_code(target)
            host = None if runs_on_gpu else host_toolchain(compiler)
            self._runtime, version = open_runtime(self.binary, host)
            self.release = release_name(version)
        if platform == "cpu" or settings.mode == "compile_only":
            toolchain = host_toolchain(compiler)
        else:
            toolchain = find_toolchain(target, compiler)
        if platform == "amd" and not self.runtime.stub:
            link_flags = (*LINK, *flags_to_link(self.runtime.hip_runtime()))
            toolchain = replace(toolchain, link_flags=link_flags)
        return replace(toolchain, library_path=self.runtime.folders)

    def _check_host_generators(self) -> None:
        if "rocrand_create_generator_host_blocking" not in self.binary.functions:
            raise TuneError(
                f"{self.home} has no host generators, which came with ROCm 6.2, so it cannot run "
                "on cpu."
            )

    def _check_code(self, arch: str) -> None:
        held = self.bundles.targets if self.binary.hip_runtime else self.binary.nvidia_targets()
        if not any(serves(target, arch) for target in held):
            advice = " --arch=cpu checks its host generators." if self.binary.hip_runtime else ""
            holds = f"It has {', '.join(held)}." if held else "It has none for any GPU."
            raise TuneError(f"{self.home} holds no code for this {arch}. {holds}{advice}")

    def _ask_launches(self, arch: str) -> Said:
        return self.runtime.query(arch, [CONTRACTS[name].rng_type for name in self.generators])
