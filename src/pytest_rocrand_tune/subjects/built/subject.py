"""The subject for --rocrand-lib: a built librocrand.so, used through its public interfaces only."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from ...build.recipe import Snapshot, read_files
from ...headers.destination import Destination
from ...model.arch import platform_of
from ...model.errors import TuneError
from ...model.generator import Generator, Registry
from ...model.result import Kernels
from ...options.settings import Settings
from ...platforms.rocm import flags_to_link
from ...platforms.toolchain import LINK, Toolchain, find_toolchain
from ...rocrand.contracts import CONTRACTS
from ...rocrand.generators import GENERATORS, release_name
from ..candidates import Target
from ..declared import Relocate
from ..rocrand.interfaces import host_toolchain
from ..subject import Subject, read_kernels
from .binary import Binary, read_binary
from .candidates import BuiltCandidates
from .device_code import DeviceCode
from .runtime import ProbeReport, Runtime, open_runtime


class BuiltLibrary(Subject):
    """A librocrand.so that was built elsewhere, and the headers that were installed with it."""

    name: Kernels = "rocrand"
    has_source = False
    compilers: tuple[str, ...]  # This is empty if the file does not record its compilers.

    def __init__(
        self,
        given: Path,
        settings: Settings,
        generators: Sequence[Generator] = tuple(GENERATORS.values()),
    ) -> None:
        self.binary = read_binary(given)
        self.settings = settings
        self.generators = Registry.of(generators)
        self.home = self.binary.path
        self.options = {"--rocrand-lib": self.binary.path}
        self.destination = Destination.of(self.name, self.generators, settings, tree=None)
        self.snapshot = read_kernels("rocrand") | _public_headers(self.binary)
        self.has_headers = bool(self.binary.headers)
        self.compilers = self.binary.compilers
        self.device_code = DeviceCode(self.binary, settings.compiler)
        self._declared_generators = generators
        self._cached_toolchain = cache(self._find_toolchain)
        self._cached_launches = cache(self._probe_launches)
        self._runtime: Runtime | None = None

    @property
    def description(self) -> str:  # type: ignore[override]
        """Return the library's version, file, compilers and runtime, for the header of a run."""
        parts = [f"{self.release}, built library {self.home}"]
        if self.compilers:
            parts.append(f"compiled by {' and '.join(self.compilers)}")
        parts.append("on a stub HIP runtime" if self.runtime.stub else "on its own HIP runtime")
        if self.device_code.why_not_read:
            parts.append(self.device_code.why_not_read)
        return "; ".join(parts)

    @property
    def runtime(self) -> Runtime:
        """Return the HIP runtime. It is chosen with the first toolchain, and serves all targets."""
        assert self._runtime
        return self._runtime

    def at(self, home: Path, relocate: Relocate | None = None) -> "BuiltLibrary":
        return BuiltLibrary(home, self.settings, self._declared_generators)

    def toolchain(self, target: str, compiler: str | None) -> Toolchain:
        return self._cached_toolchain(target, compiler)

    def candidates(self, generator: str, target: Target) -> BuiltCandidates:
        return BuiltCandidates(
            self.snapshot,
            self.generators[generator],
            target,
            self.settings,
            runtime=self.runtime,
            device_code=self.device_code,
            probe_launches=self._cached_launches,
        )

    def amd_targets(self) -> list[str]:
        """Return the AMD targets that a run uses if --arch names none."""
        targets = self.device_code.amd_architectures()
        if not targets and self.device_code.why_not_read and self.settings.mode == "compile_only":
            raise TuneError(
                f"the targets of {self.home} are unknown: {self.device_code.why_not_read}, and "
                "no installed archive is named for a GPU. Name the targets, as in --arch=gfx942."
            )
        return targets

    def omitted(self, device_is_gpu: bool) -> list[str]:
        """Return sentences that name the checks that could not run on this library."""
        unchecked = "extreme engine outputs"
        if device_is_gpu:
            unchecked += " or memory leaks"
        lines = [f"A built library cannot be checked for {unchecked}."]
        if not device_is_gpu:
            lines.append("No GPU was used, so its host generators ran but none of its device code.")
        if not self.has_headers:
            lines.append(
                "No headers were found with it, so its C++ wrapper and device API were not checked."
            )
        return lines

    def _find_toolchain(self, target: str, compiler: str | None) -> Toolchain:
        """Return the toolchain for our adapters. The first call also opens the HIP runtime."""
        platform = platform_of(target)
        if platform != "nvidia":
            compiler = compiler or self.binary.installed_compiler
        runs_on_gpu = platform != "cpu" and not self.settings.only_compiles
        self._check_target(target, runs_on_gpu=runs_on_gpu)
        if self._runtime is None:
            stub_toolchain = None if runs_on_gpu else host_toolchain(compiler)
            self._runtime, version = open_runtime(self.binary, stub_toolchain)
            self.release = release_name(version)
        if platform == "cpu" or self.settings.mode == "compile_only":
            toolchain = host_toolchain(compiler)
        else:
            toolchain = find_toolchain(target, compiler)
        if platform == "amd" and not self.runtime.stub:
            link_flags = (*LINK, *flags_to_link(self.runtime.hip_runtime()))
            toolchain = replace(toolchain, link_flags=link_flags)
        return replace(toolchain, library_path=self.runtime.folders)

    def _check_target(self, target: str, *, runs_on_gpu: bool) -> None:
        """Refuse a target on which this library cannot be run or inspected."""
        if runs_on_gpu:
            # With the stub already open, the target is only one whose machine code is compared.
            if self._runtime is None:
                self.device_code.check_runs_on(target)
            return
        if platform_of(target) == "nvidia":
            raise TuneError(
                f"--compile-only can read a built library's code for AMD GPUs only, not {target}."
            )
        has_host_generators = "rocrand_create_generator_host_blocking" in self.binary.functions
        if not self.settings.only_compiles and not has_host_generators:
            raise TuneError(
                f"{self.home} has no host generators, which were added in ROCm 6.2, so it cannot "
                "run on the CPU."
            )
        if not self.binary.hip_runtime:
            raise TuneError(
                f"{self.home} is not built for AMD GPUs, so it can be checked only by running it "
                "on the GPU that it was built for."
            )
        if self.settings.only_compiles:
            # Unpack a bundle now, so that a bundler that is too old is reported only once.
            self.device_code.amd_architectures()

    def _probe_launches(self, arch: str) -> ProbeReport:
        return self.runtime.query(arch, [CONTRACTS[name].rng_type for name in self.generators])


def _public_headers(binary: Binary) -> Snapshot:
    """Return the headers installed with the library, or else our declarations of the C API."""
    folder = binary.headers
    if not folder:
        return Snapshot({}, ("kernels/rocrand/declared",), {})
    headers = read_files(folder, ["rocrand/**/*"])
    files = {f"include/{name}": content for name, content in headers.items()}
    return Snapshot(files, ("include", "include/rocrand"), {"include": folder})
