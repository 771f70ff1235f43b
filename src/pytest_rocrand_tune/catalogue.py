"""The generators, their cases and their limits, as data."""

from collections.abc import Callable
from dataclasses import dataclass

from .config import Config

# Bytes per value. Both orders are those of kernels/platform/interface.hpp.
TYPES = {"uint8": 1, "uint16": 2, "uint32": 4, "uint64": 8, "half": 2, "float": 4, "double": 8}
DISTRIBUTIONS = ("uniform", "normal", "log_normal", "poisson")
REAL_TYPES = ("half", "float", "double")


@dataclass(frozen=True)
class Case:
    type: str
    distribution: str

    @property
    def name(self) -> str:
        return f"{self.type}-{self.distribution}"

    @property
    def value_bytes(self) -> int:
        return TYPES[self.type]


@dataclass(frozen=True)
class Limit:
    """Something a config must satisfy for the generator to work."""

    reason: str
    holds: Callable[[int, int], bool]  # of threads and blocks


@dataclass(frozen=True)
class Kernel:
    """Where a generator's C++ class is, in rocRAND or among the bundled kernels."""

    header: str
    type: str


@dataclass(frozen=True)
class Generator:
    name: str  # as in rocRAND's `<name>_config.hpp`
    default: Config  # as in rocRAND's `config_defaults.hpp`
    rocrand: Kernel  # its type may use `System` and `Provider`
    bundled: Kernel
    aliases: tuple[str, ...] = ()
    limits: tuple[Limit, ...] = ()
    word_bits: int = 32
    # The rest describes rocRAND's implementation.
    counter_words: int = 0  # words from one counter; 0 where each thread keeps a state
    takes_offset: bool = True
    blocks_at_compile_time: bool = False
    extra_source: str | None = None  # relative to `library/src`

    @property
    def cases(self) -> tuple[Case, ...]:
        integers = ["uint8", "uint16", "uint32"] + ["uint64"] * (self.word_bits == 64)
        return (
            *(Case(name, "uniform") for name in integers),
            Case("uint32", "poisson"),
            *(Case(name, shape) for name in REAL_TYPES for shape in DISTRIBUTIONS[:3]),
        )

    @property
    def enum(self) -> str:
        return f"ROCRAND_RNG_PSEUDO_{self.name.upper()}"

    def broken_limit(self, config: Config) -> str | None:
        """Why the generator cannot work at `config`, if a limit says so."""
        broken = (x.reason for x in self.limits if not x.holds(config.threads, config.blocks))
        return next(broken, None)


def _mrg(name: str) -> Generator:
    return Generator(
        name,
        Config(256, 512),
        Kernel(
            "mrg.hpp", f"mrg_generator_template<System, rocrand_device::{name}_engine, Provider>"
        ),
        Kernel("mrg.hpp", name.capitalize()),
    )


def _threefry(words: int, bits: int) -> Generator:
    engine = f"threefry_device_engine<rocrand_device::threefry{words}x{bits}_20_engine>"
    return Generator(
        f"threefry{words}_{bits}_20",
        Config(256, 1024),
        Kernel("threefry.hpp", f"threefry_generator_template<System, {engine}, Provider>"),
        Kernel("threefry.hpp", f"Threefry{words}x{bits}"),
        aliases=(f"threefry{words}x{bits}_20", f"three_fry{words}_{bits}_20"),
        word_bits=bits,
        counter_words=words,
    )


_GENERATORS = (
    Generator(
        "lfsr113",
        Config(256, 512),
        Kernel("lfsr113.hpp", "lfsr113_generator_template<System, Provider>"),
        Kernel("lfsr113.hpp", "Lfsr113"),
        limits=(
            Limit(
                "threads x blocks must be a power of two: rocRAND wraps the engine index "
                "with a bit mask",
                lambda threads, blocks: (threads * blocks).bit_count() == 1,
            ),
        ),
    ),
    _mrg("mrg31k3p"),
    _mrg("mrg32k3a"),
    Generator(
        "mt19937",
        Config(256, 256),
        Kernel("mt19937.hpp", "mt19937_generator_template<System, Provider>"),
        Kernel("mt19937.hpp", "Mt19937"),
        limits=(
            Limit(
                "threads must be a multiple of 8: eight threads share one state",
                lambda threads, blocks: threads % 8 == 0,
            ),
            Limit(
                "threads x blocks must be at most 524288: the jump-ahead table ends there",
                lambda threads, blocks: threads * blocks <= 524_288,
            ),
        ),
        takes_offset=False,
        blocks_at_compile_time=True,
        extra_source="rocrand_mt19937_precomputed.cpp",
    ),
    Generator(
        "mtgp32",
        Config(256, 512),
        Kernel("mtgp32.hpp", "mtgp32_generator_template<System, Provider>"),
        Kernel("mtgp32.hpp", "Mtgp32"),
        limits=(
            Limit(
                "threads must be at most 256: more would read words that are not computed yet",
                lambda threads, blocks: threads <= 256,
            ),
            Limit(
                "blocks must be at most 512: each needs a parameter set of its own",
                lambda threads, blocks: blocks <= 512,
            ),
        ),
        takes_offset=False,
    ),
    Generator(
        "philox4_32_10",
        Config(256, 1024),
        Kernel("philox4x32_10.hpp", "philox4x32_10_generator_template<System, Provider>"),
        Kernel("philox.hpp", "Philox4x32"),
        aliases=("philox4x32_10",),
        counter_words=4,
    ),
    *(_threefry(words, bits) for words in (2, 4) for bits in (32, 64)),
    Generator(
        "xorwow",
        Config(256, 512),
        Kernel("xorwow.hpp", "xorwow_generator_template<System, Provider>"),
        Kernel("xorwow.hpp", "Xorwow"),
    ),
)

GENERATORS = {generator.name: generator for generator in _GENERATORS}


def find_generator(name: str) -> Generator | None:
    """The generator with this name or alias, in any letter case."""
    return next((g for g in _GENERATORS if name.lower() in (g.name, *g.aliases)), None)
