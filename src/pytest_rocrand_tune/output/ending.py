"""Ends a session in each mode: writes its files, and composes its terminal summary.

Every summary says first what happened, and also what to do next.
"""

import csv
import io
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from ..comparing.coverage import coverage
from ..files import write_atomically
from ..model import formatting as text
from ..model.result import KernelResources, Result
from ..results.plausible import is_usable
from ..run.outcome import Outcome
from ..run.plan import Plan
from ..subjects.subject import Subject
from ..tuning.written_files import WrittenFiles
from . import terminal, verdict
from .comparison import write_comparison
from .folder import write_checks, write_tuning
from .known_issues import known_issues_of, write_known_issues
from .parameter_table import parameter_rows
from .review import Review

Style = Literal["", "bold", "yellow", "red"]

_RESOURCE_COLUMNS = [name for name in KernelResources.__annotations__ if name != "variant"]

_FIX_FAILURES = "read the failure reports above, fix their cause, and run the same command again"
_FIX_ERRORS = "fix the cause of the error above, and run the same command again"


@dataclass(frozen=True, kw_only=True)
class SessionReports:
    """What the items of a session reported, and how the session ended."""

    subject: Subject
    plan: Callable[[], Plan]
    outcomes: Sequence[Outcome]
    items: Mapping[str, int]  # the number of items that ran, by generator
    has_failed: bool  # by pytest's count, which also includes an xdist worker that died
    is_cut_short: bool  # by a signal or an infrastructure error
    here: Path  # the working folder
    is_verbose: bool = False

    def shown(self, paths: Iterable[Path]) -> str:
        """List paths for the user, relative to the working folder if they lie below it."""
        return ", ".join(
            os.path.relpath(path, self.here) if path.is_relative_to(self.here) else str(path)
            for path in paths
        )


@dataclass
class SessionSummary:
    """The last lines of a session, and the facts that its exit status and clean-up depend on."""

    lines: list[tuple[str, Style]] = field(default_factory=list)
    has_errors: bool = False  # True if the session must fail even though its items passed
    is_stored: bool = True  # True if every result reached the disk

    def add(self, *lines: str, prefix: str = "", style: Style = "") -> None:
        self.lines += [(prefix + line, style) for line in lines]

    def add_warnings(self, *warnings: str) -> None:
        self.add(*warnings, prefix="warning: ", style="yellow")

    def add_errors(self, *errors: str) -> None:
        self.add(*errors, prefix="error: ", style="red")
        self.has_errors = self.has_errors or bool(errors)

    def add_steps(self, *steps: str) -> None:
        """Tell the user what to do next, in order."""
        self.add(*steps[:1], prefix="next: ")
        self.add(*steps[1:], prefix="then: ")


def end(session: SessionReports) -> SessionSummary:
    """Write the files of the session's mode, and return the summary to print."""
    settings = session.subject.settings
    if settings.compare_to:
        return _end_comparison(session)
    if settings.mode == "compile_only":
        return _end_compilation(session)
    if settings.mode == "tune":
        return _end_tuning(session)
    return _end_validation(session)


def _end_tuning(session: SessionReports) -> SessionSummary:
    subject = session.subject
    results = [outcome.result for outcome in session.outcomes if outcome.result]
    written = write_tuning(subject.settings.output, subject, results) if results else WrittenFiles()
    # Show what was written, which differs from a run's own choice if a header changed meanwhile.
    restated = {
        (own["generator"], own["arch"]): own for own in written.decided if "overruled" in own
    }
    results = [
        restated.get((own["generator"], own["arch"]), own) if is_usable(own) else own
        for own in results
    ]

    summary = SessionSummary(is_stored=written.is_stored)
    if problem := _problem(session, written.errors):
        summary.add(problem, style="bold")
    summary.add(*terminal.recommendations(results))
    summary.add(*_generator_lines(outcome for outcome in session.outcomes if not outcome.result))
    summary.add(*terminal.rejections(results))
    if session.is_verbose or not results:  # Otherwise they are counted above, and in summary.md.
        summary.add(*known_issues_of(session.outcomes))
    _add_messages(summary, results, written)
    _add_files(summary, session, written)
    if subject.settings.replay:
        summary.add("This was a replay of stored times, so no file was written.")
    summary.add_steps(*_steps_after_tuning(session, results, written))
    return summary


def _steps_after_tuning(
    session: SessionReports, results: Sequence[Result], written: WrittenFiles
) -> list[str]:
    subject = session.subject
    is_replay = bool(subject.settings.replay)
    steps = []
    usable = [result for result in results if result["chosen"] and result["complete"]]
    if usable and not written.errors:
        if written.apply_command:
            steps.append(written.apply_command)
        has_changed = any(result["chosen"] != result["incumbent"] for result in usable)
        steps.append(subject.next_step(usable[0]["arch"], has_changed=has_changed))

    if (session.is_cut_short or not written.is_stored) and not is_replay:
        steps.append("the same command resumes this run; add --tune-fresh to start over instead")
    elif session.has_failed:
        steps.append(_FIX_FAILURES)
    elif written.errors:
        steps.append(_FIX_ERRORS)
    elif results and not usable:
        steps.append("to get a config header, select every case of a generator")
    return steps


def _end_validation(session: SessionReports) -> SessionSummary:
    subject = session.subject
    results = [outcome.result for outcome in session.outcomes if outcome.result]
    written = write_checks(subject.settings.output, results) if results else WrittenFiles()

    summary = SessionSummary(is_stored=written.is_stored)
    passed = f"Pass: every check passed in {_selection(session)}"
    summary.add(_problem(session, written.errors) or passed, style="bold")
    summary.add(*_generator_lines(session.outcomes))
    _add_messages(summary, results, written)
    _add_sobol_note(summary, subject)
    if not subject.has_source:
        summary.add(*subject.omitted(not session.plan().on_cpu), prefix="note: ")
    _add_known_issues(summary, session)
    _add_files(summary, session, written)
    summary.add_steps(_step_after_checks(session, summary, _step_after_valid_output(session)))
    return summary


def _step_after_valid_output(session: SessionReports) -> str:
    """Say what a passed validation leaves open."""
    step = "no new bug was found"
    if session.subject.release and session.plan().on_cpu:
        step += "; this run used the CPU, so validate on a GPU too"
    return step


def _add_known_issues(summary: SessionSummary, session: SessionReports) -> None:
    """Count the known issues in one line, and write them to a file. With -v, list them too."""
    issues = known_issues_of(session.outcomes)
    counted = (
        f"known issues: {len(issues)} that released rocRAND has too, which cause no failure here "
        "but may affect your applications"
    )
    try:
        path = write_known_issues(issues, session.subject.settings.output)
    except OSError as error:
        summary.add_warnings(f"cannot write the list of known issues: {error.strerror}")
        summary.add(*issues)
        return
    if issues and session.is_verbose:
        summary.add(f"{counted}; they are also in {session.shown([path])}", *issues)
    elif issues:
        summary.add(f"{counted}; read them in {session.shown([path])}, or add -v")


def _end_compilation(session: SessionReports) -> SessionSummary:
    subject = session.subject
    summary = SessionSummary()
    done = "compiled the code for" if subject.has_source else "inspected the library's code for"
    summary.add(_problem(session) or f"Pass: {done} {_selection(session)}", style="bold")
    summary.add(*_generator_lines(session.outcomes))
    summary.add(*known_issues_of(session.outcomes))
    summary.add(*terminal.launches(session.outcomes))
    _add_resources(summary, session)
    _add_sobol_note(summary, subject)
    step = "no kernel was run, so use --validate-only to check the output"
    summary.add_steps(_step_after_checks(session, summary, step))
    return summary


def _add_resources(summary: SessionSummary, session: SessionReports) -> None:
    """Show what the compiler reports about the kernels, and write it to resources.csv."""
    builds = [
        terminal.TargetResources(outcome.generator, target, variants)
        for outcome in session.outcomes
        for target, variants in outcome.resources.items()
        if variants
    ]
    if not builds:  # A compiler for the CPU reports none.
        return
    summary.add("", *terminal.resources(builds))
    if rows := parameter_rows(builds):
        summary.add("", *terminal.aligned(rows))
    path = session.subject.settings.output / "resources.csv"
    try:
        write_atomically(path, _resources_csv(builds).encode())
    except OSError as error:  # Only the builds decide the result, and they need no output folder.
        summary.add_warnings(f"cannot write to {path.parent}: {error.strerror}")
    else:
        summary.add(f"files: {session.shown([path])}")


def _resources_csv(builds: Iterable[terminal.TargetResources]) -> str:
    content = io.StringIO()
    table = csv.DictWriter(content, ["generator", "target", "variant", *_RESOURCE_COLUMNS])
    table.writeheader()
    for generator, target, variants in builds:
        for used in variants:
            variant = " ".join(f"{name}={value}" for name, value in used["variant"].items())
            table.writerow({**used, "generator": generator, "target": target, "variant": variant})
    return content.getvalue()


def _end_comparison(session: SessionReports) -> SessionSummary:
    summary = SessionSummary()
    review = _review(session)
    summary.has_errors = review.fails
    summary.add(verdict.heading(review), style="bold")
    summary.add("", *terminal.aligned(list(verdict.answers(review).items())), "")
    summary.add(f"next: {verdict.next_step(review)}", "")
    summary.add(*review.failures, *verdict.long_lists(review))
    summary.add_warnings(*review.code.regressions)
    summary.add(*review.scope)
    summary.add(*_generator_lines(review.changed))
    summary.add(*terminal.launches(session.outcomes))
    summary.add(*review.notes, prefix="note: ")
    folder = session.subject.settings.output
    try:
        summary.add(f"files: {session.shown(write_comparison(review, folder))}")
    except OSError as error:
        summary.add_errors(f"cannot write to {folder}: {error.strerror}")
    return summary


def _review(session: SessionReports) -> Review:
    plan = session.plan()
    assert plan.base
    generators = session.subject.generators.values()
    return Review(
        base=_describe_side(plan.base.name, plan.for_base().subject),
        change=_describe_side(plan.base.name_of_change, plan.subject),
        coverage=coverage(plan, session.outcomes, session.items) if plan.has_source else None,
        outcomes=session.outcomes,
        cases_run=sum(session.items.values()),
        all_cases=sum(len(generator.cases) for generator in generators),
        limit=session.subject.settings.fail_slower,
        has_failed=session.has_failed,
        is_strict=session.subject.settings.strict,
        is_incomplete=session.is_cut_short,
    )


def _describe_side(name: str, subject: Subject) -> str:
    if not subject.has_source:  # The description has the file, the version and the compilers.
        return subject.description
    return f"{name}; {subject.release}" if subject.release else name


def _problem(session: SessionReports, errors: Sequence[str] = ()) -> str | None:
    """Return the first line of a run that did not pass, or None. `errors` arose in writing."""
    if session.is_cut_short:
        return "Stopped: the run did not finish"
    if session.has_failed:
        if failed := [outcome.generator for outcome in session.outcomes if outcome.failures]:
            total = len(session.outcomes)
            return f"Fail: {len(failed)} of {total} generators failed ({', '.join(failed)})"
        return "Fail: pytest reports a failure outside the generators' checks"
    return "Fail: some results could not be written" if errors else None


def _step_after_checks(session: SessionReports, summary: SessionSummary, if_passed: str) -> str:
    if session.is_cut_short:
        return "run the same command again"
    if session.has_failed:
        return _FIX_FAILURES
    return _FIX_ERRORS if summary.has_errors else if_passed


def _selection(session: SessionReports) -> str:
    cases = text.count(sum(session.items.values()), "case")
    return f"{cases} of {text.count(len(session.outcomes), 'generator')}"


def _generator_lines(outcomes: Iterable[Outcome]) -> list[str]:
    return [f"{outcome.generator}: {outcome.summary}" for outcome in outcomes]


def _add_messages(
    summary: SessionSummary, results: Sequence[Result], written: WrittenFiles
) -> None:
    warnings = [warning for result in results for warning in result["warnings"]]
    summary.add_warnings(*dict.fromkeys([*warnings, *written.warnings]))
    summary.add(*written.notes, prefix="note: ")
    summary.add_errors(*written.errors)


def _add_files(summary: SessionSummary, session: SessionReports, written: WrittenFiles) -> None:
    header_folders = dict.fromkeys(header.parent for header in written.headers)
    if paths := [*header_folders, *written.others]:
        summary.add(f"files: {session.shown(paths)}")


def _add_sobol_note(summary: SessionSummary, subject: Subject) -> None:
    if subject.release and not subject.settings.quasi:
        summary.add("note: rocRAND's four Sobol generators are included only with --tune-quasi.")
