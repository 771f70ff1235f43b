"""The example in examples/kernel_parameters, and the patch check of a parameter."""

import subprocess
import sys
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pytest
from support.generator_runs import built, candidates_of, finish
from support.later_tree import RNG, later_tree
from support.runs import copy_tree, plant

from pytest_rocrand_tune.build.builder import Builder
from pytest_rocrand_tune.headers.drafts import unchecked_changes
from pytest_rocrand_tune.headers.merge import Choice
from pytest_rocrand_tune.model.config import Config
from pytest_rocrand_tune.model.workload import Case
from pytest_rocrand_tune.options.settings import Settings
from pytest_rocrand_tune.rocrand.generators import GENERATORS
from pytest_rocrand_tune.run.record import spills_by_case
from pytest_rocrand_tune.subjects.rocrand.subject import Rocrand
from pytest_rocrand_tune.tuning.parameter_check import find_ignored_parameter

pytestmark = pytest.mark.rocrand

SCRIPT = Path(__file__).parents[2] / "examples/kernel_parameters/add_parameters.py"
LFSR113, PHILOX = "lfsr113", "philox4_32_10"
GFX942 = pytest.param("gfx942", marks=pytest.mark.amd)
SM_90 = pytest.param("sm_90", marks=pytest.mark.nvcc)


def run_script(tree):
    return subprocess.run([sys.executable, SCRIPT, tree], capture_output=True, text=True)


def with_parameters(tree):
    done = run_script(tree)
    assert done.returncode == 0, done.stderr
    return tree


@pytest.fixture
def tree(rocrand_src, workplace):
    return with_parameters(copy_tree(rocrand_src, workplace))


def candidates_in(tree, name, target):
    return candidates_of(Rocrand(tree, Settings(mode="tune")), name, target)


def ignored_parameter(tree, name, target, **parameters):
    """Run the patch check of these parameters, which needs a compiler but no device."""
    candidates = candidates_in(tree, name, target)
    chosen = candidates.fixed(Config(64, 4, tuple(sorted(parameters.items()))))
    checks = candidates.patched(chosen).parameters
    assert [check.macro for check in checks] == sorted(parameters)
    with closing(Builder(2)) as builder:
        return finish(find_ignored_parameter(SimpleNamespace(builder=builder), checks))


def test_the_script_changes_nothing_if_it_cannot_edit_both_generators(rocrand_src, tmp_path):
    tree = copy_tree(rocrand_src, tmp_path)
    plant(tree / RNG, "philox4x32_10.hpp", "vec_n", "vectors")
    before = (tree / RNG / "lfsr113.hpp").read_text()
    done = run_script(tree)
    assert (done.returncode, "philox4x32_10.hpp: expected one match" in done.stderr) == (1, True)
    assert (tree / RNG / "lfsr113.hpp").read_text() == before


def test_each_generator_reads_only_its_own_parameters(tree):
    expected = {LFSR113: ["EARLY", "UNROLL"], PHILOX: ["UNROLL"], "xorwow": []}
    for name, macros in expected.items():
        code = candidates_in(tree, name, "cpu").variant_code
        assert [macro for macro in ("EARLY", "UNROLL") if code.reads(macro)] == macros


def test_every_file_of_the_tree_that_the_compiler_reads_is_searched_for_parameters(tree):
    candidates = candidates_in(tree, PHILOX, "cpu")
    recipe = candidates.fixed(Config(64, 4)).recipe
    with closing(Builder(1)) as builder:
        files = builder.identify(recipe).result().files
    in_tree = {name for name in files if name.startswith("rocrand/")}
    assert f"rocrand/{RNG}/kernel_parameters.hpp" in in_tree
    assert in_tree <= candidates.variant_code.files.keys()


@pytest.mark.parametrize("target", [GFX942, SM_90])
def test_a_value_in_the_header_changes_rocrands_own_kernels(tree, target):
    assert ignored_parameter(tree, PHILOX, target, STREAMING=1) is None


@pytest.mark.parametrize("target", ["cpu", GFX942, SM_90])
def test_a_kernel_that_reads_the_header_but_uses_the_macro_fails(tree, target):
    plant(tree / RNG, "lfsr113.hpp", "if(early &&", "if(EARLY &&")
    reason = ignored_parameter(tree, LFSR113, target, EARLY=1)
    assert "are the same if get_early returns 0" in reason


def test_a_kernel_that_reads_the_header_only_under_the_default_ordering_fails(tree):
    plant(tree / RNG, "kernel_parameters.hpp", "return IsDynamic &&", "return !IsDynamic &&")
    assert "get_early" in ignored_parameter(tree, LFSR113, "cpu", EARLY=1)


def test_a_parameter_that_changes_no_code_on_this_target_passes(tree):
    assert ignored_parameter(tree, LFSR113, "cpu", STREAMING=1) is None


@pytest.mark.parametrize(("condition", "verdict"), [("early", "seen"), ("EARLY", "failed")])
def test_a_tuning_writes_only_a_parameter_that_takes_effect(
    run, rocrand_src, workplace, condition, verdict
):
    tree = with_parameters(later_tree(rocrand_src, workplace))
    plant(tree / RNG, "lfsr113.hpp", "if(early &&", f"if({condition} &&")
    # Make the host system behave as a GPU's does, so that it can be tuned.
    plant(tree / RNG, "lfsr113.hpp", "!system_type::is_device() && order", "false && order")
    plant(tree / RNG, "system.hpp", "host::target_arch::invalid", "host::get_device_arch()")
    announce = "(void)__hipPushCallConfiguration(num_blocks, num_threads, 0, stream);"
    plant(tree / RNG, "system.hpp", "(void)IsDynamic;", announce)
    (workplace / "conftest.py").write_text(
        f"from {Rocrand.__module__} import Rocrand\nRocrand.check_tunable = lambda *_: None"
    )
    done = run(
        *("--tune", f"--rocrand-src={tree}", "-m", LFSR113, "--arch=cpu", "--tune-size=64KiB"),
        *("--tune-effort=quick", "--tune-threads=64", "--tune-blocks=4", "--tune-param=EARLY=1"),
        "--exclude-default-config",
    )
    effect = done.result(LFSR113)["effect"]
    assert (effect["verdict"], bool(done.headers)) == (verdict, verdict == "seen")
    assert ("get_early returns 0" in effect["reason"]) == (verdict == "failed")


def test_a_parameter_of_another_generator_is_refused(run, tree):
    options = ("--validate-only", "--arch=cpu", f"--rocrand-src={tree}", "--tune-param=UNROLL=4")
    run(*options, "-m", "xorwow").assert_refused("no selected generator reads UNROLL")


@pytest.mark.amd
def test_compile_only_lists_each_value_of_a_parameter(run):
    space = ("--tune-threads=256", "--tune-blocks=512", "--tune-param=VECTORS_PER_THREAD=1,2")
    done = run("--compile-only", "--arch=gfx942", "-m", LFSR113, *space)
    rows = [rf"lfsr113 +gfx942 +VECTORS_PER_THREAD={value} +\d+" for value in (1, 2)]
    done.pytest.stdout.re_match_lines(rows)


def test_a_second_search_overrides_the_value_in_the_header(tree):
    values = {"threads": 64, "blocks": 8, "unroll": 2}
    choice = Choice(GENERATORS[LFSR113], "gfx942", "rocrand", True, values, {"unroll": 1})
    for change in unchecked_changes(choice, tree):
        change.path.write_bytes(change.new)
    assert ignored_parameter(tree, LFSR113, "cpu", UNROLL=4) is None
    check = 'static_assert(unroll == 4, "not the value of the search"); using vec_type'
    plant(tree / RNG, "lfsr113.hpp", "using vec_type", check)
    config = Config(64, 4, (("UNROLL", 4),))
    variants = candidates_in(tree, LFSR113, "cpu").tunable([config], [Case("uint32", "uniform")])
    assert built(variants[config].recipe).product.exists()


@pytest.mark.amd
@pytest.mark.parametrize("name", [LFSR113, PHILOX])
def test_the_example_works_on_the_derived_tree(rocrand_src, workplace, name):
    tree = with_parameters(later_tree(rocrand_src, workplace))
    assert ignored_parameter(tree, name, "gfx942", UNROLL=2) is None


@pytest.mark.amd
def test_spills_are_reported_for_the_cases_whose_kernels_have_them(tree):
    # This keeps more values alive in the kernels of doubles than 1024 threads have registers for.
    hoard = """
    if constexpr(sizeof(T) == 8) {
        unsigned int kept[200];
        _Pragma("unroll") for(auto& word : kept) word = *(volatile unsigned int*)data;
        _Pragma("unroll") for(auto word : kept) *(volatile unsigned int*)data = word;
    }
    using vec_type"""
    plant(tree / RNG, "lfsr113.hpp", "using vec_type", hoard)
    config, cases = Config(1024, 4), [Case("uint32", "uniform"), Case("double", "uniform")]
    candidate = candidates_in(tree, LFSR113, "gfx942").tunable([config], cases)[config]
    with closing(Builder(1)) as builder:
        run = SimpleNamespace(build=lambda candidate: [builder.build(candidate.recipe)])
        assert list(spills_by_case(run, candidate)) == ["double-uniform"]
