"""Tests how a comparison describes the edits of a config header."""

import pytest
from support.runs import copy_tree, plant

from pytest_rocrand_tune.options.settings import Settings
from pytest_rocrand_tune.subjects.rocrand.subject import Rocrand

pytestmark = pytest.mark.rocrand

CHANGES = "the dynamic ordering's sequence changes"
STAYS = "the dynamic ordering's sequence stays the same"


@pytest.fixture
def changes_after(rocrand_src, tmp_path):
    """Return a function that gives gfx950 new values, and returns the generator's changes."""

    def changes_after(generator, threads, blocks):
        tree = copy_tree(rocrand_src, tmp_path)
        header = tree / f"library/src/rng/config/{generator}_config.hpp"
        before, between, after = header.read_text().split("default:")
        cases = [f"case target_arch::gfx950: return {value};" for value in (threads, blocks)]
        header.write_text(f"{before}{cases[0]} default:{between}{cases[1]} default:{after}")
        return config_changes(rocrand_src, tree, generator)

    return changes_after


def config_changes(base, change, generator):
    found = Rocrand(change, Settings()).config_changes(Rocrand(base, Settings()), generator)
    return [
        (str(one).replace("\N{MULTIPLICATION SIGN}", "x"), one.changes_sequence) for one in found
    ]


@pytest.mark.parametrize(
    ("generator", "threads", "blocks", "text", "changes_sequence"),
    [
        ("xorwow", 128, 512, f"256 x 512 → 128 x 512; {CHANGES}", True),
        ("xorwow", 128, 1024, f"256 x 512 → 128 x 1024; {STAYS}", False),
        ("mtgp32", 128, 1024, f"256 x 512 → 128 x 1024; {CHANGES}", True),
        ("philox4_32_10", 64, 3, f"256 x 1024 → 64 x 3; {STAYS}", False),
        ("mrg32k3a", 256, "f(1)", "256 x 512 → 256 x (f(1)); the dynamic ordering's seq", True),
        ("threefry2_32_20", 64, 3, "256 x 1024 → 64 x 3; this has no effect, because", False),
    ],
)
def test_a_new_value_is_shown_with_its_effect(
    changes_after, generator, threads, blocks, text, changes_sequence
):
    ((shown, has_effect),) = changes_after(generator, threads, blocks)
    assert shown.startswith(f"gfx950: {text}")
    assert has_effect == changes_sequence


def test_a_case_that_repeats_the_default_is_no_change(changes_after):
    assert changes_after("xorwow", 256, 512) == []


def test_each_edited_architecture_is_listed_once(rocrand_src, tmp_path):
    tree = copy_tree(rocrand_src, tmp_path)
    header = "library/src/rng/config/xorwow_config.hpp"
    plant(tree, header, "gfx942: return 256;", "gfx942: return 512;")
    plant(tree, header, "case target_arch::gfx906: return 560;", "")
    assert config_changes(rocrand_src, tree, "xorwow") == [
        (f"gfx906: 256 x 560 → 256 x 512; {CHANGES}", True),
        (f"gfx942: 256 x 2048 → 512 x 2048; {CHANGES}", True),
    ]
