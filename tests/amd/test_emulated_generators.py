"""Tests real generators' AMD device code, emulated on the CPU under the real driver and checks."""

from dataclasses import replace

import pytest
from support.generator_runs import finish, real_run
from support.runs import copy_tree, plant

from pytest_rocrand_tune.model.config import Config
from pytest_rocrand_tune.model.workload import Case
from pytest_rocrand_tune.options.settings import Settings
from pytest_rocrand_tune.rocrand.generators import GENERATORS
from pytest_rocrand_tune.subjects.bundled import Bundled
from pytest_rocrand_tune.subjects.rocrand.subject import Rocrand
from pytest_rocrand_tune.tuning.patch_check import check_patch

pytestmark = [pytest.mark.amd, pytest.mark.usefixtures("workplace")]

EMULATED = Settings(mode="validate_only", arch="gfx942", emulate=True)
NORMAL = Case("float", "normal")
STORE = "        vec_data[index] ="


def passed_checks(subject, name):
    """Validate a generator's normal floats, and return the names of the checks that passed.

    To save time, the build has only that case and the generator's own words.
    """
    with real_run(subject, name) as run:
        generator = run.generator
        config = subject.default(generator)
        suites = ("answers_and_sample",)
        if subject.name == "bundled" or run.plan.uses_few_blocks(generator):
            config = replace(config, blocks=1)
            suites = ("battery",)
        candidate = run.candidates.tunable([config], [NORMAL, generator.native_case])[config]
        report = replace(run, cases=[NORMAL]).check(replace(candidate, suites=suites))
    assert report.failures == {}
    return {check["name"] for check in report.checks[NORMAL] if check["verdict"] == "pass"}


@pytest.mark.rocrand
@pytest.mark.parametrize("name", GENERATORS)
def test_a_case_of_each_of_rocrands_generators_is_valid(name, rocrand_src):
    passed = passed_checks(Rocrand(rocrand_src, EMULATED), name)
    assert {"written", "range"} <= passed
    assert ("known_answer" in passed) == (name != "mt19937")


@pytest.mark.parametrize("name", GENERATORS)
def test_a_case_of_each_bundled_generator_is_valid(name):
    assert {"written", "range"} <= passed_checks(Bundled(EMULATED), name)


@pytest.mark.rocrand
def test_a_bug_in_device_code_fails_on_the_targets_that_compile_it(run, rocrand_src, workplace):
    tree = copy_tree(rocrand_src, workplace)
    macros = {"float": "__gfx1201__", "double": "__HIP_DEVICE_COMPILE__", "__half": "__gfx942__"}
    bugs = "".join(
        f"#if defined({macro})\nif (std::is_same_v<T, {kind}>) output[0] = T(2.0f);\n#endif\n"
        for kind, macro in macros.items()
    )
    assembly = (
        "#if defined(__HIP_DEVICE_COMPILE__)\n"
        'if constexpr (IsDynamic && sizeof(T) == 1) asm volatile("s_sleep 1");\n#endif\n'
    )
    plant(tree, "library/src/rng/xorwow.hpp", STORE, bugs + assembly + STORE)
    cases = " or ".join(f"xorwow-{kind}-uniform" for kind in ("float", "double", "half", "uint8"))
    small = ("--tune-threads=64", "--tune-blocks=4", "-k", cases)
    done = run(
        "--validate-only", "--arch=gfx1201", "--tune-emulate", f"--rocrand-src={tree}", *small
    )

    assert done.counts == (1, 3)
    assert "emulated as gfx1201: wrong output (" in done.text
    for kind in ("float", "double"):
        assert f"FAILED rocrand_tune::test_generator[xorwow-{kind}-uniform]" in done.text
    assert "the emulator cannot run the inline assembly `s_sleep 1`" in done.text
    assert "rocrand-tune: validating on gfx1201, emulated" in done.text
    assert "--tune-emulate" in next(line for line in done.text.splitlines() if "repeat:" in line)
    (stored,) = (workplace / "tune-output/results/partial").glob("*.json")
    assert "This run was emulated" in stored.read_text()


@pytest.mark.rocrand
def test_a_patch_for_gfx942_launches_its_config_and_gives_the_validated_bytes(rocrand_src):
    config = Config(128, 8)
    with real_run(Rocrand(rocrand_src, EMULATED), "lfsr113") as run:
        candidate = run.candidates.tunable([config], [NORMAL, run.generator.native_case])[config]
        assert replace(run, cases=[NORMAL]).check(candidate).failures == {}
        patch_check = run.candidates.patched(candidate)
        effect = finish(check_patch(run, patch_check))
        assert effect["verdict"] == "seen"
        assert f"it launches {config}" in effect["reason"]
        assert "stood in" not in effect["reason"]

        # The patched library takes its config from its header, whatever it is asked for.
        other = replace(patch_check.pairs[0].patched, config=Config(128, 16))
        failure = replace(run, cases=[NORMAL]).check(other).first_failure
        assert f"it launches {config}, not 128 x 16" in failure.reason


@pytest.mark.parametrize(
    ("options", "phrase"),
    [
        ("--tune --tune-emulate --arch=gfx942", "--tune needs real times"),
        ("--compile-only --tune-emulate --arch=gfx942", "--compile-only runs nothing"),
        ("--validate-only --tune-emulate", "needs the GPU to emulate"),
        ("--validate-only --tune-emulate --arch=sm_90", "sm_90 is not one"),
        ("--validate-only --arch=gfx1036", "there is no gfx1036 device"),
        ("--validate-only --tune-base-compiler=clang++", "works only with --compare-to"),
    ],
)
def test_options_that_do_not_go_together_are_refused(run, options, phrase):
    run(*options.split()).assert_refused(phrase)
