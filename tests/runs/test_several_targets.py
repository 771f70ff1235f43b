"""Tests --compile-only for a list of targets, and the compiler's report on each variant."""

import csv

import pytest
from support.generator_runs import real_run
from support.runs import changed_kernels, plant, use_harness_of

from pytest_rocrand_tune.model.config import Config
from pytest_rocrand_tune.options.settings import Settings
from pytest_rocrand_tune.run.record import record_resources
from pytest_rocrand_tune.subjects.bundled import Bundled

pytestmark = pytest.mark.amd

TARGET, CONFIG = "gfx90a:xnack+", {"threads": 64, "blocks": 8}


def test_each_target_is_built_and_a_spill_is_reported(run, workplace, monkeypatch):
    option, kernels = changed_kernels(workplace), workplace / "my kernels"
    few_registers = "__global__ __attribute__((amdgpu_num_vgpr(16)))"
    plant(kernels, "platform/launch.hpp", "__global__", few_registers)
    use_harness_of(kernels)
    space = ("--tune-threads=64", "--tune-blocks=8", "--exclude-default-config")

    done = run("--compile-only", f"--arch={TARGET},amdgcnspirv", "-m", "xorwow", option, *space)

    assert done.counts == (13, 0)
    assert f"compiled and linked for {TARGET}; " in done.text
    assert "for amdgcnspirv" in done.text.partition(f"linked for {TARGET}; ")[2]
    with (workplace / "tune-output/resources.csv").open() as file:
        (row,) = csv.DictReader(file)
    assert (row["generator"], row["target"], row["variant"]) == ("xorwow", TARGET, "threads=64")
    assert int(row["spilled_bytes"]) > 0
    assert 1 <= int(row["occupancy"]) <= 8
    figures = f"{row['registers']} +{row['spilled_bytes']} +{row['shared_bytes']}"
    done.pytest.stdout.re_match_lines([rf"xorwow +gfx90a:xnack\+ +1 +{figures}"])

    monkeypatch.setattr("pytest_rocrand_tune.subjects.subject.packaged_kernels", lambda: kernels)
    result = result_with_resources(kernels)
    assert [variant["spilled_bytes"] for variant in result["resources"]] == [
        int(row["spilled_bytes"])
    ]
    assert f"at 64 x 8 a kernel spills {row['spilled_bytes']} bytes" in result["warnings"][0]


def result_with_resources(kernels):
    """Return a result with the resources that --tune would record on a GPU, from a cached build."""
    settings = Settings(mode="compile_only", arch="gfx90a", targets=(TARGET,), kernels=kernels)
    result = {"generator": "xorwow", "chosen": CONFIG, "warnings": []}
    with real_run(Bundled(settings), "xorwow") as run:
        record_resources(result, run, run.candidates.tunable([Config(64, 8)]).values())
    return result
