"""Tests complete runs of --tune with the bundled kernels."""

import json
import math
import shlex
import statistics
from xml.etree import ElementTree

import pytest
from support.hooked import SKIP, before_each_call, delay
from support.runs import ON_CPU_AND_GPU, SMALL, small_current_config

pytestmark = pytest.mark.usefixtures("one_core")

XORWOW = ("--tune", "--arch=cpu", "-m", "xorwow", *SMALL)
# These four cases are enough for the tests that need no header.
INTEGERS = (*XORWOW, "-k", "uint")

# With this delay 8 blocks are the fastest, and 4 blocks the second fastest.
EIGHT_THEN_FOUR = delay("blocks == 8 ? 0 : blocks == 4 ? 1500 : 6000")


@pytest.mark.parametrize("platform", ON_CPU_AND_GPU)
def test_a_run_gives_a_header_results_benchmarks_and_reports(run, workplace, platform):
    reports = ("--benchmark-json=times.json", "--junitxml=junit.xml")
    done = run("--tune", "-m", "xorwow", *SMALL, *reports, *platform)
    assert (done.status, done.counts) == (0, (13, 0))
    assert "kernels: bundled" in done.text
    assert done.headers == ["xorwow_config.hpp"]

    result = done.result()
    assert set(done.entries()) == {(64, 4), (64, 8), (256, 512)}
    for entry in result["configs"]:
        per_gib = [case["ms"] * 2**30 / case["bytes"] for case in entry["cases"].values()]
        assert len(per_gib) == 13
        assert entry["score"] == pytest.approx(statistics.geometric_mean(per_gib))
    threads, blocks = result["chosen"].values()
    header = (workplace / "tune-output/config/xorwow_config.hpp").read_text()
    assert "bundled" in header
    for value in (threads, blocks):
        assert f"case target_arch::{result['arch']}: return {value};" in header
    assert {(256, 512), (threads, blocks)} <= {
        tuple(validation["config"].values()) for validation in result["validations"]
    }

    saved = json.loads((workplace / "times.json").read_text())
    assert saved["machine_info"]["device"]["arch"] == result["arch"]
    assert len(saved["benchmarks"]) == 13
    for benchmark in saved["benchmarks"]:
        ms = done.entries()[threads, blocks]["cases"][benchmark["params"]["case"]]["ms"]
        assert benchmark["stats"]["median"] == pytest.approx(ms / 1000)
        assert benchmark["extra_info"]["GB/s"] == pytest.approx(65536 / ms / 1e6)
    assert "Wrote benchmark data" in done.text
    assert "xorwow-float-normal" not in done.text  # pytest-benchmark's table was not asked for.
    assert "changes.patch" not in done.text  # The patch is empty.
    done.pytest.stdout.fnmatch_lines(["=* rocrand-tune =*", "Gain over the *"], consecutive=True)
    junit = ElementTree.parse(workplace / "junit.xml")
    assert len(junit.findall(".//testcase")) == 13
    configs = [field.get("value") for field in junit.findall(".//property[@name='config']")]
    assert configs == [f"{threads} x {blocks}"] * 13
    rates = [float(field.get("value")) for field in junit.findall(".//property[@name='GB/s']")]
    assert rates == pytest.approx(
        [benchmark["extra_info"]["GB/s"] for benchmark in saved["benchmarks"]], rel=1e-3
    )
    written = {path.name for path in (workplace / "tune-output").iterdir()}
    assert written == {"config", "include", "results", "changes.patch", "report.html", "summary.md"}


def test_some_cases_give_no_header_and_leave_an_earlier_result_alone(run, workplace):
    some = ("--tune", "--arch=cpu", "-m", "xorwow and half", *SMALL, "--exclude-default-config")
    first = run(*some, "--benchmark-only")
    assert "xorwow-half-normal: 65536 bytes" in first.text
    assert (first.status, first.headers, first.result()["complete"]) == (0, [], False)
    assert "Only some of its cases were selected" in first.text

    complete = run(*XORWOW, "--exclude-default-config").result()
    again = run(*some)
    assert (again.result(), again.headers) == (complete, ["xorwow_config.hpp"])
    assert (workplace / "tune-output/results/partial/xorwow_cpu.json").exists()


def test_the_fastest_wins_and_then_stays(run, workplace):
    kernels = before_each_call(workplace, delay("blocks == 8 ? 0 : 4000"))
    first = run(*XORWOW, kernels, small_current_config(workplace)).result()
    assert first["chosen"] == {"threads": 64, "blocks": 8}
    assert 1 < first["gain"]["low"] <= first["gain"]["ratio"] <= first["gain"]["high"]

    # The current config is measured although it is now outside the space.
    second = run(*XORWOW, kernels, "--tune-existing=tune-output/config", "--tune-blocks=4")
    assert second.result()["incumbent"] == second.result()["chosen"] == first["chosen"]
    assert second.result()["date"] != first["date"]
    assert "Generators: 1 already best." in second.text

    alone = run(*XORWOW, kernels, "--tune-blocks=4", "--exclude-default-config")
    assert list(alone.entries()) == [(64, 4)]
    assert alone.result()["gain"] is None


def test_a_config_that_slows_one_case_loses_unless_the_limit_is_raised(run, workplace):
    slow_bytes = delay("blocks == 8 ? (value_bytes == 1 ? 16000 : 0) : blocks == 4 ? 2000 : 8000")
    kernels = before_each_call(workplace, slow_bytes)
    options = (*INTEGERS, kernels, small_current_config(workplace))
    free = run(*options, "--tune-max-regression=1000")
    assert free.result()["chosen"]["blocks"] == 8
    assert "slows uint8-uniform by" in free.text
    limited = run(*options)
    assert limited.result()["chosen"]["blocks"] == 4
    limited.pytest.stdout.fnmatch_lines(
        ["*64 x 8 scores *% better, but slows uint8-uniform at 64*"]
    )


def test_a_winner_that_fails_the_battery_gives_way_to_the_next_best(run, workplace):
    # Only the battery makes calls of seven values, so the smoke test passes this config.
    bug = f"if (blocks == 8 && count == 7) {SKIP}"
    kernels = before_each_call(workplace, bug + EIGHT_THEN_FOUR)
    done = run(*INTEGERS, kernels, small_current_config(workplace))
    assert (done.status, done.result()["chosen"]["blocks"]) == (0, 4)
    rejected = done.entries()[64, 8]
    assert rejected["status"] == "invalid_output"
    assert "written check" in rejected["reason"]
    assert "score" not in rejected


def test_a_winner_is_confirmed_with_its_blocks_fixed_at_compile_time(run, workplace):
    bug = f"if (blocks == 8 && blocks_are_fixed) {SKIP}"
    kernels = before_each_call(workplace, bug + EIGHT_THEN_FOUR)
    done = run(*INTEGERS, kernels, small_current_config(workplace))
    assert done.result()["chosen"]["blocks"] == 4
    assert "fixed at compile time" in done.entries()[64, 8]["reason"]


def test_a_source_that_needs_its_blocks_at_compile_time_gets_a_build_for_each_config(
    run, workplace
):
    kernels = before_each_call(workplace, f"if (!blocks_are_fixed) {SKIP}")
    done = run(*INTEGERS, kernels, small_current_config(workplace))
    assert done.status == 0
    assert {entry["status"] for entry in done.entries().values()} == {"ok"}
    assert "every config is built" in done.text


def test_a_wrong_current_config_fails_the_run_with_a_command_that_repeats_it(run, workplace):
    kernels = before_each_call(workplace, f"if (blocks == 32 && value_bytes == 1) {SKIP}")
    done = run(*INTEGERS, kernels, small_current_config(workplace))
    assert (done.status, done.counts) == (1, (3, 1))
    for part in (
        "the current config gives wrong output",
        "xorwow-uint8-uniform at 64 x 32, seed 0",
    ):
        assert part in done.text
    assert done.result()["chosen"]["blocks"] != 32

    line = next(line for line in done.pytest.outlines if "repeat:" in line)
    repeated = run(*shlex.split(line.partition("repeat:")[2])[1:])
    assert repeated.counts == (3, 1)
    assert "written" in repeated.failed_checks()["uint8-uniform"]


def test_a_parameter_reaches_the_build_the_results_and_the_header(run, workplace):
    speed = delay("vectors_per_thread == 4 ? 0 : 4000")
    options = ("--tune-param=VECTORS_PER_THREAD=1,4", "--tune-blocks=8")
    done = run(
        *XORWOW, *options, before_each_call(workplace, speed), small_current_config(workplace)
    )
    result = done.result()
    assert result["incumbent"] == {"threads": 64, "blocks": 32, "VECTORS_PER_THREAD": 2}
    assert result["chosen"] == {"threads": 64, "blocks": 8, "VECTORS_PER_THREAD": 4}
    header = (workplace / "tune-output/config/xorwow_config.hpp").read_text()
    assert (
        "case target_arch::cpu: return 4;"
        in header.split("get_vectors_per_thread")[1].split("}")[0]
    )


def test_a_heuristic_keeps_to_its_budget_and_a_replay_writes_nothing(run, workplace):
    search = ("--tune-strategy=genetic_algorithm", "--tune-max-fevals=4", "--tune-seed=5")
    blocks = "--tune-blocks=" + ",".join(map(str, range(1, 13)))
    done = run(*INTEGERS, *search, blocks, "--exclude-default-config", "--min-gpu-temp=40")
    assert len(done.entries()) == 4
    assert (
        sum("temperature cannot be read" in warning for warning in done.result()["warnings"]) == 1
    )

    replayed = run(*INTEGERS[:4], "-k", "uint", "--tune-replay=tune-output", "--tune-output=other")
    best = min(done.entries().values(), key=lambda entry: entry.get("score", math.inf))
    assert replayed.counts == (4, 0)
    assert f"replay finds 64 x {best['blocks']}, 0.00% behind" in replayed.text
    assert not (workplace / "other").exists()
