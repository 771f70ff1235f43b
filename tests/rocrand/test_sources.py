"""A result outlives our own patch and edits of other generators, but no edit of its own source."""

from contextlib import closing

import pytest
from support.header_samples import publish_into
from support.results_samples import make_result
from support.runs import copy_tree, plant

from pytest_rocrand_tune.build.builder import Builder
from pytest_rocrand_tune.model.config import Config
from pytest_rocrand_tune.modes.variants import Variants
from pytest_rocrand_tune.options.settings import Settings
from pytest_rocrand_tune.subjects.rocrand.subject import Rocrand
from pytest_rocrand_tune.subjects.sources import changed_sources

pytestmark = pytest.mark.rocrand


def test_a_result_rests_on_the_files_that_its_build_read(rocrand_src, workplace):
    tree = copy_tree(rocrand_src, workplace)
    rng, subject = tree / "library/src/rng", Rocrand(tree, Settings())
    with closing(Builder(subject.toolchain("cpu", None), subject.snapshot, 1)) as builder:
        variants = Variants(builder, subject, subject.generators["xorwow"], "cpu")
        variants.target(Config(256, 4), fixed=True)
        sources = variants.sources()

    results = [make_result(name, "gfx950") for name in ("xorwow", "lfsr113")]
    patched = publish_into(workplace / "out", results, tree, in_place=True).changed_in_place
    assert len(patched) == 3
    plant(rng, "mtgp32.hpp", "namespace rocrand_impl", "// edited\nnamespace rocrand_impl")
    assert changed_sources(Rocrand(tree, Settings()), sources) == []

    plant(rng, "common.hpp", "#include", "// edited\n#include")
    assert changed_sources(Rocrand(tree, Settings()), sources) == [str(rng / "common.hpp")]
