"""What a subject says of each of its generators. It is plain data, so it can reach the worker.

A header is looked for beside the file that declares the generator, and then among the subject's.
"""

import re
from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Literal

from .config import MAX_VALUE, Config
from .workload import CASES, Case


@dataclass(frozen=True)
class Engine:
    """A class that gives one thread's random words. The bundled kernels add all the rest."""

    header: str | Path
    name: str


@dataclass(frozen=True)
class Class:
    """A class with kernels of its own, as kernels/platform/variant.hpp describes it."""

    header: str | Path
    name: str


@dataclass(frozen=True)
class Template:
    """One of rocRAND's generator templates, or a fork's."""

    header: str | Path
    name: str  # with its arguments, among which may be `System` and `Provider`
    shapes: str = "PlainShapes"  # its distributions, from kernels/rocrand/shapes.hpp
    counter_words: int = 0  # words from one counter; 0 where each thread keeps a state
    takes_offset: bool = True
    extra_source: str | None = None  # under `library/src`


Code = Engine | Class | Template


NAME = re.compile(r"[a-z][a-z0-9_]{0,39}")  # it becomes part of file names, ids and C++ names


@dataclass(frozen=True)
class Limit:
    """Something a config must satisfy for the generator to work."""

    reason: str
    most_threads: int = MAX_VALUE
    most_blocks: int = MAX_VALUE
    most_in_all: int = MAX_VALUE**2  # threads x blocks
    threads_multiple_of: int = 1
    power_of_two_in_all: bool = False

    def holds(self, config: Config) -> bool:
        in_all = config.threads * config.blocks
        return (
            0 < config.threads <= self.most_threads
            and 0 < config.blocks <= self.most_blocks
            and in_all <= self.most_in_all
            and config.threads % self.threads_multiple_of == 0
            and (in_all.bit_count() == 1 or not self.power_of_two_in_all)
        )


@dataclass(frozen=True)
class KnownIssue:
    """A known fault, which the checks report and let pass."""

    text: str  # without a version, since it is reported for the one at hand
    cases: frozenset[Case] = frozenset(CASES)


@dataclass(frozen=True)
class Deviations:
    """Where an implementation may depart from the ideal. A check never requires that it does."""

    bit_zero: float = 0.5  # the chance that the lowest bit of a 32-bit word is set
    random_bits: int = 32  # in 32 bits of integer output
    unfilled_double_bits: int = 0  # at the low end of a uniform double's mantissa
    closed_form_inverse: frozenset[Case] = frozenset()  # made by an approximate inverse CDF
    rounds_poisson_above: float = 4000  # at a larger lambda, a value is a rounded normal
    reuse: KnownIssue | None = None  # a few values come twice after a misaligned call
    wrong_ends_on_cpu: KnownIssue | None = None  # in a partial vector at a buffer's end
    ignores_lowest_seed_bit: KnownIssue | None = None
    poor_at_small_seeds: KnownIssue | None = None  # they leave up to half of the state zero
    offset_wraps: KnownIssue | None = None  # at 2^32 values for each thread, or of Sobol's in all
    added_to_directions: int = 0  # a constant, by which alone a scrambled table is not Sobol's
    unstratified: KnownIssue | None = None  # through that constant
    mean_at_ends: KnownIssue | None = (
        None  # an inverse CDF takes the lowest and highest words for 1/2
    )
    past_poisson_table: KnownIssue | None = None  # where a 64-bit word rounds to 1 as a fraction
    seeds_slowly: bool = False  # for up to a minute on the CPU, and longer than a batch on a GPU


@dataclass(frozen=True)
class KnownAnswer:
    """Of one call for 2^20 of a generator's own words, from a new generator."""

    first_values: tuple[int, ...]
    sha256: str


@dataclass(frozen=True)
class Generator:
    name: str
    default: Config
    _: KW_ONLY
    code: Code | None = None  # None for one that is known only from a stored result
    cases: tuple[Case, ...] = ()  # if not all that its words allow
    limits: tuple[Limit, ...] = ()
    word_bits: int = 32
    aliases: tuple[str, ...] = ()
    # The fields below are not public.
    declared_in: Path | None = None  # unless it is one of ours
    quasi: Literal["sobol", "scrambled"] | None = None  # then it has one launch, and is not tuned
    blocks_at_compile_time: bool = False  # then every config needs a build of its own
    refuses_tuned_values: bool = False  # by refusing the ordering under which they apply
    buffered_bytes_per_thread: int = 0  # of output that one call makes ahead for the next ones
    upstream_threads: tuple[int, ...] = (32, 64, 128, 256, 512, 1024)  # for --tune-space=upstream
    word_range: tuple[int, int] = (0, 2**32 - 1)  # of 32 bits on their way to a distribution
    known_answers: tuple[KnownAnswer, ...] = ()  # any of them is right
    deviations: Deviations = Deviations()

    def __post_init__(self) -> None:
        object.__setattr__(self, "cases", self.cases or self.possible_cases)

    def __hash__(self) -> int:
        return hash(self.name)

    @property
    def native_case(self) -> Case:
        return Case(f"uint{self.word_bits}", "uniform")

    @property
    def possible_cases(self) -> tuple[Case, ...]:
        return tuple(x for x in CASES if x.type != "uint64" or self.word_bits == 64)

    def broken_limit(self, config: Config) -> str | None:
        """Why the generator cannot work at `config`, if a limit says so."""
        return next((limit.reason for limit in self.limits if not limit.holds(config)), None)


class Registry(dict[str, Generator]):
    """Generators by name."""

    @classmethod
    def of(cls, generators: Iterable[Generator]) -> "Registry":
        return cls((generator.name, generator) for generator in generators)

    def find(self, name: str) -> Generator | None:
        """The generator with this name or alias, in any letter case."""
        return next((x for x in self.values() if name.lower() in (x.name, *x.aliases)), None)
