"""A stored result stays valid after our own patch, but not after an edit of its own source."""

import pytest
from support.generator_runs import candidates_of
from support.header_samples import publish_into
from support.results_samples import make_result
from support.runs import copy_tree, plant

from pytest_rocrand_tune.build.builder import Builder
from pytest_rocrand_tune.model.config import Config
from pytest_rocrand_tune.options.settings import Settings
from pytest_rocrand_tune.subjects.freshness import changes_since, store_identity
from pytest_rocrand_tune.subjects.rocrand.subject import Rocrand

pytestmark = pytest.mark.rocrand

RNG = "library/src/rng"


@pytest.fixture
def tree(rocrand_src, workplace):
    tree = copy_tree(rocrand_src, workplace)
    (tree / RNG / "unroll_config.hpp").write_text("#define UNROLL 1\n")
    plant(
        tree / RNG,
        "xorwow.hpp",
        '#include "common.hpp"',
        '#include "common.hpp"\n#include "unroll_config.hpp"',
    )
    return tree


@pytest.fixture
def changes(tree):
    """Store a result of xorwow, and return a function that lists what has changed since."""
    subject = Rocrand(tree, Settings())
    result = make_result("xorwow", "cpu")
    builder = Builder(1)
    candidates = candidates_of(subject, "xorwow", "cpu")
    files = builder.identify(candidates.fixed(Config(256, 4)).recipe).result().files
    builder.close()
    store_identity(result, subject, candidates.target, files)

    def changes():
        run, command = (Rocrand(tree, Settings(mode=mode)) for mode in ("tune", "generate"))
        assert changes_since(result, run) == changes_since(result, command)
        return changes_since(result, run)

    return changes


def test_our_own_patch_and_another_generators_edit_are_no_change(tree, changes, workplace):
    results = [make_result(name, "gfx950") for name in ("xorwow", "lfsr113")]
    chosen = {"threads": 64, "blocks": 8, "DEPTH": 3}
    entry = {**chosen, "status": "ok", "score": 1, "cases": {}}
    results.append(make_result("xorwow", "gfx942", chosen=chosen, configs=[entry]))
    publish_into(workplace / "out", results, tree, in_place=True)
    assert "get_depth" in (tree / RNG / "config/xorwow_config.hpp").read_text()
    assert "gfx950" in (tree / RNG / "config_types.hpp").read_text()
    plant(tree / RNG, "mtgp32.hpp", "namespace rocrand_impl", "// edited\nnamespace rocrand_impl")
    assert changes() == []


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("common.hpp", "#include", "// edited\n#include"),
        ("unroll_config.hpp", "1", "2"),
        (
            "config/xorwow_config.hpp",
            "namespace rocrand_impl",
            "#define UNROLL 2\nnamespace rocrand_impl",
        ),
        ("config/xorwow_config.hpp", "T>::threads;", "T>::threads / 2;"),
        ("config_types.hpp", "return target_arch::gfx942;", "return target_arch::gfx90a;"),
        ("config_types.hpp", "enum class", "#define ON_gfx942 1\nenum class"),
    ],
)
def test_any_other_edit_of_a_file_that_the_build_reads_is_a_change(tree, changes, name, old, new):
    plant(tree / RNG, name, old, new)
    assert changes() == [str(tree / RNG / name)]
