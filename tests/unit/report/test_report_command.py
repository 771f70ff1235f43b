"""Tests of the `rocrand-tune report` command."""

from pathlib import Path

import pytest
from support.report_samples import OLD, full, minimal

from pytest_rocrand_tune.commands.main import main
from pytest_rocrand_tune.results.store import result_path, write_result


@pytest.fixture(autouse=True)
def _runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    options = {"max_regression": 20}  # The sample's config slows one case by 11%.
    stored = {
        "tune-output": full(options=options),
        "earlier": full(chosen=OLD, options=options),
        "other": minimal(arch="gfx90a"),
    }
    for folder, result in stored.items():
        write_result(result_path(Path(folder, "results"), result), result)


def test_by_default_it_rebuilds_the_reports_of_tune_output(capsys):
    assert main(["report"]) == 0
    assert capsys.readouterr().out.split() == ["tune-output/report.html", "tune-output/summary.md"]
    assert "+19.0% to +21.0%" in Path("tune-output/summary.md").read_text()


def test_several_sources_stand_side_by_side_and_no_runs_own_report_is_replaced():
    assert main(["report", "tune-output", "other", "other/results/*.json"]) == 0
    assert Path("summary.md").read_text().count("## rocRAND's kernels on") == 2
    assert not list(Path().glob("*/summary.md"))


def test_a_baseline_is_compared():
    assert main(["report", "--baseline=earlier", "--output=new/folder"]) == 0
    row = "| xorwow | gfx942 | 1000000000 bytes | 256 × 512 | 1667 | 512 × 608 | 2000 | +20.0% | "
    row += "11.1% slower: float-normal |"
    assert row in Path("new/folder/summary.md").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["nowhere"], "nowhere does not exist"),
        (["--baseline=nowhere"], "nowhere does not exist"),
        (["broken.json"], "broken.json:1"),
        (["tune-output", "earlier"], "name the earlier one with --baseline"),
        (["--baseline=other"], "no generator and architecture in common"),
        (["--output=broken.json"], "broken.json"),
    ],
)
def test_bad_input_is_named_and_nothing_is_written(capsys, arguments, message):
    Path("broken.json").write_text('{"format": 1, ')
    assert main(["report", *arguments]) == 1
    assert message in capsys.readouterr().err
    assert not list(Path().rglob("report.html"))


@pytest.mark.parametrize(
    "arguments", [["report"], ["compare", "--strategy=exhaustive", "--repeats=1"]]
)
def test_json_of_another_kind_is_named(capsys, arguments):
    Path("tune-output/old.json").write_text('{"context": {}, "benchmarks": []}')
    assert main(arguments) == 0
    named = "note: Skipped tune-output/old.json: it is Google Benchmark's output"
    assert named in capsys.readouterr().out
