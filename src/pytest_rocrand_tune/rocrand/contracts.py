"""The API contract of each generator, as rocRAND's headers and programmer's guide state it."""

from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

from ..model.workload import Case


class Status(IntEnum):
    """The values of `rocrand_status`."""

    SUCCESS = 0
    VERSION_MISMATCH = 100
    NOT_CREATED = 101
    ALLOCATION_FAILED = 102
    TYPE_ERROR = 103
    OUT_OF_RANGE = 104
    LENGTH_NOT_MULTIPLE = 105
    DOUBLE_PRECISION_REQUIRED = 106
    LAUNCH_FAILURE = 107
    INTERNAL_ERROR = 108


class Ordering(IntEnum):
    """The values of `rocrand_ordering`."""

    PSEUDO_BEST = 100
    PSEUDO_DEFAULT = 101
    PSEUDO_SEEDED = 102
    PSEUDO_LEGACY = 103
    PSEUDO_DYNAMIC = 104
    QUASI_DEFAULT = 201


class Function(NamedTuple):
    """A function of the device API, such as `rocrand_normal_double2`."""

    type: str
    kind: str  # This is a distribution, or "discrete" for a draw from a given table.
    form: int = 1  # One call returns this many values.

    @property
    def case(self) -> Case:
        """Return the case under which the function is checked."""
        return Case(self.type, "poisson" if self.kind == "discrete" else self.kind)

    @property
    def name(self) -> str:
        """Return the function's name in C++."""
        gives_raw_words = self.kind == "uniform" and self.type.startswith("uint")
        name = "rocrand" if gives_raw_words else f"rocrand_{self.kind}"
        if self.type == "double":
            name += "_double"
        if self.form > 1:
            name += str(self.form)
        return name


@dataclass(frozen=True)
class State:
    """A state type of the device API, such as `rocrand_state_xorwow`."""

    functions: tuple[Function, ...]
    # It has the first `skips` of skipahead, skipahead_subsequence and skipahead_sequence.
    skips: int = 3
    # A subsequence is 2 ** subsequence_bits steps long.
    subsequence_bits: int = 0
    # A sequence is 2 ** sequence_bits subsequences long.
    sequence_bits: int = 0
    # The width of a subsequence's index.
    index_bits: int = 64
    # Whether it computes normals in pairs and saves the second, or else inverts the CDF.
    saves_normals: bool = False
    # How many low bits of a uniform double's mantissa are not random.
    unfilled_double_bits: int = 0

    @property
    def lambdas(self) -> tuple[float, ...]:
        """Return a lambda on each side of each point where `rocrand_poisson` changes its method."""
        return (63.5, 64.0, 4000.0, 4001.0) if self.saves_normals else (500.0, 501.0, 999.0, 1000.0)

    @property
    def rounds_poisson_above(self) -> float:
        """Return the lambda above which `rocrand_poisson` returns a rounded normal value."""
        return 4000.0 if self.saves_normals else 999.0


Seed = tuple[int, ...]  # A seed is one word, or four words for lfsr113.

_LEGACY_ORDERINGS = (Ordering.PSEUDO_DEFAULT, Ordering.PSEUDO_BEST, Ordering.PSEUDO_LEGACY)


@dataclass(frozen=True)
class ApiContract:
    """States what the C API, the C++ wrapper and the device API must do for one generator."""

    rng_type: int
    state: State | None  # It is None if the generator has no device API.
    # ROCRAND_RNG_PSEUDO_DEFAULT or ROCRAND_RNG_QUASI_DEFAULT, if that creates this generator too.
    also_created_by: int | None = None
    # The orderings that it accepts besides the dynamic one. They all give the same output.
    orderings: tuple[Ordering, ...] = _LEGACY_ORDERINGS
    # This is for device generators. No host generator has the dynamic ordering.
    has_dynamic_ordering: bool = True
    takes_offset: bool = True
    wrapper_takes_offset: bool = True
    # Whether rocrand.h says that rocrand_set_offset refuses it, even though it takes an offset.
    header_refuses_offset: bool = False
    # The seed of a generator of the C API that was never seeded.
    unset_seed: Seed = (0,)
    # The seed of the wrapper's engine, and of a default-constructed state of the device API.
    default_seed: Seed = (0,)
    # The seed that replaces the seed 0.
    seed_for_zero: int = 0
    # How many subsequences the default ordering interleaves.
    streams: int = 1
    is_scrambled: bool = False

    @property
    def is_quasi(self) -> bool:
        """Return True for a quasi-random generator."""
        return Ordering.QUASI_DEFAULT in self.orderings


def _real_functions(form: int, *kinds: str) -> list[Function]:
    """Return the float and double functions of these distributions."""
    return [Function(real, kind, form) for real in ("float", "double") for kind in kinds]


def _single_functions(word_type: str) -> tuple[Function, ...]:
    """Return the functions that every state has. Each returns one value."""
    return (
        Function(word_type, "uniform"),
        Function("uint32", "poisson"),
        Function("uint32", "discrete"),
        *_real_functions(1, "uniform", "normal", "log_normal"),
    )


_NORMAL_PAIRS = _real_functions(2, "normal", "log_normal")
_COMMON_FUNCTIONS = (*_single_functions("uint32"), *_NORMAL_PAIRS)
_PHILOX_FUNCTIONS = (
    *_COMMON_FUNCTIONS,
    *_real_functions(2, "uniform"),
    *_real_functions(4, "uniform", "normal", "log_normal"),
    *(Function("uint32", kind, 4) for kind in ("uniform", "poisson", "discrete")),
)
# A double that is made from one 32-bit word leaves this many bits of its mantissa unfilled.
_UNFILLED_BY_ONE_WORD = 21


def _mrg(
    rng_type: int, *, subsequence_bits: int, sequence_bits: int, unfilled_double_bits: int
) -> ApiContract:
    state = State(
        _COMMON_FUNCTIONS,
        subsequence_bits=subsequence_bits,
        sequence_bits=sequence_bits,
        saves_normals=True,
        unfilled_double_bits=unfilled_double_bits,
    )
    seed = 12345
    return ApiContract(
        rng_type, state, unset_seed=(seed,), default_seed=(seed,), seed_for_zero=seed, streams=2**17
    )


def _threefry(rng_type: int, *, words: int, bits: int) -> ApiContract:
    word_type = f"uint{bits}"
    whole_counter = Function(word_type, "uniform", words)
    state = State(
        (*_single_functions(word_type), *_NORMAL_PAIRS, whole_counter),
        skips=0,
        unfilled_double_bits=_UNFILLED_BY_ONE_WORD if bits == 32 else 0,
    )
    return ApiContract(rng_type, state)


def _sobol(
    rng_type: int, *, bits: int, also_created_by: int | None = None, is_scrambled: bool = False
) -> ApiContract:
    return ApiContract(
        rng_type,
        State(_single_functions(f"uint{bits}"), skips=1),
        also_created_by,
        orderings=(Ordering.QUASI_DEFAULT,),
        has_dynamic_ordering=False,
        is_scrambled=is_scrambled,
    )


CONTRACTS = {
    "xorwow": ApiContract(
        401,
        State(_COMMON_FUNCTIONS, subsequence_bits=67, saves_normals=True),
        also_created_by=400,
        orderings=(*_LEGACY_ORDERINGS, Ordering.PSEUDO_SEEDED),
        streams=2**17,
    ),
    "mrg32k3a": _mrg(402, subsequence_bits=76, sequence_bits=51, unfilled_double_bits=0),
    "mtgp32": ApiContract(
        403,
        State(_COMMON_FUNCTIONS, skips=0, unfilled_double_bits=_UNFILLED_BY_ONE_WORD),
        takes_offset=False,
        wrapper_takes_offset=False,
    ),
    "philox4_32_10": ApiContract(
        404,
        State(_PHILOX_FUNCTIONS, subsequence_bits=66, saves_normals=True),
        default_seed=(0xDEAD_BEEF_DEAD_BEEF,),
    ),
    "mrg31k3p": _mrg(405, subsequence_bits=72, sequence_bits=62, unfilled_double_bits=22),
    "lfsr113": ApiContract(
        406,
        State(
            _COMMON_FUNCTIONS,
            subsequence_bits=55,
            index_bits=32,
            unfilled_double_bits=_UNFILLED_BY_ONE_WORD,
        ),
        wrapper_takes_offset=False,
        header_refuses_offset=True,
        unset_seed=(2, 8, 16, 128),
        default_seed=(2, 8, 16, 128),
        streams=2**17,
    ),
    "mt19937": ApiContract(
        407, None, has_dynamic_ordering=False, takes_offset=False, wrapper_takes_offset=False
    ),
    "threefry2_32_20": _threefry(408, words=2, bits=32),
    "threefry2_64_20": _threefry(409, words=2, bits=64),
    "threefry4_32_20": _threefry(410, words=4, bits=32),
    "threefry4_64_20": _threefry(411, words=4, bits=64),
    "sobol32": _sobol(501, bits=32, also_created_by=500),
    "scrambled_sobol32": _sobol(502, bits=32, is_scrambled=True),
    "sobol64": _sobol(504, bits=64),
    "scrambled_sobol64": _sobol(505, bits=64, is_scrambled=True),
}
