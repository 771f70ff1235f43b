"""Fixtures that run pytest and `rocrand-tune` as a user would, in an isolated folder."""

import os
import subprocess
import sys

import pytest
from support.forked import run_pytest
from support.launch_log import build_logging_runtime
from support.runs import Run

from pytest_rocrand_tune.files import cache_folder

LIBRARY_PATH = os.environ.get("LD_LIBRARY_PATH")


@pytest.fixture(scope="session")
def shared_cache(tmp_path_factory):
    """Return a cache for all tests' builds, with the toolchain from `rocrand-tune setup` in it."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if base.name.startswith("popen-") else base) / "cache"
    plugin_cache = folder / cache_folder().name
    plugin_cache.mkdir(parents=True, exist_ok=True)
    try:
        (plugin_cache / "amd").symlink_to(cache_folder() / "amd")
    except FileExistsError:  # Another xdist worker has made the link.
        assert (plugin_cache / "amd").is_symlink()
    return folder


@pytest.fixture(scope="session")
def stub(tmp_path_factory):
    """Return the folder of a stub HIP runtime whose one device, a gfx942, only logs launches."""
    folder = tmp_path_factory.mktemp("stub-runtime")
    build_logging_runtime(folder)
    return folder


@pytest.fixture
def workplace(shared_cache, pytester, monkeypatch, tmp_path):
    """Return an empty working folder, and remove any mention of rocRAND from the environment."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(shared_cache))
    monkeypatch.setenv("TMPDIR", str(tmp_path))  # Each test gets its own device locks.
    monkeypatch.setenv("COLUMNS", "200")
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")
    monkeypatch.setenv("GLIBC_TUNABLES", "glibc.malloc.hugetlb=1")  # This saves page faults.
    monkeypatch.setenv("PLANTED", "-1")  # See support/switched.py.
    monkeypatch.setenv("HOOK", "")  # See support/hooked.py.
    # Every run is a new process, and compiling SciPy's bytecode again would double its time.
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    for name in ("ROCRAND_SRC", "CI", "PYTEST_XDIST_WORKER"):
        monkeypatch.delenv(name, raising=False)
    return pytester.path


@pytest.fixture
def one_core(worker_id):
    """Pin the test to one core.

    On a busy machine, a launch can wait longer for its second thread than any planted delay.
    """
    cores = sorted(os.sched_getaffinity(0))
    number = int(worker_id.removeprefix("gw")) if worker_id.startswith("gw") else 0
    os.sched_setaffinity(0, [cores[number % len(cores)]])
    yield
    os.sched_setaffinity(0, cores)


@pytest.fixture
def run(workplace, pytester):
    """Return a function that runs pytest with the given options, and returns a `Run`."""

    def run(*options):
        arguments = [str(option) for option in options]
        # The loader reads this variable only when a program starts, so a fork would ignore it.
        if os.environ.get("LD_LIBRARY_PATH") != LIBRARY_PATH:
            return Run(pytester.runpytest_subprocess(*arguments, timeout=900), workplace)
        return Run(run_pytest(arguments), workplace)

    return run


@pytest.fixture
def command(workplace):
    """Return a function that runs `rocrand-tune` with the given arguments, in a new process."""

    def command(*arguments):
        entry = "import sys; from pytest_rocrand_tune.commands.main import main; sys.exit(main())"
        return subprocess.run(
            [sys.executable, "-c", entry, *map(str, arguments)], capture_output=True, text=True
        )

    return command
