"""The description of a generator. It is plain data, so it can be sent to the worker process.

A generator's header is searched for next to the file that declares the generator, and then among
the subject's headers.
"""

import re
from collections.abc import Callable, Iterable
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Any, Generic, Literal, TypeVar

from .arch import Platform
from .config import MAX_VALUE, Config
from .workload import CASES, Case


@dataclass(frozen=True)
class Engine:
    """A C++ class that produces one thread's random words. The bundled kernels add the rest."""

    header: str | Path
    name: str


@dataclass(frozen=True)
class Class:
    """A C++ class that has its own kernels, as described in kernels/platform/variant.hpp."""

    header: str | Path
    name: str


@dataclass(frozen=True)
class Template:
    """A generator template of rocRAND, or of a fork of rocRAND."""

    header: str | Path
    name: str  # It includes the template arguments, which may name `System` and `Provider`.
    shapes: str = "PlainShapes"  # This names its distributions in kernels/rocrand/shapes.hpp.
    counter_words: int = 0  # The words that one counter gives, or 0 if each thread keeps a state.
    takes_offset: bool = True
    extra_source: str | None = None  # A file in `library/src` that must be linked too.


Code = Engine | Class | Template

# A generator's name becomes part of file names, item ids and C++ identifiers.
NAME = re.compile(r"[a-z][a-z0-9_]{0,39}")


@dataclass(frozen=True)
class Limit:
    """A condition that a config must satisfy for the generator to work."""

    reason: str
    most_threads: int = MAX_VALUE
    most_blocks: int = MAX_VALUE
    most_in_all: int = MAX_VALUE**2  # "In all" means threads x blocks.
    threads_multiple_of: int = 1
    power_of_two_in_all: bool = False

    def holds(self, config: Config) -> bool:
        """Return True if `config` satisfies this limit."""
        total_threads = config.threads * config.blocks
        return (
            0 < config.threads <= self.most_threads
            and 0 < config.blocks <= self.most_blocks
            and total_threads <= self.most_in_all
            and config.threads % self.threads_multiple_of == 0
            and (total_threads.bit_count() == 1 or not self.power_of_two_in_all)
        )


@dataclass(frozen=True)
class Deviations:
    """The ways in which a correct implementation may depart from an ideal generator.

    The checks allow these deviations, and never require them. Bugs are not listed here, but in
    rocrand/known_issues.py.
    """

    # The probability that the lowest bit of a 32-bit word is set.
    bit_zero: float = 0.5
    # How many of 32 bits of integer output are random.
    random_bits: int = 32
    # How many low bits of a uniform double's mantissa are not random.
    unfilled_double_bits: int = 0
    # The cases that are computed with an approximate inverse CDF.
    closed_form_inverse: frozenset[Case] = frozenset()
    # Above this lambda, a Poisson value is a rounded normal value.
    rounds_poisson_above: float = 4000
    # The constant that a scrambled Sobol table adds to each of Sobol's direction numbers.
    added_to_directions: int = 0
    # Whether seeding takes up to a minute on the CPU, and longer than a timed batch on a GPU.
    seeds_slowly: bool = False


@dataclass(frozen=True)
class KnownAnswer:
    """The expected output of a new generator's first call, for 2^20 words of its native width."""

    first_values: tuple[int, ...]
    sha256: str


@dataclass(frozen=True)
class Generator:
    """A random-number generator: its code, its default config and the configs that it allows."""

    name: str
    default: Config
    _: KW_ONLY
    code: Code | None = None  # It is None if the generator is known only from a stored result.
    cases: tuple[Case, ...] = ()  # By default it has every case that its word size allows.
    limits: tuple[Limit, ...] = ()
    word_bits: int = 32
    aliases: tuple[str, ...] = ()

    # The fields below are not part of the public API.

    # The user's file that declares the generator, or None for a built-in one.
    declared_in: Path | None = None
    # A quasi-random generator has one fixed launch, and is not tuned.
    quasi: Literal["sobol", "scrambled"] | None = None
    # If the block count is a compile-time constant, every config needs a build of its own.
    blocks_at_compile_time: bool = False
    # Whether it refuses the dynamic ordering, which is the only one that uses tuned values.
    refuses_tuned_values: bool = False
    # How much output one call computes in advance for later calls.
    buffered_bytes_per_thread: int = 0
    # The block sizes of --tune-space=upstream.
    upstream_threads: tuple[int, ...] = (32, 64, 128, 256, 512, 1024)
    # The lowest and highest 32-bit word that the engine passes to a distribution.
    word_range: tuple[int, int] = (0, 2**32 - 1)
    # The output is correct if it matches any one of these.
    known_answers: tuple[KnownAnswer, ...] = ()
    deviations: Deviations = Deviations()

    def __post_init__(self) -> None:
        object.__setattr__(self, "cases", self.cases or self.possible_cases)

    def __hash__(self) -> int:
        return hash(self.name)

    @property
    def native_case(self) -> Case:
        """Return the case whose values are the engine's raw words."""
        return Case(f"uint{self.word_bits}", "uniform")

    @property
    def possible_cases(self) -> tuple[Case, ...]:
        """Return every case that the word size allows. Only 64-bit engines have `uint64`."""
        return tuple(case for case in CASES if case.type != "uint64" or self.word_bits == 64)

    def broken_limit(self, config: Config) -> str | None:
        """Return the reason of the first limit that `config` breaks, or None if it breaks none."""
        return next((limit.reason for limit in self.limits if not limit.holds(config)), None)


class Registry(dict[str, Generator]):
    """A mapping from names to generators."""

    @classmethod
    def of(cls, generators: Iterable[Generator]) -> "Registry":
        """Return a registry of these generators."""
        return cls((generator.name, generator) for generator in generators)

    def find(self, name: str) -> Generator | None:
        """Return the generator with this name or alias, in any letter case, or None."""
        for generator in self.values():
            if name.lower() in (generator.name, *generator.aliases):
                return generator
        return None


EvidenceT = TypeVar("EvidenceT")


@dataclass(frozen=True)
class Signature(Generic[EvidenceT]):
    """Distinguishes a known issue from any other failure of the same check."""

    evidence_type: type[EvidenceT]
    condition: Callable[[EvidenceT], bool]

    def matches(self, evidence: object) -> bool:
        """Return True if a failed check's evidence has this type and meets the condition."""
        return isinstance(evidence, self.evidence_type) and self.condition(evidence)


@dataclass(frozen=True)
class KnownIssue:
    """A known bug of the library under test, which is reported and does not fail an item."""

    # It names no version, because it is reported for the version under test. `{generator}` is
    # replaced by the generator's name.
    text: str
    _: KW_ONLY
    checks: tuple[str, ...] = ()  # These are the names of the checks in which it shows.
    signature: Signature[Any] | None = None  # An issue that shows in a build has none.
    generators: Callable[[Generator], bool] = lambda generator: True
    cases: Callable[[Generator, Case], bool] = lambda generator, case: True
    platforms: tuple[Platform, ...] | None = None  # None means every platform.
    is_in_device_api: bool = False  # Otherwise it is in the library's own generators.

    def affects(self, generator: Generator, platform: Platform) -> bool:
        """Return True if this generator can have the issue on this platform."""
        is_on_platform = self.platforms is None or platform in self.platforms
        return is_on_platform and self.generators(generator)
