"""The outcome of one generator's run.

The generator's items read it to pass or fail. It also travels in their reports to the process
that ends the session, so every field must convert to JSON.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum, StrEnum
from typing import TYPE_CHECKING, Any

import msgspec

from ..machine_code.kernels import ComparedTarget
from ..model.config_change import ConfigChange
from ..model.result import KernelResources, Result
from ..model.score import slowdown
from ..model.workload import Case, Wait, size_name
from ..subjects.candidates import Launches

# msgspec drops the keys that a TypedDict does not declare, and a result has such keys: the user's
# own parameters. So the result is decoded as a plain dictionary.
if TYPE_CHECKING:
    WholeResult = Result
else:
    WholeResult = dict[str, Any]

# Two builds of the same code can differ in speed by about 1%, however long they are timed.
_SAME_WITHIN = 0.01

_WAIT_NAMES = {"creation": "the first value", "seed": "a new seed", "host": "the host's time"}


class Side(StrEnum):
    """One of the two versions in a comparison."""

    BASE = "base"
    CHANGE = "change"


class Reach(IntEnum):
    """How far a changed line got. Of several builds' answers, the highest counts."""

    NOT_COMPILED = 0
    ONLY_COMPILED = 1  # by a build that was not run
    SAME_CODE = 2  # It is private to a library whose code equals the base's.
    UNKNOWN = 3  # Its build ran, but gave no line data.
    NOT_RUN = 4
    COVERED = 5  # It ran, or it is a declaration and was compiled.


LineReach = dict[str, dict[int, Reach]]  # by the file's name in the snapshot, and by line


class SpeedVerdict(StrEnum):
    """What one timing says about the change. The values appear in JUnit properties."""

    SLOWER = "slower"
    TOO_NOISY = "too noisy to tell"
    FASTER = "faster"
    SAME = "same"
    WITHIN_LIMIT = "within its limit"


@dataclass(frozen=True, kw_only=True)
class TimedCase:
    """One workload, timed on both sides of a comparison.

    `ratio` is the base's time divided by the change's, so a ratio below 1 is a slowdown. `low` and
    `high` are the ends of its confidence interval.
    """

    case: str
    ordering: str  # empty for a subject that has only one ordering
    is_of_device_api: bool = False
    bytes: int
    wait: Wait
    ratio: float
    low: float
    high: float
    limit: float  # the fraction by which the change may be slower
    batches: int

    @property
    def is_too_slow(self) -> bool:
        """Return True if the whole interval lies beyond the limit."""
        return slowdown(self.high) > self.limit

    @property
    def is_unclear(self) -> bool:
        """Return True if the limit lies inside the interval."""
        return not self.is_too_slow and self.low < 1 / (1 + self.limit)

    @property
    def verdict(self) -> SpeedVerdict:
        if self.is_too_slow or slowdown(self.high) > _SAME_WITHIN:
            return SpeedVerdict.SLOWER
        if self.is_unclear:
            return SpeedVerdict.TOO_NOISY
        if self.low > 1 + _SAME_WITHIN:
            return SpeedVerdict.FASTER
        return SpeedVerdict.SAME if self.wait == "call" else SpeedVerdict.WITHIN_LIMIT

    @property
    def kind(self) -> str:
        """Return what was timed, without the case. It is part of a JUnit property's name."""
        if self.is_of_device_api:
            return "the device API" if self.wait == "call" else "the device API's first value"
        name = _WAIT_NAMES.get(self.wait) or size_name(self.bytes)
        return f"{name}, {self.ordering}" if self.ordering else name

    @property
    def title(self) -> str:
        """Return what was timed, with the case unless the time is the whole generator's."""
        title = f"{self.case}, {self.kind}" if self.wait in ("call", "host") else self.kind
        return f"{title} ordering" if self.ordering else title

    @property
    def description(self) -> str:
        """Return the change in speed and its interval, in words."""
        interval = f"{1 / self.high:.3g} to {1 / self.low:.3g} times the base's time"
        if self.is_unclear:
            return f"{SpeedVerdict.TOO_NOISY} ({interval})"
        if self.verdict not in (SpeedVerdict.SLOWER, SpeedVerdict.FASTER):
            return f"{self.verdict} ({interval})"
        if self.ratio < 0.5:
            change = f"takes {1 / self.ratio:.1f} times as long"
        elif self.ratio < 1:
            change = f"{slowdown(self.ratio):.1%} slower"
        else:
            change = f"{self.ratio - 1:.1%} faster"
        if self.is_too_slow:
            return f"{change} ({interval}), and the limit is {100 * self.limit:g}%"
        return f"{change} ({interval})"


@dataclass(frozen=True)
class BreakingChange:
    """A changed layout of a state, or a much larger use of memory."""

    headline: str  # This clause names only the kind.
    description: str
    is_allowed: bool  # by --tune-allow-change


@dataclass(kw_only=True)
class Comparison:
    """What --compare-to found for one generator. Its dictionaries are keyed by case."""

    device: str
    has_gpu: bool = False  # True if the sides ran on a real GPU
    has_run: bool = True  # False if only the machine code was compared
    is_changed: bool = True  # False if both sides build from identical input
    is_new: bool = False  # True if the base lacks the generator, which is then validated instead
    configs: list[str] = field(default_factory=list)  # the base's config and the change's
    files_read: list[str] = field(default_factory=list)  # by either side, without system headers
    not_covered: list[str] = field(default_factory=list)  # a clause for each gap in the comparison
    unbuilt: list[Side] = field(default_factory=list)
    # The base does not build for these targets. That is no failure, as the user did not name them.
    skipped_targets: list[str] = field(default_factory=list)

    compared_cases: list[str] = field(default_factory=list)  # whose output was compared
    compared_on: list[str] = field(default_factory=list)  # such as "CPU" or "emulated gfx942"
    same_code_on: list[str] = field(default_factory=list)  # where equal objects made a run needless
    differences: dict[str, str] = field(default_factory=dict)  # the first difference in the output
    allowed: list[str] = field(default_factory=list)  # the differences under --tune-allow-change
    fixed_issues: dict[str, str] = field(default_factory=dict)  # the fix that changes the output
    errors: dict[str, str] = field(default_factory=dict)  # neither a difference nor a slowdown
    breaking_changes: list[BreakingChange] = field(default_factory=list)
    config_changes: list[ConfigChange] = field(default_factory=list)

    is_timed: bool = False
    speeds: list[TimedCase] = field(default_factory=list)
    code: list[ComparedTarget] = field(default_factory=list)  # one entry for each target built
    warnings: list[str] = field(default_factory=list)

    lines: dict[Side, LineReach] = field(default_factory=dict)  # the changed lines that it compiled
    why_no_line_data: list[str] = field(default_factory=list)

    def add_lines(self, side: Side, reach: LineReach) -> None:
        """Merge in how far another build got with the changed lines of one side."""
        for file, lines in reach.items():
            known = self.lines.setdefault(side, {}).setdefault(file, {})
            for line, rating in lines.items():
                known[line] = max(rating, known.get(line, rating))

    def compiles_more_than(self, other: "Comparison") -> bool:
        """Return True if these builds compile a changed line that the other's do not."""
        return any(
            not lines.keys() <= other.lines.get(side, {}).get(file, {}).keys()
            for side, reach in self.lines.items()
            for file, lines in reach.items()
        )

    def add(self, other: "Comparison") -> None:
        """Merge in the comparison for another target. Each case keeps its first message."""
        self.is_changed = True
        self.files_read = sorted({*self.files_read, *other.files_read})
        self.not_covered += other.not_covered
        self.unbuilt = sorted({*self.unbuilt, *other.unbuilt})
        self.skipped_targets += other.skipped_targets
        self.compared_cases = _union(self.compared_cases, other.compared_cases)
        self.compared_on += other.compared_on
        self.differences = other.differences | self.differences
        self.allowed = _union(self.allowed, other.allowed)
        self.fixed_issues = other.fixed_issues | self.fixed_issues
        self.errors = other.errors | self.errors
        self.breaking_changes = list(dict.fromkeys(self.breaking_changes + other.breaking_changes))
        self.code += other.code
        self.same_code_on += other.same_code_on
        self.why_no_line_data += other.why_no_line_data
        for side, reach in other.lines.items():
            self.add_lines(side, reach)


@dataclass
class Outcome:
    """Everything that the run of one generator produced, in any mode."""

    generator: str
    summary: str = ""  # one line
    result: WholeResult | None = None
    failures: dict[str, str] = field(default_factory=dict)  # by case
    known_issues: dict[str, list[str]] = field(default_factory=dict)  # by case
    samples: dict[str, list[float]] = field(default_factory=dict)  # ms by case, at the new config
    journal: str | None = None  # the file to delete once the results are safely written
    resources: dict[str, list[KernelResources]] = field(default_factory=dict)  # by target
    launches: list[Launches] = field(default_factory=list)  # a built library's, for each target
    comparison: Comparison | None = None

    @classmethod
    def failed(cls, generator: str, cases: Iterable[Case], report: str) -> "Outcome":
        """Return an outcome in which all the given cases fail with the same report."""
        return cls(generator, first_line(report), failures={case.name: report for case in cases})

    @classmethod
    def from_json(cls, data: object) -> "Outcome":
        return msgspec.convert(data, cls)

    def as_json(self) -> object:
        """Return the form that is written to the journal and sent to xdist's controller."""
        return msgspec.to_builtins(self)

    def fail(self, cases: Iterable[Case], report: str) -> None:
        """Append a report to each case's failure, unless the case has that report already."""
        for case in cases:
            earlier = self.failures.get(case.name, "")
            if report not in earlier:
                self.failures[case.name] = f"{earlier}\n{report}".strip()

    def error(self, cases: Iterable[Case], report: str) -> None:
        """Fail cases of a comparison for a reason other than a difference or a slowdown."""
        assert self.comparison
        for case in cases:
            self.fail([case], report)
            self.comparison.errors.setdefault(case.name, report)

    def note(self, known_issues: Mapping[str, Sequence[str]]) -> None:
        """Record known issues by case, each of them once."""
        for case, issues in known_issues.items():
            self.known_issues[case] = _union(self.known_issues.get(case, []), issues)


def first_line(report: object) -> str:
    """Return a report's headline, without the details and the command that follow it."""
    return str(report).partition("\n")[0]


def _union(first: Iterable[str], second: Iterable[str]) -> list[str]:
    return list(dict.fromkeys([*first, *second]))
