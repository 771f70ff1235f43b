"""Gathers the facts of a whole --compare-to run from the outcomes of its generators."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from ..comparing.changed_lines import FileLines, LineStatus
from ..comparing.coverage import Coverage
from ..model import formatting as text
from ..run.outcome import BreakingChange, Comparison, Outcome, Side, TimedCase, first_line
from .known_issues import known_issues_of
from .machine_code import CodeReview

MAX_FILES_NAMED = 10
_MAX_ERRORS_PER_GENERATOR = 2


@dataclass
class CaseCounts:
    """The numbers of cases, by what the comparison of their output showed."""

    compared: int = 0
    identical: int = 0
    differing: int = 0  # These fail.
    allowed: int = 0  # These differ, and --tune-allow-change names them.
    fixed: int = 0  # These differ only because the change fixes a known issue.
    errors: int = 0

    @classmethod
    def of(cls, outcomes: Iterable[Outcome]) -> "CaseCounts":
        counts = cls()
        for outcome in outcomes:
            counts.errors += len(_errors_of(outcome))
            if comparison := outcome.comparison:
                changed = {*comparison.differences, *comparison.fixed_issues}
                compared = {*comparison.compared_cases, *changed}
                counts.compared += len(compared)
                counts.identical += len(compared - changed - comparison.errors.keys())
                counts.differing += len(comparison.differences) - len(comparison.allowed)
                counts.allowed += len(comparison.allowed)
                counts.fixed += len(changed - comparison.differences.keys())
        return counts


class Timing(NamedTuple):
    generator: str
    timed: TimedCase


class GeneratorRow(NamedTuple):
    """A changed generator's row in the report."""

    generator: str
    output: str
    speed: str


@dataclass(frozen=True, kw_only=True)
class Review:
    """The facts that the terminal, comparison.md and comparison.html all report."""

    base: str  # the description of each side
    change: str
    outcomes: Sequence[Outcome]
    coverage: Coverage | None  # None if a side is a built library, which is compared as a whole
    cases_run: int
    all_cases: int
    limit: float  # the slowdown that is allowed, in percent
    has_failed: bool  # by pytest's count, which also includes an xdist worker that died
    is_strict: bool = False  # Whether anything that is not covered fails the run.
    is_incomplete: bool = False  # Whether the run was interrupted.

    @property
    def fails(self) -> bool:
        """Return True unless the comparison passes."""
        return self.has_failed or self.is_incomplete or (self.is_strict and not self.is_covered)

    @property
    def is_covered(self) -> bool:
        """Return True if the run left no line, file or other part of the change out."""
        coverage = self.coverage
        return not (self.gaps or (coverage and (coverage.not_covered or coverage.partly_covered)))

    @cached_property
    def comparisons(self) -> dict[str, Comparison]:
        return {
            outcome.generator: outcome.comparison for outcome in self.outcomes if outcome.comparison
        }

    @cached_property
    def counts(self) -> CaseCounts:
        return CaseCounts.of(self.outcomes)

    @property
    def code(self) -> CodeReview:
        return CodeReview(self.comparisons)

    @property
    def unchanged(self) -> list[str]:
        """Return the names of the generators that the change does not affect."""
        return [name for name, comparison in self.comparisons.items() if not comparison.is_changed]

    @property
    def changed(self) -> list[Outcome]:
        return [outcome for outcome in self.outcomes if outcome.generator not in self.unchanged]

    @property
    def devices(self) -> str:
        comparisons = self.comparisons.values()
        return text.distinct(comparison.device for comparison in comparisons if comparison.has_run)

    @property
    def unbuilt(self) -> list[Side]:
        comparisons = self.comparisons.values()
        return sorted({side for comparison in comparisons for side in comparison.unbuilt})

    @property
    def timings(self) -> list[Timing]:
        return [
            Timing(generator, timed)
            for generator, comparison in self.comparisons.items()
            for timed in comparison.speeds
        ]

    @property
    def slow_generators(self) -> set[str]:
        return {generator for generator, timed in self.timings if timed.is_too_slow}

    @property
    def noisy_count(self) -> int:
        return sum(timed.is_unclear for _, timed in self.timings)

    @property
    def fixed_issues(self) -> list[str]:
        """Return the message of each known issue that the change fixes."""
        messages: list[str] = []
        for comparison in self.comparisons.values():
            messages += comparison.fixed_issues.values()
        return list(dict.fromkeys(messages))

    @property
    def gaps(self) -> list[str]:
        """Return a clause for each thing, other than a file, that the run did not cover."""
        gaps = [gap for comparison in self.comparisons.values() for gap in comparison.not_covered]
        if not self.coverage and self.cases_run < self.all_cases:
            gaps.insert(0, f"only {self.cases_run} of the library's {self.all_cases} cases ran")
        if self.coverage and self.coverage.left_out and not self.is_incomplete:
            names = ", ".join(self.coverage.left_out)
            gaps.insert(
                0, f"the run was narrowed, and left out cases of {names} that the change may affect"
            )
        return list(dict.fromkeys(gaps))

    @property
    def config_changes(self) -> list[str]:
        """Return a sentence for each launch config that the change edits."""
        return [
            f"{generator}, {change}"
            for generator, comparison in self.comparisons.items()
            for change in comparison.config_changes
        ]

    @property
    def fixed_cases(self) -> list[str]:
        """Return the names of the cases whose output changes because a known issue is fixed."""
        return [
            f"{generator}-{case}"
            for generator, comparison in self.comparisons.items()
            for case in comparison.fixed_issues
        ]

    @property
    def new_sequence_count(self) -> int:
        """Count the changed configs that give applications other values, or may do so."""
        comparisons = self.comparisons.values()
        return sum(change.changes_sequence for one in comparisons for change in one.config_changes)

    @property
    def breaking_changes(self) -> list[tuple[str, BreakingChange]]:
        """Return each changed layout or much larger use of memory, after its generator's name."""
        return [
            (generator, change)
            for generator, comparison in self.comparisons.items()
            for change in comparison.breaking_changes
        ]

    @property
    def has_ended_early(self) -> bool:
        """Return True if an interruption or an error left it open what the run would cover."""
        return (
            self.is_incomplete or bool(self.unbuilt) or len(self.comparisons) < len(self.outcomes)
        )

    @property
    def lines(self) -> list[FileLines]:
        """Return the changed lines by file, unless the run ended before they could run."""
        return self.coverage.lines if self.coverage and not self.has_ended_early else []

    @property
    def lines_not_covered(self) -> dict[LineStatus, list[str]]:
        """Return the places of the changed lines that are not covered, by status."""
        places = {
            status: [place for file in self.lines for place in file.places(status)]
            for status in LineStatus
            if status is not LineStatus.COVERED
        }
        return {status: of_status for status, of_status in places.items() if of_status}

    @property
    def why_no_line_data(self) -> str:
        comparisons = self.comparisons.values()
        return text.distinct(why for one in comparisons for why in one.why_no_line_data)

    @property
    def scope(self) -> list[str]:
        """Return the lines that say what was compared with what."""
        lines = [f"Base: {self.base}", f"Change: {self.change}"]
        if self.devices:
            lines.append(f"Device: {self.devices}")
        lines.append(
            f"Cases: {self.cases_run} of {self.all_cases} were selected. "
            "A case is one generator with one output type and distribution."
        )
        if self.unchanged:
            lines.append(f"Not affected, so not run: {', '.join(self.unchanged)}")
        if coverage := self.coverage:
            files_by_title = {
                "Covered files": [] if self.has_ended_early else coverage.covered,
                "Changed only in comments or spacing": coverage.cosmetic,
                "Read by a build, but not tracked by git": coverage.untracked,
                "Changed files that cannot affect the library": coverage.harmless,
            }
            for title, files in files_by_title.items():
                if files:
                    lines.append(f"{title}: {file_names(files)}")
        return lines

    @property
    def generator_rows(self) -> list[GeneratorRow]:
        return [
            GeneratorRow(outcome.generator, _output_cell(outcome), _speed_cell(outcome.comparison))
            for outcome in self.changed
            if not outcome.comparison or outcome.comparison.has_run
        ]

    @property
    def failures(self) -> list[str]:
        """Return each generator's first errors and first difference. The HTML page has all.

        A bug in a shared header reaches many generators, so it is shown for only the first.
        """
        by_cause: dict[str, list[tuple[str, str]]] = defaultdict(list)
        for outcome in self.outcomes:
            for cause, line in _first_failures(outcome):
                by_cause[cause].append((outcome.generator, line))
        lines = []
        for (first, line), *repeats in by_cause.values():
            others = ", ".join(dict.fromkeys(name for name, _ in repeats if name != first))
            lines.append(f"{line} (likewise in {others})" if others else line)
        return lines

    @property
    def notes(self) -> list[str]:
        """Return the changes of config, the warnings, and a count of the known issues."""
        notes = []
        for generator, comparison in self.comparisons.items():
            if len(set(comparison.configs)) > 1 and not comparison.config_changes:
                old, new = comparison.configs
                notes.append(f"The launch config of {generator} changes from {old} to {new}.")
        for comparison in self.comparisons.values():
            notes += comparison.warnings
        if remaining := known_issues_of(self.outcomes).keys() - self.fixed_issues:
            notes.append(
                f"The checks saw {text.count(len(remaining), 'known issue')} that released rocRAND "
                "has too. Known issues do not affect the result, and --validate-only lists them."
            )
        return list(dict.fromkeys(notes))


def file_names(names: Sequence[str]) -> str:
    """List the first few names, and count the rest."""
    listed = ", ".join(names[:MAX_FILES_NAMED])
    others = len(names) - MAX_FILES_NAMED
    return f"{listed} and {others} more" if others > 0 else listed


def severity(timed: TimedCase) -> tuple[bool, bool, bool, float]:
    """Rank a timing: beyond the limit is worst, then too noisy, then the slowest of the calls."""
    is_call_or_fails = timed.wait == "call" or timed.is_too_slow
    return timed.is_too_slow, timed.is_unclear, is_call_or_fails, -timed.ratio


def _errors_of(outcome: Outcome) -> dict[str, str]:
    """Return the errors by case. An outcome has no comparison if its run raised an error."""
    return outcome.comparison.errors if outcome.comparison else outcome.failures


def _first_failures(outcome: Outcome) -> list[tuple[str, str]]:
    """Return a line for each of a generator's first failures, after a key for its cause."""
    generator = outcome.generator
    cases_by_report = defaultdict(list)
    for case, report in _errors_of(outcome).items():
        cases_by_report[report].append(case)
    lines = []
    for report, cases in list(cases_by_report.items())[:_MAX_ERRORS_PER_GENERATOR]:
        name = f"{generator} ({len(cases)} cases)" if len(cases) > 1 else f"{generator}-{cases[0]}"
        lines.append((first_line(report), f"{name}: {first_line(report)}"))
    if comparison := outcome.comparison:
        for case, difference in comparison.differences.items():
            if case not in comparison.allowed:
                lines.append((case, f"{generator}-{case} differs {difference}"))
                break
    return lines


def _output_cell(outcome: Outcome) -> str:
    comparison = outcome.comparison
    if not comparison or comparison.unbuilt:
        return "not compared"
    counts = CaseCounts.of([outcome])
    numbers_by_form = {
        "error in {}": counts.errors,
        "differs in {}": counts.differing,
        "differs in {} (allowed)": counts.allowed,
        "differs in {} (bug fix)": counts.fixed,
    }
    parts = [
        form.format(text.count(number, "case"))
        for form, number in numbers_by_form.items()
        if number
    ]
    parts += (change.headline for change in comparison.breaking_changes)
    return "; ".join(parts) or ("new, and valid" if comparison.is_new else "identical")


def _speed_cell(comparison: Comparison | None) -> str:
    if not (comparison and comparison.speeds):
        return "not measured"
    worst = max(comparison.speeds, key=severity)
    cell = f"{worst.title}: {worst.description}"
    too_slow = sum(timed.is_too_slow for timed in comparison.speeds)
    return f"{cell}; {too_slow - 1} more beyond the limit" if too_slow > 1 else cell
