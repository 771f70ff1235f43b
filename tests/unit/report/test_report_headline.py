"""Tests of what a reader sees first in summary.md, report.html and the terminal."""

import pytest
from support.report_samples import NEW, OLD, check, full, gain

from pytest_rocrand_tune.commands.main import main
from pytest_rocrand_tune.model import formatting as text
from pytest_rocrand_tune.output.report.runs import group_runs
from pytest_rocrand_tune.output.report.write import write_reports
from pytest_rocrand_tune.output.terminal import recommendations
from pytest_rocrand_tune.results.store import result_path, write_result

HEADLINE = (
    "Gain over the current config: +10.0% (geometric mean of 2 generators). Generators: 2 tuned "
    "but not used by this rocRAND, 1 already best, 1 improved. "
    "No gain is counted for lfsr113, mt19937."
)


def result(generator, ratio, verdict, issue=None, **keys):
    checks = [check("seeds", "known", f"known issue: {issue}")] if issue else []
    return full(
        generator=generator,
        gain=gain(ratio=ratio),
        size_gains=[{"bytes": 1024, "gain": gain(ratio=ratio)}],
        effect={"verdict": verdict, "reason": f"the reason for {verdict}"},
        validations=[{"config": NEW, "cases": {"float-normal": checks, "half-normal": checks}}],
        commit="0123abc",
        **keys,
    )


def stock_validation(*checks):
    return {"config": OLD, "cases": {"float-normal": list(checks)}}


RESULTS = [
    result("xorwow", 1.21, "seen", "it repeats"),
    result("mtgp32", 1, "not_tried", chosen=OLD),
    result(
        "mt19937", 3, "cannot", default_ordering=stock_validation(check("ends", "known", "a tail"))
    ),
    result("lfsr113", 2, "failed"),
]


def test_the_summary_opens_with_the_gain_that_can_take_effect_and_a_rebuild_keeps_it(tmp_path):
    page, summary = write_reports(RESULTS, tmp_path / "run", ["A note."], problems=["A problem."])
    markdown = summary.read_text()
    opening, _, rest = markdown.partition("| generator |")
    assert (
        next(line for line in opening.splitlines() if line and line[0] != "#") == f"**{HEADLINE}**"
    )
    for expected in (
        "**Commit**: 0123abc\n",
        "**Known issues**: 2, in mt19937, xorwow",
        "only under ROCRAND_ORDERING_PSEUDO_DYNAMIC. A new value changes that ordering's sequences",
        "The headers and the patch have problems",
    ):
        assert expected in opening
    rows = {line.split()[1]: line.split(" | ")[-2] for line in rest.splitlines()[2:6]}
    assert rows == {
        "lfsr113": "did not take effect",
        "mt19937": "cannot take effect",
        "mtgp32": "not needed",
        "xorwow": "verified",
    }
    for expected in (
        "| mt19937 (not counted) | +200.0% |",
        "| geometric mean | +10.0% |",
        "**mt19937**: cannot take effect: the reason for cannot",
        "**xorwow**: it repeats",
        "**Problem**: A problem.\n- A note.",
    ):
        assert expected in rest
    assert HEADLINE in page.read_text()

    for stored in RESULTS:
        # The samples' configs slow one case by 11%, which the default limit would overrule.
        stored = stored | {"options": {"max_regression": 20}}
        write_result(result_path(tmp_path / "results", stored), stored)
    assert main(["report", str(tmp_path / "results"), "-o", str(tmp_path)]) == 0
    lost = set(markdown.splitlines()) - set((tmp_path / "summary.md").read_text().splitlines())
    assert all("the patch" in line or line.endswith(("A problem.", "A note.")) for line in lost)


def test_the_terminal_shows_the_same_headline_and_rows():
    lines = [" ".join(line.split()) for line in recommendations(RESULTS)]
    assert lines[:2] == [HEADLINE, "commit: 0123abc"]
    assert "known issues: 2, in mt19937, xorwow (rocRAND's own bugs, listed in summary.md)" in lines
    figures = "2000 +200.0% +199.0% to +201.0% 11.1% slower: float-normal 3 1"
    assert f"mt19937 256 x 512 512 x 608 {figures} cannot take effect" in lines
    assert "mtgp32 256 x 512 256 x 512 1667 kept - - 3 1 not needed" in lines
    assert "patch check: lfsr113: did not take effect: the reason for failed" in lines


def test_what_a_result_does_not_record_is_not_claimed():
    (run,) = group_runs([full(validations=[])])
    assert run.essentials == {
        "Commit": "not recorded",
        "Patch check": "not checked for 1 generator",
    }
    (run,) = group_runs([full(kernels="bundled", validations=[])])
    assert (run.essentials, run.condition) == ({}, "")


def test_results_of_several_commits_name_each():
    (run,) = group_runs([full(commit="a1"), full(generator="mtgp32")])
    assert run.essentials["Commit"] == "not recorded (mtgp32); a1 (xorwow)"


def test_a_value_that_no_header_gets_is_not_counted():
    (run,) = group_runs([full(complete=False)])
    assert run.headline == "Generators: 1 timed in only some cases. No gain is counted for xorwow."


def test_a_new_config_that_is_not_faster_is_not_called_an_improvement():
    (run,) = group_runs([full(gain=gain(ratio=0.9))])
    assert run.headline.endswith("Generators: 1 given a new config.")


def test_wrong_output_of_the_unmodified_tree_shows_in_the_row():
    (run,) = group_runs([full(default_ordering=stock_validation(check("mean", "fail")))])
    assert run.views[0].caveats == ["wrong output under the default ordering"]


@pytest.mark.parametrize(
    ("ratio", "words"), [(0.751, "33.2% slower"), (1.332, "+33.2%"), (0.9999, "+0.0%")]
)
def test_a_ratio_is_formatted_alike_as_a_gain_and_as_the_worst_case(ratio, words):
    assert text.change(ratio) == words
    worst = f"{words}: a case" if "slower" in words else "none slower"
    assert text.case_change(("a case", ratio)) == worst
