"""What rocRAND's headers and its programmer's guide promise of each generator, as one table."""

from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

from ..model.generator import KnownIssue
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
    """A function of the device API that draws `form` values at once."""

    type: str
    kind: str  # a distribution, or "discrete"
    form: int = 1

    @property
    def case(self) -> Case:
        return Case(self.type, "poisson" if self.kind == "discrete" else self.kind)

    @property
    def name(self) -> str:
        is_words = self.kind == "uniform" and self.type.startswith("uint")
        stem = "rocrand" if is_words else f"rocrand_{self.kind}"
        return f"{stem}{'_double' * (self.type == 'double')}{self.form if self.form > 1 else ''}"


@dataclass(frozen=True)
class State:
    """A state type of the device API."""

    functions: tuple[Function, ...]
    skips: int = 3  # it has the first so many of skipahead, *_subsequence and *_sequence
    subsequence_bits: int = 0  # a subsequence is 2 to this power steps long
    sequence_bits: int = 0  # a sequence is 2 to this power subsequences long
    index_bits: int = 64  # of a subsequence's number
    saves_normals: bool = False  # its single normals are the halves of a pair, and not an inverse
    unfilled_double_bits: int = 0  # at the low end of a uniform double's mantissa

    @property
    def lambdas(self) -> tuple[float, ...]:
        """Those on each side of the points at which `rocrand_poisson` changes its method."""
        return (63.5, 64.0, 4000.0, 4001.0) if self.saves_normals else (500.0, 501.0, 999.0, 1000.0)

    @property
    def rounds_poisson_above(self) -> float:
        return 4000.0 if self.saves_normals else 999.0


Seed = tuple[int, ...]  # one word, or lfsr113's four

_LIKE_LEGACY = (Ordering.PSEUDO_DEFAULT, Ordering.PSEUDO_BEST, Ordering.PSEUDO_LEGACY)


@dataclass(frozen=True)
class ApiContract:
    rng_type: int
    state: State | None
    also_created_by: int | None = None  # ROCRAND_RNG_PSEUDO_DEFAULT or ROCRAND_RNG_QUASI_DEFAULT
    orderings: tuple[Ordering, ...] = _LIKE_LEGACY  # all of these give the same output
    has_dynamic_ordering: bool = True  # on a device; no host generator has it
    takes_offset: bool = True
    wrapper_takes_offset: bool = True
    unset_seed: Seed = (0,)  # of a generator of the C API that was never seeded
    default_seed: Seed = (0,)  # of the wrapper's engine, and of a state that is only constructed
    seed_for_zero: int = 0
    streams: int = 1  # how many subsequences the default ordering interleaves
    # Known faults.
    offset_against_header: KnownIssue | None = None
    seed_against_header: KnownIssue | None = None
    leaks_at_new_seed: KnownIssue | None = None
    narrow_maximum: KnownIssue | None = None
    scrambles_with_directions: KnownIssue | None = None

    @property
    def is_quasi(self) -> bool:
        return Ordering.QUASI_DEFAULT in self.orderings


def _functions(words: str, *more: Function) -> tuple[Function, ...]:
    reals = (
        Function(x, y) for x in ("float", "double") for y in ("uniform", "normal", "log_normal")
    )
    whole = (
        Function(words, "uniform"),
        Function("uint32", "poisson"),
        Function("uint32", "discrete"),
    )
    return (*whole, *reals, *more)


def _forms(form: int, *kinds: str) -> list[Function]:
    return [Function(x, kind, form) for x in ("float", "double") for kind in kinds]


_PAIRS = _forms(2, "normal", "log_normal")
_PLAIN = _functions("uint32", *_PAIRS)
_PHILOX = (
    *_PLAIN,
    *_forms(2, "uniform"),
    *_forms(4, "uniform", "normal", "log_normal"),
    *(Function("uint32", kind, 4) for kind in ("uniform", "poisson", "discrete")),
)
_OF_ONE_WORD = 21  # a double that is made of 32 bits leaves so many of its mantissa's unfilled

SAVED_DOUBLE_IS_FLOAT = KnownIssue(
    "every second value of the device API's rocrand_normal_double and "
    "rocrand_log_normal_double has only a float's precision, since get_double returns a float"
)
ENDLESS_POISSON = KnownIssue(
    "the device API's rocrand_poisson all but hangs for a lambda "
    "between 500 and 1000, with the states of lfsr113, mtgp32, Threefry and Sobol"
)
NOT_C = KnownIssue("rocrand.h does not compile as C, where HIP's headers lack __half")


def _mrg(rng_type: int, subsequence_bits: int, sequence_bits: int, unfilled: int) -> ApiContract:
    state = State(_PLAIN, 3, subsequence_bits, sequence_bits, 64, True, unfilled)
    seed = 12345
    return ApiContract(
        rng_type, state, unset_seed=(seed,), default_seed=(seed,), seed_for_zero=seed, streams=2**17
    )


def _threefry(rng_type: int, words: int, bits: int) -> ApiContract:
    functions = _functions(f"uint{bits}", *_PAIRS, Function(f"uint{bits}", "uniform", words))
    narrow = KnownIssue(f"rocrand_cpp::threefry{words}x64::max() is 2^32 - 1")
    return ApiContract(
        rng_type,
        State(functions, skips=0, unfilled_double_bits=_OF_ONE_WORD if bits == 32 else 0),
        narrow_maximum=narrow if bits == 64 else None,
    )


def _sobol(
    rng_type: int, bits: int, also_created_by: int | None = None, *, is_scrambled: bool = False
) -> ApiContract:
    wrong_constants = KnownIssue(
        "the scrambled Sobol generators take direction numbers for their scrambling "
        "constants, so they differ from the device API with rocrand_get_scramble_constants"
    )
    return ApiContract(
        rng_type,
        State(_functions(f"uint{bits}"), skips=1),
        also_created_by,
        orderings=(Ordering.QUASI_DEFAULT,),
        has_dynamic_ordering=False,
        scrambles_with_directions=wrong_constants if is_scrambled else None,
        seed_against_header=KnownIssue(
            "rocrand_set_seed on a Sobol generator does nothing and reports "
            "success, where rocrand.h promises ROCRAND_STATUS_TYPE_ERROR"
        ),
    )


CONTRACTS = {
    "xorwow": ApiContract(
        401,
        State(_PLAIN, subsequence_bits=67, saves_normals=True),
        also_created_by=400,
        orderings=(*_LIKE_LEGACY, Ordering.PSEUDO_SEEDED),
        streams=2**17,
    ),
    "mrg32k3a": _mrg(402, 76, 51, 0),
    "mtgp32": ApiContract(
        403,
        State(_PLAIN, skips=0, unfilled_double_bits=_OF_ONE_WORD),
        takes_offset=False,
        wrapper_takes_offset=False,
        leaks_at_new_seed=KnownIssue("mtgp32 leaks its engines at each new seed"),
    ),
    "philox4_32_10": ApiContract(
        404,
        State(_PHILOX, subsequence_bits=66, saves_normals=True),
        default_seed=(0xDEAD_BEEF_DEAD_BEEF,),
    ),
    "mrg31k3p": _mrg(405, 72, 62, 22),
    "lfsr113": ApiContract(
        406,
        State(_PLAIN, subsequence_bits=55, index_bits=32, unfilled_double_bits=_OF_ONE_WORD),
        wrapper_takes_offset=False,
        unset_seed=(2, 8, 16, 128),
        default_seed=(2, 8, 16, 128),
        streams=2**17,
        offset_against_header=KnownIssue(
            "rocrand_set_offset works for lfsr113, where rocrand.h promises "
            "ROCRAND_STATUS_TYPE_ERROR"
        ),
    ),
    "mt19937": ApiContract(
        407, None, has_dynamic_ordering=False, takes_offset=False, wrapper_takes_offset=False
    ),
    "threefry2_32_20": _threefry(408, 2, 32),
    "threefry2_64_20": _threefry(409, 2, 64),
    "threefry4_32_20": _threefry(410, 4, 32),
    "threefry4_64_20": _threefry(411, 4, 64),
    "sobol32": _sobol(501, 32, also_created_by=500),
    "scrambled_sobol32": _sobol(502, 32, is_scrambled=True),
    "sobol64": _sobol(504, 64),
    "scrambled_sobol64": _sobol(505, 64, is_scrambled=True),
}
