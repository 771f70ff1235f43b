"""Other versions of rocRAND than 6.4.3, in trees that are derived from it."""

import shutil

import pytest
from support.later_tree import RNG, later_tree
from support.runs import copy_tree

from pytest_rocrand_tune.api import Config, Generator, Template
from pytest_rocrand_tune.model.errors import TuneError
from pytest_rocrand_tune.options.settings import Settings
from pytest_rocrand_tune.platforms.device import Device
from pytest_rocrand_tune.rocrand.layout import named_tree
from pytest_rocrand_tune.search import tuner
from pytest_rocrand_tune.search.space import make_space
from pytest_rocrand_tune.subjects.rocrand.subject import Rocrand

pytestmark = pytest.mark.rocrand


def test_the_interface_of_7_2_is_found_from_inside_and_validated_on_the_cpu(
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


def test_mt19937_gets_more_than_256_threads_only_from_7_0_on(rocrand_src, tmp_path):
    def most_threads(tree):
        generator = Rocrand(tree, Settings()).generators["mt19937"]
        device = Device("gfx942", "MI300X", 0, 304, 64, 1024, 0, "")
        return max(x.threads for x in tuner.configs(make_space(generator, device, Settings())))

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


def test_a_tree_from_before_the_config_headers_is_refused_alike(tmp_path):
    (tmp_path / RNG).mkdir(parents=True)
    with pytest.raises(TuneError, match="is too old"):
        named_tree(tmp_path)
