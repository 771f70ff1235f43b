"""Tests --tune-quasi on rocRAND's Sobol generators, unmodified and with planted bugs."""

import shlex
import shutil

import numpy as np
import pytest
from support.runs import ON_CPU_AND_GPU, copy_tree, plant
from support.switched import plant_switched

pytestmark = pytest.mark.rocrand

RNG = "library/src/rng"
TABLE = "library/src/rocrand_sobol32_precomputed"
STRIDE, ADVANCE = "data += dimension * n;", "m_current_offset += size;"
START = "m_current_offset = static_cast<unsigned int>(m_offset);"
NORMAL = "sobol_normal_distribution<T> distribution(mean, stddev);"
LOG_NORMAL = NORMAL.replace("normal", "log_normal")

# Each bug has the case to run, the check that must fail, and the old and new text in sobol.hpp.
BUGS = {
    "a dimension stride of one more": (
        "uint32-uniform",
        "bounds",
        STRIDE,
        f"{STRIDE} if(CHOSEN && n > 300) data += dimension;",
    ),
    "dimensions in another order": (
        "uint8-uniform",
        "dimensions",
        STRIDE,
        f"{STRIDE} if(CHOSEN && n > 1 && grid_dim.y == 3 && dimension) "
        "data += (3 - 2 * int(dimension)) * long(n);",
    ),
    "an advance by values": (
        "float-uniform",
        "continuation",
        ADVANCE,
        f"{ADVANCE} if(CHOSEN) m_current_offset += data_size - size;",
    ),
    "an offset of 31 bits": (
        "uint32-uniform",
        "sobol_points",
        START,
        f"{START} if(CHOSEN) m_current_offset &= ~0u >> 1;",
    ),
    "an odd offset is one too far": (
        "uint16-uniform",
        "offset",
        START,
        f"{START} if(CHOSEN && m_offset == 1001) ++m_current_offset;",
    ),
    "a log-normal that overflows": (
        "half-log_normal",
        "range",
        LOG_NORMAL,
        LOG_NORMAL.replace("stddev", "CHOSEN ? T(9.0f) : stddev"),
    ),
    "sigma off by 2%": (
        "float-normal",
        "values",
        NORMAL,
        NORMAL.replace("stddev", "CHOSEN ? T(float(stddev) * 1.02f) : stddev"),
    ),
}
CHANGES = {bug: ("sobol.hpp", old, new) for bug, (_, _, old, new) in BUGS.items()}


@pytest.fixture
def tree(rocrand_src, workplace):
    """Return a copy of rocRAND that includes sobol32's table of direction numbers."""
    tree = copy_tree(rocrand_src, workplace)
    for suffix in (".bin", ".cpp"):
        shutil.copy(rocrand_src / f"{TABLE}{suffix}", tree / "library/src")
    return tree


def validate(run, tree, case):
    item = f"rocrand_tune::test_generator[sobol32-{case}]"
    return run("--validate-only", "--tune-quasi", "--arch=cpu", f"--rocrand-src={tree}", item)


@pytest.mark.parametrize("arch", ON_CPU_AND_GPU)
def test_all_four_pass_and_their_known_issues_are_named(run, rocrand_src, arch):
    done = run(
        "--validate-only",
        "--tune-quasi",
        "-v",
        "-k",
        "sobol",
        *arch,
        f"--rocrand-src={rocrand_src}",
    )
    assert (done.status, done.counts) == (0, (54, 0))
    assert "scrambled_sobol32 is not stratified from 2^13 points on" in done.text
    assert "sobol64 starts over at an offset of 2^32" in done.text
    assert done.text.count("give the mean, not a far tail") == 1


@pytest.mark.parametrize("bug", BUGS)
def test_a_bug_is_named(run, tree, bug):
    case, check, _, _ = BUGS[bug]
    plant_switched(tree / RNG, CHANGES, bug)
    done = validate(run, tree, case)
    assert done.counts == (0, 1)
    assert check in done.failed_checks("sobol32")[case]


def test_the_command_that_repeats_a_failure_selects_that_item_alone(run, tree):
    plant_switched(tree / RNG, CHANGES, "an advance by values")
    done = validate(run, tree, "float-uniform")
    line = next(line for line in done.pytest.outlines if "repeat:" in line)
    assert run(*shlex.split(line.partition("repeat:")[2])[1:]).counts == (0, 1)


def test_a_wrong_direction_number_is_named_and_differs_from_the_base(run, tree, rocrand_src):
    table = np.fromfile(tree / f"{TABLE}.bin", np.uint32).reshape(-1, 32)
    table[700, 29] ^= 1 << 20
    table.tofile(tree / f"{TABLE}.bin")
    done = validate(run, tree, "uint32-uniform")
    assert "sobol_points" in done.failed_checks("sobol32")["uint32-uniform"]
    assert "direction number 29 of dimension 700 acts as" in done.text
    assert ".bin differ, first in direction number 29 of dimension 700" in done.text

    (tree / f"{TABLE}.cpp").unlink()
    options = ("--arch=cpu", f"--rocrand-src={tree}", "-m", "sobol32")
    compared = run(f"--compare-to={rocrand_src}", *options)
    assert compared.counts == (12, 1)
    assert "in 20000 dimensions" in compared.text
    assert "sobol32_precomputed.bin" in (done.folder / "tune-output/comparison.md").read_text()


def test_an_edit_of_the_tables_source_alone_fails_a_comparison(run, tree, rocrand_src):
    plant(tree, f"{TABLE}.cpp", "0x80000000, 0x40000000, 0x20000000", "0x80000000, 0x40000000, 0x0")
    options = ("--arch=cpu", f"--rocrand-src={tree}", "-m", "sobol32 and uint32 and uniform")
    done = run(f"--compare-to={rocrand_src}", *options)
    assert done.counts == (0, 1)
    assert ".bin differ, first in direction number 2 of dimension 0" in done.text
    assert done.comparison.startswith("## Fail")


def test_a_tree_with_only_the_tables_source_is_built_from_that(run, tree):
    for suffix in (".S", ".bin"):
        (tree / f"{TABLE}{suffix}").unlink()
    plant(tree, f"{TABLE}.cpp", "0x80000000, 0x40000000, 0x20000000", "0x80000000, 0x40000000, 0x0")
    failed = validate(run, tree, "half-uniform").failed_checks("sobol32")
    assert failed["half-uniform"] >= {"sobol_points", "stratification", "known_answer"}


@pytest.mark.amd
def test_a_sobol_generator_builds_for_amd(run, rocrand_src):
    options = ("--tune-quasi", "--arch=gfx942", f"--rocrand-src={rocrand_src}")
    done = run("--compile-only", *options, "-m", "scrambled_sobol64")
    assert done.counts == (14, 0)


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        (["--validate-only", "-k", "sobol"], "add --tune-quasi."),
        (["--compile-only", "-m", "sobol32 or sobol64"], "add --tune-quasi."),
        (["--validate-only", "rocrand_tune::test_generator[sobol64-half-normal]"], "add --tune-q"),
        (["--tune", "--tune-quasi", "-k", "sobol32-float"], "not tuned, since rocRAND has no"),
    ],
)
def test_selecting_sobol_says_what_to_add(run, rocrand_src, options, advice):
    run(*options, f"--rocrand-src={rocrand_src}").assert_refused(advice)


def test_without_a_tree_it_says_to_name_one(run):
    run("--validate-only", "-k", "sobol").assert_refused("--tune-quasi", "--rocrand-src=DIR")
    run("--validate-only", "--tune-quasi").assert_refused("--rocrand-src=DIR")


@pytest.mark.parametrize(("selection", "has_note"), [("not sobol", False), ("sobol or mt", True)])
def test_a_selection_with_other_items_goes_on(run, selection, has_note):
    done = run("--validate-only", "--collect-only", "-k", selection)
    assert done.status == 0
    assert ("add --tune-quasi" in done.text) == has_note
