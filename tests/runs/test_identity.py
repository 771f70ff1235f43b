"""The cache, a resumed run and a stored result all notice any change of a build recipe."""

import shutil
import signal

import pytest
from support.own import EXAMPLE, ONE_CONFIG, declare, pcg32
from support.runs import SMALL, plant, start, wait_for

TUNE = ("--tune", *SMALL, "--arch=cpu", "--tune-blocks=8", "--exclude-default-config")
BREAKS = "#ifdef BROKEN\n#error it is broken\n#endif\n"


@pytest.fixture
def example(workplace):
    shutil.copytree(EXAMPLE, workplace, dirs_exist_ok=True)
    with (workplace / "pcg32.hip").open("a") as header:
        header.write(f"{BREAKS}struct Other : Pcg32 {{ using Pcg32::Pcg32; }};\n")
    declare(workplace, f"[{pcg32()}]")
    return workplace


@pytest.mark.parametrize("edited", ["cxx", "flags"])
def test_a_flag_that_a_compiler_script_adds_is_seen(run, example, edited):
    (example / "flags").write_text("-DWORKS")
    (example / "cxx").write_text(f'#!/bin/sh\nexec g++ -DWORKS $(cat "{example}/flags") "$@"\n')
    (example / "cxx").chmod(0o755)
    options = ("--compile-only", *ONE_CONFIG, "-k", "pcg32-uint8", "--tune-compiler=./cxx")
    options += ("--exclude-default-config",)
    assert run(*options).counts == (1, 0)
    plant(example, edited, "-DWORKS", "-DBROKEN")
    run(*options).assert_refused("it is broken")


def test_a_run_does_not_resume_past_a_new_limit(run, example):
    options = (*TUNE, "-m", "pcg32", "--tune-blocks=" + ",".join(map(str, range(1, 41))))
    with start(example, *options) as process:
        journals = example / "tune-output/.resume"
        wait_for(lambda: sum(path.read_text().count('"entry"') for path in journals.glob("*")) >= 5)
        process.send_signal(signal.SIGKILL)
    limit = "limits=[Limit('one block', most_blocks=1)]"
    declare(example, f"[{pcg32(default='Config(64, 1)', more=limit)}]")
    done = run(*options)
    assert "resumed" not in done.text
    assert list(done.entries("pcg32")) == [(64, 1)]


@pytest.mark.parametrize(
    "declaration",
    [
        pcg32(code="Engine('pcg32.hip', 'Other')"),
        pcg32(more="limits=[Limit('few blocks', most_blocks=8)]"),
    ],
    ids=["another type", "a limit"],
)
def test_a_result_is_stale_once_its_declaration_changes(run, command, example, declaration):
    declare(example, f"[{pcg32()}]")
    assert run(*TUNE, "-m", "pcg32").headers == ["pcg32_config.hpp"]
    assert "has changed" not in command("generate", "-o", "before").stdout

    declare(example, f"[{pcg32()}, {pcg32('second')}]")  # This does not affect pcg32.
    assert run(*TUNE, "-m", "second").headers == ["pcg32_config.hpp", "second_config.hpp"]

    declare(example, f"[{declaration}, {pcg32('second')}]")
    done = run(*TUNE, "-m", "second")
    assert done.headers == ["second_config.hpp"]
    assert "pcg32_cpu.json is left out" in done.text
    assert "its declaration" in done.text
    generated = command("generate", "-i", "tune-output/results/pcg32_cpu.json", "-o", "after")
    assert "changed" in generated.stdout
    assert str(example / "conftest.py") in generated.stdout


def test_generate_sees_an_edit_of_a_users_own_header(run, command, example):
    run(*TUNE, "-m", "pcg32")
    plant(example, "pcg32.hip", "#ifdef BROKEN", "#ifdef WORSE")
    assert str(example / "pcg32.hip") in command("generate", "-o", "after").stdout
