"""The options, ini keys, item ids, commands and import path of version 0.1.0 still work."""

import re
from pathlib import Path

import pytest

from pytest_rocrand_tune.commands.main import main

# Each option has a value that was valid in 0.1.0, or None if it is a switch.
OPTIONS = {
    "--arch": "cpu",
    "--tune-compiler": "g++",
    "--tune-output": "out",
    "--tune-existing": ".",
    "--tune-threads": "64,256",
    "--tune-blocks": "512,4cu",
    "--tune-param": "VECTORS_PER_THREAD=1,2",
    "--tune-space": "upstream",
    "--tune-ignore-limits": None,
    "--tune-size": "128MiB",
    "--tune-effort": "full",
    "--tune-strategy": "genetic_algorithm",
    "--tune-max-fevals": "20",
    "--tune-seed": "7",
    "--exclude-default-config": None,
    "--tune-device": "0",
    "--tune-timeout": "30",
    "--tune-fresh": None,
    "--tune-max-regression": "2.5",
    "--min-gpu-temp": "40",
    "--max-gpu-temp": "80",
    "--max-warming-secs": "10",
    "--max-cooling-secs": "10",
}
# These options conflict or need a tree, so the error for a bad value shows that each is read.
REFUSED = {
    "--rocrand-src": ("nowhere", "nowhere is not a folder"),
    "--tune-kernels": ("nowhere", "nowhere is not a copy of the kernels"),
    "--tune-replay": ("nowhere", "nowhere does not exist"),
    "--tune-in-place": (None, "cannot change rocRAND's headers"),
}
COMMANDS = {
    "doctor": "--rocrand-src --tune-compiler",
    "setup": "--rocrand-only",
    "run": "--algo-regex --list --size --max-fevals --strategy --output-dir "
    "--exclude-default-config --simulation-mode --arch-name --seed",
    "generate": "-i --input -o --output -e --existing -t --target-arch --rocrand-src --compiler",
    "report": "-b --baseline -o --output",
    "compare": "--arch --algo --strategy --max-fevals --repeats --seed -o --output",
}
ITEM_IDS = (Path(__file__).parent / "item_ids.txt").read_text().splitlines()


def assert_items_are_collected(done):
    assert done.status == 0
    assert [line for line in done.pytest.outlines if "::" in line] == ITEM_IDS


@pytest.fixture(params=["command line", "ini file"])
def run_with(request, run, pytester):
    """Return a function that runs pytest with options on the command line or in an ini file."""

    def run_with(options, *words):
        if request.param == "command line":
            return run(
                *(f"{flag}={value}" if value else flag for flag, value in options.items()), *words
            )
        lines = [
            f"{flag[2:].replace('-', '_')} = {value or 'true'}" for flag, value in options.items()
        ]
        pytester.makeini("\n".join(["[pytest]", *lines]))
        return run("--strict-config", *words)

    return run_with


@pytest.mark.parametrize("mode", ["--tune", "--validate-only", "--compile-only"])
def test_the_options_are_taken_and_the_items_keep_their_ids(run_with, mode):
    assert_items_are_collected(run_with({mode: None, **OPTIONS}, "--collect-only", "-q"))


@pytest.mark.parametrize("flag", REFUSED)
def test_the_other_options_are_read(run_with, flag):
    value, phrase = REFUSED[flag]
    run_with({"--tune": None, "--arch": "cpu", flag: value}).assert_refused(phrase)


@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_keeps_its_flags(name, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([name, "--help"])
    listed = re.findall(r"(?:^  |, )(--?[a-z][\w-]*)", capsys.readouterr().out, re.MULTILINE)
    assert set(COMMANDS[name].split()) <= set(listed)


def test_known_issues_can_be_named_in_a_warning_filter(run):
    category = "pytest_rocrand_tune.pytest_layer.items.KnownFinding"
    assert_items_are_collected(run("--tune", f"-Werror::{category}", "--collect-only", "-q"))
