"""The generators of `kernels/bundled`, and those of a user's that are built like them."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ..build.kernels import packaged_kernels, read_kernels
from ..build.variant import Variant
from ..model.config import Config
from ..model.generator import Class, Engine, Generator, Registry
from ..model.result import Kernels, Result
from ..options.settings import Settings
from ..platforms.toolchain import Toolchain, find_toolchain
from .own_files import OwnFiles, Relocate, check_headers
from .rocrand import generators as rocrand
from .rocrand.headers.destination import Destination

_CLASSES = {
    "lfsr113": Class("lfsr113.hpp", "tune::bundled::Lfsr113"),
    "mrg31k3p": Class("mrg.hpp", "tune::bundled::Mrg31k3p"),
    "mrg32k3a": Class("mrg.hpp", "tune::bundled::Mrg32k3a"),
    "mt19937": Class("mt19937.hpp", "tune::bundled::Mt19937"),
    "mtgp32": Class("mtgp32.hpp", "tune::bundled::Mtgp32"),
    "philox4_32_10": Class("philox.hpp", "tune::bundled::Philox4x32"),
    "threefry2_32_20": Class("threefry.hpp", "tune::bundled::Threefry2x32"),
    "threefry2_64_20": Class("threefry.hpp", "tune::bundled::Threefry2x64"),
    "threefry4_32_20": Class("threefry.hpp", "tune::bundled::Threefry4x32"),
    "threefry4_64_20": Class("threefry.hpp", "tune::bundled::Threefry4x64"),
    "xorwow": Class("xorwow.hpp", "tune::bundled::Xorwow"),
}
_CHOICES_TITLE = """\
// From pytest-rocrand-tune. With this folder on the include path, <rocrand_tune.hpp> reads it.
// generator, architecture, threads, blocks, vectors per thread"""

# They keep rocRAND's defaults and limits, so that a run on them is a rehearsal for it.
GENERATORS = Registry.of(
    Generator(
        x.name,
        x.default,
        code=_CLASSES[x.name],
        aliases=x.aliases,
        limits=x.limits,
        word_bits=x.word_bits,
        upstream_threads=x.upstream_threads,
    )
    for x in rocrand.GENERATORS.values()
)


class Bundled:
    name: Kernels = "bundled"
    description = "bundled, not rocRAND's (--rocrand-src=DIR tunes those)"
    folder: Path | None = None
    threads_per_build = 1
    has_default_ordering = False

    def __init__(
        self,
        settings: Settings,
        generators: Sequence[Generator] = tuple(GENERATORS.values()),
        own: OwnFiles | None = None,
    ) -> None:
        self._settings, self._own = settings, own or OwnFiles.of(generators)
        self.generators = Registry.of(generators)
        self.home = settings.kernels or self._own.home or packaged_kernels()
        self.options = {"--tune-kernels": settings.kernels}
        self.snapshot = read_kernels(settings.kernels, "bundled") | self._own.snapshot
        self.destination = Destination.of(self.name, self.generators, settings, tree=None)
        if own is None:
            check_headers(generators, self.snapshot, "kernels/bundled")

    def at(self, home: Path, elsewhere: Relocate | None = None) -> "Bundled":
        has_kernels = self._settings.kernels or not self._own.home
        settings = replace(self._settings, kernels=home) if has_kernels else self._settings
        own = self._own.moved(self.home, home, elsewhere)
        return Bundled(settings, list(self.generators.values()), own)

    def toolchain(self, arch: str, compiler: str | None) -> Toolchain:
        return find_toolchain(arch, compiler)

    def declaration(self, variant: Variant) -> list[str]:
        generator = self.generators[variant.generator.name]
        assert generator.code
        lines, name = [self._own.include(generator, "bundled")], generator.code.name
        if isinstance(generator.code, Engine):
            lines.insert(0, '#include "bundled/engine_streams.hpp"')
            name = f"tune::bundled::EngineGenerator<{name}, {generator.word_bits}>"
        lines.append(f"using Generator = {name};")
        # A search's builds are not checked with given words, and an old copy cannot be.
        has_our_shapes = isinstance(generator.code, Engine) or generator.name in _CLASSES
        can_shape = has_our_shapes and "kernels/bundled/given_words.hpp" in self.snapshot.files
        if variant.blocks and can_shape:
            lines += ['#include "bundled/given_words.hpp"', "#define TUNE_SHAPER"]
            lines += ["using Shaper = tune::bundled::BasicGenerator<tune::bundled::GivenWords>;"]
        return lines

    def own_source(self, generator: Generator) -> str | None:
        return None

    def faults(self, generator: Generator) -> list[str]:
        return []

    def patched(self, generator: Generator, config: Config, arch: str) -> None:
        return None

    def default(self, generator: Generator) -> Config:
        return generator.default

    def timed_part(self, name: str) -> bytes | None:
        return self.snapshot.files.get(name)

    def library_header(self, results: Sequence[Result]) -> str | None:
        rows = []
        for result in sorted(results, key=lambda x: (x["generator"], x["arch"])):
            if (values := result["chosen"]) and result["generator"] in _CLASSES:
                vectors = values.get("VECTORS_PER_THREAD", "VECTORS_PER_THREAD")
                numbers = f"{values['threads']}, {values['blocks']}, {vectors}"
                rows.append(f'{{"{result["generator"]}", "{result["arch"]}", {numbers}}},')
        return "\n".join([_CHOICES_TITLE, *rows, ""]) if rows else None

    def check_tunable(self, arch: str) -> None:
        self.destination.check(arch)

    def next_step(self, arch: str, *, has_changed: bool) -> str:
        return "open report.html; to tune rocRAND's own kernels, add --rocrand-src=DIR"
