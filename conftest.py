"""Enables pytester, defines the slow tier, and skips the tests whose needs a machine lacks."""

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

# ROCRAND_SRC is read here, because `workplace` hides it from the tests of the bundled kernels.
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
    are_present = all(library_prefix(version).is_dir() for version in LIBRARY_VERSIONS)
    return None if are_present else "no built librocrand: run `rocrand-tune setup --libraries`"


def lacks_browser():
    are_present = shutil.which("chromium") and shutil.which("chromedriver")
    return None if are_present else "chromium and chromedriver are not on PATH"


def lacks_sshd():
    return None if shutil.which("/usr/sbin/sshd") else "OpenSSH's server is not installed"


# Each marker has what its tests need, a function that says why this machine lacks that (or returns
# None), and whether CI must have it.
NEEDS = {
    "gpu": ("an AMD or NVIDIA GPU", lacks_gpu, False),
    "nvcc": ("NVIDIA's compiler", functools.partial(lacks_toolchain, "sm_90"), False),
    "rocrand": ("rocRAND's source", lacks_rocrand, True),
    "amd": ("a HIP compiler, but no GPU", functools.partial(lacks_toolchain, "gfx942"), True),
    # Debian will drop these two versions one day, and `rocrand-tune setup` then says so.
    "libraries": ("Debian's built librocrand 6.4.3 and 7.2.4", lacks_libraries, False),
    "browser": ("Chromium and its driver", lacks_browser, True),
    "sshd": ("OpenSSH's server and client", lacks_sshd, True),
}


# A test is in the slow tier if its id starts with one of these, or it is marked `slow` or `long`.
SLOW = (
    "amd/",
    "built/test_debians",
    "install/test_install",
    "interfaces/",
    "kernels/test_bundled_",
    "rocrand/test_compare",
    "rocrand/test_cross",
    "rocrand/test_later",
    "rocrand/test_patch_check",
    "rocrand/test_realistic_bugs",
    "rocrand/test_rocrand_on",
    "rocrand/test_sobol",
    "runs/test_commands.py::test_upstreams",
    "runs/test_isolation",
    "runs/test_processes",
    "runs/test_resume",
    "runs/test_several_targets",
    "runs/test_xdist",
)


@functools.cache
def reason_to_skip(marker):
    """Return why this machine cannot run the tests with this marker, or None if it can."""
    return NEEDS[marker][1]()


def pytest_configure(config):
    for marker, (need, _, _) in NEEDS.items():
        config.addinivalue_line("markers", f"{marker}: needs {need}")
    config.addinivalue_line("markers", "slow: in the second tier, which `tox -e slow` runs")
    config.addinivalue_line("markers", "long: takes minutes, so it starts first")


@pytest.hookimpl(tryfirst=True)  # The markers must be there before -m selects by them.
def pytest_collection_modifyitems(items):
    for item in items:
        if item.nodeid.removeprefix("tests/").startswith(SLOW) or item.get_closest_marker("long"):
            item.add_marker("slow")
    items.sort(key=lambda item: item.get_closest_marker("long") is None)


def pytest_runtest_setup(item):
    for marker, (_, _, is_required_in_ci) in NEEDS.items():
        if item.get_closest_marker(marker) and (reason := reason_to_skip(marker)):
            if is_required_in_ci and os.environ.get("CI"):
                pytest.fail(f"CI must run this test, but: {reason}", pytrace=False)
            pytest.skip(reason)


@pytest.fixture(scope="session")
def rocrand_src():
    """Return rocRAND's source tree. A test must copy it before changing it."""
    return ROCRAND


@pytest.fixture(scope="session")
def amd_toolchain():
    return find_hip_compiler()
