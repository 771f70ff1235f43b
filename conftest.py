"""pytester, and the markers for what a machine may lack."""

import functools
import os
import shutil
from pathlib import Path

import pytest

from pytest_rocrand_tune.model.errors import TuneError
from pytest_rocrand_tune.platforms.discovery import survey
from pytest_rocrand_tune.platforms.toolchain import find_hip_compiler, find_toolchain
from pytest_rocrand_tune.provision.layout import LIBRARY_VERSIONS, library_prefix, rocrand_folder
from pytest_rocrand_tune.rocrand.layout import tree_at

pytest_plugins = ["pytester"]

# Read once: tests that want the bundled kernels must not inherit the variable.
ROCRAND = tree_at(Path(os.environ.get("ROCRAND_SRC") or rocrand_folder()).absolute())


def lacks_gpu():
    return "no GPU found" if survey().devices[0].platform == "cpu" else None


def lacks_rocrand():
    return None if ROCRAND else "no rocRAND source: run `rocrand-tune setup` or set ROCRAND_SRC"


def lacks_toolchain(arch):
    try:
        find_toolchain(arch)
    except TuneError as error:
        return str(error)
    return None


def lacks_libraries():
    found = all(library_prefix(version).is_dir() for version in LIBRARY_VERSIONS)
    return None if found else "no built librocrand: run `rocrand-tune setup --libraries`"


def lacks_browser():
    found = shutil.which("chromium") and shutil.which("chromedriver")
    return None if found else "chromium and chromedriver are not on PATH"


def lacks_sshd():
    return None if shutil.which("/usr/sbin/sshd") else "OpenSSH's server is not installed"


# marker: what it needs, what finds out, and whether CI must have it
NEEDS = {
    "gpu": ("an AMD or NVIDIA GPU", lacks_gpu, False),
    "nvcc": ("NVIDIA's compiler", functools.partial(lacks_toolchain, "sm_90"), False),
    "rocrand": ("rocRAND's source", lacks_rocrand, True),
    "amd": ("a HIP compiler, but no GPU", functools.partial(lacks_toolchain, "gfx942"), True),
    # Debian will drop these two versions one day, and the set-up then says so.
    "libraries": ("Debian's built librocrand 6.4.3 and 7.2.4", lacks_libraries, False),
    "browser": ("Chromium and its driver", lacks_browser, True),
    "sshd": ("OpenSSH's server and client", lacks_sshd, True),
}


# The folders and files of the slow tier. A single test joins it with the marker `slow` or `long`.
SLOW = (
    *("amd/", "built/test_debians", "interfaces/", "kernels/test_bundled_", "install/test_install"),
    *(
        f"rocrand/test_{x}"
        for x in ("as_users", "compare", "cross", "later", "proof", "rocrand_on")
    ),
    *("rocrand/test_sobol", "runs/test_processes", "runs/test_resume"),
    "runs/test_several_targets",
    *("runs/test_isolation", "runs/test_xdist", "runs/test_commands.py::test_upstreams"),
)


@functools.cache
def lack(marker):
    return NEEDS[marker][1]()


def pytest_configure(config):
    for marker, (need, _, _) in NEEDS.items():
        config.addinivalue_line("markers", f"{marker}: needs {need}")
    config.addinivalue_line("markers", "slow: in the second tier, which `tox -e slow` runs")
    config.addinivalue_line("markers", "long: takes minutes, so it starts first")


@pytest.hookimpl(tryfirst=True)  # before -m selects
def pytest_collection_modifyitems(items):
    for item in items:
        if item.nodeid.removeprefix("tests/").startswith(SLOW) or item.get_closest_marker("long"):
            item.add_marker("slow")
    items.sort(key=lambda item: item.get_closest_marker("long") is None)


def pytest_runtest_setup(item):
    for marker, (_, _, in_ci) in NEEDS.items():
        if item.get_closest_marker(marker) and (reason := lack(marker)):
            if in_ci and os.environ.get("CI"):
                pytest.fail(f"CI must run this test, but: {reason}", pytrace=False)
            pytest.skip(reason)


@pytest.fixture(scope="session")
def rocrand_src():
    """Copy it before changing it."""
    return ROCRAND


@pytest.fixture(scope="session")
def amd_toolchain():
    return find_hip_compiler()
