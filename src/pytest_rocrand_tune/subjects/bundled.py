"""The generators of `kernels/bundled`: the same algorithms as rocRAND's, written anew."""

from dataclasses import replace
from pathlib import Path

from ..build.kernels import packaged_kernels, read_kernels
from ..build.variant import Variant
from ..model.config import Config
from ..model.generator import Generator, Registry
from ..model.result import Kernels
from ..options.settings import Settings
from ..platforms.toolchain import Toolchain, find_toolchain
from .rocrand import generators as rocrand
from .rocrand.headers.destination import Destination

# Each generator's header and class.
_CLASSES = {
    "lfsr113": ("lfsr113.hpp", "Lfsr113"),
    "mrg31k3p": ("mrg.hpp", "Mrg31k3p"),
    "mrg32k3a": ("mrg.hpp", "Mrg32k3a"),
    "mt19937": ("mt19937.hpp", "Mt19937"),
    "mtgp32": ("mtgp32.hpp", "Mtgp32"),
    "philox4_32_10": ("philox.hpp", "Philox4x32"),
    "threefry2_32_20": ("threefry.hpp", "Threefry2x32"),
    "threefry2_64_20": ("threefry.hpp", "Threefry2x64"),
    "threefry4_32_20": ("threefry.hpp", "Threefry4x32"),
    "threefry4_64_20": ("threefry.hpp", "Threefry4x64"),
    "xorwow": ("xorwow.hpp", "Xorwow"),
}


class Bundled:
    name: Kernels = "bundled"
    description = "bundled, not rocRAND's (--rocrand-src=DIR tunes those)"
    folder: Path | None = None
    threads_per_build = 1
    has_default_ordering = False
    # They keep rocRAND's defaults and limits, so that a run on them is a rehearsal for it.
    generators = Registry.of(
        Generator(
            x.name, x.default, x.aliases, x.limits, x.word_bits, upstream_threads=x.upstream_threads
        )
        for x in rocrand.GENERATORS.values()
    )

    def __init__(self, settings: Settings) -> None:
        self._settings, self.home = settings, settings.kernels or packaged_kernels()
        self.options = {"--tune-kernels": settings.kernels}
        self.snapshot = read_kernels(settings.kernels, "bundled")
        self.destination = Destination.of(self.name, self.generators, settings, tree=None)

    def at(self, home: Path) -> "Bundled":
        return Bundled(replace(self._settings, kernels=home))

    def toolchain(self, arch: str, compiler: str | None) -> Toolchain:
        return find_toolchain(arch, compiler)

    def declaration(self, variant: Variant) -> list[str]:
        header, name = _CLASSES[variant.generator.name]
        lines = [f'#include "bundled/{header}"', f"using Generator = tune::bundled::{name};"]
        # A search's builds are not checked with given words, and an old copy cannot be.
        if variant.blocks and "kernels/bundled/given_words.hpp" in self.snapshot.files:
            lines += ['#include "bundled/given_words.hpp"', "#define TUNE_SHAPER"]
            lines += ["using Shaper = tune::bundled::BasicGenerator<tune::bundled::GivenWords>;"]
        return lines

    def own_source(self, generator: Generator) -> str | None:
        return None

    def patched(self, generator: Generator, config: Config, arch: str) -> None:
        return None

    def default(self, generator: Generator) -> Config:
        return generator.default

    def timed_part(self, name: str) -> bytes | None:
        return self.snapshot.files.get(name)

    def check_tunable(self, arch: str) -> None:
        self.destination.check(arch)

    def next_step(self, arch: str, *, has_changed: bool) -> str:
        return "open report.html; to tune rocRAND's own kernels, add --rocrand-src=DIR"
