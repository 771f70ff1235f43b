"""Facts that a failed check records about its failure.

A check does not know rocRAND's bugs. It attaches one of these records to a failure, and the table
in rocrand/known_issues.py decides from the record whether the failure is a known issue.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class ReusedValues:
    """Runs of values occur twice in a series of misaligned calls, and none in aligned calls."""

    runs: int
    values_per_store: int  # One thread writes this many values side by side.


@dataclass(frozen=True)
class WrongValues:
    """A call gives values that are out of range, or that differ between two runs."""

    are_whole_vectors_right: bool  # If so, only the partial vectors at the ends are wrong.


@dataclass(frozen=True)
class InvalidAtWords:
    """A distribution gives invalid values for some extreme input words."""

    do_all_round_to_one: bool  # Each is a 64-bit word that a table lookup rounds to 1.0.


@dataclass(frozen=True)
class IdenticalOutput:
    """Two seeds give the same values in every thread."""

    seeds: tuple[int, int]


@dataclass(frozen=True)
class UnfilledState:
    """A small seed fills fewer bits of the state than a well-mixed seed does."""

    filled_bits: int
    state_bits: int


@dataclass(frozen=True)
class OffsetWraps:
    """An offset gives the same output as the offset 0."""

    offset: int
    streams: int  # The offset is divided among this many sequences.


@dataclass(frozen=True)
class Unstratified:
    """A Sobol generator's direction numbers leave cells empty."""

    has_expected_table: bool  # Its numbers are SciPy's plus `Deviations.added_to_directions`.


@dataclass(frozen=True)
class WrongTail:
    """A Sobol generator gives wrong values for words that round to 0 or 1."""

    are_all_the_mean: bool


@dataclass(frozen=True)
class SetterStatus:
    """A setter of the C API, called on a valid generator, returns an undocumented status."""

    setting: str  # The function is `rocrand_set_<setting>`.
    has_succeeded: bool


@dataclass(frozen=True)
class EngineLimits:
    """An engine of the C++ wrapper reports a wrong `min()` or `max()`."""

    lowest: int
    highest: int


@dataclass(frozen=True)
class LeakAfterRestarts:
    """Memory stays allocated after a generator is restarted by its setters and destroyed."""

    leaked_bytes: int
    generator_bytes: int  # One initialized generator holds this much.
    restarts: int


@dataclass(frozen=True)
class NormalPairs:
    """Two series of normal values, which the device API computes in pairs, differ."""

    are_first_halves_equal: bool
    are_equal_as_floats: bool


@dataclass(frozen=True)
class ReorderedValues:
    """A function of the device API gives other values when another compiler builds it."""

    function: str
    are_only_reordered: bool  # Each call returns the same values, in another order.


@dataclass(frozen=True)
class EndlessLambdas:
    """The device API's `rocrand_poisson` does not return in time at some lambdas."""

    lambdas: tuple[float, ...]


@dataclass(frozen=True)
class WrongScrambling:
    """A scrambled Sobol generator of the C API differs from the device API."""

    are_constants_direction_numbers: bool  # That substitution explains every difference.


@dataclass(frozen=True)
class TrialFailure:
    """A trial of the application in kernels/rocrand/application has failed."""

    kind: str  # This is a kind of generator, such as "host", or "" for a table's functions.
    # This is "failed allocation", "failed creation", "failed kernel", "failed host function",
    # "earlier lambda" or "destroy after Poisson". For anything else it is empty.
    event: str
    # This is "crash", "values", "launch", "status", "refusal", "pending error" or "leak".
    symptom: str
    leaked_bytes: int = 0
