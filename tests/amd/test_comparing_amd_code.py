"""Tests of --compare-to on AMD's device code: machine code, compilers and emulated runs."""

import re
import shutil

import pytest
from support.generator_runs import real_run
from support.repository import commit_all
from support.runs import UNUSED_DATA, changed_kernels, copy_tree, plant, small_current_config

from pytest_rocrand_tune.comparing.pipeline import mark_emulated
from pytest_rocrand_tune.files import packaged_kernels
from pytest_rocrand_tune.options.settings import Settings
from pytest_rocrand_tune.run.outcome import Comparison, Outcome
from pytest_rocrand_tune.subjects.rocrand.subject import Rocrand

pytestmark = pytest.mark.amd

XORWOW = "library/src/rng/xorwow.hpp"
NEXT = "        index += num_engines;"
CODE = ("--compile-only", "--arch=gfx942", "-m", "xorwow")


@pytest.fixture
def tree(rocrand_src, workplace):
    tree = copy_tree(rocrand_src, workplace)
    commit_all(tree)
    return tree


def compare(run, tree, *options):
    """Compare the tree with its last commit, and return the run and its comparison.md."""
    done = run("--compare-to=HEAD", f"--rocrand-src={tree}", *options)
    return done, done.comparison


@pytest.mark.rocrand
def test_a_comment_and_a_new_name_give_the_same_machine_code(run, tree):
    plant(tree, XORWOW, "num_engines", "engine_count")
    plant(tree, XORWOW, "// Next position", "// The next\n// position")
    done, summary = compare(run, tree, *CODE)
    assert done.counts == (13, 0)
    assert summary.startswith("## Pass, with part of the change not covered")
    assert "| Machine code | identical in all 29 kernels (gfx942) |" in summary
    assert "| Not covered | the host code was not covered |" in summary


@pytest.mark.rocrand
def test_equal_machine_code_does_not_cover_a_line_of_host_code(run, tree):
    plant(tree, XORWOW, "ROCRAND_STATUS_INTERNAL_ERROR", "ROCRAND_STATUS_LAUNCH_FAILURE")
    _, summary = compare(run, tree, *CODE)
    assert "| Machine code | identical in all 29 kernels (gfx942) |" in summary
    assert re.search(rf"\| 0 of \d+ covered. Not run: {XORWOW}:", summary)


@pytest.mark.rocrand
def test_a_kernel_that_is_no_longer_inlined_shows_its_registers_and_occupancy(run, tree):
    noinline = "__attribute__((noinline)) void generate_xorwow"
    plant(tree, XORWOW, "__forceinline__ void generate_xorwow", noinline)
    done, summary = compare(run, tree, *CODE)
    assert done.counts == (13, 0)
    assert re.match(r"## Pass, but \d+ kernels may be slower", summary)
    assert re.search(r"28 of 29 kernels changed \(gfx942\); \d+ with lower occupancy", summary)
    (loss,) = (line for line in summary.splitlines() if line.startswith("- xorwow on gfx942"))
    figures = re.search(r"occupancy falls from (\d) to (\d) \((\d+) to (\d+) registers\)", loss)
    old_waves, new_waves, old_registers, new_registers = map(int, figures.groups())
    assert (new_waves < old_waves, new_registers > old_registers) == (True, True)
    assert f"| {old_registers} → {new_registers} |" in summary
    assert "(float-normal, dynamic ordering) | differs |" in summary
    assert "occupancy falls" in done.text
    page = (done.folder / "tune-output/comparison.html").read_text()
    assert re.search(r"<pre[^>]*>[^<]*\n\+s_swappc_b64", page)


@pytest.mark.rocrand
def test_a_kernel_that_became_empty_fails_its_item(run, tree):
    start = "    constexpr unsigned int BlockSize "
    plant(tree, XORWOW, start, f"if (IsDynamic && sizeof(T) == 1) return;\n{start}")
    done, summary = compare(run, tree, *CODE)
    assert done.counts == (12, 1)
    assert "(uint8-uniform, dynamic ordering) became empty on gfx942" in summary


@pytest.mark.rocrand
def test_a_plain_comparison_fails_an_edit_that_only_gfx942_compiles(run, tree):
    plant(tree, XORWOW, NEXT, f"{NEXT}\n#if defined(__gfx942__)\nindex += 1;\n#endif")
    small = ("--tune-threads=64", "--tune-blocks=4", "-k", "xorwow-uint32-uniform")
    done, summary = compare(run, tree, *small)
    assert done.counts == (0, 1)
    assert summary.startswith("## Fail: the output differs in 1 case")
    assert re.search(r"\| Output \| .*\(run on: .*emulated gfx942\)", summary)
    assert "- xorwow-uint32-uniform differs (emulated as gfx942) under the default" in summary
    assert "the same machine code in all 3 kernels on gfx1201" in done.text


@pytest.mark.rocrand
@pytest.mark.slow
def test_an_edit_of_the_c_api_runs_emulated(run, tree):
    create = "new generator_type<xorwow_generator>();"
    plant(tree, "library/src/rocrand.cpp", create, f"{create} (*generator)->set_offset(1);")
    done, summary = compare(run, tree, "--tune-blocks=4", "-k", "xorwow-uint32-uniform")
    assert done.counts == (0, 1)
    assert "- xorwow-uint32-uniform differs (emulated as gfx942)" in summary


@pytest.mark.rocrand
@pytest.mark.slow
def test_a_sound_edit_of_a_kernel_passes_a_strict_run(run, tree):
    plant(tree, XORWOW, NEXT, "index = num_engines + index;")
    done, summary = compare(run, tree, "-m", "xorwow", "--tune-strict")
    assert done.status == 0
    assert summary.startswith("## Pass: the output is identical")
    assert "(not run: the compiled code is the same)" in summary


def for_gfx11(workplace, code):
    """Return options that compare the bundled xorwow with a copy that has code for one family."""
    macro = "#pragma once\n#if defined(__GFX11__)\n#define IS_RDNA3 1\n#endif"
    store = "*reinterpret_cast<Vector*>(data + at) = values;"
    branch = ("output.hpp", store, f"\n#if IS_RDNA3\n{code}\n#endif\n{store}")
    kernels = changed_kernels(workplace, ("output.hpp", "#pragma once", macro), branch)
    small = ("--tune-threads=64", "--tune-blocks=8", "--tune-size=64KiB", "-k", "xorwow-uint32-uni")
    return f"--compare-to={packaged_kernels()}", kernels, small_current_config(workplace), *small


def test_a_target_is_added_for_a_line_behind_a_derived_macro(run, workplace):
    done = run(*for_gfx11(workplace, "if (at == 1ull << 50)\n    return;"))
    assert done.counts == (1, 0)
    assert "(run on: emulated gfx1100)" in done.comparison
    lines = (workplace / "my kernels/bundled/output.hpp").read_text().splitlines()
    assert f"Not run: bundled/output.hpp:{lines.index('    return;') + 1} |" in done.comparison
    assert done.comparison.startswith("## Pass, with 1 changed line not covered")


@pytest.mark.parametrize("code", ["#error no", "this does not compile;"])
def test_a_change_that_an_added_target_cannot_build_fails(run, workplace, code):
    done = run(*for_gfx11(workplace, code))
    assert done.comparison.startswith("## Fail: the change does not build")
    assert "the change does not build for gfx1100" in done.comparison


def test_another_compiler_for_the_base_is_a_change(run, workplace):
    if not shutil.which("clang++-22"):
        pytest.skip("it needs a second clang")
    options = (changed_kernels(workplace), f"--compare-to={packaged_kernels()}", *CODE)
    assert "no generator's build reads a changed file" in run(*options).text
    done = run(*options, "--tune-base-compiler=clang++-22")
    assert done.counts == (13, 0)
    assert re.search(r"Machine code +\d+ of \d+ kernels changed", done.text)
    assert re.search(r"base compiler: .*clang version 22", done.text)
    run(*options, "--tune-base-compiler=none").assert_refused("none is not an executable file")


@pytest.mark.parametrize(
    ("option", "reason"),
    [("--arch=cpu", "(--arch=cpu)"), ("-q", "(ROCM_PATH is nowhere, which has no")],
)
def test_the_report_says_when_amds_code_was_not_covered(
    run, workplace, monkeypatch, option, reason
):
    monkeypatch.setenv("ROCM_PATH", "nowhere")
    kernels = changed_kernels(
        workplace, ("lfsr113.hpp", "#pragma once", f"#pragma once\n{UNUSED_DATA}")
    )
    small = ("-k", "lfsr113-uint32-uniform", "--tune-size=64KiB", "--tune-fail-slower=1000")
    done = run(f"--compare-to={packaged_kernels()}", kernels, *small, option)
    assert done.counts == (1, 0)
    assert f"AMD's device code was not covered {reason}" in done.text


def test_only_a_gpus_machine_code_is_compared(run, workplace):
    options = (f"--compare-to={packaged_kernels()}", changed_kernels(workplace), "--compile-only")
    run(*options, "--arch=cpu").assert_refused("cpu has no GPU machine code")


@pytest.mark.rocrand
@pytest.mark.parametrize(("name", "gap_count"), [("mt19937", 1), ("xorwow", 0)])
def test_an_emulated_run_with_fewer_blocks_is_reported_as_not_covered(
    rocrand_src, workplace, name, gap_count
):
    outcome = Outcome(name, comparison=Comparison(device="", compared_on=["emulated gfx942"]))
    settings = Settings(mode="validate_only", arch="gfx942", emulate=True)
    with real_run(Rocrand(rocrand_src, settings), name) as generator_run:
        mark_emulated(outcome, generator_run)
    gaps = outcome.comparison.not_covered
    assert ["fewer blocks than the library launches" in gap for gap in gaps] == [True] * gap_count
