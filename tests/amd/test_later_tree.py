"""The interface of 7.2 on the AMD path: which kernels are built, and which of them are launched."""

import re
import sys
from contextlib import closing

import pytest
from hip_stand_in import ARCH, faults_of, kernels_in, output_of, read_launches
from support.later_tree import RNG, later_tree, register_incompletely, rewrite

from pytest_rocrand_tune.build.builder import Builder
from pytest_rocrand_tune.model.config import Config
from pytest_rocrand_tune.model.workload import Case
from pytest_rocrand_tune.modes.variants import Variants
from pytest_rocrand_tune.options.settings import Settings
from pytest_rocrand_tune.subjects.rocrand.subject import Rocrand

pytestmark = [pytest.mark.amd, pytest.mark.rocrand]

CHOICE = Config(384, 100)
GENERATE = """
import os, sys
from pytest_rocrand_tune.device.library import Instance
from pytest_rocrand_tune.model.case import Case, Request
from pytest_rocrand_tune.model.config import Config
from pytest_rocrand_tune.subjects.patched import DEFAULT_ORDERING
for config in (Config(384, 100), DEFAULT_ORDERING):
    Instance.create(sys.argv[1], config, 1).generate(Request(Case("uint32", "uniform")), 256, 4096)
os._exit(0)
"""


def library_of(tree, arch, name, start):
    """`start` is given the subject and the generator's variants, and starts a build."""
    subject = Rocrand(tree, Settings())
    with closing(Builder(subject.toolchain(arch, None), subject.snapshot, 1)) as builder:
        variants = Variants(builder, subject, subject.generators[name], "amd")
        return start(subject, variants).result().library


def launches_of_the_patched(tree, log):
    def start(subject, variants):
        return variants.build_patched(subject.patched(variants.generator, CHOICE, ARCH))

    output_of(sys.executable, "-c", GENERATE, library_of(tree, ARCH, "philox4_32_10", start))
    launches = read_launches(log)
    assert {(x.threads, x.blocks) for x in launches} == {(384, 100), (256, 1024)}
    return launches


def test_a_patch_that_adds_the_architecture_launches_real_kernels(rocrand_src, workplace, log):
    tree = later_tree(rocrand_src, workplace)
    for name in ("config_types.hpp", "config/philox4_32_10_config.hpp"):
        rewrite(tree / RNG / name, r"[^\n]*gfx942[^\n]*\n", "")
    launches = launches_of_the_patched(tree, log)
    assert faults_of(launches, ARCH) == set()
    assert all("target_archE942E" in x.kernel for x in launches)


def test_an_incomplete_registration_launches_empty_kernels(rocrand_src, workplace, log):
    tree = later_tree(rocrand_src, workplace)
    register_incompletely(tree)
    faults = faults_of(launches_of_the_patched(tree, log), ARCH)
    assert [fault.endswith(" is empty") for fault in faults] == [True, True]


UNKNOWN = 2**32 - 1


@pytest.mark.parametrize(
    ("target", "name", "copies", "runs"),
    [
        ("gfx942:xnack-", "mtgp32", {942, UNKNOWN}, 942),
        ("gfx950", "mrg32k3a", {UNKNOWN}, UNKNOWN),  # 7.2 does not know it
        ("gfx1201", "threefry2_64_20", {1201, UNKNOWN}, 1201),
    ],
)
def test_only_the_targets_kernels_are_built(rocrand_src, workplace, target, name, copies, runs):
    def start(subject, variants):
        return variants.build(Config(128, 8), cases=(Case("float", "normal"),))

    library = library_of(later_tree(rocrand_src, workplace), target, name, start)
    kernels = kernels_in(library, target.partition(":")[0])
    copy_of = {name: int(re.search(r"target_archE(\d+)E", name)[1]) for name in kernels}
    assert set(copy_of.values()) == copies
    assert {copy_of[name] for name in kernels if not kernels[name].is_empty} == {runs}
