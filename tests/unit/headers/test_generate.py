"""`rocrand-tune generate`, as a maintainer's script calls it."""

from pathlib import Path

import pytest
from support.generating import generate_fixture, values  # noqa: F401
from support.header_samples import git, make_tree, snapshot
from support.results_samples import SHARED_SAMPLES, make_cache, make_result, save

from pytest_rocrand_tune.rocrand.layout import config_folder


def card(name, units):
    return {"name": name, "compute_units": units, "wave_size": 64, "driver": "6.4"}


@pytest.fixture
def machines(tmp_path):
    save(tmp_path / "in/a/results/xorwow_gfx942.json", make_result(validated=True))
    save(tmp_path / "in/b/xorwow_gfx90a_cache.json", make_cache({(64, 32): 1.0}, arch="gfx90a"))


@pytest.mark.skipif(not SHARED_SAMPLES.is_dir(), reason="needs caches written by Kernel Tuner")
@pytest.mark.parametrize(
    ("folder", "generator", "expected"),
    [
        ("kt-1.5", "xorwow", (512, 1216)),
        ("kt-1.3", "threefry2_32_20", (128, 2432)),
        ("all-failed", "mrg32k3a", ()),
        ("interrupted", "mrg31k3p", (256, 1216)),
        ("invalid-winner", "lfsr113", (256, 512)),
        ("identical-times", "xorwow", ()),
        ("impossible-time", "xorwow", (512, 1216)),
        ("other-objective", "xorwow", (512, 1216)),
        ("compressed", "xorwow", (512, 1216)),
        ("older-tuner", "xorwow", ()),
    ],
)
def test_caches_that_kernel_tuner_wrote(generate, folder, generator, expected):
    status, _, _ = generate("-i", SHARED_SAMPLES / folder, "-o", "out", "-t", "gfx942")
    assert (status, values("out", generator)) == (int(not expected), expected)


@pytest.mark.usefixtures("machines")
def test_results_and_caches_of_many_machines_make_one_header(generate):
    status, out, _ = generate("--input", "in", "--output", "out")
    assert (status, list(snapshot(Path("out")))) == (0, ["xorwow_config.hpp"])
    assert (values("out"), values("out", arch="gfx90a")) == ((128, 256), (64, 32))
    assert "xorwow on gfx90a: 64 x 32 (not validated)\nxorwow on gfx942: 128 x 256\n" in out


@pytest.mark.usefixtures("machines")
def test_targets_select_and_the_output_folder_keeps_its_other_architectures(generate):
    status, out, _ = generate("-i", "in/*", "-o", "out", "-t", "GFX90A:xnack-", "-t", "gfx950")
    assert (status, values("out")) == (0, ())
    assert "No results for gfx950" in out
    assert generate("-i", "in", "-o", "out", "-t", "gfx942")[0] == 0
    assert (values("out"), values("out", arch="gfx90a")) == ((128, 256), (64, 32))


def test_with_no_flags_it_works_on_the_output_of_a_run(generate):
    save(Path("tune-output/results/xorwow_gfx942.json"), make_result())
    assert (generate()[0], values("tune-output/config")) == (0, (128, 256))


@pytest.mark.usefixtures("machines")
@pytest.mark.parametrize(
    "words",
    [
        ("-e", "libs/projects/rocrand/library/src/rng/config"),
        ("-e", "libs/projects/rocrand"),
        ("--rocrand-src", "libs"),
    ],
)
def test_naming_a_tree_gives_a_patch_for_it(generate, tmp_path, words):
    tree = make_tree(tmp_path / "libs/projects/rocrand")
    git(tmp_path / "libs", "init")
    before = snapshot(tree)
    assert (generate("-i", "in", "-o", "out", *words)[0], snapshot(tree)) == (0, before)
    git(tmp_path / "libs", "apply", tmp_path / "out/changes.patch")
    assert values(config_folder(tree)) == values("out") == (128, 256)


def test_the_trees_own_folder_as_output_is_written_in_place_with_amd_values_only(generate):
    folder = config_folder(make_tree(Path("rocrand")))
    before = snapshot(Path("rocrand"))
    for arch in ("gfx950", "sm_90"):
        save(Path(f"in/xorwow_{arch}.json"), make_result(arch=arch))
    status, _, err = generate("-i", "in", "-o", folder, "-e", folder)
    assert (status, snapshot(Path("rocrand"))) == (1, before)
    assert "sm_90 are for reading only" in err
    assert generate("-i", "in", "-o", folder, "-e", folder, "-t", "gfx950")[0] == 0
    assert snapshot(Path("rocrand")).keys() == before.keys()
    assert values(folder, arch="gfx950") == (128, 256)
    assert "gfx950" in (folder.parent / "config_types.hpp").read_text()


def test_a_warning_that_results_share_is_shown_once_and_names_each_once(generate):
    for name in ("mtgp32", "xorwow"):
        save(Path(f"in/{name}.json"), make_result(name, warnings=[f"{name}: The GPU was busy."]))
    assert "note: mtgp32, xorwow on gfx942: The GPU was busy.\n" in generate("-i", "in")[1]


def test_all_failed_input_gives_no_header(generate):
    save(Path("in/a.json"), make_cache({(64, 64): "CompilationFailedConfig", (128, 64): 1e20}))
    status, _, err = generate("-i", "in", "-o", "out")
    assert (status, Path("out").exists()) == (1, False)
    assert "xorwow on gfx942: None of the 2 configs" in err


@pytest.mark.usefixtures("machines")
def test_inputs_that_disagree_and_do_not_all_name_their_card_are_named_and_neither_is_used(
    generate,
):
    save(Path("in/c/xorwow_gfx942.json"), make_result(threads=64, device=card("MI300A", 228)))
    status, _, err = generate("-i", "in", "-o", "out")
    assert (status, values("out"), values("out", arch="gfx90a")) == (1, (), (64, 32))
    assert "in/a/results/xorwow_gfx942.json has 128 x 256" in err
    assert "in/c/xorwow_gfx942.json has 64 x 256 (rocrand kernels) from MI300A" in err


def test_different_cards_of_one_architecture_are_reported(generate):
    save(Path("in/a.json"), make_result(device=card("MI300X\x1b[2J", 304)))
    save(Path("in/b.json"), make_result(device=card("MI300A", 228), validated=True))
    save(Path("in/c.json"), make_result(chosen=None))
    status, out, _ = generate("-i", "in/a.json", "in/b.json", "-i", "in", "-o", "out")
    assert (status, values("out")) == (0, (128, 256))
    assert "different cards" in out
    assert "MI300X [2J with 304 compute units: xorwow; MI300A with 228" in out
    assert "comes from in/a.json, in/b.json; there is no usable choice in in/c.json" in out


@pytest.mark.usefixtures("machines")
def test_a_bad_file_fails_the_run_and_costs_the_others_nothing(generate):
    save(Path("in/broken.json"), '{\n"format": 1,,')
    status, _, err = generate("-i", "in", "-o", "out")
    assert (status, values("out")) == (1, (128, 256))
    assert "in/broken.json:2: not valid JSON" in err


@pytest.mark.usefixtures("machines")
@pytest.mark.parametrize(
    ("words", "message"),
    [
        (("-i", "typo"), "typo does not exist"),
        (("-i", "in", "-e", "typo"), "typo is not a folder"),
        (("-i", "in", "--rocrand-src", "in"), "not a rocRAND tree"),
        (("-i", "in", "-t", "mi300"), "'mi300' is not an architecture"),
        (("-i", "in", "-t", "gfx950"), "No results for gfx950; the inputs are for gfx90a, gfx942"),
    ],
)
def test_a_mistake_is_explained(generate, words, message):
    status, _, err = generate(*words, "-o", "out")
    assert (status, Path("out").exists()) == (1, False)
    assert message in err


class TestRocrandSrc:
    @pytest.fixture(autouse=True)
    def tree(self, generate, tmp_path, monkeypatch):
        monkeypatch.setenv("ROCRAND_SRC", str(make_tree(tmp_path / "default")))
        save(tmp_path / "in/xorwow_gfx942.json", make_result())
        return tmp_path / "default"

    def test_it_names_the_tree_that_the_patch_is_for(self, generate, tree):
        assert generate("-i", "in", "-o", "out")[0] == 0
        assert values("out", arch="gfx90a") == (32, 2048)
        git(tree, "apply", Path("out/changes.patch").absolute())
        assert values(config_folder(tree)) == (128, 256)

    def test_it_also_does_with_headers_that_are_in_no_tree(self, generate, tree):
        Path("mine").mkdir()
        status, out, _ = generate("-i", "in", "-o", "out", "-e", "mine")
        assert (status, values("out", arch="gfx90a")) == (0, ())
        assert f"next: git -C {tree} apply " in out

    @pytest.mark.parametrize("flag", ["--rocrand-src", "-e", "-o"])
    def test_a_flag_that_leads_to_another_tree_wins(self, generate, tree, tmp_path, flag):
        other, before = make_tree(tmp_path / "other"), snapshot(tree)
        named = other if flag == "--rocrand-src" else config_folder(other)
        status, out, _ = generate("-i", "in", flag, named)
        assert (status, snapshot(tree)) == (0, before)
        assert (str(other) in out, str(tree) in out) == (True, False)

    def test_results_of_the_bundled_kernels_do_without_it(self, generate):
        save(Path("in/xorwow_gfx942.json"), make_result(kernels="bundled"))
        assert generate("-i", "in", "-o", "out")[0] == 0
        assert (list(snapshot(Path("out"))), values("out")) == (["xorwow_config.hpp"], (128, 256))

    @pytest.mark.parametrize(("value", "status"), [("", 0), ("typo", 1)])
    def test_a_wrong_one_is_named_and_an_empty_one_is_none(
        self, generate, monkeypatch, value, status
    ):
        monkeypatch.setenv("ROCRAND_SRC", value)
        found, _, err = generate("-i", "in", "-o", "out")
        assert (found, "ROCRAND_SRC: rocRAND's source" in err) == (status, bool(status))
