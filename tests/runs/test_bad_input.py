"""Bad input gives an error that names the cause, with no traceback and no header written."""

import pytest

from pytest_rocrand_tune.model.arch import parse_arch
from pytest_rocrand_tune.model.errors import TuneError
from pytest_rocrand_tune.options import values


@pytest.mark.parametrize(
    ("options", "phrase"),
    [
        (["--arch=gfx803"], "pytest --compile-only --arch gfx803"),
        (["--arch=gfx942; rm -r"], "is not an architecture"),
        (["--rocrand-src=."], "is not a rocRAND tree"),
        (["--tune-compiler=no-such-compiler"], "is not an executable"),
        (["--tune-compiler=false"], "is not a working compiler"),
        (["--tune-size=0"], "--tune-size: the size must be"),
        (["--tune-threads=0"], "--tune-threads: it must be from 1"),
        (["--tune-output=/proc/none"], "cannot write to the output folder"),
        (["--validate-only"], "--tune and --validate-only are modes"),
        (["--tune-effort=quik"], "Did you mean quick?"),
        (["--tune-strategy=dual_anealing"], "Did you mean dual_annealing?"),
        (["--tune-param=X=1;int"], "is not a whole number"),
        (["--tune-weight=float=-1"], "--tune-weight: it must be a finite number"),
        (["--tune-allow-change=xorwoww"], "Did you mean xorwow?"),
        (["--tune-device=77"], "names no such device"),
        (["--min-gpu-temp=70", "--max-gpu-temp=60"], "is above"),
        (["--arch=gfx942,gfx950"], "--arch takes a list only with --compile-only"),
        (["--arch=gfx11-generic"], "gfx11-generic is a compiler target and not a device"),
        (["--tune-in-place"], "rocRAND"),
        (["-k", "mtgp32", "--tune-threads=512"], "threads must be at most 256"),
    ],
)
def test_a_bad_option_is_refused(run, options, phrase):
    run("--tune", *options).assert_refused(phrase)


def test_a_missing_compiler_is_reported(run, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    run("--tune", "--arch=cpu").assert_refused("no C++ compiler found", "Install g++")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("pytest.ini", "[pytest]\ntune = true\ntune_threads = 512,\n  1024\n"),
        ("tox.ini", "[pytest]\r\ntune = yes\r\ntune_threads = 512 1024\r\n"),
        ("pyproject.toml", "[tool.pytest.ini_options]\ntune = true\ntune_threads = [512, 1024]\n"),
        ("pyproject.toml", "[tool.pytest]\ntune = true\ntune_threads = [512, 1024]\ntune_seed = 3"),
    ],
)
def test_options_come_from_ini_files(run, workplace, name, text):
    (workplace / name).write_text(text)
    run("-m", "mtgp32").assert_refused("threads 512,1024", "search space of mtgp32 is empty")


@pytest.mark.parametrize("text", ["tune = true\nTune_Size = 1MiB", "tune = true\ncompare-to = x"])
def test_an_ini_key_with_the_wrong_case_or_dashes_is_refused(run, pytester, text):
    pytester.makeini(f"[pytest]\n{text}\n")
    key = text.splitlines()[-1].split()[0]
    run().assert_refused(f"{key} in ", f"must be written {key.lower().replace('-', '_')}.")


def test_the_command_line_overrides_the_ini_file(run, pytester):
    pytester.makeini("[pytest]\ntune = true\ntune_threads = none\n")
    run().assert_refused("tune_threads in")
    done = run("--compile-only", "--tune-threads=512", "-m", "mtgp32")
    done.assert_refused("rocrand-tune: compiling for", "search space of mtgp32 is empty")


@pytest.mark.parametrize(
    ("text", "size"),
    [
        ("128MiB", 2**27),
        ("128 mib", 2**27),
        ("1.5G", 3 * 2**29),
        ("2MB", 2_000_000),
        ("4096", 4096),
    ],
)
def test_a_size_may_have_a_binary_or_decimal_unit(text, size):
    assert values.size(text) == size


def test_blocks_may_count_compute_units():
    assert [blocks.on(10) for blocks in values.blocks("512, 4 CU,512")] == [40, 512]


@pytest.mark.parametrize(
    "text", ["threads=1", "A B=1", "A", "A=", "A=-1", "A=1.5", "A=\u0661", "_A=1"]
)
def test_a_malformed_parameter_is_refused(text):
    with pytest.raises(TuneError):
        values.parameter(text)


def test_an_architecture_is_lower_cased_and_loses_its_feature_flags():
    assert parse_arch("GFX90A:sramecc+:xnack-") == "gfx90a"


def test_a_mode_is_found_though_its_value_has_a_space(run):
    run("--compare-to=no such base").assert_refused("the base no such base cannot be used")
