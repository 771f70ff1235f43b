"""`generate` checks results against the tree, and leaves no outdated file that looks current."""

from pathlib import Path

import pytest
from support.generating import generate_fixture, values  # noqa: F401
from support.header_samples import git, make_tree, snapshot
from support.results_samples import make_result, save

from pytest_rocrand_tune.options.settings import Settings
from pytest_rocrand_tune.rocrand.layout import config_folder, rng_folder
from pytest_rocrand_tune.subjects.freshness import source_digests
from pytest_rocrand_tune.subjects.rocrand.subject import Rocrand

RESULT = Path("in/xorwow_gfx942.json")
TO_TREE = ("-i", "in", "-o", "out", "--rocrand-src", "rocrand")
CURRENT = {"threads": 64, "blocks": 1024}  # in the sample tree's header for gfx942
OLDER = {"threads": 32, "blocks": 8}


@pytest.fixture
def tree(tmp_path):
    return make_tree(tmp_path / "rocrand")


@pytest.fixture
def measured(tree):
    """Provide a function that makes results for the tree's source as it is now."""
    files = [f"rocrand/library/src/rng/{name}" for name in ("xorwow.hpp", "config_types.hpp")]
    sources = source_digests(Rocrand(tree, Settings()), files)

    def measured(*arguments, **keys):
        return make_result(*arguments, **{"sources": sources, "incumbent": CURRENT, **keys})

    return measured


def test_a_result_of_this_source_and_this_header_gets_no_warning(generate, tree, measured):
    save(RESULT, measured())
    for is_applied in (False, True):
        status, out, _ = generate(*TO_TREE)
        assert ("changes.patch" in out) != is_applied  # an empty patch is not listed
        assert (status, values("out"), "warning" in out) == (0, (128, 256), False)
        git(tree, "apply", "--allow-empty", Path("out/changes.patch").absolute())
    assert values(config_folder(tree)) == (128, 256)


@pytest.mark.parametrize(
    "output", ["out", config_folder(Path("rocrand"))], ids=["patch", "in place"]
)
def test_a_result_of_a_changed_source_enters_the_tree_only_by_force(
    generate, tree, measured, output
):
    save(RESULT, measured())
    save(rng_folder(tree) / "xorwow.hpp", "// another kernel")
    before = snapshot(tree)
    status, _, err = generate(*TO_TREE, "-o", output)
    assert (status, snapshot(tree), snapshot(Path("out"))) == (1, before, {})
    assert f"{rng_folder(tree)}/xorwow.hpp has changed since" in err
    assert err.endswith(f"run: pytest --tune -m xorwow --rocrand-src={tree}\n")

    status, out, _ = generate(*TO_TREE, "-o", output, "--force")
    assert (status, values(output)) == (0, (128, 256))
    assert f"warning: xorwow on gfx942: {rng_folder(tree)}/xorwow.hpp has changed since" in out


def test_a_changed_source_is_only_a_warning_if_the_tree_has_the_value(generate, tree, measured):
    save(RESULT, measured(chosen=CURRENT))
    save(rng_folder(tree) / "xorwow.hpp", "// another kernel")
    status, out, _ = generate(*TO_TREE)
    assert (status, "xorwow.hpp has changed since" in out) == (0, True)


@pytest.mark.parametrize(
    ("second", "kept"),
    [
        ({"arch": "gfx908"}, ["changes.patch", "xorwow_config.hpp"]),
        ({"threads": 512}, ["changes.patch", "xorwow_config.hpp"]),
        ({"generator": "lfsr113"}, ["changes.patch"]),
        ({}, []),
    ],
    ids=["another architecture", "another value", "another generator", "the same"],
)
def test_a_second_command_keeps_and_names_what_it_replaces(generate, measured, second, kept):
    save(RESULT, measured())
    generate(*TO_TREE)
    first = snapshot(Path("out"))
    save(RESULT, measured(**second))
    status, out, _ = generate(*TO_TREE)
    copies = {name: data for name, data in snapshot(Path("out")).items() if "previous" in name}
    assert (status, copies) == (0, {f"{name}.previous": first[name] for name in kept})
    for name in first:
        warning = f"warning: {name} no longer has the earlier values of xorwow on gfx942; the old"
        assert (warning in out) == (name in kept)


def test_without_a_tree_the_source_is_said_to_be_unchecked(generate, measured):
    save(RESULT, measured())
    assert "warning: xorwow on gfx942: no rocRAND tree is given" in generate("-i", "in")[1]


def test_a_result_with_only_a_source_hash_gives_its_header_with_a_warning(generate, tree):
    save(RESULT, make_result(source_hash="0" * 64, incumbent=CURRENT))
    status, out, _ = generate(*TO_TREE)
    assert (status, values("out")) == (0, (128, 256))
    assert "warning: xorwow on gfx942: the result does not list the source files" in out


def test_a_changed_current_config_gets_a_warning(generate, measured):
    save(RESULT, measured(incumbent=OLDER))
    status, out, _ = generate(*TO_TREE)
    assert (status, values("out")) == (0, (128, 256))
    assert "was compared with 32 x 8, but the header now has 64 x 1024" in out


@pytest.mark.parametrize("words", [(), ("-e", "empty"), ("-o", config_folder(Path("rocrand")))])
def test_a_kept_value_is_never_written_over_a_different_one(generate, tree, measured, words):
    Path("empty").mkdir()
    save(RESULT, measured(chosen=OLDER, incumbent=OLDER))
    before = snapshot(tree)
    status, _, err = generate(*TO_TREE, *words)
    assert (status, snapshot(tree), snapshot(Path("out"))) == (1, before, {})
    assert "the result only kept 32 x 8, and the header now has 64 x 1024" in err


def test_a_kept_value_is_written_where_it_replaces_none(generate, measured):
    save(RESULT, measured(chosen=CURRENT))
    save(Path("in/b.json"), measured(arch="gfx908", chosen=OLDER, incumbent=OLDER))
    assert generate(*TO_TREE)[0] == 0
    assert (values("out"), values("out", arch="gfx908")) == ((64, 1024), (32, 8))


@pytest.mark.parametrize(
    ("result", "message"),
    [
        (make_result() | {"chosen": OLDER}, "32 x 8 is chosen, but it is not among the valid"),
        (make_result(configs=[]), "128 x 256 is chosen, but it is not among the valid"),
        (make_result(threads=2048), "no GPU can launch 2048 x 256"),
        (make_result(threads=1024, blocks=2**22), "no GPU can launch 1024 x 4194304"),
        (make_result(threads=1, blocks=2**31), "no GPU can launch 1 x 2147483648"),
    ],
)
def test_a_choice_that_cannot_have_been_measured_is_refused(generate, result, message):
    save(RESULT, result | {"validated": True})
    status, out, err = generate("-i", "in", "-o", "out")
    assert (status, values("out")) == (1, ())
    assert message in err
    assert "x 256\n" not in out


@pytest.mark.parametrize(
    "content",
    ["{ damaged", make_result(chosen=None), make_result(chosen=OLDER, incumbent=OLDER)],
    ids=["damaged", "no choice", "stale"],
)
def test_a_failure_sets_the_earlier_patch_and_header_aside(generate, measured, content):
    save(RESULT, measured())
    generate(*TO_TREE)
    earlier = snapshot(Path("out"))
    save(RESULT, content)
    status, out, _ = generate(*TO_TREE)
    assert (status, len(earlier)) == (1, 2)
    assert snapshot(Path("out")) == {f"{name}.previous": data for name, data in earlier.items()}
    assert "from an earlier run: xorwow_config.hpp.previous, changes.patch.previous." in out


def test_a_mistake_in_the_flags_sets_the_earlier_patch_aside(generate, measured):
    save(RESULT, measured())
    generate(*TO_TREE)
    assert generate(*TO_TREE, "-e", "typo")[0] == 1
    assert snapshot(Path("out")).keys() == {"xorwow_config.hpp", "changes.patch.previous"}


def test_one_bad_result_affects_only_its_own_header(generate, measured):
    save(RESULT, measured())
    save(Path("in/lfsr113_gfx942.json"), measured("lfsr113"))
    generate(*TO_TREE)
    save(RESULT, "{ damaged")
    assert generate(*TO_TREE)[0] == 1
    expected = {"changes.patch", "lfsr113_config.hpp", "xorwow_config.hpp.previous"}
    assert snapshot(Path("out")).keys() == expected
    assert "xorwow" not in Path("out/changes.patch").read_text()


def test_a_header_that_is_merged_into_stays_and_is_named(generate):
    save(RESULT, make_result())
    generate("-i", "in", "-o", "out")
    save(RESULT, "{ damaged")
    status, out, _ = generate("-i", "in", "-o", "out")
    assert (status, values("out")) == (1, (128, 256))
    assert "warning: Not updated by this run" in out
    assert "values: xorwow_config.hpp." in out


def test_a_patch_stays_only_while_the_headers_beside_it_do(generate, measured):
    save(RESULT, measured())
    generate(*TO_TREE)
    assert generate("-i", "in", "-o", "out")[0] == 0
    assert Path("out/changes.patch").exists()
    save(RESULT, measured(threads=512))
    assert generate("-i", "in", "-o", "out")[0] == 0
    assert not Path("out/changes.patch").exists()


def test_a_linked_config_folder_still_names_its_tree(generate, tree, measured):
    save(RESULT, measured())
    folder = config_folder(tree)
    folder.symlink_to(folder.rename(tree / "tuned"))
    assert generate("-i", "in", "-o", "out", "-e", folder)[0] == 0
    assert "b/tuned/xorwow_config.hpp" in Path("out/changes.patch").read_text()
    status, out, _ = generate("-i", "in", "-o", folder)
    assert (status, values(tree / "tuned")) == (0, (128, 256))
    assert f"The changes are written into {tree}" in out
