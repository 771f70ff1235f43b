"""Tests that --compare-to classifies every changed file, and reports one that both sides share."""

import os
import shutil

import pytest
from support.own import EXAMPLE, ONE_CONFIG, declare, pcg32
from support.repository import commit_all, git
from support.runs import FILL, UNUSED_DATA, changed_kernels, plant

from pytest_rocrand_tune.files import packaged_kernels

ONE_CASE = "cases=[Case('uint32', 'uniform')]"
QUICK = (*ONE_CONFIG, "--tune-fail-slower=100000")
COMMENT = ("#pragma once", "#pragma once\n// edited")


@pytest.fixture
def kernels(workplace):
    changed_kernels(workplace)
    commit_all(workplace / "my kernels")
    return workplace / "my kernels"


def test_each_changed_file_is_harmless_or_is_named(run, kernels):
    for name in ("docs/guide.txt", "README.md", "CMakeLists.txt"):
        (kernels / name).parent.mkdir(exist_ok=True)
        (kernels / name).write_text("new")
    git(kernels, "add", "README.md", "docs")
    options = ("--compare-to=HEAD", f"--tune-kernels={kernels}", "--arch=cpu")
    summary = run(*options).comparison
    assert summary.startswith("## Pass: the change affects no generator")
    assert "- Changed files that cannot affect the library: README.md, docs/guide.txt\n" in summary

    git(kernels, "add", "CMakeLists.txt")
    plant(kernels, "platform/launch.hpp", *COMMENT)  # Builds use the package's own copy of this.
    (kernels / "rocrand_tune.hpp").unlink()
    done = run(*options)
    assert done.counts == (145, 0)
    assert done.comparison.startswith("## Pass, with 3 files not covered")
    assert (
        "Not covered: CMakeLists.txt, platform/launch.hpp, rocrand_tune.hpp (not read by"
        in done.text
    )


def test_a_narrow_run_says_once_what_only_the_other_items_would_cover(run, kernels):
    plant(kernels, "bundled/mrg.hpp", "#pragma once", f"#pragma once\n{UNUSED_DATA}")
    options = ("--compare-to=HEAD", f"--tune-kernels={kernels}", "--arch=cpu", "-m", "xorwow")
    done = run(*options)
    assert done.status == 0
    assert done.comparison.startswith("## Pass, with 1 file not covered")
    assert done.comparison.count("narrowed") == 1
    assert "narrowed, and left out cases of mrg31k3p, mrg32k3a that" in done.comparison

    strict = run(*options, "--tune-strict")
    assert (strict.status, strict.counts) == (1, (13, 0))
    assert strict.comparison.startswith("## Fail: 1 file not covered, which --tune-strict forbids")


def test_comments_spacing_and_modes_need_no_build(run, kernels, monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "empty"))
    plant(kernels, "bundled/output.hpp", *COMMENT)
    plant(kernels, "bundled/generator.hpp", FILL, FILL.replace("(output, ", " ( output,\n\t"))
    (kernels / "bundled/mrg.hpp").chmod(0o755)
    (kernels / "rocrand_tune.hpp").chmod(0o755)
    done = run("--compare-to=HEAD", f"--tune-kernels={kernels}", "--arch=cpu", "--tune-strict")
    assert (done.status, done.counts) == (0, (145, 0))
    assert done.comparison.startswith("## Pass: the change affects no generator")
    assert "comments or spacing: bundled/generator.hpp, bundled/output.hpp\n" in done.comparison
    assert not list((tmp_path / "empty").rglob("*.so"))


def test_a_project_is_recognised_by_its_place_and_not_by_its_name(run, workplace):
    fork = shutil.copytree(packaged_kernels(), workplace / "all/projects/rocrand-fork")
    (workplace / "all/projects/rocblas").mkdir()
    files = [fork / "build.sh", workplace / "all/projects/rocblas/gemm.cpp"]
    for file in files:
        file.write_text("old")
    commit_all(workplace / "all")
    for file in files:
        file.write_text("new")
    done = run("--compare-to=HEAD", f"--tune-kernels={fork}", "--arch=cpu", "-m", "xorwow")
    assert "Not covered: projects/rocrand-fork/build.sh (not read" in done.comparison
    assert "cannot affect the library: projects/rocblas/gemm.cpp\n" in done.comparison


def test_file_names_stay_text_in_markdown(run, kernels):
    for name in (b"@octocat.txt", b"www.example.org", b"#12", b"caf\xe9.txt"):
        (kernels / os.fsdecode(name)).write_text("new")
    git(kernels, "add", "--all")
    done = run("--compare-to=HEAD", f"--tune-kernels={kernels}", "--arch=cpu", "-m", "xorwow")
    markdown = (done.folder / "tune-output/comparison.md").read_text()
    assert r"`#12`, `@octocat`.txt, caf\\xe9.txt, `www.`example.org (not read" in markdown


@pytest.fixture
def own(workplace):
    """Return a repository with a generator in its own folder, which the runs name as their path."""
    shutil.copytree(EXAMPLE, workplace / "mine")
    declare(workplace / "mine", pcg32(more=ONE_CASE))
    plant(workplace, "mine/pcg32.hip", "<cstdint>", '<cstdint>\n#include "../common/util.h"')
    plant(workplace, "mine/pcg32.hip", "state_) >> 27", "state_) >> SHIFT")
    (workplace / "common").mkdir()
    (workplace / "common/util.h").write_text("#define SHIFT 27\n")
    (workplace / ".gitignore").write_text("tune-output\n__pycache__\nstd*\n")
    commit_all(workplace)
    return workplace


def test_a_file_beside_the_generators_folder_comes_from_the_base(run, own):
    plant(own, "common/util.h", "27", "26")
    done = run("mine", "--compare-to=HEAD", "-m", "pcg32", *QUICK)
    assert done.comparison.startswith("## Fail: the output differs in 1 case")
    assert "- Covered files: common/util.h\n" in done.comparison


def test_a_full_run_covers_every_file_and_an_untracked_file_is_named(run, own):
    (own / "common/new.h").write_text("#define SHIFT 27\n")
    (own / "common/util.h").write_text('#include "new.h"\n')
    summary = run("mine", "--compare-to=HEAD", "-m", "pcg32", *QUICK).comparison
    assert summary.startswith("## Pass, with part of the change not covered")
    assert "| Not covered | AMD's device code was not covered (--arch=cpu) |" in summary
    assert "| Output | identical in 1 of 1 cases" in summary
    assert "- Read by a build, but not tracked by git: common/new.h\n" in summary
    assert len(summary.splitlines()) <= 25


@pytest.mark.parametrize("is_tracked", [True, False])
def test_a_file_on_cpath_is_the_same_for_both_sides_and_is_named(
    run, own, monkeypatch, tmp_path, is_tracked
):
    folder = own / "common" if is_tracked else shutil.copytree(own / "common", tmp_path / "other")
    monkeypatch.setenv("CPATH", str(folder))
    plant(own, "mine/pcg32.hip", '"../common/util.h"', "<util.h>")
    commit_all(own)
    plant(folder, "util.h", "27", "40")
    summary = run("mine", "--compare-to=HEAD", "-m", "pcg32", *QUICK).comparison
    assert summary.startswith("## Pass, with 1 file not covered")
    assert "util.h (the base has no copy of its own" in summary


def test_a_generator_outside_the_compared_repository_is_named(run, own, tmp_path):
    kernels = shutil.move(changed_kernels(own).partition("=")[2], tmp_path / "kernels")
    commit_all(kernels)
    plant(own, "common/util.h", "27", "40")
    done = run("mine", "--compare-to=HEAD", f"--tune-kernels={kernels}", "-m", "pcg32", *QUICK)
    assert done.comparison.startswith("## Pass, with 2 files not covered")
    assert f"{own}/common/util.h, {own}/mine/pcg32.hip (the base has no copy" in done.text


@pytest.mark.parametrize(("shift", "status"), [("27", 0), ("40", 1)])
def test_a_generator_whose_folder_the_base_lacks_is_new_and_gets_the_battery(
    run, own, shift, status
):
    git(own, "mv", "mine", "renamed")
    plant(own, "renamed/pcg32.hip", '#include "../common/util.h"', f"#define SHIFT {shift}")
    done = run("renamed", "--compare-to=HEAD", "-m", "pcg32", *QUICK)
    assert done.status == status
    assert "| Not covered | pcg32 is new, so it was validated but not compared" in done.comparison
    assert done.comparison.startswith("## Fail" if status else "## Pass, with")
    assert ("wrong output" in done.text) == bool(status)


def test_a_new_type_in_an_old_header_is_new(run, own):
    with (own / "mine/pcg32.hip").open("a") as header:
        header.write("struct Other : Pcg32 { using Pcg32::Pcg32; };\n")
    declare(own / "mine", pcg32("other", code="Engine('pcg32.hip', 'Other')", more=ONE_CASE))
    done = run("mine", "--compare-to=HEAD", "-m", "other", *QUICK)
    assert done.counts == (1, 0)
    assert "other: new generator; 1 of 1 cases are valid" in done.text
    assert "Not covered: mine/conftest.py" in done.text
