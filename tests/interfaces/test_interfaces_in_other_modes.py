"""Tests rocRAND's public interfaces under --compile-only and --compare-to, and later headers."""

import re
import shutil

import pytest
from support.later_tree import later_tree, rewrite
from support.runs import copy_tree, plant

from pytest_rocrand_tune.provision.layout import library_prefix

pytestmark = [pytest.mark.rocrand, pytest.mark.slow]

SMALL = ("--arch=cpu", "--tune-threads=256", "--tune-blocks=4")
ONE_BUILD = ("--compile-only", "--tune-threads=256", "--tune-blocks=16", "--exclude-default-config")
LATER_HEADERS = library_prefix("7.2.4") / "include"
TYPES = "src/rng/config_types.hpp"


@pytest.fixture
def tree(rocrand_src, workplace):
    return copy_tree(rocrand_src, workplace)


def test_an_error_in_the_c_api_fails_every_item_once(run, tree):
    plant(tree / "library", "src/rocrand.cpp", "#include <new>", "#error planted here")
    done = run("--validate-only", *SMALL, f"--rocrand-src={tree}", "-k", "xorwow-uint8")
    assert done.counts == (0, 1)
    assert "rocRAND's own source does not build" in done.text
    assert "rocrand.cpp:" in done.text
    assert "through the device API: " not in done.text


@pytest.mark.amd
def test_compile_only_names_each_bug_in_the_headers_and_the_architectures(
    run, rocrand_src, workplace
):
    library = later_tree(rocrand_src, workplace) / "library"
    plant(library, TYPES, "return target_arch::gfx942;", "return target_arch::gfx90a;")
    rewrite(
        library / TYPES, r"(= \{\n(?:    target_arch::\w+,\n)*?)    target_arch::gfx1201,\n", r"\1"
    )
    inline = "__forceinline__ __device__ __host__ double lgamma_approx("
    plant(library, "include/rocrand/rocrand_poisson.h", inline, inline.partition(" ")[2])
    done = run(*ONE_BUILD, "--arch=gfx90a", f"--rocrand-src={library.parent}", "-k", "xorwow-uint8")
    done.assert_refused(
        "two files that include the same public header do not link",
        "lgamma_approx(double) is defined twice",
        "the host takes gfx942 for target_arch 942, and its kernels take it for 910",
        "gfx1201 is not in the list of architectures whose kernels are compiled",
    )
    assert "rocrand.h does not compile as C" not in done.text  # ROCm 10.1 fixed this known issue.


def test_compile_only_names_a_header_that_needs_another_and_an_edited_default(run, tree):
    (tree / "library/include/rocrand/rocrand_new.h").write_text("rocrand_status status_of();\n")
    rewrite(
        tree / "library/src/rng/config/xorwow_config.hpp",
        r"(default:\s*return )[^;]*::blocks;",
        r"\g<1>64;",
    )
    done = run(*ONE_BUILD, "--arch=cpu", f"--rocrand-src={tree}", "-k", "xorwow-uint8")
    done.assert_refused(
        "the public header rocrand/rocrand_new.h does not compile alone",
        "the host launches 256 x 512, and the kernels are compiled for 256 x 64",
    )
    assert re.search("known issue: in .*, rocrand.h does not compile as C", done.text)


def test_a_comparison_sees_each_interface_and_leaves_other_generators_unchanged(
    run, rocrand_src, tree, workplace
):
    def compare(items):
        return run(f"--compare-to={rocrand_src}", *SMALL, f"--rocrand-src={tree}", "-k", items)

    library = tree / "library"
    shutil.copy(rocrand_src / "CMakeLists.txt", tree)  # Every generator reads the version from it.
    plant(library, "src/rng/xorwow.hpp", "            ROCRAND_ORDERING_PSEUDO_SEEDED,\n", "")
    done = compare("xorwow-uint8 or mrg32k3a-uint8")
    assert done.counts == (1, 1)
    assert "mrg32k3a: unchanged" in done.text
    assert (
        "through the C API, for rocrand_set_ordering(ROCRAND_ORDERING_PSEUDO_SEEDED) on a device "
        "generator: the base returns ROCRAND_STATUS_SUCCESS, and the change returns "
        "ROCRAND_STATUS_OUT_OF_RANGE"
    ) in done.text

    shutil.copy(rocrand_src / "library/src/rng/xorwow.hpp", library / "src/rng")
    plant(library, "include/rocrand/rocrand.hpp", "RealType s = 1.0)", "RealType s = 2.0)")
    plant(library, "include/rocrand/rocrand_poisson.h", "return k - 1;", "return k;")
    done = compare("xorwow-float-log_normal or xorwow-uint32-poisson or xorwow-float-uniform")
    assert done.counts == (1, 2)
    assert 'through the C++ wrapper, in the use "float-log_normal with default' in done.text
    assert "through the device API, in rocrand_poisson at lambda 10: element 0 is" in done.text


@pytest.mark.libraries
def test_the_headers_of_7_2_pass(run, tree):
    """The tree combines Debian's public headers of 7.2.4 with the kernels of 6.4.3."""
    shutil.copytree(LATER_HEADERS, tree / "library/include", dirs_exist_ok=True)
    done = run("--validate-only", *SMALL, f"--rocrand-src={tree}", "-v", "-m", "philox4_32_10")
    assert done.counts == (13, 0)
    assert "and the device API" in done.text
    assert "has only a float's precision" not in done.text
