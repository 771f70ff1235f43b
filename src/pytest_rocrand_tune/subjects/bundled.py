"""The subject for the generators in `kernels/bundled`, and user-defined ones built like them."""

from collections.abc import Sequence
from dataclasses import replace
from operator import itemgetter
from pathlib import Path

from ..build.recipe import Snapshot
from ..files import packaged_kernels
from ..headers.destination import Destination
from ..model.config import Config
from ..model.errors import TuneError
from ..model.generator import Class, Engine, Generator, Registry
from ..model.result import Kernels, Result
from ..options.settings import Settings
from ..platforms.toolchain import Toolchain, find_toolchain
from ..rocrand import generators as rocrand
from .candidates import Candidate, Candidates, Target
from .declared import Relocate, UserHeaders, check_headers
from .subject import Subject, read_kernels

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
_HEADER_PREAMBLE = """\
// From pytest-rocrand-tune. With this folder on the include path, <rocrand_tune.hpp> reads it.
// generator, architecture, threads, blocks, vectors per thread"""

# The bundled generators keep rocRAND's defaults and limits, so that runs on both are alike.
GENERATORS = Registry.of(
    Generator(
        stock.name,
        stock.default,
        code=_CLASSES[stock.name],
        aliases=stock.aliases,
        limits=stock.limits,
        word_bits=stock.word_bits,
        upstream_threads=stock.upstream_threads,
    )
    for stock in rocrand.GENERATORS.values()
)


class BundledCandidates(Candidates):
    """The candidates of one bundled or user-defined generator, for one target."""

    def __init__(
        self, snapshot: Snapshot, generator: Generator, target: Target, include: str
    ) -> None:
        """Take, as `include`, the #include line for the generator's header."""
        super().__init__(snapshot, generator, target)
        self._include = include

    def stock(self, config: Config) -> list[Candidate]:
        return [replace(self.fixed(config), suites=("answers",))]

    def declaration(self, *, is_fixed: bool) -> list[str]:
        """Return the lines of C++ that define `Generator` for kernels/platform/variant.hpp."""
        generator = self.generator
        assert generator.code
        lines = [self._include]
        name = generator.code.name
        if isinstance(generator.code, Engine):
            lines.insert(0, '#include "bundled/engine_streams.hpp"')
            name = f"tune::bundled::EngineGenerator<{name}, {generator.word_bits}>"
        lines.append(f"using Generator = {name};")
        # Only fixed builds are checked with injected engine outputs; a search's builds are not.
        if is_fixed and (isinstance(generator.code, Engine) or generator.name in _CLASSES):
            lines += ['#include "bundled/given_words.hpp"', "#define TUNE_SHAPER"]
            lines += ["using Shaper = tune::bundled::BasicGenerator<tune::bundled::GivenWords>;"]
        return lines


class Bundled(Subject):
    """The kernels that come with this package, or a copy of them that --tune-kernels names."""

    name: Kernels = "bundled"
    description = "bundled, not rocRAND's (--rocrand-src=DIR tunes those)"

    def __init__(
        self,
        settings: Settings,
        generators: Sequence[Generator] = tuple(GENERATORS.values()),
        own: UserHeaders | None = None,
    ) -> None:
        if settings.kernels and not (settings.kernels / "bundled/generator.hpp").is_file():
            raise TuneError(
                f"{settings.kernels} is not a copy of the kernels: it has no bundled/generator.hpp."
            )
        if settings.kernels:
            self.description = f"bundled, as copied to {settings.kernels}"
        self.settings = settings
        self._own = own or UserHeaders.of(generators)
        self.generators = Registry.of(generators)
        self.home = settings.kernels or self._own.home or packaged_kernels()
        self.options = {"--tune-kernels": settings.kernels}
        self.snapshot = read_kernels("bundled", settings.kernels) | self._own.snapshot
        self.destination = Destination.of(self.name, self.generators, settings, tree=None)
        if own is None:
            check_headers(generators, self.snapshot, "kernels/bundled")

    def at(self, home: Path, relocate: Relocate | None = None) -> "Bundled":
        """Return the same generators, with their kernels or the user's headers read from `home`."""
        home_holds_kernels = self.settings.kernels or not self._own.home
        settings = replace(self.settings, kernels=home) if home_holds_kernels else self.settings
        own = self._own.moved(self.home, home, relocate)
        return Bundled(settings, list(self.generators.values()), own)

    def toolchain(self, target: str, compiler: str | None) -> Toolchain:
        return find_toolchain(target, compiler)

    def candidates(self, generator: str, target: Target) -> Candidates:
        declared = self.generators[generator]
        include = self._own.include(declared, "bundled")
        return BundledCandidates(self.snapshot, declared, target, include)

    def library_header(self, results: Sequence[Result]) -> str | None:
        """Return the table of recommended configs that <rocrand_tune.hpp> includes, if any."""
        rows = []
        for result in sorted(results, key=itemgetter("generator", "arch")):
            values = result["chosen"]
            if values and result["generator"] in _CLASSES:
                vectors = values.get("VECTORS_PER_THREAD", "VECTORS_PER_THREAD")
                numbers = f"{values['threads']}, {values['blocks']}, {vectors}"
                rows.append(f'{{"{result["generator"]}", "{result["arch"]}", {numbers}}},')
        return "\n".join([_HEADER_PREAMBLE, *rows, ""]) if rows else None

    def next_step(self, arch: str, *, has_changed: bool) -> str:
        return "open report.html; to tune rocRAND's own kernels, add --rocrand-src=DIR"
