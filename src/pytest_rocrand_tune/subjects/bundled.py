"""The generators of `kernels/bundled`: the same algorithms as rocRAND's, written anew."""

from dataclasses import replace
from pathlib import Path

from ..build.kernels import read_kernels
from ..model.config import Config
from ..model.generator import Generator, Quirks, Registry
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
    # They keep rocRAND's defaults and limits, so that a run on them is a rehearsal for it.
    generators = Registry.of(
        replace(
            rocrand.GENERATORS[name],
            blocks_at_compile_time=False,
            buffered_bytes_per_thread=0,
            quirks=Quirks(),
        )
        for name in _CLASSES
    )

    def __init__(self, settings: Settings) -> None:
        self.options = {"--tune-kernels": settings.kernels}
        self.snapshot = read_kernels(settings.kernels, "bundled")
        self.destination = Destination.of(self.name, self.generators, settings, tree=None)

    def toolchain(self, arch: str, compiler: str | None) -> Toolchain:
        return find_toolchain(arch, compiler)

    def declaration(self, generator: Generator) -> list[str]:
        header, name = _CLASSES[generator.name]
        return [f'#include "bundled/{header}"', f"using Generator = tune::bundled::{name};"]

    def default(self, generator: Generator) -> Config:
        return generator.default

    def timed_part(self, name: str) -> bytes | None:
        return self.snapshot.files.get(name)

    def check_tunable(self, arch: str) -> None:
        self.destination.check(arch)

    def next_step(self, arch: str, *, has_changed: bool) -> str:
        return "open report.html; to tune rocRAND's own kernels, add --rocrand-src=DIR"
