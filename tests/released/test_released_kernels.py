"""A copy of the released kernels still tunes, and the results still have the released keys."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from support.runs import SMALL, plant

COMMIT = "2df29a6"
STORED = json.loads((Path(__file__).parent / "results/xorwow_cpu.json").read_text())
PROJECT = Path(__file__).parents[2]


@pytest.fixture
def kernels(tmp_path):
    """Return the released kernels. Request this before `workplace`, which hides $CI."""
    command = ["git", "-C", PROJECT, "archive", COMMIT, "kernels"]
    archive = subprocess.run(command, capture_output=True)
    if archive.returncode:
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up(f"needs a clone with commit {COMMIT}: {archive.stderr.decode().strip()}")
    subprocess.run(["tar", "-x", "-C", tmp_path], input=archive.stdout, check=True)
    return tmp_path / "kernels"


def shape(value, path=""):
    """Return the path and the JSON type of every value. The items of a list share a path."""
    if isinstance(value, dict):
        return {leaf for key, member in value.items() for leaf in shape(member, f"{path}.{key}")}
    if isinstance(value, list):
        return {leaf for member in value for leaf in shape(member, f"{path}[]")}
    return {(path, "number" if type(value) in (int, float) else type(value).__name__)}


def test_an_edit_in_the_copy_takes_effect_and_the_documented_keys_are_written(kernels, run):
    skip = "if (count == 0) return;"
    plant(kernels, "bundled/generator.hpp", skip, f"if (blocks_ == 4) return; {skip}")
    (kernels / "driver/driver.hip").write_text("#error only bundled/ is read")
    done = run("--tune", "--arch=cpu", "-m", "xorwow", *SMALL, f"--tune-kernels={kernels}")
    assert (done.status, done.counts, done.headers) == (0, (13, 0), ["xorwow_config.hpp"])
    statuses = {config: entry["status"] for config, entry in done.entries().items()}
    assert statuses == {(64, 4): "invalid_output", (64, 8): "ok", (256, 512): "ok"}
    assert "not written" in done.entries()[64, 4]["reason"]

    result = done.result()
    # The contents of the first three were never documented, and sensors depend on the machine.
    exempt = (".options.", ".seconds.", ".warnings[]", ".configs[].sensors.")
    assert STORED.keys() <= result.keys()
    assert {
        path for path, _ in shape(STORED) - shape(result) if not path.startswith(exempt)
    } == set()
    assert STORED["configs"][0]["sensors"].keys() <= done.entries()[64, 8]["sensors"].keys()
