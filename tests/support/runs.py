"""Real pytest runs in a folder of their own, on real kernels with changes planted in them."""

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

# A launch small enough that a run costs little more than its builds.
SMALL = ("--tune-threads=64", "--tune-blocks=4,8", "--tune-size=64KiB", "--tune-effort=quick")
ON_CPU_AND_GPU = [
    pytest.param(["--arch=cpu"], id="cpu"),
    pytest.param([], id="gpu", marks=pytest.mark.gpu),
]

# In kernels/bundled/generator.hpp: every call of every generator passes here, on the host.
FILL = "        sequence_.fill(output, values_together"


@dataclass
class Run:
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
        counts = self.pytest.parseoutcomes()
        return counts.get("passed", 0), counts.get("failed", 0)

    def result(self, generator="xorwow"):
        (path,) = (self.folder / "tune-output/results").glob(f"{generator}_*.json")
        return json.loads(path.read_text())

    def entries(self, generator="xorwow"):
        return {(x["threads"], x["blocks"]): x for x in self.result(generator)["configs"]}

    def failed_checks(self, generator="xorwow"):
        """From --validate-only, by case."""
        (path,) = (self.folder / "tune-output/results/partial").glob(f"{generator}_*.checks.json")
        result = json.loads(path.read_text())
        (validation,) = result["validations"] or [result["default_ordering"]]
        return {
            case: {check["name"] for check in checks if check["verdict"] == "fail"}
            for case, checks in validation["cases"].items()
        }

    @property
    def headers(self):
        return sorted(x.name for x in (self.folder / "tune-output/config").glob("*.hpp"))

    def assert_refused(self, *phrases):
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
    """The option for a copy of the kernels with each (file, old, new) planted."""
    copy = folder / "my kernels"
    shutil.copytree(packaged_kernels(), copy, dirs_exist_ok=True)
    for name, old, new in changes:
        plant(copy / "bundled", name, old, new)
    return f"--tune-kernels={copy}"


def small_incumbent(folder):
    """The option for a header that gives xorwow 64 x 32, far cheaper to check than its default."""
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


def start(folder, *options):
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
    """A background job ignores Ctrl-C, one under nohup SIGHUP, and their children inherit that."""
    for number in (signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)


def is_alive(process):
    """Its first thread is a zombie before the others have ended."""
    try:
        return process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1
    except psutil.NoSuchProcess:
        return False


def wait_for(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return found


def use_harness_of(copy):
    """Makes runs in the copy's parent folder take all the kernels from it, not only bundled/."""
    module = "pytest_rocrand_tune.subjects.subject"
    patch = (
        f"import pathlib, {module} as x\nx.packaged_kernels = lambda: pathlib.Path({str(copy)!r})"
    )
    (copy.parent / "conftest.py").write_text(patch)
