"""Tests behaviour that later releases of rocRAND have, planted in a copy of 6.4.3."""

import shutil

import pytest
from support.runs import copy_tree, plant
from support.switched import plant_switched

pytestmark = pytest.mark.rocrand

SCRAMBLING_ISSUE = "take direction numbers for their scrambling constants"


@pytest.fixture
def tree(rocrand_src, workplace):
    return copy_tree(rocrand_src, workplace)


@pytest.mark.parametrize("is_corrected", [False, True], ids=["old", "corrected"])
@pytest.mark.parametrize("bits", [32, 64])
def test_both_scramblings_pass_and_only_the_old_one_is_a_known_issue(
    run, rocrand_src, tree, bits, is_corrected
):
    for table in rocrand_src.glob(f"library/src/rocrand_scrambled_sobol{bits}_*"):
        shutil.copy(table, tree / "library/src")
    if is_corrected:  # ROCm 10.2 has this fix.
        old, new = "get_direction_vectors(&m_scramble", "get_scramble_constants(&m_scramble"
        plant(tree, "library/src/rng/sobol.hpp", old, new)
    options = ("--validate-only", "--tune-quasi", "--arch=cpu", f"--rocrand-src={tree}")
    done = run(*options, "-v", "-k", f"scrambled_sobol{bits}")
    assert (done.status, done.counts) == (0, (13 if bits == 32 else 14, 0))
    assert (SCRAMBLING_ISSUE in done.text) != is_corrected


# Later releases use one kernel for Poisson tables of up to 128 entries, and another for longer
# ones. These bugs affect only the longest table of the first kernel or the shortest of the second.
ALIAS_LOOKUP = "return rocrand_device::detail::discrete_alias(x, m_distribution);"
TABLE_BUGS = {
    poisson_lambda: (
        "src/rng/distribution/discrete.hpp",
        ALIAS_LOOKUP,
        f"if(CHOSEN && m_distribution.size == {entries} && x % 64 == 0) return {poisson_lambda};"
        f"\n{ALIAS_LOOKUP}",
    )
    for poisson_lambda, entries in ((85, 128), (86, 129))
}
XORWOW_POISSON = ("--arch=cpu", "-k", "xorwow-uint32-poisson")


@pytest.mark.parametrize("poisson_lambda", TABLE_BUGS)
def test_validation_covers_both_sides_of_the_shared_memory_limit(run, tree, poisson_lambda):
    plant_switched(tree / "library", TABLE_BUGS, poisson_lambda)
    done = run("--validate-only", f"--rocrand-src={tree}", *XORWOW_POISSON)
    assert done.counts == (0, 1)
    assert f"at lambda {poisson_lambda}," in done.text


@pytest.mark.parametrize("poisson_lambda", TABLE_BUGS)
def test_a_comparison_covers_both_sides_of_the_shared_memory_limit(
    run, rocrand_src, tree, poisson_lambda
):
    plant_switched(tree / "library", TABLE_BUGS, poisson_lambda)
    done = run(f"--compare-to={rocrand_src}", f"--rocrand-src={tree}", *XORWOW_POISSON)
    assert done.counts == (0, 1)
    assert f"at lambda {poisson_lambda} " in done.text
