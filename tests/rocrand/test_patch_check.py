"""Tests the patch check on real kernels, with rocRAND's host system made to behave like a GPU."""

from dataclasses import replace

import pytest
from support.generator_runs import finish, real_run
from support.later_tree import RNG, later_tree, register_incompletely, rewrite
from support.runs import plant
from support.switched import plant_switched

from pytest_rocrand_tune.model.config import Config
from pytest_rocrand_tune.options.settings import Settings
from pytest_rocrand_tune.platforms.device import assumed_device
from pytest_rocrand_tune.platforms.toolchain import find_toolchain
from pytest_rocrand_tune.subjects.candidates import Target
from pytest_rocrand_tune.subjects.rocrand.subject import Rocrand
from pytest_rocrand_tune.tuning.patch_check import check_patch

pytestmark = pytest.mark.rocrand

NAME = "lfsr113"
SOURCE = "lfsr113.hpp"
TUNED = Config(64, 4)
ONE_CONFIG = ("--tune-threads=64", "--tune-blocks=4", "--exclude-default-config")
ALLOW_THE_CPU = """
from pytest_rocrand_tune.subjects.rocrand.subject import Rocrand
Rocrand.check_tunable = lambda self, arch: None
"""

KNOWS_NAME = "arch_name.find(target_names[i]) == 0"
DRAW = "input[i] = engine();"
ON_GFX942 = "CHOSEN && Arch == target_arch::gfx942"
BUGS = {
    "the parser lacks the name": ("config_types.hpp", KNOWS_NAME, f"!CHOSEN && {KNOWS_NAME}"),
    "other bytes when dynamic": (SOURCE, DRAW, f"{{ {DRAW} input[i] ^= {ON_GFX942}; }}"),
    "other bytes by default": (SOURCE, DRAW, f"{DRAW} input[i] ^= {ON_GFX942} && !IsDynamic;"),
}


def tree_with(bug, rocrand_src, folder):
    """Return a derived tree with this bug, whose host system behaves like a device.

    It accepts the dynamic ordering, and its kernels for other architectures are empty.
    """
    tree = later_tree(rocrand_src, folder)
    plant(tree / RNG, SOURCE, "!system_type::is_device() && order", "false && order")
    plant(tree / RNG, "system.hpp", "host::target_arch::invalid", "host::get_device_arch()")
    empty = "if(arch != host::get_device_arch()) return ROCRAND_STATUS_SUCCESS;"
    announce = "(void)__hipPushCallConfiguration(num_blocks, num_threads, 0, stream);"
    plant(tree / RNG, "system.hpp", "(void)IsDynamic;", announce + empty)
    plant_switched(tree / RNG, BUGS, bug)
    return tree


@pytest.fixture
def tune(run, rocrand_src, workplace):
    def tune(bug):
        tree = tree_with(bug, rocrand_src, workplace / "tree")
        (workplace / "conftest.py").write_text(ALLOW_THE_CPU)
        options = ("--arch=cpu", "--tune-size=64KiB", "--tune-effort=quick", *ONE_CONFIG)
        return run("--tune", f"--rocrand-src={tree}", "-m", NAME, *options)

    return tune


@pytest.fixture
def check_patch_with(rocrand_src, workplace):
    """Return a function that checks the patch for TUNED, and returns the verdict.

    Its `edit` changes only the tree that is patched, so that everything else is built once.
    """

    def check_patch_with(bug=None, edit=lambda tree: None):
        settings = Settings(mode="validate_only", arch="cpu")
        subject = Rocrand(tree_with(bug, rocrand_src, workplace / "tree"), settings)
        edit(subject.home)
        with real_run(subject, NAME) as run:
            edited = subject.at(subject.home).candidates(NAME, run.plan.target)
            patch_check = edited.patched(run.candidates.tunable([TUNED])[TUNED])
            pairs = [
                *patch_check.pairs[:1],
                patch_check.pairs[1]._replace(model=run.candidates.stock(TUNED)[0]),
            ]
            return finish(check_patch(run, replace(patch_check, pairs=pairs)))

    return check_patch_with


def test_a_verified_patch_gives_a_header(tune):
    done = tune(None)
    assert (done.status, done.headers) == (0, ["lfsr113_config.hpp"])
    effect = done.result(NAME)["effect"]
    assert effect["verdict"] == "seen"
    assert effect["reason"].startswith("it launches 64 x 4 ")
    assert "stood in for a gfx942" in effect["reason"]


def test_a_failed_patch_check_fails_the_run_and_gives_no_header(tune, command):
    done = tune("the parser lacks the name")
    done.assert_refused("64 x 4 won, but is not written", "it launches 256 x 512, not 64 x 4")
    assert done.counts == (0, 13)
    assert done.result(NAME)["effect"]["verdict"] == "failed"
    assert command("generate").returncode == 1
    assert done.headers == []


def test_an_empty_kernel_that_reports_success_fails_the_patch_check(check_patch_with):
    effect = check_patch_with(edit=register_incompletely)
    assert effect["verdict"] == "failed"
    assert "uint32-uniform reports success, but its output is unwritten" in effect["reason"]
    assert "config_types.hpp has gfx942" in effect["reason"]


@pytest.mark.parametrize(
    ("bug", "reason"),
    [
        (
            "other bytes when dynamic",
            "dynamic ordering, uint32-uniform does not give the valid",
        ),
        ("other bytes by default", "default ordering, uint32-uniform does not give its old bytes"),
    ],
)
def test_different_output_fails_the_patch_check(check_patch_with, bug, reason):
    effect = check_patch_with(bug)
    assert (effect["verdict"], reason in effect["reason"]) == ("failed", True)


def test_a_patch_that_breaks_the_build_fails_the_patch_check(check_patch_with):
    def refuse_the_tuned_config(tree):
        check = 'static_assert(BlockSize != 64, "too few"); using vec_type'
        plant(tree / RNG, SOURCE, "using vec_type", check)

    effect = check_patch_with(edit=refuse_the_tuned_config)
    assert effect["verdict"] == "failed"
    assert effect["reason"].startswith("the patched tree does not build")
    assert "too few" in effect["reason"]


def planned_check(tree, name, config, arch):
    """Return the patch check that is planned for this config, without running it."""
    subject, device = Rocrand(tree, Settings()), assumed_device(arch)
    candidates = subject.candidates(name, Target(arch, device, find_toolchain("cpu")))
    return candidates.patched(candidates.fixed(config))


@pytest.mark.parametrize(
    ("name", "config", "arch", "verdict", "reason"),
    [
        ("xorwow", Config(256, 2048), "gfx942", "not_tried", "has this value already"),
        ("xorwow", Config(256, 512), "sm_90", "not_tried", "has this value already"),
        ("mt19937", TUNED, "gfx942", "cannot", "refuses the dynamic ordering"),
        ("threefry2_32_20", TUNED, "sm_90", "cannot", "never stores it"),
    ],
)
def test_nothing_is_built_for_a_patch_that_can_have_no_effect(
    rocrand_src, name, config, arch, verdict, reason
):
    patch_check = planned_check(rocrand_src, name, config, arch)
    effect = patch_check.effect
    assert not patch_check.pairs
    assert (effect["verdict"], reason in effect["reason"]) == (verdict, True)


def test_a_new_architecture_is_tried_even_where_its_value_cannot_take_effect(rocrand_src):
    patch_check = planned_check(rocrand_src, "threefry2_32_20", TUNED, "gfx950")
    assert patch_check.effect["verdict"] == "cannot"
    assert (
        b"__gfx950__"
        in patch_check.pairs[0].patched.recipe.snapshot.files[f"rocrand/{RNG}/config_types.hpp"]
    )


@pytest.mark.parametrize("setting", ["#define USE_DEVICE_DISPATCH 0", ""])
def test_dispatch_that_is_compiled_out_prevents_any_effect(rocrand_src, tmp_path, setting):
    tree = later_tree(rocrand_src, tmp_path)
    plant(tree / RNG, "common.hpp", "#define USE_DEVICE_DISPATCH 1", setting)
    effect = planned_check(tree, NAME, TUNED, "gfx942").effect
    assert (effect["verdict"], "compiled out" in effect["reason"]) == ("cannot", True)


def test_a_zero_leaves_dispatch_on_where_the_tree_tests_for_presence(rocrand_src, tmp_path):
    tree = later_tree(rocrand_src, tmp_path)
    plant(tree / RNG, "common.hpp", "DISPATCH 1", "DISPATCH 0")
    rewrite(tree / RNG / "config_types.hpp", r"(#if !?)(USE_DEVICE_DISPATCH)", r"\1defined(\2)")
    assert planned_check(tree, NAME, TUNED, "gfx942").effect["verdict"] == "seen"
