"""Tests sizes, regression checks, weights and costs, in real runs with delays at some sizes."""

import json
import re

import pytest
from support.hooked import SKIP, before_each_call
from support.runs import small_current_config

pytestmark = pytest.mark.usefixtures("one_core")

# 8 blocks are the fastest at 1 MiB, and lose at 16 KiB. 4 blocks are a little faster everywhere.
DELAYS = """
const int ms = bytes == 1 << 20 ? (blocks == 8 ? 0 : blocks == 4 ? 8 : 16)
             : bytes == 1 << 16 ? (blocks == 8 || blocks == 4 ? 1 : 3)
             : bytes == 1 << 14 ? (blocks == 8 ? 12 : blocks == 4 ? 0 : 2) : 0;
if (ms) usleep(1000 * ms);
"""
TUNE = ("--tune", "--arch=cpu", "-k", "xorwow-uint8 or xorwow-uint16", "--tune-effort=quick")
SPACE = ("--tune-threads=64", "--tune-blocks=4,8")


@pytest.fixture
def delayed(workplace):
    return before_each_call(workplace, DELAYS), small_current_config(workplace)


def test_with_the_default_sizes_the_regression_check_rejects_a_config_and_every_size_is_shown(
    run, workplace, delayed
):
    done = run(*TUNE, *SPACE, *delayed, "--benchmark-json=times.json")
    result = done.result()
    assert (done.status, result["chosen"]["blocks"]) == (0, 4)
    assert re.search(r"64 x 8 scores .* better, but slows calls of 16 KiB by", result["decision"])
    assert [size["bytes"] for size in result["size_gains"]] == [2**14, 2**16, 2**20]
    small, large = (size["gain"]["ratio"] for size in result["size_gains"][1:])
    assert result["weighted_gain"]["ratio"] == pytest.approx((small * large**2) ** (1 / 3))
    assert result["gain"]["ratio"] == pytest.approx(large)
    assert {case["bytes"] for entry in result["configs"] for case in entry["cases"].values()} == {
        2**20
    }
    benchmarks = json.loads((workplace / "times.json").read_text())["benchmarks"]
    assert {benchmark["extra_info"]["bytes"] for benchmark in benchmarks} == {2**20}

    states = {cost["config"]["blocks"]: cost["state_bytes"] for cost in result["costs"]}
    assert states[32] - states[4] == (32 - 4) * 64 * 24  # xorwow's state is six words.
    done.pytest.stdout.re_match_lines(
        [r"gain at +16 KiB +64 KiB +1 MiB", r"xorwow( +\+?[\d.]+(%|% slower)?){3}"]
    )
    assert (
        "| 16 KiB (regression check) | 64 KiB (weight 1) |"
        in (workplace / "tune-output/summary.md").read_text()
    )
    assert "Speed against size" in (workplace / "tune-output/report.html").read_text()

    replay = (*TUNE, "--tune-replay=tune-output")
    assert "at 64 KiB, " in run(*replay).text
    assert "no times at 2 MiB, only at 64 KiB, 1 MiB" in run(*replay, "--tune-size=2MiB").text


def test_with_a_named_size_the_regression_check_only_warns(run, delayed):
    done = run(*TUNE, *SPACE, *delayed, "--tune-size=1MiB", "--tune-weight=uint8=0")
    result = done.result()
    assert result["chosen"]["blocks"] == 8
    assert "warning: xorwow: 64 x 8 slows calls of 16 KiB by" in done.text
    assert list(result["weighted_gain"]["cases"]) == ["uint16-uniform"]
    assert all(len(validation["cases"]) == 2 for validation in result["validations"])


def test_a_costly_config_gets_a_warning_and_lambda_is_the_users(run, workplace):
    slow = "if (bytes == 4096 && blocks != 128) usleep(40000);"
    other_lambda = f"if (count == 1024 && lambda != 77) {SKIP}"
    kernels = before_each_call(workplace, slow + other_lambda)
    options = (
        "-k",
        "xorwow-uint32-poisson",
        "--tune-blocks=128",
        "--tune-size=4KiB",
        "--tune-lambda=77",
    )
    done = run(*TUNE, *SPACE, *options, kernels, small_current_config(workplace))
    assert done.status == 0
    assert "64 x 128 keeps a state of" in done.text


def test_a_budget_bounds_the_builds(run, workplace, monkeypatch):
    log, compiler = workplace / "log", workplace / "c++"
    compiler.write_text(
        f'#!/bin/sh\necho "$@" >> "{log}"\ncase "$1" in --version) echo 1;; *) exit 1;; esac'
    )
    compiler.chmod(0o755)
    values = ",".join(map(str, range(1, 1001)))
    space = ("--tune-threads=64", "--tune-blocks=4", f"--tune-param=VECTORS_PER_THREAD={values}")
    run(*TUNE, *space, "--tune-max-fevals=2", f"--tune-compiler={compiler}")
    # The calls are for its version, the driver, the default in two forms, and the budget's two.
    assert len(log.read_text().splitlines()) == 6
