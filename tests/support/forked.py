"""Runs pytest in a process that is forked from one that has already made the slow imports.

A new interpreter would spend three seconds on those imports, in each of several hundred runs. The
tests that start a real command line do not use this module.
"""

import gc
import multiprocessing
import os
import sys
import tempfile
import time
from pathlib import Path

import pytest
from _pytest.config import default_plugins

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(
    [
        *(f"_pytest.{name}" for name in default_plugins),
        *("pytest_benchmark.plugin", "xdist.plugin", "scipy.stats"),
        *("matplotlib.backends.backend_agg", "matplotlib.backends.backend_svg"),
        "pytest_rocrand_tune.plugin",
        "pytest_rocrand_tune.pytest_layer.session",
        "pytest_rocrand_tune.output.report.write",
    ]
)
_TIMEOUT = 900


def run_pytest(options):
    """Run pytest with this process's environment and cores, and return its result."""
    with tempfile.TemporaryDirectory() as folder:
        streams = [Path(folder, name) for name in ("stdout", "stderr")]
        inherited = dict(os.environ), os.sched_getaffinity(0)
        process = _CONTEXT.Process(target=_main, args=(options, *inherited, streams))
        start = time.monotonic()
        process.start()
        try:
            process.join(_TIMEOUT)
            assert process.exitcode is not None, f"pytest still runs after {_TIMEOUT} s"
        finally:
            process.kill()
        out, err = (path.read_text(errors="replace") for path in streams)
    print(out, err)  # pytest shows this if the test fails.
    return pytest.RunResult(
        process.exitcode, out.splitlines(), err.splitlines(), time.monotonic() - start
    )


def _main(options, environment, cores, streams):
    gc.freeze()  # This shortens the two full collections with which pytest ends.
    os.sched_setaffinity(0, cores)
    os.environ.clear()
    # A plugin that is already imported cannot have its asserts rewritten, and pytest would warn.
    os.environ.update(environment, PYTEST_ADDOPTS="--assert=plain")
    tempfile.tempdir = None
    sys.dont_write_bytecode = False
    sys.argv = ["pytest", *options]
    for number, path in enumerate(streams, 1):
        with path.open("w") as stream:
            os.dup2(stream.fileno(), number)
    sys.exit(pytest.main(options))
