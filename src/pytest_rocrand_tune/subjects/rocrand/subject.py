"""rocRAND's own generator templates, from the user's tree."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ...build.kernels import read_kernels
from ...build.variant import Variant
from ...model.arch import SPIRV, is_generic, platform_of, without_features
from ...model.config import Config
from ...model.errors import TuneError
from ...model.generator import Generator, Registry
from ...model.result import Effect, Kernels, Result
from ...options.settings import Settings
from ...platforms.toolchain import Toolchain, find_hip_host_toolchain, find_toolchain
from ..own_files import OwnFiles, Relocate, check_headers
from ..patched import Patched
from . import declarations
from .generators import GENERATORS, with_faults_of_its_distributions
from .headers.destination import Destination
from .layout import TYPES, named_tree
from .scratch import patched_copy
from .sobol import table_faults
from .tree import Tree, check_age, generators_of

# Unrolling mt19937 as its pragmas ask would take the host compiler a minute longer.
_HOST_FLAGS = ("-DTUNE_ROCRAND_ON_HOST", "-mllvm", "-pragma-unroll-threshold=256")


class Rocrand:
    name: Kernels = "rocrand"
    has_default_ordering = True

    def __init__(
        self,
        root: Path,
        settings: Settings,
        generators: Sequence[Generator] = tuple(GENERATORS.values()),
        own: OwnFiles | None = None,
    ) -> None:
        self._tree, self._settings, self.home = Tree(root, generators), settings, root
        self._declared, self._own = generators, own or OwnFiles.of(generators)
        check_age(self._tree)
        self.generators = generators_of(
            self._tree, map(with_faults_of_its_distributions, generators)
        )
        self.description = f"rocRAND's, from {root}"
        self.options = {"--rocrand-src": root, "--tune-kernels": settings.kernels}
        self.folder: Path | None = root
        kernels = read_kernels(settings.kernels, "rocrand")
        self.snapshot = kernels | self._tree.snapshot | self._own.snapshot
        # Under nvcc, five take about half of their separate time. More would start the GPU later.
        self.threads_per_build = 1 if self._tree.snapshot.mentions("TUNE_THREADS") else 5
        # Not the tree's limits: 6.4's header for mt19937 breaks its bound, but nothing reads it.
        self.destination = Destination.of(self.name, Registry.of(generators), settings, root)
        if own is None:
            check_headers(generators, self.snapshot, "rocrand/library/src/rng")

    def at(self, home: Path, elsewhere: Relocate | None = None) -> "Rocrand":
        root = named_tree(home)
        own = self._own.moved(self.home, root, elsewhere)
        return Rocrand(root, self._settings, self._declared, own)

    def toolchain(self, arch: str, compiler: str | None) -> Toolchain:
        if arch == "cpu":
            return find_hip_host_toolchain(compiler, _HOST_FLAGS)
        toolchain = find_toolchain(arch, compiler)
        if arch == SPIRV:  # it serves every architecture, so it needs the kernels of all
            return toolchain
        name = "unknown" if is_generic(arch) else without_features(arch)
        return replace(toolchain, flags=(*toolchain.flags, f"-DTUNE_ARCH={name}"))

    def declaration(self, variant: Variant) -> list[str]:
        generator = self.generators[variant.generator.name]
        lines = declarations.as_it_is if variant.as_is else declarations.with_our_provider
        return lines(self._tree, generator, self._own.include(generator, "rng"))

    def own_source(self, generator: Generator) -> str | None:
        return declarations.library_source(self._tree, generator)

    def faults(self, generator: Generator) -> list[str]:
        return table_faults(self.home, generator) if generator.quasi else []

    def patched(self, generator: Generator, config: Config, arch: str) -> Patched | Effect | None:
        include = self._own.include(generator, "rng")
        return patched_copy(self._tree, self.snapshot, generator, config, arch, include)

    def default(self, generator: Generator) -> Config:
        return self._tree.default(generator)

    def timed_part(self, name: str) -> bytes | None:
        """Our patch changes values, architectures and years, and none of them changes a time."""
        if name.endswith("_config.hpp"):
            return None
        content = self.snapshot.files.get(name)
        if content and name.endswith(TYPES):
            return re.sub(rb"(?m)^.*(gfx|Copyright).*\n", b"", content)
        return content

    def library_header(self, results: Sequence[Result]) -> str | None:
        return None

    def check_tunable(self, arch: str) -> None:
        if arch == "cpu":
            raise TuneError(
                f"rocRAND ({self.folder}) can be tuned only on a GPU, and this run has none. Use "
                "--validate-only to check it on the CPU, or `--compile-only --arch gfx942` to "
                "build it for a GPU."
            )
        self.destination.check(arch)

    def next_step(self, arch: str, *, has_changed: bool) -> str:
        if has_changed and platform_of(arch) == "amd":
            return "review report.html, commit the change, and use summary.md for the pull request"
        return "open report.html; there is nothing to commit to rocRAND"
