"""What a reader meets first, in summary.md, report.html and the terminal."""

import pytest
from support.report_samples import NEW, OLD, check, full, gain

from pytest_rocrand_tune.commands.main import main
from pytest_rocrand_tune.model import formatting as text
from pytest_rocrand_tune.output.report.runs import group_runs
from pytest_rocrand_tune.output.report.write import write_reports
from pytest_rocrand_tune.output.terminal import choices as table
from pytest_rocrand_tune.results.store import result_path, write_result

HEADLINE = (
    "Gain over the incumbent: +10.0% (geometric mean of 2). Generators: 2 without effect, "
    "1 kept, 1 changed. No gain is counted for lfsr113, mt19937."
)


def result(generator, ratio, verdict, finding=None, **keys):
    checks = [check("seeds", "known", f"known finding: {finding}")] if finding else []
    return full(
        generator=generator,
        gain=gain(ratio=ratio),
        size_gains=[{"bytes": 1024, "gain": gain(ratio=ratio)}],
        effect={"verdict": verdict, "reason": f"the reason for {verdict}"},
        validations=[{"config": NEW, "cases": {"float-normal": checks, "half-normal": checks}}],
        commit="0123abc",
        **keys,
    )


def as_it_is(*checks):
    return {"config": OLD, "cases": {"float-normal": list(checks)}}


RESULTS = [
    result("xorwow", 1.21, "seen", "it repeats"),
    result("mtgp32", 1, "not_tried", chosen=OLD),
    result("mt19937", 3, "cannot", default_ordering=as_it_is(check("ends", "known", "a tail"))),
    result("lfsr113", 2, "failed"),
]


def test_the_summary_opens_with_the_gain_that_can_take_effect_and_a_rebuild_keeps_it(tmp_path):
    page, summary = write_reports(RESULTS, tmp_path / "run", ["A note."], problems=["A fault."])
    markdown = summary.read_text()
    opening, _, rest = markdown.partition("| generator |")
    assert next(x for x in opening.splitlines() if x and x[0] != "#") == f"**{HEADLINE}**"
    for expected in (
        "**Commit**: 0123abc\n",
        "**Known findings**: 2, in mt19937, xorwow",
        "only under ROCRAND_ORDERING_PSEUDO_DYNAMIC. A new value changes that ordering's sequences",
        "The headers and the patch have problems",
    ):
        assert expected in opening
    rows = {x.split()[1]: x.split(" | ")[-2] for x in rest.splitlines()[2:6]}
    assert rows == {
        "lfsr113": "did not take effect",
        "mt19937": "cannot take effect",
        "mtgp32": "not checked",
        "xorwow": "seen",
    }
    for expected in (
        "| mt19937 (not counted) | +200.0% |",
        "| geometric mean | +10.0% |",
        "**mt19937**: cannot take effect: the reason for cannot",
        "**xorwow**: it repeats",
        "**Problem**: A fault.\n- A note.",
    ):
        assert expected in rest
    assert HEADLINE in page.read_text()

    for stored in RESULTS:
        write_result(result_path(tmp_path / "results", stored), stored)
    assert main(["report", str(tmp_path / "results"), "-o", str(tmp_path)]) == 0
    lost = set(markdown.splitlines()) - set((tmp_path / "summary.md").read_text().splitlines())
    assert [x for x in lost if "the patch" not in x and x[-6:] not in ("fault.", " note.")] == []


def test_the_terminal_says_the_same():
    lines = [" ".join(line.split()) for line in table(RESULTS)]
    assert lines[:2] == [HEADLINE, "commit: 0123abc"]
    assert "known findings: 2, in mt19937, xorwow" in lines
    figures = "2000 +200.0% +199.0% to +201.0% 11.1% slower: float-normal 3 1"
    assert f"mt19937 256 x 512 512 x 608 {figures} cannot take effect" in lines
    assert "mtgp32 256 x 512 256 x 512 1667 kept - - 3 1 not checked" in lines
    assert "effect: lfsr113: did not take effect: the reason for failed" in lines


def test_what_a_result_does_not_record_is_not_claimed():
    (run,) = group_runs([full(validations=[])])
    assert run.essentials == {"Commit": "not recorded", "Effect": "not checked for 1"}
    (run,) = group_runs([full(kernels="bundled", validations=[])])
    assert (run.essentials, run.condition) == ({}, "")


def test_results_of_several_commits_name_each():
    (run,) = group_runs([full(commit="a1"), full(generator="mtgp32")])
    assert run.essentials["Commit"] == "not recorded (mtgp32); a1 (xorwow)"


def test_a_value_that_no_header_gets_is_not_counted():
    (run,) = group_runs([full(complete=False)])
    assert run.headline == "Generators: 1 timed in only some cases. No gain is counted for xorwow."


def test_wrong_output_of_the_tree_as_it_is_shows_in_the_row():
    (run,) = group_runs([full(default_ordering=as_it_is(check("mean", "fail")))])
    assert run.views[0].caveats == ["wrong under the default ordering"]


@pytest.mark.parametrize(
    ("ratio", "words"), [(0.751, "33.2% slower"), (1.332, "+33.2%"), (0.9999, "+0.0%")]
)
def test_one_change_has_one_number(ratio, words):
    assert text.change(ratio) == words
    worst = f"{words}: a case" if "slower" in words else "none slower"
    assert text.case_change(("a case", ratio)) == worst
