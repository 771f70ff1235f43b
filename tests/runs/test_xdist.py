"""Under pytest-xdist nothing is missing, and a regression still fails."""

import json

from support.hooked import before_each_call, delay
from support.runs import SMALL

OPTIONS = ("--tune", "--arch=cpu", "-m", "xorwow or lfsr113", *SMALL, "--exclude-default-config")


def test_files_and_benchmarks_are_complete_and_a_regression_fails(run, workplace):
    done = run(*OPTIONS, "-n", "2", "-v", "--benchmark-json=times.json", "--benchmark-autosave")
    assert (done.status, done.counts) == (0, (26, 0))
    assert done.headers == ["lfsr113_config.hpp", "xorwow_config.hpp"]
    assert not (workplace / "tune-output/.resume").exists()
    assert "65536 bytes" not in done.text  # pytest-benchmark's table was not asked for.
    passed = [line for line in done.pytest.outlines if "PASSED" in line]
    # All the items of a generator ran on one worker.
    assert len({(line.split()[0], "xorwow" in line) for line in passed}) == 2

    benchmarks = json.loads((workplace / "times.json").read_text())["benchmarks"]
    assert len(benchmarks) == 26
    for benchmark in benchmarks:
        generator, case = benchmark["params"].values()
        assert benchmark["fullname"] == f"rocrand_tune::test_generator[{generator}-{case}]"
        config = tuple(done.result(generator)["chosen"].values())
        ms = done.entries(generator)[config]["cases"][case]["ms"]
        assert abs(benchmark["stats"]["median"] * 1000 / ms - 1) < 1e-9

    slower = before_each_call(workplace, delay(5000))
    compare = ("--benchmark-compare", "--benchmark-compare-fail=median:99%")
    regressed = run(*OPTIONS, "-m", "xorwow", "--tx=2*popen", "--dist=load", slower, *compare)
    assert regressed.status != 0
    assert "Performance has regressed" in regressed.text
    assert "xorwow-float-normal: 65536 bytes" in regressed.text
