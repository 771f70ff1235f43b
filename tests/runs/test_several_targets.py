"""--compile-only for a list of targets, and what the compiler reports of each variant."""

import csv
from contextlib import closing

import pytest
from support.runs import changed_kernels, plant

from pytest_rocrand_tune.build.builder import Builder
from pytest_rocrand_tune.modes.outcome import empty_outcome
from pytest_rocrand_tune.modes.resources import with_resources
from pytest_rocrand_tune.modes.scheduler import Scheduler
from pytest_rocrand_tune.modes.variants import Variants
from pytest_rocrand_tune.options.settings import Settings
from pytest_rocrand_tune.subjects.bundled import Bundled

pytestmark = pytest.mark.amd

TARGET, CONFIG = "gfx90a:xnack+", {"threads": 64, "blocks": 8}


def test_each_target_is_built_and_a_spill_is_told(run, workplace):
    option, kernels = changed_kernels(workplace), workplace / "my kernels"
    few_registers = "__global__ __attribute__((amdgpu_num_vgpr(16)))"
    plant(kernels, "platform/launch.hpp", "__global__", few_registers)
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

    result = choose(Bundled(Settings(kernels=kernels)))
    assert [x["spilled_bytes"] for x in result["resources"]] == [int(row["spilled_bytes"])]
    assert f"at 64 x 8 a kernel spills {row['spilled_bytes']} bytes" in result["warnings"][0]


def choose(subject):
    """What --tune adds to its result, which needs a GPU, from the build that is now cached."""

    def tuning():
        yield []
        result = {"generator": "xorwow", "chosen": CONFIG, "configs": [CONFIG], "warnings": []}
        return empty_outcome("xorwow", "") | {"result": result}

    with closing(Builder(subject.toolchain(TARGET, None), subject.snapshot, 1)) as builder:
        variants = Variants(builder, subject, subject.generators["xorwow"], "amd")
        scheduler = Scheduler(lambda: None)
        scheduler.start("xorwow", with_resources(tuning(), variants))
        return scheduler.finish("xorwow")["result"]
