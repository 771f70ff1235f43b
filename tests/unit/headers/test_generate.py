"""`rocrand-tune generate`, as a maintainer's script calls it."""

import gzip
from pathlib import Path

import pytest
from support.generating import generate_fixture, values  # noqa: F401
from support.header_samples import git, make_tree, snapshot
from support.results_samples import make_cache, make_result, save

from pytest_rocrand_tune.rocrand.layout import config_folder


def card(name, units):
    return {"name": name, "compute_units": units, "wave_size": 64, "driver": "6.4"}


@pytest.fixture
def machines(tmp_path):
    save(tmp_path / "in/a/results/xorwow_gfx942.json", make_result(validated=True))
    save(tmp_path / "in/b/xorwow_gfx90a_cache.json", make_cache({(64, 32): 1.0}, arch="gfx90a"))


def sample_input(kind, generator):
    """Return the content of one kind of file that the upstream tuner leaves. Times are made up."""
    threads, blocks = (128, 256, 512), (512, 1216, 2432)
    # Larger launches are faster, up to 1216 blocks, so 512 x 1216 has the best time.
    times = {(t, b): 0.6 - t / 1e4 + abs(b - 1216) / 1e5 for t in threads for b in blocks}
    axes = {"block_size_x": threads, "grid_size": blocks}

    def cache(times, **keys):
        return make_cache(times, generator, tune_params=axes, **keys)

    match kind:
        case "kt-1.5":  # It stores a failure in `__error__`, and its objectives as a list.
            failure = {"__error__": "CompilationFailedConfig"}
            return cache(times | {(128, 1216): failure}, objective=["time"])
        case "kt-1.3":  # It stores a failure in place of the time.
            return cache(times | {(256, 512): "CompilationFailedConfig", (128, 2432): 0.5})
        case "all-failed":
            return cache(dict.fromkeys(times, "CompilationFailedConfig"))
        case "interrupted":  # The text ends inside the entry of the fastest config.
            text = cache(times | {(256, 1216): 0.55}, finished=False)
            return text[: text.index('"512,1216"') + 40]
        case "invalid-winner":  # lfsr113 needs a power of two, which the two fastest are not.
            return cache(times | {(256, 1216): 0.4, (256, 2432): 0.45, (256, 512): 0.5})
        case "identical-times":
            return cache(dict.fromkeys(times, 0.5))
        case "impossible-time":
            return cache(times | {(128, 512): 2e-6})
        case "other-objective":  # The slowest config uses the least energy.
            entries = {config: {"time": ms, "energy": 1 / ms} for config, ms in times.items()}
            return cache(entries, objective="energy")
        case "compressed":
            return gzip.compress(cache(times).encode())
        case "older-tuner":  # It wrote Google Benchmark's format.
            return {"context": {}, "benchmarks": [{"name": generator, "real_time": 0.5}]}


@pytest.mark.parametrize(
    ("kind", "generator", "expected"),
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
def test_each_kind_of_upstream_file_gives_the_expected_value(generate, kind, generator, expected):
    suffix = ".json.gz" if kind == "compressed" else ".json"
    save(Path(f"in/{generator}_gfx942_cache{suffix}"), sample_input(kind, generator))
    status, _, _ = generate("-i", "in", "-o", "out", "-t", "gfx942")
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
    assert "sm_90 are for reference only" in err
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
def test_disagreeing_inputs_without_card_names_are_both_refused(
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
    assert "comes from in/a.json, in/b.json; there is no usable config in in/c.json" in out


@pytest.mark.usefixtures("machines")
def test_a_bad_file_fails_the_run_but_the_others_are_still_used(generate):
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

    def test_it_also_applies_when_the_existing_headers_are_in_no_tree(self, generate, tree):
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

    def test_it_is_ignored_for_results_of_the_bundled_kernels(self, generate):
        save(Path("in/xorwow_gfx942.json"), make_result(kernels="bundled"))
        assert generate("-i", "in", "-o", "out")[0] == 0
        assert (list(snapshot(Path("out"))), values("out")) == (["xorwow_config.hpp"], (128, 256))

    @pytest.mark.parametrize(("value", "status"), [("", 0), ("typo", 1)])
    def test_a_wrong_value_is_an_error_and_an_empty_one_is_ignored(
        self, generate, monkeypatch, value, status
    ):
        monkeypatch.setenv("ROCRAND_SRC", value)
        actual_status, _, err = generate("-i", "in", "-o", "out")
        assert (actual_status, "ROCRAND_SRC: rocRAND's source" in err) == (status, bool(status))
