"""Imported times are checked for plausibility before they change a header. All are made up."""

import gzip
from pathlib import Path

import pytest
from support.generating import generate_fixture, values  # noqa: F401
from support.header_samples import make_tree
from support.results_samples import make_cache, make_result, save

CACHE = Path("in/xorwow_gfx942_cache.json")
CURRENT = (64, 1024)  # in the sample tree's header for gfx942


def samples(*times):
    return {"time": sum(times) / len(times), "times": list(times)}


def test_identical_times_give_no_value(generate):
    save(CACHE, make_cache({(threads, 512): 0.5 for threads in (64, 128, 256)}))
    status, _, err = generate("-i", "in", "-o", "out")
    assert (status, values("out")) == (1, ())
    assert "every config has one identical time, so nothing was measured" in err


@pytest.mark.parametrize(("size", "expected"), [(2**27, (512, 512)), (2**16, (64, 512))])
def test_a_time_beyond_any_memory_bandwidth_is_named_and_never_wins(generate, size, expected):
    save(CACHE, make_cache({(64, 512): 0.002, (512, 512): 0.1}, problem_size=size))
    status, out, _ = generate("-i", "in", "-o", "out")
    assert (status, values("out")) == (0, expected)
    named = "implausible time, such as 64 x 512: 0.002 ms implies 67,109 GB/s" in out
    assert named == (expected == (512, 512))


USUAL = {(t, b): 0.2 + t / b / 100 for t in (64, 128, 256) for b in (304, 608, 1216)}


@pytest.mark.parametrize(
    "empty",
    [[(512, 608)], [(32, 64)], [(1024, 4864)], [(1024, 304), (1024, 608), (1024, 1216)]],
    ids=["one", "a small launch", "a large launch", "a row"],
)
def test_a_time_far_ahead_of_all_others_is_named_and_never_wins(generate, empty):
    save(
        CACHE, make_cache(USUAL | {config: 0.005 + config[1] / 1e8 for config in empty})
    )  # 27,000 GB/s
    status, out, _ = generate("-i", "in", "-o", "out")
    assert (status, values("out")) == (0, (64, 1216))
    assert f"Rejected {len(empty)} config" in out
    assert "40 times as fast as the best of the other 9 configs" in out


@pytest.mark.parametrize(
    "times",
    [
        USUAL | {(512, 608): 0.07},
        {(64, 4): 8.0, (64, 8): 4.0, (64, 16): 2.0, (512, 608): 0.05},
        {(512, 608): 0.05, (256, 608): 0.06, (1024, 608): 2.0},
    ],
    ids=["three times as fast", "the others are too small", "one is very slow"],
)
def test_a_lead_that_can_be_real_wins(generate, times):
    save(CACHE, make_cache(times))
    status, out, _ = generate("-i", "in", "-o", "out")
    assert (status, values("out"), "Rejected" in out) == (0, (512, 608), False)


@pytest.mark.parametrize(
    ("objective", "named"),
    [("energy", "energy"), (["time", "energy"], "time and energy"), (["time"], None)],
)
def test_another_objective_is_named(generate, objective, named):
    times = {(64, 512): {"time": 2.0, "energy": 1}, (512, 512): {"time": 1.0, "energy": 7}}
    save(CACHE, make_cache(times, objective=objective))
    status, out, _ = generate("-i", "in", "-o", "out")
    assert (status, values("out")) == (0, (512, 512))
    assert f"was tuned for {named}." in out if named else "was tuned for" not in out


@pytest.mark.parametrize(
    ("rivals", "expected"),
    [
        ({(128, 512): samples(0.07, 0.12, 0.08, 0.125)}, CURRENT),
        ({(128, 512): samples(0.08, 0.081, 0.079, 0.08)}, (128, 512)),
        ({(128, 512): samples(0.02, 0.13), (256, 512): samples(0.09, 0.09)}, (256, 512)),
        ({(128, 512): 0.0999}, (128, 512)),
        ({(32, 512): 0.1}, CURRENT),
    ],
    ids=["noisy", "clear", "the second is clear", "no samples", "a tie"],
)
def test_only_a_clear_winner_replaces_the_headers_value(generate, rivals, expected):
    save(CACHE, make_cache({CURRENT: {"time": 0.1, "times": [0.099, 0.1, 0.1, 0.101]}, **rivals}))
    status, out, _ = generate("-i", "in", "-o", "out", "-e", make_tree(Path("rocrand")))
    assert (status, values("out")) == (0, expected)
    assert ("Keeping 64 x 1024" in out) == (expected == CURRENT)
    assert (Path("out/changes.patch").read_bytes() == b"") == (expected == CURRENT)


@pytest.mark.parametrize("count", [3, 4, 32])
@pytest.mark.parametrize("words", [(), ("-e", "rocrand")], ids=["no header", "a header"])
def test_one_stalled_sample_does_not_decide(generate, count, words):
    def steady(ms):
        return [ms * (1 + 0.002 * (index % 5 - 2)) for index in range(count)]

    times = {
        CURRENT: samples(*steady(0.1)),
        (128, 4096): samples(*steady(0.08)[:-1], 0.65),
        (512, 1024): samples(*steady(0.096)),
    }
    save(CACHE, make_cache(times))
    make_tree(Path("rocrand"))
    assert (generate("-i", "in", "-o", "out", *words)[0], values("out")) == (0, (128, 4096))


def test_the_default_stays_too_where_the_header_has_no_value(generate):
    times = {(256, 512): samples(0.1, 0.11, 0.1), (128, 512): samples(0.09, 0.11, 0.095)}
    save(Path("in/a.json"), make_cache(times, arch="gfx908"))
    _, out, _ = generate("-i", "in", "-o", "out", "-e", make_tree(Path("rocrand")))
    assert values("out", arch="gfx908") == (256, 512)
    assert "the gain of 128 x 512 is within noise" in out


def test_a_cache_without_the_headers_value_gets_a_warning(generate):
    save(CACHE, make_cache({(128, 512): 0.1}))
    status, out, _ = generate("-i", "in", "-o", "out", "-e", make_tree(Path("rocrand")))
    assert (status, values("out")) == (0, (128, 512))
    assert "warning: xorwow on gfx942: the result has no time for the header's 64 x 1024" in out


@pytest.mark.parametrize("source", ["in", "in/*", f"{CACHE}.gz"])
def test_a_compressed_cache_is_read(generate, source):
    cache = make_cache({(64, 512): 0.2, (128, 512): 0.1})
    save(Path(f"{CACHE}.gz"), gzip.compress(cache.encode()))
    assert (generate("-i", source, "-o", "out")[0], values("out")) == (0, (128, 512))


def test_every_skipped_file_is_named(generate):
    save(Path("in/old.json"), {"context": {}, "benchmarks": [{"real_time": 1.0}]})
    status, _, err = generate("-i", "in", "-o", "out")
    assert status == 1
    assert "in/old.json was skipped: it is Google Benchmark's output, as rocRAND's older" in err

    save(CACHE, make_cache({(128, 512): 0.1}))
    save(Path("in/times.json"), {"machine_info": {}, "benchmarks": []})
    save(Path("in/list.json"), [1, 2])
    save(Path("in/results/partial/xorwow_gfx942.json"), make_result(complete=False))
    status, out, _ = generate("-i", "in", "-o", "out")
    assert (status, values("out")) == (0, (128, 512))
    for line in (
        "in/old.json: it is Google Benchmark's output",
        "in/times.json: it is pytest-benchmark's output",
        "in/list.json: it is neither a results file nor a Kernel Tuner cache",
        "in/results/partial/xorwow_gfx942.json: results/partial holds",
    ):
        assert f"note: Skipped {line}" in out
