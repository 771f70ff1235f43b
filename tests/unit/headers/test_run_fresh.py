"""A run checks its own results and earlier ones against the tree before it writes a value."""

import pytest
from support.generating import values
from support.header_samples import git, make_header, make_tree, snapshot
from support.results_samples import make_result, save

from pytest_rocrand_tune.options.settings import Settings
from pytest_rocrand_tune.output.folder import write_tuning
from pytest_rocrand_tune.output.report import figures
from pytest_rocrand_tune.rocrand.layout import config_folder, rng_folder
from pytest_rocrand_tune.subjects.freshness import source_digests
from pytest_rocrand_tune.subjects.rocrand.subject import Rocrand

CURRENT = {"threads": 64, "blocks": 1024}  # in the sample tree's headers for gfx942
NEWER = make_header(blocks="case target_arch::gfx942: return 77;")


@pytest.fixture
def tree(tmp_path):
    return make_tree(tmp_path / "rocrand")


@pytest.fixture
def output(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def finish(tree, output, monkeypatch):
    """Provide a function that ends a run of one generator, calling `meanwhile` during the run."""
    monkeypatch.setattr(figures, "heat_map", lambda _: figures.Image("", 1, 1))  # for speed

    def finish(generator, meanwhile=lambda: None, existing=None, **keys):
        subject = Rocrand(tree, Settings(output=output, existing=existing))
        files = [f"rocrand/library/src/rng/{name}.hpp" for name in (generator, "config_types")]
        keys = {"sources": source_digests(subject, files), "incumbent": CURRENT, **keys}
        meanwhile()
        return write_tuning(output, subject, [make_result(generator, validated=True, **keys)])

    return finish


def patched(output):
    text = (output / "changes.patch").read_text()
    return [name for name in ("lfsr113", "xorwow") if name in text]


def test_a_valid_earlier_result_is_kept_before_and_after_the_patch_is_applied(finish, tree, output):
    finish("xorwow")
    written = finish("lfsr113")
    assert (patched(output), written.warnings) == (["lfsr113", "xorwow"], [])
    assert output / "changes.patch" in written.others
    git(tree, "apply", output / "changes.patch")
    written = finish("lfsr113", incumbent={"threads": 128, "blocks": 256})
    assert (len(written.headers), written.warnings, written.errors) == (2, [], [])
    assert output / "changes.patch" not in written.others  # it is empty


@pytest.mark.parametrize(
    ("path", "content", "reason"),
    [
        (
            "rocrand/library/src/rng/xorwow.hpp",
            "// edited",
            "xorwow.hpp has changed since",
        ),
        ("out/results/xorwow_gfx942.json", "{ damaged", "xorwow_gfx942.json:1: not valid JSON"),
        ("out/results/xorwow_gfx942.json", make_result(), "does not list the source files"),
        ("out/results/xorwow_gfx942.json", make_result(arch="gfx90a"), "only a file named"),
        ("rocrand/library/src/rng/config/xorwow_config.hpp", NEWER, "only kept 64 x 1024, and"),
    ],
    ids=["stale", "damaged", "first release", "renamed", "kept an older value"],
)
def test_an_earlier_result_that_is_left_out_is_named_and_its_header_goes(
    finish, tmp_path, output, path, content, reason
):
    finish("xorwow", chosen=CURRENT)
    save(tmp_path / path, content)
    written = finish("lfsr113")
    (warning,) = written.warnings
    assert warning.startswith("xorwow_gfx942.json is left out")
    assert reason in warning
    assert (patched(output), written.errors) == (["lfsr113"], [])
    assert snapshot(output / "config").keys() == {
        "lfsr113_config.hpp",
        "xorwow_config.hpp.previous",
    }
    assert any("xorwow_config.hpp.previous" in note for note in written.notes)
    summary = (output / "summary.md").read_text()
    assert ("| xorwow |" in summary, "xorwow_gfx942.json is left out" in summary) == (False, True)


def test_a_runs_own_kept_value_is_not_written_over_a_newer_one(finish, tree, output):
    header = config_folder(tree) / "xorwow_config.hpp"
    written = finish("xorwow", lambda: save(header, NEWER), chosen=CURRENT)
    assert "only kept 64 x 1024, and the header now has 64 x 77" in written.errors[0]
    assert (written.headers, written.patch, written.is_stored) == ([], None, True)


def test_a_source_that_is_edited_during_a_run_keeps_the_value_out_of_the_patch(finish, tree):
    written = finish("xorwow", lambda: save(rng_folder(tree) / "xorwow.hpp", "// edited"))
    assert ["xorwow.hpp has changed since" in sentence for sentence in written.errors] == [True]
    assert (written.headers, written.patch, written.is_stored) == ([], None, True)


def test_a_header_that_is_edited_during_a_run_is_named(finish, tree, output):
    written = finish("xorwow", lambda: save(config_folder(tree) / "xorwow_config.hpp", NEWER))
    warning = "compared with 64 x 1024, but the header now has"
    assert [warning in sentence for sentence in written.warnings] == [True]
    assert patched(output) == ["xorwow"]


def timed(config, uniform_ms, normal_ms):
    times = {"float-uniform": uniform_ms, "float-normal": normal_ms}
    cases = {case: {"ms": ms, "bytes": 2**27} for case, ms in times.items()}
    return {**config, "status": "ok", "score": 1, "cases": cases}


@pytest.mark.parametrize(("is_edited", "expected"), [(False, (128, 256)), (True, (64, 77))])
def test_session_finish_holds_the_limit_against_the_header_as_it_is_then(
    finish, tree, output, is_edited, expected
):
    """The run's gain is too small to be proven again from its stored times, but it is trusted."""
    chosen, edited = {"threads": 128, "blocks": 256}, {"threads": 64, "blocks": 77}
    configs = [timed(CURRENT, 1, 1), timed(chosen, 0.995, 0.995), timed(edited, 1.2, 0.9)]
    header = config_folder(tree) / "xorwow_config.hpp"
    written = finish("xorwow", lambda: is_edited and save(header, NEWER), configs=configs)
    assert (values(output / "config"), written.errors) == (expected, [])
    assert ("the run chose 128 × 256" in (output / "summary.md").read_text()) == is_edited


def test_a_header_that_is_merged_into_stays_and_is_named(finish, output):
    finish("xorwow")
    written = finish("xorwow", existing=output / "config", chosen=None, configs=[])
    assert (values(output / "config"), patched(output)) == ((128, 256), [])
    assert written.warnings[0].endswith("other architectures' values: xorwow_config.hpp.")


@pytest.mark.parametrize(
    "earlier", ["{ damaged", make_result(kernels="bundled")], ids=["damaged", "other kernels"]
)
def test_a_damaged_or_unrelated_result_is_renamed_instead_of_overwritten(finish, output, earlier):
    before = save(output / "results/xorwow_gfx942.json", earlier).read_bytes()
    assert "kept as xorwow_gfx942.json.previous" in finish("xorwow").notes[0]
    assert (output / "results/xorwow_gfx942.json.previous").read_bytes() == before


def tried(*blocks, size=2**27):
    cases = {"float-normal": {"ms": 0.061, "bytes": size}}
    return [
        {"threads": 128, "blocks": count, "status": "ok", "score": 0.5, "cases": cases}
        for count in blocks
    ]


@pytest.mark.parametrize(
    ("configs", "is_kept"),
    [(tried(256), True), (tried(256, 512, size=64), True), (tried(256, 512, 1024), False)],
    ids=["fewer configs", "another size", "all of it and more"],
)
def test_a_narrow_run_loses_no_measurement(finish, output, configs, is_kept):
    finish("xorwow", configs=tried(256, 512))
    before = snapshot(output / "results")["xorwow_gfx942.json"]
    written = finish("xorwow", configs=configs)
    after = snapshot(output / "results")
    assert after["xorwow_gfx942.json"] != before
    assert after.get("xorwow_gfx942.json.previous") == (before if is_kept else None)
    assert (
        any("kept as xorwow_gfx942.json.previous." in sentence for sentence in written.notes)
        == is_kept
    )


def test_a_second_narrow_run_does_not_replace_what_the_first_set_aside(finish, output):
    stored = []
    for configs in (tried(256, 512, 1024), tried(256, 512), tried(256)):
        written = finish("xorwow", configs=configs)
        stored.append((output / "results/xorwow_gfx942.json").read_bytes())
    assert sorted(snapshot(output / "results").values()) == sorted(stored)
    assert "kept as xorwow_gfx942.json.previous.2." in written.notes[0]


def test_a_run_that_cannot_write_its_patch_leaves_no_older_one(finish, tree, output):
    finish("xorwow")
    written = finish("xorwow", lambda: tree.rename(tree.with_name("moved")))
    assert "Cannot finish writing" in written.errors[0]
    assert [name for name in snapshot(output) if "previous" not in name] == [
        "results/xorwow_gfx942.json"
    ]


def test_the_reports_hold_each_caveat_once(finish, output):
    written = finish("xorwow", chosen={"threads": 64, "blocks": 8, "UNROLL": 4})
    assert written.notes == []
    for report in ("summary.md", "report.html"):
        text = (output / report).read_text()
        for words in ("no source file calls get_unroll", "rocRAND uses tuned values only"):
            assert (text.count(words), sum(words in sentence for sentence in written.caveats)) == (
                1,
                1,
            )
