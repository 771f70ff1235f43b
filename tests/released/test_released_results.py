"""Checks that results which earlier versions wrote can still be read and used in full."""

import gzip
import json
import shutil
from pathlib import Path

import pytest

from pytest_rocrand_tune.headers.selector import read_current_config
from pytest_rocrand_tune.model.config import Config
from pytest_rocrand_tune.results.store import load_results
from pytest_rocrand_tune.rocrand.generators import GENERATORS

RESULTS = Path(__file__).parent / "results"
STORED_RESULTS = [json.loads(path.read_text()) for path in RESULTS.glob("*.json")]
STORED = {result["generator"]: result for result in STORED_RESULTS}


@pytest.fixture
def folder(workplace):
    shutil.copytree(RESULTS, workplace / "tune-output/results")
    return workplace / "tune-output"


def test_every_value_is_read():
    loaded = load_results(RESULTS, GENERATORS)
    assert [path.name for path, _ in loaded] == ["lfsr113_cpu.json", "xorwow_cpu.json"]
    for _, result in loaded:
        stored = STORED[result["generator"]]
        assert {key: result[key] for key in stored} == stored


def test_generate_writes_their_choices(command, folder):
    done = command("generate")
    assert done.returncode == 0, done.stderr
    for name, result in STORED.items():
        chosen = {key.lower(): value for key, value in result["chosen"].items()}
        assert read_current_config(folder / "config", GENERATORS[name], "cpu") == chosen
    assert "not validated" not in done.stdout


def test_report_shows_choices_cases_checks_and_rejections(command, folder):
    done = command("report", "--baseline", RESULTS)
    assert done.returncode == 0, done.stderr
    page, summary = (
        (folder / file_name).read_text() for file_name in ("report.html", "summary.md")
    )
    for name, result in STORED.items():
        row = next(line for line in summary.splitlines() if line.startswith(f"| {name} "))
        assert "{threads} × {blocks}".format(**result["chosen"]) in row
        for case in result["finalists"][0]["cases"]:
            assert case in page
    for part in ("shared_stream", "not written", STORED["xorwow"]["device"]["name"]):
        assert part in page


def test_compare_searches_every_config(command, folder):
    done = command("compare", "--strategy=exhaustive", "--repeats=1")
    assert done.returncode == 0, done.stderr
    strategy, nearness, _, evaluations, _ = done.stdout.splitlines()[1].split()
    assert (strategy, float(nearness), float(evaluations)) == ("exhaustive", 1, 4)


def test_a_replay_finds_their_best_configs(run, folder):
    done = run("--tune", "-m", "xorwow or lfsr113", f"--tune-replay={folder}")
    assert (done.status, done.counts) == (0, (26, 0))
    for result in STORED.values():
        best = min(
            (entry for entry in result["configs"] if "score" in entry),
            key=lambda entry: entry["score"],
        )
        expected = f"replay finds {Config.from_dict(best)}, 0.00% behind the best stored config"
        assert f"{expected}, in 4 of 4 evaluations" in done.text


CARDS = Path(__file__).parent / "cards"


def stored_on(card):
    return json.loads(gzip.decompress((CARDS / card / "lfsr113_sm_90.json.gz").read_bytes()))


@pytest.mark.parametrize("card", ["h100", "h200"])
def test_a_result_of_rocrands_kernels_on_a_gpu_is_read_whole(card):
    ((_, result),) = load_results(CARDS / card, GENERATORS)
    assert result == stored_on(card)


def test_generate_writes_its_choice_under_a_limit_that_allows_it(command, workplace):
    done = command("generate", "-i", CARDS / "h100", "-o", "out", "--max-regression=10")
    assert done.returncode == 0, done.stderr
    written = read_current_config(workplace / "out", GENERATORS["lfsr113"], "sm_90")
    assert written == stored_on("h100")["chosen"]
    assert "not validated" not in done.stdout


def test_report_shows_both_cards_with_their_gains_sizes_and_findings(command, workplace):
    done = command("report", CARDS, "-o", "out")
    assert done.returncode == 0, done.stderr
    page, summary = (
        (workplace / "out" / file_name).read_text() for file_name in ("report.html", "summary.md")
    )
    for result in map(stored_on, ("h100", "h200")):
        gain = f"+{100 * (result['weighted_gain']['ratio'] - 1):.1f}%"
        choice = "{threads} × {blocks}".format(**result["chosen"])
        for part in (result["device"]["name"], choice, gain, "128 MiB", "Known issues"):
            assert part in summary
            assert part in page


def test_generate_holds_both_cards_to_todays_limit(command, workplace):
    """Their config slows Poisson by 9%, and the next best slows a regression-check size."""
    done = command("generate", "-i", CARDS, "-o", "out")
    assert done.returncode == 0, done.stderr
    written = read_current_config(workplace / "out", GENERATORS["lfsr113"], "sm_90")
    assert written == stored_on("h100")["incumbent"]
    assert "HBM3 that slows uint32-poisson at 128 MiB by 8.7%" in done.stdout
    assert "NVIDIA H200: the current config is kept, validated, timed in the finals" in done.stdout


def test_report_shows_what_generate_writes_and_names_the_stored_choice(command, workplace):
    """The run chose 640 x 132, which slows a case by 10%. It predates the limit of 3%."""
    folder = Path(__file__).parent / "overruled"
    assert command("generate", "-i", folder, "-o", "out").returncode == 0
    written = read_current_config(workplace / "out", GENERATORS["xorwow"], "sm_90")
    assert written == {"threads": 256, "blocks": 512}
    assert command("report", folder, "-o", "out").returncode == 0
    summary = (workplace / "out/summary.md").read_text()
    row = next(line for line in summary.splitlines() if line.startswith("| xorwow |"))
    assert row.startswith("| xorwow | 256 × 512 | 256 × 512 |")
    assert row.endswith("| kept; the run chose 640 × 132 (+5.6%) |")
    assert "Gain over the current config: +0.0%" in summary


def test_a_result_with_kernel_parameters_is_read_written_and_reported(command, workplace):
    path = Path(__file__).parent / "parameters/lfsr113_sm_90.json.gz"
    ((_, result),) = load_results(path, GENERATORS)
    assert result == json.loads(gzip.decompress(path.read_bytes()))

    done = command("generate", "-i", path, "-o", "out")
    assert (done.returncode, "not validated" in done.stdout) == (0, False)
    written = read_current_config(workplace / "out", GENERATORS["lfsr113"], "sm_90")
    assert written == {"threads": 256, "blocks": 256, "early": 1, "streaming": 0, "unroll": 4}

    assert command("report", path, "-o", "out").returncode == 0
    summary = (workplace / "out/summary.md").read_text()
    assert "| 256 × 256 EARLY=1 STREAMING=0 UNROLL=4 |" in summary
    assert "+6.7% to +7.9%" in summary
    assert "The slowest case is half-log_normal." in summary
