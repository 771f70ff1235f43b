"""Tests writing, reading and finding results files, and the errors for bad ones."""

import gzip
import json
import math
import os
import runpy
from importlib.resources import files

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.results_samples import damaged, make_cache, make_result, save, seeded

from pytest_rocrand_tune.model.errors import TuneError
from pytest_rocrand_tune.results.store import (
    load_results,
    read_result,
    result_path,
    scan_results,
    write_result,
)
from pytest_rocrand_tune.rocrand.generators import GENERATORS

RESULT = make_result(decision="Schneller ± 2 %", unheard_of={"kept": True})
TEXT = json.dumps(RESULT, indent=1, ensure_ascii=False)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=5), inner, max_size=2)
    ),
    max_leaves=4,
)


def packaged_schema():
    return json.loads((files("pytest_rocrand_tune.results") / "schema.json").read_text())


def test_the_packaged_schema_is_current(pytestconfig):
    tool = runpy.run_path(str(pytestconfig.rootpath / "tools/make_schema.py"))
    assert packaged_schema() == tool["schema"](), "run tools/make_schema.py"


def test_the_schema_describes_every_key():
    schema = packaged_schema()
    undescribed = [
        f"{name}.{key}"
        for name, definition in {"Result": schema, **schema["$defs"]}.items()
        for key, value in definition["properties"].items()
        if not value.get("description")
    ]
    assert undescribed == []


def test_another_reader_can_use_the_schema():
    jsonschema.validate(RESULT, packaged_schema())
    with pytest.raises(jsonschema.ValidationError, match="'blocks' is a required"):
        jsonschema.validate({**RESULT, "default": {"threads": 64}}, packaged_schema())


@seeded
@given(st.text(), st.floats(1e-9, 1e9), st.integers(1, 2**32 - 1))
def test_what_is_written_is_read_back(tmp_path, words, score, blocks):
    result = make_result(blocks=blocks, decision=words, warnings=[words])
    result["configs"][0]["score"] = score
    path = result_path(tmp_path, result)
    write_result(path, result)
    assert (path.name, read_result(path, GENERATORS)) == ("xorwow_gfx942.json", result)


def test_a_failed_write_leaves_the_earlier_file_whole(tmp_path, monkeypatch):
    path = tmp_path / "xorwow_gfx942.json"
    write_result(path, RESULT)
    with pytest.raises(TuneError, match="cannot be written"):
        write_result(path, make_result(seconds={"build": math.nan}))

    def full(descriptor):
        raise OSError("No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(TuneError, match="No space left"):
        write_result(path, make_result(threads=64))
    assert (read_result(path, GENERATORS), list(tmp_path.iterdir())) == (RESULT, [path])


@pytest.mark.parametrize("keys", [{"generator": "../xorwow"}, {"arch": "../../gfx942"}])
def test_a_name_cannot_lead_out_of_the_folder(tmp_path, keys):
    with pytest.raises(TuneError, match="is not a"):
        result_path(tmp_path, make_result(**keys))


@pytest.mark.parametrize(
    "content",
    [
        *(TEXT.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-be")),
        TEXT.replace("\n", "\r\n") + "\r\n",
        json.dumps(RESULT, sort_keys=True, separators=(",", ":")),
        TEXT.replace("128", "128.0").replace("256", "2.56e2"),
        TEXT.replace("gfx942", "GFX942:sramecc+:xnack-").replace("xorwow", "XORWOW"),
    ],
    ids=lambda content: ascii(content[:8]),
)
def test_a_file_as_other_tools_save_it_reads_the_same(tmp_path, content):
    result = read_result(save(tmp_path / "a.json", content), GENERATORS)
    assert result == RESULT
    assert type(result["chosen"]["threads"]) is int


def test_a_failed_config_needs_only_a_reason(tmp_path):
    entry = {"threads": 1, "blocks": 1, "status": "crash", "reason": "SIGSEGV"}
    path = save(tmp_path / "a.json", make_result(chosen=None, configs=[{**entry, "score": None}]))
    assert read_result(path, GENERATORS)["configs"] == [{**entry, "cases": {}}]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"format": 1', '"format": 2', ": format: format 2 is newer .* Upgrade"),
        ('"format": 1', '"format": true', ": format: Expected `int`, got `bool`"),
        ('"xorwow"', '"xorwoww"', ": generator: .* Did you mean xorwow"),
        ('"gfx942"', '"gfx942\\u001b"', r": arch: 'gfx942\\x1b' is not an architecture"),
        ('"kernels": "rocrand",', "", ": Object missing required field `kernels`"),
        ('"kernels"', '"arch": "cpu", "kernels"', ": arch: the key appears twice"),
        ('"status"', '"blocks": 1, "status"', r": configs\[0\].blocks: the key appears twice"),
        ('"threads": 128', '"threads": "128"', ": chosen.*Expected `int`, got `str`"),
        ('"threads": 128', '"threads": 0', ": chosen: threads is 0, not a whole number from 1"),
        ('"threads": 128,', "", ": chosen: threads is missing"),
        ('"threads": 128', '"threads": 1' + "0" * 5000, ": a number has too many digits"),
        ('"threads": 128', '"a b": 1, "threads": 128', ": chosen: 'a b' cannot name"),
        ('"threads": 128', '"a": 1, "A": 1, "threads": 128', ": chosen: .* letter case"),
        ('"status"', '"note": "x", "status"', r": configs\[0\]: note is 'x', not a whole"),
        ('"score": 0.488,', "", r": configs\[0\]: .* needs a score"),
        ('"ok"', '"crash"', r": configs\[0\]: .* a reason and no score"),
        ('"ok",\n   "score": 0.488', '"crash", "reason": ""', ": chosen: .* status is crash"),
        ("0.061", "NaN", r": configs\[0\].cases.float-normal.ms: not a finite number"),
        ("0.061", "-1", r": configs\[0\].cases.*ms: Expected `float` > 0"),
        ("0.061,", "0.061", ":19: not valid JSON"),
        ("true", "[" * 40 + "]" * 40, ": unheard_of: values nest deeper than the limit of 32"),
        ("true", "[" * 100_000, "nest deeper than the limit of 32"),
        ('"configs": [', '"configs": [' + "0," * 100_000, "limit of 100000 configs"),
        (TEXT, "", "the file is empty"),
        (TEXT, "[]", "not a results file"),
    ],
    ids=lambda value: value[:24],
)
def test_a_bad_file_is_refused_by_file_and_key(tmp_path, old, new, message):
    with pytest.raises(TuneError, match=rf"a\.json.*{message}"):
        read_result(save(tmp_path / "a.json", TEXT.replace(old, new, 1)), GENERATORS)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (TEXT.encode("cp1252"), r" cannot be decoded: byte \d+ is not valid UTF-8. Save"),
        (TEXT.encode("utf-16")[:-1], " cannot be decoded: .* not valid UTF-16"),
        (TEXT + "\0\0", r":\d+: not valid JSON"),
        (TEXT + "\x1a", r":\d+: not valid JSON"),
    ],
    ids=["Windows-1252", "cut UTF-16", "NUL", "Ctrl-Z"],
)
def test_bytes_that_are_not_json_are_not_guessed_at(tmp_path, content, message):
    with pytest.raises(TuneError, match=rf"a\.json{message}"):
        read_result(save(tmp_path / "a.json", content), GENERATORS)


def test_a_huge_file_and_a_pipe_are_refused_at_once(tmp_path):
    os.truncate(save(tmp_path / "huge.json", ""), 2**33)
    os.mkfifo(tmp_path / "pipe.json")
    huge, pipe = scan_results(tmp_path, GENERATORS).errors.values()
    assert "larger than the limit of 32 MiB" in huge
    assert "not a regular file" in pipe


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (TEXT.encode(), "cannot be unpacked: Not a gzipped file"),
        (gzip.compress(TEXT.encode())[:-20], "cannot be unpacked"),
        (gzip.compress(b" " * 2**20) * 4096, "unpacks to more than the limit of 32 MiB"),
    ],
    ids=["plain", "cut", "4 GiB"],
)
def test_a_bad_archive_is_refused(tmp_path, content, message):
    with pytest.raises(TuneError, match=rf"a\.json\.gz {message}"):
        read_result(save(tmp_path / "a.json.gz", content), GENERATORS)


def test_results_are_found_by_file_folder_or_glob(tmp_path):
    output = tmp_path / "out[1]"
    ours = save(output / "results" / "xorwow_gfx942.json", RESULT)
    theirs = save(tmp_path / "mi210" / "mtgp32_gfx90a_cache.json", make_cache({(64, 64): 1.0}))
    for skipped in ("results/partial/a.json", ".cache/a.json", "results/._a.json", "a.txt"):
        save(output / skipped, "torn")
    save(output / "benchmarks.json", {"machine_info": {}, "benchmarks": []})
    for source, expected in [
        (ours, [ours]),
        (output, [ours]),
        (output / "results", [ours]),
        (tmp_path, [theirs, ours]),
        (f"{tmp_path}/*/*_cache.json", [theirs]),
        (f"{tmp_path}/**/*", [theirs, ours]),
    ]:
        assert [path for path, _ in load_results(source, GENERATORS)] == expected
    for source in (output / "benchmarks.json", tmp_path / "typo", f"{tmp_path}/*.json"):
        with pytest.raises(TuneError, match="no results file or Kernel Tuner cache"):
            load_results(source, GENERATORS)


def assert_valid_or_refused(path):
    """Assert that a file gives an error that names it, or a result that survives rewriting."""
    scan = scan_results(path, GENERATORS)
    names_the_file = [error.startswith(str(path)) for error in scan.errors.values()]
    assert names_the_file == ([] if scan.loaded else [True])
    for _, result in scan.loaded:
        write_result(path, result)
        assert read_result(path, GENERATORS) == result


CACHE = make_cache({(64, 64): 0.5, (128, 64): "RuntimeFailedConfig", (256, 64): 0.4})
WORDS = ["{", "}", "[", "]", '"', ",", "null", "-", "1e999", "NaN", "\\", "\\ud800"]


@seeded
@given(damaged(TEXT, WORDS) | damaged(CACHE, WORDS))
def test_damaged_bytes_give_a_valid_result_or_a_clear_error(tmp_path, content):
    assert_valid_or_refused(save(tmp_path / "xorwow_gfx942_cache.json", content))


@seeded
@given(st.sampled_from([TEXT, CACHE]), st.randoms(use_true_random=True), VALUES)
def test_any_value_under_any_key_gives_a_valid_result_or_a_clear_error(tmp_path, text, rng, value):
    parent = data = json.loads(text)
    while True:
        key = rng.choice(list(parent) if isinstance(parent, dict) else range(len(parent)))
        if not isinstance(parent[key], dict | list) or rng.random() < 0.3:
            break
        parent = parent[key]
    parent[key] = value
    assert_valid_or_refused(save(tmp_path / "xorwow_gfx942_cache.json", data))
