"""The known bugs of unmodified rocRAND, as one table. docs/known-issues.md describes each of them.

A failed check counts as a known issue only if its generator, case, platform, interface and name
all match an entry, and its evidence has that entry's signature. So a different or larger failure
of the same check still fails. No check requires a bug to be present, so a fixed rocRAND passes.
"""

from collections.abc import Callable
from typing import NamedTuple

from ..model import evidence
from ..model.arch import Platform
from ..model.generator import Generator, KnownIssue, Signature, Template
from ..model.workload import Case
from .contracts import CONTRACTS

_THREEFRY = ("threefry2_32_20", "threefry2_64_20", "threefry4_32_20", "threefry4_64_20")
_SCRAMBLED_SOBOL = ("scrambled_sobol32", "scrambled_sobol64")
_SOBOL = ("sobol32", "sobol64", *_SCRAMBLED_SOBOL)

_TABLE_BYTES = 2**15  # All parts of a Poisson table for a lambda of 4,500 fit in this.

# The device API computes these from pairs of normal doubles. Poisson does at a large lambda.
CASES_OF_NORMAL_DOUBLES = (
    Case("double", "normal"),
    Case("double", "log_normal"),
    Case("uint32", "poisson"),
)


def _rocrands(*names: str) -> Callable[[Generator], bool]:
    """Return a test for rocRAND's own generators with these names.

    A bundled generator has the same name as rocRAND's, but none of its code.
    """

    def is_affected(generator: Generator) -> bool:
        is_rocrands = isinstance(generator.code, Template) and not generator.declared_in
        return is_rocrands and generator.name in names

    return is_affected


def _uses_64_bit_threefry_distributions(generator: Generator) -> bool:
    """Return True also for a user's generator, which takes these distributions from the tree."""
    code = generator.code
    has_shapes = isinstance(code, Template) and code.shapes == "ThreefryShapes"
    return has_shapes and generator.word_bits == 64


def _is_poisson(generator: Generator, case: Case) -> bool:
    return case.distribution == "poisson"


def _draws_several_values(generator: Generator, case: Case) -> bool:
    """Return True if one draw of a counter-based generator gives several values of this case.

    Its kernel then miscounts the words that the unaligned head of a buffer uses up.
    """
    if case.distribution == "poisson":
        return False
    is_narrow = 8 * case.value_bytes < generator.word_bits and case.type != "float"
    is_inverted = case in generator.deviations.closed_form_inverse
    is_paired = case.distribution != "uniform" and not is_inverted
    return is_narrow or (is_paired and generator.name in _THREEFRY)


def _trial(symptom: str, *events: str, max_leak: int = 0) -> Signature[evidence.TrialFailure]:
    """Return the signature of a trial that shows this symptom after one of these events."""
    return Signature(
        evidence.TrialFailure,
        lambda seen: (
            seen.symptom == symptom and seen.event in events and seen.leaked_bytes <= max_leak
        ),
    )


# The partial vectors differ from run to run, so other checks must leave them out.
WRONG_PARTIAL_VECTORS = KnownIssue(
    "mt19937's host generator writes wrong values in a buffer's tail",
    generators=_rocrands("mt19937"),
    platforms=("cpu",),
    checks=("range", "reproducible"),
    signature=Signature(evidence.WrongValues, lambda seen: seen.are_whole_vectors_right),
)

# This one shows in a build. Its signature is that the header compiles once `__half` is declared.
NOT_C = KnownIssue("rocrand.h does not compile as C, where HIP's headers lack __half")

KNOWN_ISSUES = (
    # The pseudo-random generators of the library.
    KnownIssue(
        "{generator} repeats a few values after a misaligned call",
        generators=_rocrands("philox4_32_10", *_THREEFRY),
        cases=_draws_several_values,
        checks=("reuse",),
        signature=Signature(
            evidence.ReusedValues, lambda seen: seen.runs <= 2 * seen.values_per_store
        ),
    ),
    KnownIssue(
        "the Poisson distribution reads past its table at the 1,024 highest 64-bit words",
        generators=_uses_64_bit_threefry_distributions,
        cases=_is_poisson,
        checks=("extreme_words",),
        signature=Signature(evidence.InvalidAtWords, lambda seen: seen.do_all_round_to_one),
    ),
    KnownIssue(
        "lfsr113 gives the same output for seeds 0 and 1, and for 42 and 43",
        generators=_rocrands("lfsr113"),
        checks=("seed",),
        # It ignores the lowest bit of a seed.
        signature=Signature(
            evidence.IdenticalOutput, lambda seen: seen.seeds[0] ^ seen.seeds[1] == 1
        ),
    ),
    KnownIssue(
        "lfsr113 is poor at small seeds, which leave two of its four state words zero",
        generators=_rocrands("lfsr113"),
        checks=("small_seed",),
        signature=Signature(
            evidence.UnfilledState, lambda seen: seen.filled_bits >= seen.state_bits // 2
        ),
    ),
    KnownIssue(
        "lfsr113 starts over at an offset of 2^32 x threads x blocks",
        generators=_rocrands("lfsr113"),
        checks=("offset",),
        signature=Signature(
            evidence.OffsetWraps, lambda seen: seen.offset % (2**32 * seen.streams) == 0
        ),
    ),
    WRONG_PARTIAL_VECTORS,
    # The Sobol generators of the library.
    KnownIssue(
        "scrambled_sobol32 is not stratified from 2^13 points on, since its table is "
        "Sobol's plus 640000",
        generators=_rocrands("scrambled_sobol32"),
        checks=("stratification",),
        signature=Signature(evidence.Unstratified, lambda seen: seen.has_expected_table),
    ),
    KnownIssue(
        "Sobol's normals give the mean, not a far tail, for the lowest and highest words",
        generators=_rocrands(*_SOBOL),
        checks=("extreme",),
        signature=Signature(evidence.WrongTail, lambda seen: seen.are_all_the_mean),
    ),
    KnownIssue(
        "{generator} starts over at an offset of 2^32",
        generators=_rocrands("sobol64", "scrambled_sobol64"),
        checks=("long_offset",),
        signature=Signature(evidence.OffsetWraps, lambda seen: seen.offset == 2**32),
    ),
    # The C API and the C++ wrapper.
    KnownIssue(
        "rocrand_set_offset succeeds for lfsr113, although rocrand.h says that it returns "
        "ROCRAND_STATUS_TYPE_ERROR",
        generators=_rocrands("lfsr113"),
        checks=("status",),
        signature=Signature(
            evidence.SetterStatus, lambda seen: seen.setting == "offset" and seen.has_succeeded
        ),
    ),
    KnownIssue(
        "rocrand_set_seed on a Sobol generator does nothing and reports success, although "
        "rocrand.h says that it returns ROCRAND_STATUS_TYPE_ERROR",
        generators=_rocrands(*_SOBOL),
        checks=("status",),
        signature=Signature(
            evidence.SetterStatus, lambda seen: seen.setting == "seed" and seen.has_succeeded
        ),
    ),
    KnownIssue(
        "mtgp32 leaks its engines at each new seed",
        generators=_rocrands("mtgp32"),
        checks=("leak",),
        signature=Signature(
            evidence.LeakAfterRestarts,
            lambda seen: seen.leaked_bytes <= seen.restarts * seen.generator_bytes,
        ),
    ),
    KnownIssue(
        "the C++ wrapper's max() is 2^32 - 1 for {generator}, whose words have 64 bits",
        generators=_rocrands("threefry2_64_20", "threefry4_64_20"),
        checks=("limits",),
        signature=Signature(
            evidence.EngineLimits, lambda seen: (seen.lowest, seen.highest) == (0, 2**32 - 1)
        ),
    ),
    # Queued work, failures and device resets. No user's generator gets these checks.
    KnownIssue(
        "a queued Poisson call draws from the wrong table if it returns to the lambda of the last "
        "finished call",
        generators=_rocrands(*CONTRACTS),
        checks=("queue",),
        signature=_trial("values", "earlier lambda"),
    ),
    KnownIssue(
        "destroying a host generator of Philox, Threefry or Sobol frees the table that a queued "
        "Poisson call still needs",
        generators=_rocrands("philox4_32_10", *_THREEFRY, *_SOBOL),
        checks=("queue",),
        signature=Signature(
            evidence.TrialFailure,
            lambda seen: seen == evidence.TrialFailure("host", "destroy after Poisson", "crash"),
        ),
    ),
    KnownIssue(
        "after a failed allocation or host function, HIP's error is left behind, so the next call "
        "returns ROCRAND_STATUS_LAUNCH_FAILURE",
        generators=_rocrands(*CONTRACTS),
        checks=("failed_allocation", "failed_launch"),
        signature=_trial("pending error", "failed allocation", "failed host function"),
    ),
    KnownIssue(
        "a failed allocation leaks the parts of a Poisson or discrete table that were allocated",
        generators=_rocrands(*CONTRACTS),
        checks=("failed_allocation",),
        signature=_trial("leak", "failed allocation", max_leak=_TABLE_BYTES),
    ),
    KnownIssue(
        "once allocating Sobol's tables has failed, no generator of that type can be created",
        generators=_rocrands(*_SOBOL),
        checks=("failed_allocation",),
        signature=_trial("refusal", "failed creation"),
    ),
    KnownIssue(
        "a process that has used a Sobol generator aborts at exit after hipDeviceReset",
        generators=_rocrands(*_SOBOL),
        checks=("reset",),
        signature=Signature(
            evidence.TrialFailure, lambda seen: seen == evidence.TrialFailure("device", "", "crash")
        ),
    ),
    # The device API.
    KnownIssue(
        "every second value of the device API's rocrand_normal_double and "
        "rocrand_log_normal_double has only a float's precision, since get_double returns a float",
        generators=_rocrands("xorwow", "mrg31k3p", "mrg32k3a", "philox4_32_10"),
        cases=lambda generator, case: case in CASES_OF_NORMAL_DOUBLES,
        is_in_device_api=True,
        # It shows in `same_output` if the base of a comparison has it and the change fixes it.
        checks=("saved_half", "same_output"),
        signature=Signature(
            evidence.NormalPairs,
            lambda seen: seen.are_first_halves_equal and seen.are_equal_as_floats,
        ),
    ),
    KnownIssue(
        "the device API's rocrand_uniform_double4 gives its two pairs in the other order when "
        "g++ builds it, since C++ does not specify the order of its two draws",
        generators=_rocrands("philox4_32_10"),
        is_in_device_api=True,
        checks=("compiler",),
        signature=Signature(
            evidence.ReorderedValues,
            lambda seen: seen.function == "rocrand_uniform_double4" and seen.are_only_reordered,
        ),
    ),
    KnownIssue(
        "the device API's rocrand_poisson practically hangs for a lambda "
        "between 500 and 1000, with the states of lfsr113, mtgp32, Threefry and Sobol",
        generators=_rocrands("lfsr113", "mtgp32", *_THREEFRY, *_SOBOL),
        cases=_is_poisson,
        is_in_device_api=True,
        checks=("ends",),
        signature=Signature(
            evidence.EndlessLambdas, lambda seen: all(500 < mean < 1000 for mean in seen.lambdas)
        ),
    ),
    KnownIssue(
        "the scrambled Sobol generators take direction numbers for their scrambling "
        "constants, so they differ from the device API with rocrand_get_scramble_constants",
        generators=_rocrands(*_SCRAMBLED_SOBOL),
        is_in_device_api=True,
        checks=("layout",),
        signature=Signature(
            evidence.WrongScrambling, lambda seen: seen.are_constants_direction_numbers
        ),
    ),
    NOT_C,
)


class FailedCheck(NamedTuple):
    """A failure of one check, with all that the table needs to recognise it."""

    name: str
    evidence: object
    generator: Generator
    case: Case
    platform: Platform
    is_in_device_api: bool


def find_known_issue(failure: FailedCheck) -> KnownIssue | None:
    """Return the entry of the table that explains this failure, or None if there is none."""
    for issue in KNOWN_ISSUES:
        if (
            failure.name in issue.checks
            and failure.is_in_device_api == issue.is_in_device_api
            and issue.affects(failure.generator, failure.platform)
            and issue.cases(failure.generator, failure.case)
            and issue.signature is not None
            and issue.signature.matches(failure.evidence)
        ):
            return issue
    return None
