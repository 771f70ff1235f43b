"""Tests that a tuned config takes effect in rocRAND's own generators, on a real GPU."""

import json

import pytest
from support.later_tree import later_tree, register_incompletely
from support.runs import start

from pytest_rocrand_tune.platforms.discovery import survey

pytestmark = [pytest.mark.gpu, pytest.mark.rocrand]

# The only config is sure to win. No tree has it, and it has more threads than any default.
ONE_CONFIG = ("--tune-threads=384", "--tune-blocks=100", "--exclude-default-config")


def test_the_patch_is_verified_and_an_empty_kernel_fails_the_check(rocrand_src, workplace):
    """The three runs are in one test so that they can build side by side."""
    later, broken = (later_tree(rocrand_src, workplace / name) for name in ("later", "broken"))
    register_incompletely(broken)
    runs = {
        "stock": (rocrand_src, "xorwow or threefry2_32_20"),
        "later": (later, "mrg31k3p"),
        "broken": (broken, "philox4_32_10"),
    }
    options = ("--tune", *ONE_CONFIG, "--tune-effort=quick", "--tune-size=16MiB")
    started = {
        name: start(
            workplace, *options, f"--rocrand-src={tree}", f"--tune-output={name}-out", "-m", marks
        )
        for name, (tree, marks) in runs.items()
    }
    for name, process in started.items():
        print(f"{name}:", process.communicate(timeout=600)[0])

    results = (json.loads(path.read_text()) for path in workplace.glob("*-out/results/*.json"))
    effects = {result["generator"]: result.get("effect", {}) for result in results}
    print(effects)
    # On an AMD GPU the search already runs the empty kernel, so the patch check is never reached.
    is_amd = survey().devices[0].platform == "amd"
    assert {name: effect.get("verdict") for name, effect in effects.items()} == {
        "xorwow": "seen",
        "threefry2_32_20": "cannot",
        "mrg31k3p": "seen",
        "philox4_32_10": None if is_amd else "failed",
    }
    assert "launches 384 x 100" in effects["xorwow"]["reason"]
    assert is_amd or "its output is unwritten" in effects["philox4_32_10"]["reason"]
    assert {name: process.returncode for name, process in started.items()} == {
        "stock": 0,
        "later": 0,
        "broken": 1,
    }
    assert sorted(path.name for path in workplace.glob("*-out/config/*.hpp")) == [
        "mrg31k3p_config.hpp",
        "threefry2_32_20_config.hpp",
        "xorwow_config.hpp",
    ]
