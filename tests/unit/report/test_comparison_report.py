"""Tests of a comparison's heading and table, from made-up outcomes."""

import pytest

from pytest_rocrand_tune.comparing.changed_lines import FileLines, Line, LineStatus
from pytest_rocrand_tune.comparing.coverage import Coverage
from pytest_rocrand_tune.machine_code.kernels import ComparedKernel, ComparedTarget, Figures
from pytest_rocrand_tune.output import verdict
from pytest_rocrand_tune.output.comparison import write_comparison
from pytest_rocrand_tune.output.review import Review
from pytest_rocrand_tune.platforms.resources import Resources
from pytest_rocrand_tune.run.outcome import BreakingChange, Comparison, Outcome, Side, TimedCase

CASES = ["float-uniform", "double-normal"]
FIXED = {"double-normal": "known issue: a double is saved as a float. The change fixes this"}
DIFFERS = {"float-uniform": "at 64 x 8, element 3 is wrong"}
COVERED = Coverage(covered=["xorwow.hpp"])
STATUSES = {Line(Side.CHANGE, number): LineStatus.NOT_RUN for number in (7, 8)}
NOT_RUN = Coverage(partly_covered=["xorwow.hpp"], lines=[FileLines("xorwow.hpp", STATUSES, [])])


def timing(low, high):
    where = {"case": CASES[0], "ordering": "default", "bytes": 1024, "wait": "call"}
    return TimedCase(**where, ratio=(low + high) / 2, low=low, high=high, limit=0.03, batches=24)


def review(has_failed=False, coverage=COVERED, cases_run=2, session=None, **found):
    found = {"compared_cases": CASES, "compared_on": ["CPU"], **found}
    outcome = Outcome("xorwow", comparison=Comparison(device="a CPU", **found))
    return Review(
        base="old",
        change="new",
        outcomes=[Outcome.from_json(outcome.as_json())],
        coverage=coverage,
        cases_run=cases_run,
        all_cases=2,
        limit=3,
        has_failed=has_failed,
        **(session or {}),
    )


@pytest.mark.parametrize(
    ("found", "heading"),
    [
        ({}, "Pass: the output is identical"),
        ({"is_changed": False}, "Pass: the change affects no generator that was selected"),
        ({"speeds": [timing(0.9, 1.1)]}, "Pass, with 1 timing too noisy to tell"),
        ({"coverage": NOT_RUN}, "Pass, with 2 changed lines not covered"),
        ({"session": {"is_strict": True}}, "Pass: the output is identical"),
        (
            {"breaking_changes": [BreakingChange("a state has grown", "by 8 bytes", True)]},
            "Pass, but a state has grown, as allowed",
        ),
        ({"not_covered": ["a gap"]}, "Pass, with part of the change not covered"),
        ({"coverage": None, "cases_run": 1}, "Pass, with part of the change not covered"),
        ({"coverage": Coverage(not_covered={"why": ["a", "b"]})}, "Pass, with 2 files not covered"),
        (
            {"fixed_issues": FIXED, "not_covered": ["a gap"]},
            "Pass, but the output differs in 1 case because of a bug fix",
        ),
        (
            {"differences": DIFFERS, "allowed": list(DIFFERS)},
            "Pass, but the output differs in 1 case as allowed",
        ),
    ],
)
def test_the_heading_of_a_pass_gives_its_most_important_limit(found, heading):
    assert verdict.heading(review(**found)) == heading


@pytest.mark.parametrize(
    ("found", "cause"),
    [
        ({"unbuilt": [Side.CHANGE], "errors": DIFFERS}, "the change does not build"),
        ({"differences": DIFFERS, "speeds": [timing(0.5, 0.6)]}, "the output differs in 1 case"),
        ({"errors": {"float-uniform": "a crash"}}, "1 case ended with an error"),
        ({"speeds": [timing(0.5, 0.6)]}, "1 generator got slower than the limit"),
        (
            {"speeds": [timing(0.5, 0.6)], "fixed_issues": FIXED},
            "the output differs in 1 case because of a bug fix, and 1 generator got slower "
            "than the limit",
        ),
        (
            {"differences": DIFFERS, "skipped_targets": ["gfx942"]},
            "the output differs in 1 case; the base does not build for gfx942",
        ),
        (
            {"breaking_changes": [BreakingChange("a state has grown", "by 8 bytes", False)]},
            "a state has grown",
        ),
        ({}, "pytest reports a failure outside the comparison"),
    ],
)
def test_the_heading_of_a_failure_gives_its_cause(found, cause):
    assert verdict.heading(review(has_failed=True, **found)) == f"Fail: {cause}"


@pytest.mark.parametrize("gap", [{"coverage": NOT_RUN}, {"not_covered": ["a gap"]}])
def test_anything_that_is_not_covered_fails_a_strict_run(gap):
    strict = review(session={"is_strict": True}, **gap)
    assert strict.fails
    assert verdict.heading(strict).startswith("Fail: ")


def test_the_markdown_has_a_row_for_each_question_and_a_next_step(tmp_path):
    markdown, page = write_comparison(review(fixed_issues=FIXED, not_covered=["a gap"]), tmp_path)
    lines = markdown.read_text().splitlines()
    assert lines[4:9] == [
        "| Output | differs in 1 of 2 cases because of a bug fix; identical in 1 of 2 cases "
        "(run on: CPU). The bug: a double is saved as a float. The change fixes this |",
        "| Speed | not measured: this run used no GPU |",
        "| Machine code | not compared |",
        "| Changed files | 1 of 1 covered |",
        "| Not covered | a gap |",
    ]
    assert lines[10].startswith("**Next:** Applications that use these cases")
    assert "double-normal differs because of a bug fix" in page.read_text()


def changed_code(occupancy):
    figures = Figures(100, Resources(20, 0, 0, 0, occupancy=occupancy))
    return [ComparedTarget("gfx942", [ComparedKernel("fill", "", "", "differs", figures, figures)])]


def test_a_pass_with_changed_machine_code_advises_timing_unless_it_was_timed():
    assert "compare on a GPU" in verdict.next_step(review(code=changed_code(8)))
    timed = review(code=changed_code(8), speeds=[timing(0.99, 1.01)])
    assert verdict.next_step(timed) == verdict.next_step(review()) == "Nothing needs fixing."


@pytest.mark.parametrize("occupancy", [8, None])
def test_the_table_says_if_the_occupancy_is_unknown(occupancy):
    row = verdict.answers(review(code=changed_code(occupancy)))["Machine code"]
    assert row.endswith("occupancy is unknown") == (occupancy is None)


def test_a_failure_for_a_layout_also_names_the_cases_that_a_bug_fix_changes():
    layout = [BreakingChange("a state has grown", "by 8 bytes", False)]
    failed = review(has_failed=True, breaking_changes=layout, fixed_issues=FIXED)
    assert verdict.long_lists(failed) == ["Changed by the bug fix: xorwow-double-normal"]
    assert "The bug fix alone would pass" in verdict.next_step(failed)
