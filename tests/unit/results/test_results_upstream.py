"""Tests importing the Kernel Tuner caches of rocRAND's own tuner."""

import json
import math

import pytest
from support.results_samples import make_cache, save

from pytest_rocrand_tune.model.errors import TuneError
from pytest_rocrand_tune.results.store import load_results
from pytest_rocrand_tune.rocrand.generators import GENERATORS
from pytest_rocrand_tune.tuning.stored_cards import with_recommendation

TIMES = {(64, 512): 0.5, (128, 512): 0.4, (256, 512): 0.45, (512, 512): 0.25}


def imported(folder, content, name="xorwow_gfx942_cache.json"):
    [(_, result)] = load_results(save(folder / name, content), GENERATORS)
    return with_recommendation(result, None)


def test_the_fastest_config_is_chosen_and_not_validated(tmp_path):
    result = imported(tmp_path, make_cache(TIMES, device_name="MI300X"))
    assert result["chosen"] == {"threads": 512, "blocks": 512}
    assert (result["kernels"], result["validated"]) == ("rocrand", False)
    assert result["configs"][3] == {**result["chosen"], "status": "ok", "score": 2.0, "cases": {}}
    assert result["device"]["name"] == "MI300X"


@pytest.mark.parametrize(
    ("failure", "status"),
    [
        ("CompilationFailedConfig", "compile_error"),
        ("RuntimeFailedConfig", "launch_error"),
        ("InvalidConfig", "outside_limits"),
        ({"__error__": "CompilationFailedConfig"}, "compile_error"),
        ({"__error__": "RuntimeFailedConfig", "time": 0.001}, "launch_error"),
        *((time, "invalid_time") for time in (1e20, 0, -1, math.nan, math.inf, None, True, {})),
    ],
)
def test_a_failure_never_wins(tmp_path, failure, status):
    result = imported(tmp_path, make_cache({(64, 512): failure}))
    [entry] = result["configs"]
    assert (result["chosen"], entry["status"], "score" in entry) == (None, status, False)
    assert "the upstream tuner recorded" in entry["reason"]


@pytest.mark.parametrize(
    ("generator", "config"),
    [("lfsr113", (512, 660)), ("mtgp32", (512, 512)), ("xorwow", (2048, 512))],
)
def test_a_config_outside_the_limits_never_wins(tmp_path, generator, config):
    result = imported(tmp_path, make_cache({config: 0.1, (256, 512): 0.5}, generator))
    assert result["chosen"] == {"threads": 256, "blocks": 512}
    assert result["configs"][0]["status"] == "outside_limits"
    assert "outside the generator's limits" in result["warnings"][0]


def test_a_cache_cut_at_any_byte_gives_its_complete_entries(tmp_path):
    text = make_cache(TIMES, "mrg31k3p", finished=False)
    for length in range(text.index('"cache": {') + 10, len(text) + 1):
        result = imported(tmp_path, text[:length], "mrg31k3p_gfx90a_cache (1).json")
        assert len(result["configs"]) == text[:length].count("51.5}")
        assert (result["generator"], result["arch"]) == ("mrg31k3p", "gfx90a")
        assert "interrupted" in result["warnings"][0]


def test_a_quoted_time_is_a_time(tmp_path):
    assert imported(tmp_path, make_cache({**TIMES, (32, 512): "0.125"}))["chosen"]["threads"] == 32


def test_the_content_outranks_the_file_name_with_a_warning(tmp_path):
    result = imported(tmp_path, make_cache(TIMES, arch="gfx90a"))
    assert result["arch"] == "gfx90a"
    assert result["warnings"] == ["The file is named for gfx942, but holds times for gfx90a."]


def test_a_further_parameter_is_kept(tmp_path):
    names = ["block_size_x", "grid_size", "ipt"]
    cache = make_cache({(64, 512): {"time": 0.5, "ipt": 4}}, tune_params_keys=names)
    assert imported(tmp_path, cache)["chosen"] == {"threads": 64, "blocks": 512, "ipt": 4}


def test_a_tie_does_not_depend_on_the_order_of_entries(tmp_path):
    tied = [((256, 512), 0.5), ((128, 512), 0.5)]
    for times in (tied, tied[::-1]):
        assert imported(tmp_path, make_cache(dict(times)))["chosen"]["threads"] == 128


def test_a_reformatted_cache_reads_the_same(tmp_path):
    clean = make_cache(TIMES)
    again = json.dumps(json.loads(clean), indent=4).replace("\n", "\r\n").encode("utf-16")
    assert imported(tmp_path, again) == imported(tmp_path, clean)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (make_cache(TIMES, finished=False), ": .*Name the file <generator>_<arch>_cache.json"),
        (make_cache(TIMES, "sobol32"), ": algo_name: 'sobol32' is not a generator"),
        (make_cache(TIMES, arch="gfx942; rm"), ": arch_name: .* is not an architecture"),
        (make_cache({("64); evil(", 1): 0.5}), ": cache.*threads is '64.*not a whole number"),
        (
            make_cache(TIMES).replace('"grid_size": 512', '"grid": 1'),
            ": cache.64,512: grid_size is missing",
        ),
        (make_cache(TIMES).replace('0.4, "times": [0.4]', "0."), ":14: not valid JSON"),
        (make_cache(TIMES)[:60], ":4: not valid JSON"),
    ],
    ids=lambda value: value[-24:],
)
def test_a_bad_cache_is_refused_by_file_and_key(tmp_path, content, message):
    with pytest.raises(TuneError, match=rf"renamed\.json{message}"):
        imported(tmp_path, content, "renamed.json")
