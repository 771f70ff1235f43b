"""What --compare-to found for one generator. It is plain data, so that it can cross to xdist."""

from typing import Literal, TypedDict

Verdict = Literal["faster", "same", "slower"]


class Speed(TypedDict):
    """The base's time over the change's, so that a ratio below 1 is a slowdown."""

    ratio: float
    low: float
    high: float
    verdict: Verdict
    is_too_slow: bool  # the whole interval lies beyond --tune-fail-slower
    is_unclear: bool  # that limit lies inside the interval
    batches: int


class TimedCase(Speed):
    case: str
    ordering: str  # empty for a subject that has only one
    bytes: int


class Comparison(TypedDict):
    is_changed: bool
    changed_files: list[str]  # among those that its builds read, by their names in the snapshots
    device: str
    configs: list[str]  # that the base and the change ship for this architecture
    differences: dict[str, str]  # of output, by case
    allowed: list[str]  # the cases among those that --tune-allow-change names
    errors: dict[str, str]  # by case: a failure other than a difference or a slowdown
    is_timed: bool
    speeds: list[TimedCase]
    warnings: list[str]
