import os
import subprocess
import sys

import pytest
from support.forked import run_pytest
from support.launch_log import build_stand_in
from support.runs import Run

from pytest_rocrand_tune.files import cache_folder

LIBRARY_PATH = os.environ.get("LD_LIBRARY_PATH")


@pytest.fixture(scope="session")
def shared_cache(tmp_path_factory):
    """Builds that all the tests share, beside the toolchain that `rocrand-tune setup` fetched."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if base.name.startswith("popen-") else base) / "cache"
    ours = folder / cache_folder().name
    ours.mkdir(parents=True, exist_ok=True)
    try:
        (ours / "amd").symlink_to(cache_folder() / "amd")
    except FileExistsError:  # another xdist worker came first
        assert (ours / "amd").is_symlink()
    return folder


@pytest.fixture(scope="session")
def stub(tmp_path_factory):
    """The folder of a HIP runtime whose one device is a gfx942 that only logs its launches."""
    folder = tmp_path_factory.mktemp("stand-in")
    build_stand_in(folder)
    return folder


@pytest.fixture
def workplace(shared_cache, pytester, monkeypatch, tmp_path):
    """An empty working folder, and an environment that says nothing of rocRAND."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(shared_cache))
    monkeypatch.setenv("TMPDIR", str(tmp_path))  # device locks of its own
    monkeypatch.setenv("COLUMNS", "200")
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")
    monkeypatch.setenv("GLIBC_TUNABLES", "glibc.malloc.hugetlb=1")  # fewer page faults
    monkeypatch.setenv("PLANTED", "-1")  # see support/switched.py
    monkeypatch.setenv("HOOK", "")  # see support/hooked.py
    # Every run is a new process, and compiling SciPy anew would double its time.
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    for name in ("ROCRAND_SRC", "CI", "PYTEST_XDIST_WORKER"):
        monkeypatch.delenv(name, raising=False)
    return pytester.path


@pytest.fixture
def one_core(worker_id):
    """On a busy machine, a launch that waits for its second thread would drown planted delays."""
    cores = sorted(os.sched_getaffinity(0))
    number = int(worker_id.removeprefix("gw")) if worker_id.startswith("gw") else 0
    os.sched_setaffinity(0, [cores[number % len(cores)]])
    yield
    os.sched_setaffinity(0, cores)


@pytest.fixture
def run(workplace, pytester):
    def run(*options):
        words = [str(option) for option in options]
        if os.environ.get("LD_LIBRARY_PATH") != LIBRARY_PATH:  # which only a new program reads
            return Run(pytester.runpytest_subprocess(*words, timeout=900), workplace)
        return Run(run_pytest(words), workplace)

    return run


@pytest.fixture
def command(workplace):
    def command(*words):
        entry = "import sys; from pytest_rocrand_tune.commands.main import main; sys.exit(main())"
        return subprocess.run(
            [sys.executable, "-c", entry, *map(str, words)], capture_output=True, text=True
        )

    return command
