"""Tests which kernels of the derived ROCm 10.2 tree are built and launched on the AMD path."""

import re
import sys

import pytest
from support.generator_runs import built, candidates_of
from support.later_tree import RNG, later_tree, register_incompletely, rewrite
from support.launch_log import ARCH, kernels_in, launch_problems, output_of, read_launches

from pytest_rocrand_tune.model.config import Config
from pytest_rocrand_tune.model.workload import Case
from pytest_rocrand_tune.options.settings import Settings
from pytest_rocrand_tune.subjects.rocrand.subject import Rocrand

pytestmark = [pytest.mark.amd, pytest.mark.rocrand]

TUNED = Config(384, 100)
GENERATE = """
import os, sys
from pytest_rocrand_tune.device.library import Instance
from pytest_rocrand_tune.model.config import Config
from pytest_rocrand_tune.model.workload import Case, Request
for library, config in zip(sys.argv[1:], (Config(384, 100), Config(256, 1024))):
    Instance.create(library, config, 1).generate(Request(Case("uint32", "uniform")), 256, 4096)
os._exit(0)
"""


def launches_of_patched_tree(tree, log):
    """Patch TUNED into the tree, and return Philox's launches under both orderings."""
    candidates = candidates_of(Rocrand(tree, Settings()), "philox4_32_10", ARCH)
    pairs = candidates.patched(candidates.fixed(TUNED)).pairs
    output_of(
        sys.executable, "-c", GENERATE, *(built(pair.patched.recipe).product for pair in pairs)
    )
    launches = read_launches(log)
    assert {(launch.threads, launch.blocks) for launch in launches} == {(384, 100), (256, 1024)}
    return launches


def test_a_patch_that_adds_the_architecture_launches_real_kernels(rocrand_src, workplace, log):
    tree = later_tree(rocrand_src, workplace)
    for name in ("config_types.hpp", "config/philox4_32_10_config.hpp"):
        rewrite(tree / RNG / name, r"[^\n]*gfx942[^\n]*\n", "")
    launches = launches_of_patched_tree(tree, log)
    assert launch_problems(launches, ARCH) == set()
    assert all("target_archE942E" in launch.kernel for launch in launches)


def test_an_incomplete_registration_launches_empty_kernels(rocrand_src, workplace, log):
    tree = later_tree(rocrand_src, workplace)
    register_incompletely(tree)
    problems = launch_problems(launches_of_patched_tree(tree, log), ARCH)
    assert [problem.endswith(" is empty") for problem in problems] == [True, True]


UNKNOWN = 2**32 - 1  # This is the value of target_arch::unknown.


@pytest.mark.parametrize(
    ("target", "name", "copies", "runs"),
    [
        ("gfx942:xnack-", "mtgp32", {942, UNKNOWN}, 942),
        ("gfx1200", "mrg32k3a", {UNKNOWN}, UNKNOWN),  # rocRAND has no entry for this target.
        ("gfx1201", "threefry2_64_20", {1201, UNKNOWN}, 1201),
    ],
)
def test_only_the_targets_kernels_are_built(rocrand_src, workplace, target, name, copies, runs):
    candidates = candidates_of(
        Rocrand(later_tree(rocrand_src, workplace), Settings()), name, target
    )
    (candidate,) = candidates.tunable([Config(128, 8)], [Case("float", "normal")]).values()
    library = built(candidate.recipe).product
    kernels = kernels_in(library, target.partition(":")[0])
    copy_of = {name: int(re.search(r"target_archE(\d+)E", name)[1]) for name in kernels}
    assert set(copy_of.values()) == copies
    assert {copy_of[name] for name in kernels if not kernels[name].is_empty} == {runs}
