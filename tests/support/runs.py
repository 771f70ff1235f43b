"""Helpers for tests that run pytest for real, on kernels with changes planted in them."""

import json
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import psutil
import pytest

from pytest_rocrand_tune.files import packaged_kernels, write_atomically
from pytest_rocrand_tune.headers.merge import Choice, render_header
from pytest_rocrand_tune.rocrand.generators import GENERATORS

# With launches this small, a run costs little more than its builds.
SMALL = ("--tune-threads=64", "--tune-blocks=4,8", "--tune-size=64KiB", "--tune-effort=quick")
ON_CPU_AND_GPU = [
    pytest.param(["--arch=cpu"], id="cpu"),
    pytest.param([], id="gpu", marks=pytest.mark.gpu),
]

# Every call of every bundled generator reaches this line of generator.hpp, on the host.
FILL = "        sequence_.fill(output, values_together"
# A comparison runs and times only builds that differ. This changes the object and nothing else.
UNUSED_DATA = '__attribute__((used)) static const char unused[] = "The objects differ.";'


@dataclass
class Run:
    """A finished pytest run, and the folder in which it ran."""

    pytest: pytest.RunResult
    folder: Path

    @property
    def status(self):
        return self.pytest.ret

    @property
    def text(self):
        return "\n".join([*self.pytest.outlines, *self.pytest.errlines])

    @property
    def counts(self):
        """Return the numbers of passed and failed items."""
        counts = self.pytest.parseoutcomes()
        return counts.get("passed", 0), counts.get("failed", 0)

    @property
    def comparison(self):
        """Return comparison.md without the backslashes that escape Markdown's punctuation."""
        return (self.folder / "tune-output/comparison.md").read_text().replace("\\", "")

    def result(self, generator="xorwow"):
        """Return the stored result of tuning a generator."""
        (path,) = (self.folder / "tune-output/results").glob(f"{generator}_*.json")
        return json.loads(path.read_text())

    def entries(self, generator="xorwow"):
        """Return the stored entry of each config, by its threads and blocks."""
        return {
            (entry["threads"], entry["blocks"]): entry
            for entry in self.result(generator)["configs"]
        }

    def failed_checks(self, generator="xorwow"):
        """Return the names of the checks that failed in a --validate-only run, by case."""
        (path,) = (self.folder / "tune-output/results/partial").glob(f"{generator}_*.checks.json")
        result = json.loads(path.read_text())
        (validation,) = result["validations"] or [result["default_ordering"]]
        return {
            case: {check["name"] for check in checks if check["verdict"] == "fail"}
            for case, checks in validation["cases"].items()
        }

    @property
    def headers(self):
        """Return the names of the config headers in the output folder."""
        return sorted(path.name for path in (self.folder / "tune-output/config").glob("*.hpp"))

    def assert_refused(self, *phrases):
        """Assert that the run failed with these phrases, with no traceback and no header."""
        assert self.status != 0
        assert "Traceback" not in self.text
        assert self.headers == []
        for phrase in phrases:
            assert phrase in self.text


def plant(root, name, old, new):
    """Replace text that must be there, so that a test cannot pass with nothing planted."""
    path = root / name
    text = path.read_text()
    assert old in text, f"{old!r} is not in {name}"
    path.write_text(text.replace(old, new))


def changed_kernels(folder, *changes):
    """Return the --tune-kernels option for a copy with each (file, old, new) change planted."""
    copy = folder / "my kernels"
    shutil.copytree(packaged_kernels(), copy, dirs_exist_ok=True)
    for name, old, new in changes:
        plant(copy / "bundled", name, old, new)
    return f"--tune-kernels={copy}"


def small_current_config(folder):
    """Return the option that makes 64 x 32 xorwow's current config, which is quick to check."""
    choice = Choice(GENERATORS["xorwow"], "cpu", "bundled", True, {"threads": 64, "blocks": 32}, {})
    write_atomically(folder / "old/xorwow_config.hpp", render_header([choice]).encode())
    return "--tune-existing=old"


def copy_tree(source, folder):
    """Copy the parts of rocRAND that the plugin reads, except Sobol's large tables."""
    copy = folder / "roc rand$(x)"
    for part in ("library/include", "library/src/rng"):
        shutil.copytree(source / part, copy / part)
    shutil.copy(source / "library/CMakeLists.txt", copy / "library")
    for pattern in ("rocrand.cpp", "rocrand_mt19937_precomputed.cpp", "*.S"):
        for path in (source / "library/src").glob(pattern):
            shutil.copy(path, copy / "library/src")
    return copy


def contents_of(folder):
    """Return the bytes of every file below a folder, by path."""
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def start(folder, *options):
    """Start pytest from a real command line, and return the process without waiting for it."""
    command = [sys.executable, "-m", "pytest", *options]
    return subprocess.Popen(
        command,
        cwd=folder,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        preexec_fn=take_signals,
    )


def take_signals():
    """Restore SIGINT and SIGHUP, which the children of background jobs and of nohup ignore."""
    for number in (signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)


def is_alive(process):
    """Return True if any thread still runs. The main one can be a zombie before the others end."""
    try:
        return process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1
    except psutil.NoSuchProcess:
        return False


def wait_for(condition, seconds=180):
    """Call `condition` until it returns a true value, and return that value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"the condition was still false after {seconds} s"
        time.sleep(0.02)
    return value


def use_harness_of(copy):
    """Make runs in the copy's parent folder take all the kernels from it, not only bundled/."""
    module = "pytest_rocrand_tune.subjects.subject"
    patch = (
        f"import pathlib, {module} as x\nx.packaged_kernels = lambda: pathlib.Path({str(copy)!r})"
    )
    (copy.parent / "conftest.py").write_text(patch)
