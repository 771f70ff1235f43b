"""What a generator's run hands to its items, and through their reports to the session's end."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import msgspec

from ..machine_code.kernels import CodeOfTarget
from ..model.result import KernelResources, Result
from ..model.score import slowdown
from ..model.workload import Case, Wait, size_name
from ..subjects.candidates import Launches

# Decoded as a Result, it would lose the parameters, which are keys of the user's choosing.
if TYPE_CHECKING:
    WholeResult = Result
else:
    WholeResult = dict[str, Any]

# Two builds of the same code can differ by about this much, however long they are timed.
_SAME_WITHIN = 0.01


@dataclass(frozen=True, kw_only=True)
class TimedCase:
    """The base's time over the change's, so that a ratio below 1 is a slowdown."""

    case: str
    ordering: str  # empty for a subject that has only one
    is_of_device_api: bool = False
    bytes: int
    wait: Wait
    ratio: float
    low: float
    high: float
    limit: float  # the share by which the change may be slower
    batches: int

    @property
    def is_too_slow(self) -> bool:
        return slowdown(self.high) > self.limit

    @property
    def is_unclear(self) -> bool:
        """Whether the limit lies inside the interval."""
        return not self.is_too_slow and self.low < 1 / (1 + self.limit)

    @property
    def verdict(self) -> str:
        if self.is_too_slow or slowdown(self.high) > _SAME_WITHIN:
            return "slower"
        if self.is_unclear:
            return "too noisy to tell"
        if self.low > 1 + _SAME_WITHIN:
            return "faster"
        return "same" if self.wait == "call" else "within its limit"

    @property
    def kind(self) -> str:
        """What was timed, but for the case."""
        if self.is_of_device_api:
            return "the device API" if self.wait == "call" else "the device API's first value"
        names = {"creation": "the first value", "seed": "a new seed", "host": "the host's time"}
        return ", ".join(
            filter(None, (names.get(self.wait) or size_name(self.bytes), self.ordering))
        )

    @property
    def what(self) -> str:
        return f"{self.case}, {self.kind}" if self.wait in ("call", "host") else self.kind

    @property
    def in_words(self) -> str:
        span = f"{1 / self.high:.3g} to {1 / self.low:.3g} times the base's time"
        if self.is_unclear:
            return f"too noisy to tell ({span})"
        if self.verdict not in ("slower", "faster"):
            return f"{self.verdict} ({span})"
        change = (
            f"{slowdown(self.ratio):.1%} slower"
            if self.ratio < 1
            else f"{self.ratio - 1:.1%} faster"
        )
        change = f"takes {1 / self.ratio:.1f} times as long" if self.ratio < 0.5 else change
        return f"{change} ({span})" + (
            f", and the limit is {100 * self.limit:g}%" if self.is_too_slow else ""
        )


@dataclass(kw_only=True)
class Comparison:
    """What --compare-to found."""

    device: str
    is_changed: bool = True
    is_new: bool = False  # the base lacks it, so it was checked and not compared
    files_read: list[str] = field(default_factory=list)  # by either side, without the system's
    not_covered: list[str] = field(default_factory=list)  # clauses for the verdict
    unbuilt: list[str] = field(default_factory=list)  # "base" or "change"
    configs: list[str] = field(default_factory=list)  # that the base and the change ship
    differences: dict[str, str] = field(default_factory=dict)  # of output, by case
    allowed: list[str] = field(default_factory=list)  # those that --tune-allow-change names
    fixed_issues: list[str] = field(
        default_factory=list
    )  # cases that differ only by a known finding
    errors: dict[str, str] = field(default_factory=dict)  # by case: any other kind of failure
    is_timed: bool = False
    speeds: list[TimedCase] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    has_run: bool = True  # or only its machine code was compared
    code: list[CodeOfTarget] = field(default_factory=list)  # for each target that was built
    emulated: list[str] = field(default_factory=list)  # the targets whose code the CPU ran

    def add(self, part: "Comparison") -> None:
        """Takes in what was found for another target. A case keeps its first text."""
        self.is_changed = True
        self.files_read = sorted({*self.files_read, *part.files_read})
        self.unbuilt = sorted({*self.unbuilt, *part.unbuilt})
        self.not_covered += part.not_covered
        self.differences = part.differences | self.differences
        self.allowed = list(dict.fromkeys(self.allowed + part.allowed))
        self.fixed_issues = list(dict.fromkeys(self.fixed_issues + part.fixed_issues))
        self.errors = part.errors | self.errors
        self.code += part.code
        self.emulated += part.emulated


@dataclass
class Outcome:
    generator: str
    summary: str = ""  # one line
    result: WholeResult | None = None
    failures: dict[str, str] = field(default_factory=dict)  # these three by case
    known_issues: dict[str, list[str]] = field(default_factory=dict)
    samples: dict[str, list[float]] = field(default_factory=dict)  # milliseconds at the choice
    journal: str | None = None  # to delete once the results are safely written
    resources: dict[str, list[KernelResources]] = field(default_factory=dict)  # by target
    launches: list[Launches] = field(default_factory=list)  # of a built library, for each target
    comparison: Comparison | None = None

    @classmethod
    def failed(cls, generator: str, cases: Iterable[Case], report: str) -> "Outcome":
        return cls(generator, first_line(report), failures={x.name: report for x in cases})

    @classmethod
    def from_json(cls, data: object) -> "Outcome":
        return msgspec.convert(data, cls)

    def as_json(self) -> object:
        """The form in which it is journalled, and crosses to xdist's controller."""
        return msgspec.to_builtins(self)

    def fail(self, cases: Iterable[Case], report: str) -> None:
        for case in cases:
            if report not in (before := self.failures.get(case.name, "")):
                self.failures[case.name] = f"{before}\n{report}".strip()

    def error(self, cases: Iterable[Case], report: str) -> None:
        """A failure of a comparison that is neither a difference nor a slowdown."""
        assert self.comparison
        for case in cases:
            self.fail([case], report)
            self.comparison.errors.setdefault(case.name, report)

    def note(self, known_issues: Mapping[str, Sequence[str]]) -> None:
        for case, texts in known_issues.items():
            self.known_issues[case] = list(
                dict.fromkeys([*self.known_issues.get(case, []), *texts])
            )


def first_line(report: object) -> str:
    """The headline of a report, below which come its details and a command."""
    return str(report).partition("\n")[0]
