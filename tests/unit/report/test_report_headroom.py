"""Tests the "Headroom" section and the stated confidence of the reports. All times are made up."""

import pytest
from support.report_samples import full, gain, minimal

from pytest_rocrand_tune.output.report import figures
from pytest_rocrand_tune.output.report.write import write_reports

WRITE_SPEEDS = [{"bytes": 10**9, "bytes_per_ms": 5e9}]  # 5000 GB/s
USED = {"registers": 40, "stack_bytes": 0, "shared_bytes": 0, "occupancy": None}
USED |= {"scalar_registers": None, "spilled_scalar_registers": None}


@pytest.fixture
def reports(tmp_path):
    return lambda *results: [path.read_text() for path in write_reports(results, tmp_path)]


def test_each_case_is_a_share_of_the_write_speed_and_the_slowest_come_first(reports):
    resources = [
        {"variant": {"threads": threads}, "spilled_bytes": spilled, **USED}
        for threads, spilled in ((256, 99), (512, 12))
    ]
    page, summary = reports(
        full(write_speeds=WRITE_SPEEDS, resources=resources),
        full(generator="mtgp32", write_speeds=WRITE_SPEEDS),
    )
    assert "The slowest case of all 2 generators is float-normal." in summary
    assert "plain write speed, which is 5000 GB/s" in summary
    assert "| float-uniform | 80% | 80% |\n| float-normal | 20% | 20% |" in summary
    assert (
        "| float-normal of xorwow | 1000 | 20% | 256 × 512: +11.1% | up to 12 bytes |\n"
        "| float-uniform of mtgp32 | 4000 | 80% | the recommended one | not recorded |\n"
    ) in summary
    assert f'background:{figures.SHADES[1]}" title="1000 GB/s">20%<' in page
    assert f'background:{figures.SHADES[5]}" title="4000 GB/s">80%<' in page


def test_spills_are_given_for_each_case_of_the_recommended_config(reports):
    spills = {"config": full()["chosen"], "cases": {"float-normal": 24}}
    _, summary = reports(full(write_speeds=WRITE_SPEEDS, case_spills=spills))
    assert "| 256 × 512: +11.1% | 24 bytes |" in summary
    assert "| the recommended one | none |" in summary


def test_without_a_write_speed_the_slowest_cases_are_still_listed(reports):
    for report in reports(full()):
        assert "The slowest case is float-normal." in report
        assert "256 × 512: +11.1%" in report
        assert "share of the write speed" not in report


def test_a_result_without_times_of_cases_has_no_headroom(reports):
    configs = [{**entry, "cases": {}} for entry in minimal()["configs"]]
    assert not any("Headroom" in report for report in reports(minimal(configs=configs)))


def test_an_interval_of_higher_confidence_says_so(reports):
    surer = gain() | {"confidence": 0.998}
    retimed = full(generator="mtgp32", gain=surer, gain_over_default=surer)
    for report in reports(retimed):
        assert "99.8% interval" in report
    for report in reports(retimed, full()):
        assert "99% interval" in report
        assert report.count("+19.0% to +21.0% (99.8%)") == 1
