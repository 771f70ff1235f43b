"""Tests versions of rocRAND other than 6.4.3, with trees that we derive from 6.4.3."""

import shutil

import pytest
from support.later_tree import RNG, later_tree
from support.runs import copy_tree, plant

from pytest_rocrand_tune.api import Config, Generator, Template
from pytest_rocrand_tune.model.errors import TuneError
from pytest_rocrand_tune.options.settings import Settings
from pytest_rocrand_tune.platforms.device import Device
from pytest_rocrand_tune.rocrand.layout import named_tree
from pytest_rocrand_tune.search import tuner
from pytest_rocrand_tune.search.space import make_space
from pytest_rocrand_tune.subjects.rocrand.subject import Rocrand

pytestmark = pytest.mark.rocrand

SMALL = ("--tune-threads=64", "--tune-blocks=4")
EMULATED_POISSON = ("--arch=gfx942", "--tune-emulate", "-k", "xorwow-uint32-poisson", *SMALL)


@pytest.fixture
def tree(rocrand_src, workplace):
    """Return the derived tree, which has the shape of ROCm 10.2."""
    return later_tree(rocrand_src, workplace)


def test_the_derived_tree_is_found_from_inside_its_repository_and_validated_on_the_cpu(
    run, rocrand_src, workplace, monkeypatch
):
    tree = workplace / "rocm-libraries/projects/rocrand"
    tree.parent.mkdir(parents=True)
    later_tree(rocrand_src, workplace).rename(tree)
    monkeypatch.chdir(workplace / "rocm-libraries")
    done = run("--validate-only", "--arch=cpu", "--tune-blocks=4", "-m", "xorwow")
    assert (done.status, done.counts) == (0, (13, 0))
    assert f"kernels: rocRAND's, from {tree}" in done.text
    assert "and under the default ordering" in done.text


@pytest.mark.parametrize("generator", ["threefry2_32_20", "scrambled_sobol32"])
def test_the_derived_tree_is_valid_and_lacks_the_known_issues_that_it_fixes(run, tree, generator):
    options = ("--arch=cpu", "--tune-blocks=4", "--tune-quasi", "-v", "-m", generator)
    done = run("--validate-only", f"--rocrand-src={tree}", *options)
    assert (done.status, done.counts) == (0, (13, 0))
    assert "known issue: in rocRAND 5.2.0 (ROCm 10.2), " in done.text
    assert "take direction numbers for their scrambling constants" not in done.text


@pytest.mark.amd
def test_the_derived_tree_compiles_for_gfx942(run, tree):
    options = ("--arch=gfx942", "-m", "xorwow", *SMALL, "--exclude-default-config")
    done = run("--compile-only", f"--rocrand-src={tree}", *options)
    assert (done.status, done.counts) == (0, (13, 0))
    assert "compiled and linked for gfx942" in done.text
    assert "rocrand.h does not compile as C" not in done.text  # ROCm 10.1 fixed this known issue.


def test_a_correct_edit_of_the_derived_tree_gives_the_same_output(
    run, rocrand_src, tree, workplace
):
    change = later_tree(rocrand_src, workplace / "change")
    plant(change / RNG, "xorwow.hpp", "index += num_engines;", "index = num_engines + index;")
    trees = (f"--compare-to={tree}", f"--rocrand-src={change}")
    done = run(*trees, "--arch=cpu", "--tune-blocks=4", "-m", "xorwow")
    assert (done.status, done.counts) == (0, (13, 0))
    assert done.comparison.startswith("## Pass")
    assert "| Output | identical in 13 of 13 cases" in done.comparison
    assert f"- Covered files: {RNG}/xorwow.hpp\n" in done.comparison


@pytest.mark.amd
def test_the_poisson_kernel_that_uses_shared_memory_is_valid_when_emulated(run, tree):
    done = run("--validate-only", f"--rocrand-src={tree}", *EMULATED_POISSON)
    assert (done.status, done.counts) == (0, (1, 0))
    assert "validating on gfx942, emulated" in done.text


@pytest.mark.amd
def test_a_missing_barrier_in_that_kernel_is_found_when_emulated(run, tree):
    """Only device code copies the table to shared memory, so this shows that the kernel ran."""
    plant(tree / RNG, "distribution/discrete.hpp", "__syncthreads();", "")
    done = run("--validate-only", f"--rocrand-src={tree}", *EMULATED_POISSON)
    assert done.counts == (0, 1)
    assert "emulated as gfx942: wrong output (" in done.text


def test_mt19937_gets_more_than_256_threads_only_from_7_0_on(rocrand_src, tmp_path):
    def most_threads(tree):
        generator = Rocrand(tree, Settings()).generators["mt19937"]
        device = Device("gfx942", "MI300X", 0, 304, 64, 1024, 0, "")
        return max(
            config.threads for config in tuner.configs(make_space(generator, device, Settings()))
        )

    assert most_threads(rocrand_src) == 256
    assert most_threads(later_tree(rocrand_src, tmp_path)) == 1024


def test_a_users_copy_of_mt19937_has_the_same_bound(rocrand_src, tmp_path):
    header = shutil.copy(rocrand_src / RNG / "mt19937.hpp", tmp_path / "fork.hpp")
    code = Template(header, "mt19937_generator_template<System, Provider>")
    fork = Generator("fork", Config(256, 4), code=code, declared_in=tmp_path / "conftest.py")
    limited = Rocrand(rocrand_src, Settings(), [fork]).generators["fork"]
    assert not limited.broken_limit(Config(256, 4))
    assert limited.broken_limit(Config(512, 4))


def test_a_tree_of_6_2_is_refused_in_one_sentence(run, rocrand_src, workplace):
    tree = copy_tree(rocrand_src, workplace)
    for path in (tree / RNG).glob("*.hpp"):
        path.write_text(path.read_text().replace("rocrand_status set_stream", "void set_stream"))
    done = run("--validate-only", f"--rocrand-src={tree}")
    done.assert_refused()
    assert done.text.strip() == (
        f"ERROR: The rocRAND in {tree} is too old: it is from ROCm 6.2 or earlier, "
        "so use 6.4 or later."
    )


def test_a_tree_from_before_the_config_headers_is_refused_too(tmp_path):
    (tmp_path / RNG).mkdir(parents=True)
    with pytest.raises(TuneError, match="is too old"):
        named_tree(tmp_path)
