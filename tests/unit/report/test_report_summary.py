"""Tests of summary.md for full, minimal and unusual results. Each also renders report.html."""

import re

import matplotlib
import pytest
from support.report_samples import HOSTILE, NEW, OLD, check, full, gain, hostile, minimal

from pytest_rocrand_tune.model import formatting as text
from pytest_rocrand_tune.output.report.write import write_reports

DASH = text.MISSING


@pytest.fixture
def summary(tmp_path):
    def write(*results, **keywords):
        page, markdown = write_reports(results, tmp_path, **keywords)
        assert page.read_text().rstrip().endswith("</html>")
        return markdown.read_text()

    return write


def rows(markdown, generator="xorwow"):
    lines = [line for line in markdown.splitlines() if line.startswith(f"| {generator} |")]
    return [[cell.strip() for cell in line.split("|")[2:-1]] for line in lines]


def test_a_change_is_reported_from_the_final_samples(summary):
    markdown = summary(full(), notes=["Apply changes.patch."])
    configs, figures = ["256 × 512", "512 × 608"], ["2000", "+20.0%", "+19.0% to +21.0%"]
    assert rows(markdown) == [
        [*configs, *figures, "11.1% slower: float-normal", "3", "1", "changed"]
    ]
    for expected in (
        "- Apply changes.patch.",
        "## rocRAND's kernels on gfx942 (Test card)",
        "99% interval",
        "**xorwow**: float-normal is slower.",
        "Test card, 304 compute units, wave size 64, driver 6.4",
        "**Seed**: 0",
        "1 of 1 recommended configs passed every check, apart from known issues",
        "invalid output (1)",
        "40 to 42 °C, 2100 MHz core, throttled at 1 of 3 configs (power cap)",
    ):
        assert expected in markdown
    assert "/home/me" not in markdown
    assert "reference only" not in markdown


def test_a_minimal_result_claims_no_gain_and_no_validation(summary):
    markdown = summary(minimal())
    expected = [DASH, "512 × 608", "1000", DASH, DASH, DASH, "3", "1", "recommended; not validated"]
    assert rows(markdown) == [expected]
    assert "Gain over" not in markdown
    assert "Method" not in markdown


@pytest.mark.parametrize("key", sorted(full().keys() - minimal().keys()))
def test_any_optional_key_may_be_missing(summary, key):
    result = full()
    del result[key]
    assert rows(summary(result))[0][:2] == ["256 × 512", "512 × 608"]


def test_a_kept_config_counts_as_no_gain_in_the_mean(summary):
    kept = full(generator="mtgp32", chosen=OLD, gain=gain(ratio=1, spread=0))
    markdown = summary(full(gain=gain(ratio=1.21)), kept)
    assert rows(markdown, "mtgp32")[0][3:] == [DASH, DASH, DASH, "3", "1", "kept"]
    assert "Gain over the current config: +10.0% (geometric mean of 2 generators)" in markdown
    assert markdown.count("float-normal is slower.") == 1


@pytest.mark.parametrize("configs", [[], minimal()["configs"][2:]])
def test_a_generator_with_no_recommendation_says_why(summary, configs):
    markdown = summary(minimal(chosen=None, configs=configs, decision="All were rejected."))
    assert rows(markdown)[0][-1] == "no recommendation"
    assert "**xorwow**: All were rejected." in markdown


def test_partial_results_and_another_baseline_are_flagged(summary):
    markdown = summary(full(complete=False, incumbent={"threads": 2048, "blocks": 1}))
    assert rows(markdown)[0][-1] == "changed; only some cases; gain is over 256 × 512"


def test_the_default_gets_a_column_only_where_it_is_not_the_current_config(summary):
    assert "over default" not in summary(full())
    markdown = summary(full(gain_over_default=gain({"threads": 64, "blocks": 64}, 1.5)))
    assert rows(markdown)[0][5] == "+50.0%"
    assert "Gain over the default config: +50.0%" in markdown


def test_added_parameters_belong_to_the_config(summary):
    old, new, _ = minimal()["configs"]
    configs = [{**new, "UNROLL": 4}, {**old, **NEW, "UNROLL": 2}]
    markdown = summary(minimal(configs=configs, chosen={**NEW, "UNROLL": 2}))
    assert rows(markdown)[0][1:3] == ["512 × 608 UNROLL=2", "800"]


def test_architectures_stand_side_by_side_with_their_restrictions(summary):
    others = minimal(arch="sm_90", chosen=OLD), minimal(arch="cpu", kernels="bundled", chosen=None)
    markdown = summary(full(), *others, minimal(generator="mtgp32", arch="sm_90"))
    assert rows(markdown)[0] == [
        "no recommendation",
        "512 × 608, 2000 GB/s, +20.0%",
        "256 × 512, 800 GB/s, not validated",
    ]
    assert rows(markdown, "mtgp32")[0][:2] == [DASH, DASH]
    assert re.findall(r"Values for (\w+) are for reference only", markdown) == ["cpu", "sm_90"]
    assert markdown.count("This run used the bundled kernels") == 1


def test_two_runs_are_compared_over_the_cases_that_both_timed(summary):
    before = full(source_hash="other", finalists=[])
    assert rows(summary(full(), baseline=[before]))[0][-3:] == [
        "+100.0%",
        "none slower",
        "different source",
    ]
    del before["configs"][1]["cases"]["float-normal"]
    markdown = summary(full(), baseline=[before, minimal(generator="mtgp32")])
    assert rows(markdown)[0][-3::2] == ["+300.0%", "different source, cases (1 shared)"]
    assert rows(markdown, "mtgp32")[0][-1] == "only in the baseline"


@pytest.mark.parametrize(("complete", "change"), [(True, "+100.0%"), (False, DASH)])
def test_an_imported_mean_is_compared_only_with_a_complete_run(summary, complete, change):
    imported = minimal(options={"size": 10**9})
    imported["configs"][1]["cases"] = {}
    assert rows(summary(full(complete=complete), baseline=[imported]))[0][-3] == change


def test_runs_are_compared_size_by_size_or_not_at_all(summary):
    def run(ms_by_size):
        sizes = [{"bytes": size, "ms": {"float-normal": ms}} for size, ms in ms_by_size.items()]
        return full(times=[{"config": NEW, "sizes": sizes}])

    after = run({1024: 1, 2048: 1, 4096: 1})
    compared = rows(summary(after, baseline=[run({1024: 2, 4096: 0.5, 8192: 9})]))[:2]
    assert [(row[1], row[-3]) for row in compared] == [
        ("1 KiB", "+100.0%"),
        ("4 KiB", "100.0% slower"),
    ]
    assert rows(summary(after, baseline=[full()]))[0][-3:] == [DASH, DASH, "no size in common"]


def test_text_from_a_result_cannot_become_markup_or_break_a_table(summary):
    markdown = summary(
        hostile(), minimal(arch="gfx90a"), notes=[HOSTILE], problems=[HOSTILE], baseline=[hostile()]
    )
    assert "document.title" in markdown
    bare = re.sub(r"\\.", "", markdown)
    assert not re.search(r"[<$\0]|\*a\*|^# b", bare, re.MULTILINE)
    tables = re.findall(r"(?:^\|.*\n)+", bare, re.MULTILINE)
    assert len(tables) == 6
    for table in tables:
        assert len({line.count("|") for line in table.splitlines()}) == 1


@pytest.mark.parametrize(
    ("plain", "escaped"),
    [
        ("threefry2_32_20 --max-gpu-temp +5%", "threefry2_32_20 --max-gpu-temp +5%"),
        ("__shfl_xor [a](b)", r"\_\_shfl_xor \[a\](b)"),
        ("- a", r"\- a"),
        ("1. a", r"1\. a"),
    ],
)
def test_only_what_markdown_would_interpret_is_escaped(plain, escaped):
    assert text.markdown(plain) == escaped


def test_no_results_give_reports_that_say_so(summary):
    assert "There are no results." in summary()


def test_the_same_results_give_the_same_bytes_whatever_the_users_matplotlibrc(tmp_path):
    first = write_reports([full()], tmp_path / "first")
    with matplotlib.rc_context({"text.usetex": True, "savefig.bbox": "tight"}):
        second = write_reports([full()], tmp_path / "second")
    assert [path.name for path in first] == ["report.html", "summary.md"]
    assert [path.read_bytes() for path in first] == [path.read_bytes() for path in second]


def reports(folder, result):
    return [path.read_text() for path in write_reports([result], folder)]


def test_only_the_page_has_the_settings(tmp_path):
    page, summary = reports(tmp_path, full())
    assert ("effort=normal" in page, "effort" in summary, "Test card" in summary) == (
        True,
        False,
        True,
    )


def test_a_config_that_noise_kept_from_winning_shows_its_interval(tmp_path):
    rival = {"config": NEW, "gain": gain(ratio=1.3, spread=0.5)}
    kept = full(chosen=OLD, gain=gain(ratio=1, spread=0), unproven=rival)
    for report in reports(tmp_path, kept):
        assert "25.0% slower to +80.0% for 512 × 608" in report


@pytest.mark.parametrize("label", ["known issue", "known finding"])
def test_both_reports_give_a_known_issue_in_full(tmp_path, label):
    issue = "In rocRAND 6.4.3, " + "some values come twice after a misaligned call, " * 9 + "always"
    checks = {"float-normal": [check("repeats", "known", f"{label}: {issue}")]}
    for report in reports(tmp_path, full(validations=[{"config": NEW, "cases": checks}])):
        assert re.search(f"xorwow(</b>|\\*\\*): {issue}", report)
