"""A variant that fails affects only its own config."""

import psutil
from support.header_samples import make_header
from support.hooked import SKIP, before_each_call
from support.results_samples import save
from support.runs import SMALL, changed_kernels, is_alive, small_current_config, start, wait_for

FAILURES = f"""
if (blocks == 1) abort();
if (blocks == 2) *(volatile int*)nullptr = 0;
if (blocks == 3) throw std::runtime_error("too many resources");
while (blocks == 5) sleep(1);
if (blocks == 6) {SKIP}
"""


def test_each_kind_of_failure_is_recorded_and_the_search_goes_on(run, workplace):
    kernels = before_each_call(workplace, FAILURES, "stdexcept")
    space = ("--tune-threads=8,16,64", "--tune-blocks=1,2,3,4,5,6", "--tune-timeout=5")
    done = run(
        "--tune",
        "--arch=cpu",
        "-m",
        "xorwow",
        *SMALL,
        *space,
        kernels,
        small_current_config(workplace),
    )

    assert (done.status, done.headers) == (0, ["xorwow_config.hpp"])
    expected = {
        (8, 4): ("compile_error", "my kernels/bundled/generator.hpp"),
        (16, 4): ("launch_error", "lacks the symbol tune_create"),
        (64, 1): ("crash", "signal 6"),
        (64, 2): ("crash", "signal"),
        (64, 3): ("launch_error", "too many resources"),
        (64, 5): ("timeout", "5 s"),
        (64, 6): ("invalid_output", "not written"),
    }
    entries = done.entries()
    for config, (status, phrase) in expected.items():
        assert entries[config]["status"] == status
        assert phrase in entries[config]["reason"]
    valid = {config for config, entry in entries.items() if entry["status"] == "ok"}
    assert valid == {(64, 4), (64, 32), (256, 512)}


def test_a_generator_that_fails_entirely_leaves_the_others_their_headers(run, workplace):
    kernels = changed_kernels(workplace, ("lfsr113.hpp", "#pragma once", "#error no lfsr today"))
    options = (
        "--tune",
        "--arch=cpu",
        "-m",
        "lfsr113 or xorwow",
        *SMALL,
        "--exclude-default-config",
    )
    done = run(*options, kernels)
    assert (done.status, done.counts, done.headers) == (1, (13, 13), ["xorwow_config.hpp"])
    assert done.result("lfsr113")["chosen"] is None
    assert "no lfsr today" in done.text
    assert "Traceback" not in done.text

    assert run(*options, kernels, "-x").counts == (0, 1)
    assert run(*options, kernels, "--lf").counts == (0, 13)


def test_a_current_config_that_cannot_launch_is_replaced_by_the_default(run, workplace):
    header = make_header("case target_arch::cpu: return 2048;", "case target_arch::cpu: return 4;")
    save(workplace / "old/xorwow_config.hpp", header)
    done = run("--tune", "--arch=cpu", "-m", "xorwow and uint16", *SMALL, "--tune-existing=old")
    assert done.status == 0
    assert "the current config, 2048 x 4, cannot run" in done.text
    assert done.result()["gain"]["baseline"] == {"threads": 256, "blocks": 512}


def test_a_hung_worker_does_not_outlive_a_killed_parent(workplace):
    kernels = before_each_call(workplace, 'fclose(fopen("hung", "w")); for (;;) sleep(1);')
    with start(workplace, "--validate-only", "--arch=cpu", "-m", "xorwow", kernels) as parent:
        wait_for((workplace / "hung").exists)
        workers = psutil.Process(parent.pid).children()  # A validation can have several.
        parent.kill()

    assert workers
    assert wait_for(lambda: not any(map(is_alive, workers)), 20)
