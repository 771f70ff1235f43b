"""Tests of the terminal summary of a validation, from made-up outcomes."""

import pytest

from pytest_rocrand_tune.options.settings import Settings
from pytest_rocrand_tune.output.ending import SessionReports, SessionSummary, end
from pytest_rocrand_tune.run.outcome import Outcome
from pytest_rocrand_tune.subjects.bundled import Bundled

ISSUES = ["known issue: seeds 0 and 1 give the same output", "known issue: an offset wraps"]


@pytest.fixture
def summarise(tmp_path):
    def summarise(outcome, **state):
        session = SessionReports(
            subject=Bundled(Settings(mode="validate_only", output=tmp_path)),
            plan=None,
            outcomes=[outcome],
            items={outcome.generator: 13},
            here=tmp_path,
            **{"has_failed": bool(outcome.failures), "is_cut_short": False, **state},
        )
        return [line for line, _ in end(session).lines]

    return summarise


def test_known_issues_take_one_line_that_names_a_file_with_all_of_them(summarise, tmp_path):
    outcome = Outcome("lfsr113", "valid", known_issues={"a": ISSUES, "b": ISSUES})
    lines = summarise(outcome)
    assert lines[0] == "Pass: every check passed in 13 cases of 1 generator"
    (line,) = (line for line in lines if "known issue" in line)
    assert line.startswith("known issues: 2 ")
    assert "known-issues.md" in line
    assert (tmp_path / "known-issues.md").read_text().splitlines()[-2:] == [
        "- seeds 0 and 1 give the same output (seen with lfsr113)",
        "- an offset wraps (seen with lfsr113)",
    ]
    verbose = summarise(outcome, is_verbose=True)
    assert [verbose.count(issue) for issue in ISSUES] == [1, 1]

    summarise(Outcome("lfsr113", "valid"))
    assert not (tmp_path / "known-issues.md").exists()


def test_a_failure_names_the_generator_and_the_next_step(summarise):
    lines = summarise(Outcome("xorwow", "invalid", failures={"a": "wrong output"}))
    assert lines[0] == "Fail: 1 of 1 generators failed (xorwow)"
    assert lines[-1].startswith("next: read the failure reports")


def test_an_interrupted_run_is_not_called_a_pass(summarise):
    assert summarise(Outcome("xorwow", "valid"), is_cut_short=True)[0].startswith("Stopped")


def test_only_an_error_fails_the_session_whatever_the_colour_of_a_line():
    summary = SessionSummary()
    summary.add("a line", style="red")
    summary.add_errors()
    assert not summary.has_errors
    summary.add_errors("the disk is full")
    assert summary.has_errors
