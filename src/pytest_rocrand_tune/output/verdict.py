"""The top of a comparison's report: one result, a row for each question, and the next step."""

from collections.abc import Sequence
from enum import Enum, auto

from ..comparing.changed_lines import LineStatus
from ..comparing.coverage import Coverage
from ..model import formatting as text
from .review import MAX_FILES_NAMED, Review, file_names, severity

_MAX_CONFIGS_IN_TABLE = 2


class Verdict(Enum):
    """The most important result of a comparison, from the most to the least serious."""

    DOES_NOT_BUILD = auto()
    OUTPUT_DIFFERS = auto()
    ERROR = auto()
    BREAKS_APPLICATIONS = auto()
    TOO_SLOW = auto()
    OTHER_FAILURE = auto()
    INCOMPLETE = auto()
    NOT_STRICTLY_COVERED = auto()
    # The remaining verdicts pass.
    OUTPUT_CHANGES = auto()
    FOOTPRINT_CHANGES = auto()
    SEQUENCE_CHANGES = auto()
    FILES_NOT_COVERED = auto()
    KERNELS_NEED_MORE = auto()
    LINES_NOT_COVERED = auto()
    PARTLY_COVERED = auto()
    TOO_NOISY = auto()
    UNAFFECTED = auto()
    CLEAN = auto()


_NEXT_STEPS = {
    Verdict.DOES_NOT_BUILD: "Fix the build error. comparison.html has the compiler's message.",
    Verdict.OUTPUT_DIFFERS: (
        "Look at the first difference below. If the new values are intended, name those "
        "generators or cases in --tune-allow-change. Their values must then pass the checks of "
        "correctness, and need not equal the base's."
    ),
    Verdict.ERROR: "Fix the errors below. comparison.html has each report in full.",
    Verdict.BREAKS_APPLICATIONS: (
        'Look at the "Layout and memory" row. If that is intended, name the generator in '
        "--tune-allow-change."
    ),
    Verdict.INCOMPLETE: "Run the same command again. The builds that finished are cached.",
    Verdict.NOT_STRICTLY_COVERED: (
        "Nothing that ran needs fixing, but --tune-strict requires all of the change to be "
        "covered. Cover what the table lists, or review it by hand and rerun without that option."
    ),
    Verdict.FOOTPRINT_CHANGES: "Tell the library's users about the new layout or use of memory.",
    Verdict.SEQUENCE_CHANGES: (
        "On those GPUs, applications that use that ordering can get different numbers from the "
        "same seed. Mention that in the change log."
    ),
    Verdict.LINES_NOT_COVERED: (
        "Review the listed lines by hand, because a bug in them could have been missed. "
        "comparison.html marks them in a diff, and --tune-strict would fail on them."
    ),
    Verdict.TOO_SLOW: (
        "Look at the timings in comparison.html. To accept the slowdown, raise the limit with "
        "--tune-fail-slower."
    ),
    Verdict.OTHER_FAILURE: "Read pytest's log, which names the failure.",
    Verdict.OUTPUT_CHANGES: (
        "Applications that use these cases can get different numbers from the same seed. Update "
        "any stored reference values before you adopt the change."
    ),
    Verdict.FILES_NOT_COVERED: (
        "Review the files that are not covered by hand, or rerun with the cases or the GPU that "
        "they need."
    ),
    Verdict.KERNELS_NEED_MORE: (
        "Run this comparison on a GPU of that architecture, since only a timing shows whether "
        "these kernels are slower."
    ),
    Verdict.PARTLY_COVERED: (
        'Nothing that ran needs fixing. If the "Not covered" row matters for this change, check '
        "that part separately."
    ),
    Verdict.TOO_NOISY: "Rerun on an idle machine if those timings matter.",
    Verdict.UNAFFECTED: "Nothing needs fixing.",
    Verdict.CLEAN: "Nothing needs fixing.",
}


def verdict_of(review: Review) -> Verdict:
    counts = review.counts
    coverage = review.coverage
    if review.fails:
        conditions = {
            Verdict.INCOMPLETE: review.is_incomplete,
            Verdict.DOES_NOT_BUILD: bool(review.unbuilt),
            Verdict.OUTPUT_DIFFERS: counts.differing > 0,
            Verdict.ERROR: counts.errors > 0,
            Verdict.BREAKS_APPLICATIONS: any(
                not one.is_allowed for _, one in review.breaking_changes
            ),
            Verdict.TOO_SLOW: bool(review.slow_generators),
            Verdict.OTHER_FAILURE: review.has_failed,
            Verdict.NOT_STRICTLY_COVERED: True,
        }
    else:
        conditions = {
            Verdict.OUTPUT_CHANGES: counts.allowed + counts.fixed > 0,
            Verdict.FOOTPRINT_CHANGES: bool(review.breaking_changes),
            Verdict.SEQUENCE_CHANGES: review.new_sequence_count > 0,
            Verdict.FILES_NOT_COVERED: bool(coverage and coverage.not_covered),
            Verdict.KERNELS_NEED_MORE: review.code.regression_count > 0,
            Verdict.LINES_NOT_COVERED: bool(coverage and coverage.partly_covered),
            Verdict.PARTLY_COVERED: bool(review.gaps),
            Verdict.TOO_NOISY: review.noisy_count > 0,
            Verdict.UNAFFECTED: not review.changed,
            Verdict.CLEAN: True,
        }
    return next(verdict for verdict, holds in conditions.items() if holds)


def heading(review: Review) -> str:
    """Return the first line of the report.

    Scripts read it, such as the bisect recipe in docs/comparing.md. It starts with "Pass" or
    "Fail", and it says "does not build" whenever a side does not. "Pass:" with a colon is only for
    a change that was fully covered.
    """
    verdict = verdict_of(review)
    line = _failure(review, verdict) if review.fails else _pass(review, verdict)
    comparisons = review.comparisons.values()
    skipped = {target for comparison in comparisons for target in comparison.skipped_targets}
    if skipped:
        line += f"; the base does not build for {', '.join(sorted(skipped))}"
    return line


def next_step(review: Review) -> str:
    verdict = verdict_of(review)
    step = _NEXT_STEPS[verdict]
    if verdict is Verdict.BREAKS_APPLICATIONS and review.counts.fixed:
        step += " The bug fix alone would pass, but it changes values that you may have stored."
    if verdict is Verdict.CLEAN and review.code.changed and not review.timings:
        step += " The machine code has changed, so compare on a GPU to learn if it is slower."
    return step


def answers(review: Review) -> dict[str, str]:
    """Return the rows of the report's table: each question that a reviewer has, and its answer."""
    rows = {
        "Output": _output_answer(review),
        "Errors": f"in {text.count(review.counts.errors, 'case')}" if review.counts.errors else "",
        "Layout and memory": "; ".join(
            f"{generator}: {change.description}{' (allowed)' if change.is_allowed else ''}"
            for generator, change in review.breaking_changes
        ),
        "Launch configs": _configs_answer(review.config_changes),
        "Speed": _speed_answer(review),
        "Machine code": review.code.summary,
        "Changed lines": _lines_answer(review),
        "Changed files": _files_answer(review),
        "Not covered": "; ".join(review.gaps),
    }
    return {question: answer for question, answer in rows.items() if answer}


def long_lists(review: Review) -> list[str]:
    """Return, as sentences, the lists that are too long for their rows of the table."""
    changes = review.config_changes
    lines = changes if len(changes) > _MAX_CONFIGS_IN_TABLE else []
    if review.fixed_cases:
        lines.append(f"Changed by the bug fix: {', '.join(review.fixed_cases)}")
    for status, places in review.lines_not_covered.items():
        if len(places) > MAX_FILES_NAMED:
            lines.append(f"{status.capitalize()}: {', '.join(places)}")
    return lines


def _failure(review: Review, verdict: Verdict) -> str:
    counts = review.counts
    changed = counts.differing + counts.allowed + counts.fixed
    match verdict:
        case Verdict.DOES_NOT_BUILD:
            cause = " and ".join(f"the {side} does not build" for side in review.unbuilt)
        case Verdict.OUTPUT_DIFFERS:
            return f"Fail: the output differs in {text.count(changed, 'case')}"
        case Verdict.ERROR:
            cause = f"{text.count(counts.errors, 'case')} ended with an error"
        case Verdict.INCOMPLETE:
            cause = "the comparison is incomplete, because it was interrupted"
        case Verdict.BREAKS_APPLICATIONS:
            cause = _breaking_changes(review, are_allowed=False)
        case Verdict.NOT_STRICTLY_COVERED:
            cause = f"{_what_is_not_covered(review)} not covered, which --tune-strict forbids"
        case Verdict.TOO_SLOW:
            cause = _slowdown(review)
        case _:
            cause = "pytest reports a failure outside the comparison"
    if changed:  # Changed values come first, even when they are not the cause of the failure.
        why = " because of a bug fix" if changed == counts.fixed else ""
        return f"Fail: the output differs in {text.count(changed, 'case')}{why}, and {cause}"
    return f"Fail: {cause}"


def _pass(review: Review, verdict: Verdict) -> str:
    counts = review.counts
    match verdict:
        case Verdict.OUTPUT_CHANGES:
            cases = text.count(counts.allowed + counts.fixed, "case")
            cause = "as allowed" if counts.allowed else "because of a bug fix"
            return f"Pass, but the output differs in {cases} {cause}"
        case Verdict.FOOTPRINT_CHANGES:
            return f"Pass, but {_breaking_changes(review, are_allowed=True)}, as allowed"
        case Verdict.SEQUENCE_CHANGES:
            configs = text.count(review.new_sequence_count, "new launch config")
            return f"Pass, but {configs} can change the sequence of values"
        case Verdict.FILES_NOT_COVERED | Verdict.LINES_NOT_COVERED | Verdict.PARTLY_COVERED:
            return f"Pass, with {_what_is_not_covered(review)} not covered"
        case Verdict.KERNELS_NEED_MORE:
            return f"Pass, but {text.count(review.code.regression_count, 'kernel')} may be slower"
        case Verdict.TOO_NOISY:
            return f"Pass, with {text.count(review.noisy_count, 'timing')} too noisy to tell"
        case Verdict.UNAFFECTED:
            return "Pass: the change affects no generator that was selected"
        case _:
            return "Pass: the output is identical" if counts.identical else "Pass: nothing failed"


def _breaking_changes(review: Review, *, are_allowed: bool) -> str:
    changes = [change for _, change in review.breaking_changes if change.is_allowed == are_allowed]
    return " and ".join(dict.fromkeys(change.headline for change in changes))


def _what_is_not_covered(review: Review) -> str:
    coverage = review.coverage or Coverage()
    numbers = {"file": coverage.not_covered_count, "changed line": coverage.lines_not_covered_count}
    parts = [text.count(number, noun) for noun, number in numbers.items() if number]
    return " and ".join(parts) or "part of the change"


def _slowdown(review: Review) -> str:
    return f"{text.count(len(review.slow_generators), 'generator')} got slower than the limit"


def _output_answer(review: Review) -> str:
    counts = review.counts
    if not counts.compared:
        return f"not compared: {_why_nothing_ran(review)}"
    numbers_by_form = {
        "differs in {}": counts.differing,
        "differs in {}, as --tune-allow-change allows": counts.allowed,
        "differs in {} because of a bug fix": counts.fixed,
        "identical in {}": counts.identical,
    }
    parts = [
        form.format(f"{number} of {counts.compared} cases")
        for form, number in numbers_by_form.items()
        if number
    ]
    if not parts:
        return "no result: every case ended with an error"
    comparisons = review.comparisons.values()
    run_on = dict.fromkeys(place for one in comparisons for place in one.compared_on)
    how = f"run on: {', '.join(run_on)}" if run_on else "not run: the compiled code is the same"
    answer = f"{'; '.join(parts)} ({how})"
    for message in review.fixed_issues:
        answer += f". The bug: {text.known_issue(message)}"
    return answer


def _speed_answer(review: Review) -> str:
    timings = review.timings
    if not timings:
        if not review.counts.compared:
            return f"not measured: {_why_nothing_ran(review)}"
        comparisons = review.comparisons.values()
        if not any(comparison.compared_on for comparison in comparisons):
            return "not measured: the compiled code is the same"
        if any(comparison.has_gpu or comparison.is_timed for comparison in comparisons):
            return "not measured"
        return "not measured: this run used no GPU"
    if review.slow_generators:
        generator, worst = max(timings, key=lambda timing: severity(timing.timed))
        return f"{_slowdown(review)}. Worst: {generator}, {worst.title}: {worst.description}"
    answer = f"within the limit in {len(timings) - review.noisy_count} of {len(timings)} timings"
    if review.noisy_count:
        answer += f"; {review.noisy_count} too noisy to tell"
    return f"{answer} (a call may be {review.limit:g}% slower)"


def _why_nothing_ran(review: Review) -> str:
    if review.is_incomplete:
        return "the run was interrupted"
    if not review.changed:
        if review.coverage and review.coverage.cosmetic:
            return "no generator's source changes in more than comments and spacing"
        return "no generator's build reads a changed file"
    if review.unbuilt:
        return "a build failed"
    comparisons = [outcome.comparison for outcome in review.changed]
    if all(comparison and not comparison.has_run for comparison in comparisons):
        return "--compile-only runs no kernel"
    if all(comparison and comparison.is_new for comparison in comparisons):
        return "the base lacks the changed generators"
    return "no case ran on both sides"


def _configs_answer(changes: Sequence[str]) -> str:
    if len(changes) > _MAX_CONFIGS_IN_TABLE:
        return f"{len(changes)} change, as listed below"
    return ". ".join(changes)


def _lines_answer(review: Review) -> str:
    total = sum(len(file.statuses) for file in review.lines)
    if not total:
        return ""
    answer = f"{total - sum(file.not_covered_count for file in review.lines)} of {total} covered"
    for status, places in review.lines_not_covered.items():
        why = f" ({review.why_no_line_data})" if status is LineStatus.NO_DATA else ""
        answer += f". {status.capitalize()}{why}: {file_names(places)}"
    return answer


def _files_answer(review: Review) -> str:
    coverage = review.coverage
    if not coverage or review.has_ended_early:
        return ""
    total = len(coverage.covered) + len(coverage.partly_covered) + coverage.not_covered_count
    if not total:
        return "none that can affect the library"
    answer = f"{len(coverage.covered)} of {total} covered"
    if coverage.partly_covered:
        answer += f", and {len(coverage.partly_covered)} partly covered"
    if coverage.not_covered:
        groups = (f"{file_names(files)} ({why})" for why, files in coverage.not_covered.items())
        answer += f". Not covered: {'; '.join(groups)}"
    return answer
