"""Tests the AMD path with no GPU. Everything is real except the runtime, which runs no kernel."""

import json
import shutil
import sys
from pathlib import Path

import pytest
from support.launch_log import ARCH, launch_problems, output_of, read_launches

from pytest_rocrand_tune.files import packaged_kernels
from pytest_rocrand_tune.platforms.toolchain import find_toolchain

pytestmark = pytest.mark.amd

DESCRIBE = """
import dataclasses, json
from pytest_rocrand_tune.platforms.discovery import choose_devices
print(json.dumps([dataclasses.asdict(device) for device in choose_devices(None, None)]))
"""

BAD_LAUNCHES = """
#include <hip/hip_runtime.h>
extern "C" {
__global__ void __launch_bounds__(64) sound(int* x) { *x = 1; }
__global__ void __launch_bounds__(64) crowded(int* x) { *x = 1; }
__global__ void gridless(int* x) { *x = 1; }
__global__ void hollow(int*) {}
#if !defined(__HIP_DEVICE_COMPILE__)
__global__ void absent(int*) {}
__attribute__((visibility("default"))) void launch_all() {
    sound<<<2, 64>>>(nullptr);
    crowded<<<2, 128>>>(nullptr);
    gridless<<<0, 64>>>(nullptr);
    hollow<<<2, 64>>>(nullptr);
    absent<<<2, 64>>>(nullptr);
}
#endif
}
"""


def test_the_real_hip_python_finds_a_gfx942(log):
    (device,) = json.loads(output_of(sys.executable, "-c", DESCRIBE))
    expected = {
        "arch": "gfx942",
        "name": "stub HIP runtime",
        "compute_units": 8,
        "wave_size": 64,
        "max_threads": 1024,
        "cache_bytes": 2**22,
        "pci_address": "ffff:c1:00.0",
    }
    assert {key: device[key] for key in expected} == expected


def launch_every_case(log, threads, generators, *rocrand):
    """Run launch_every_case.py, assert that a GPU would accept its launches, and return them."""
    script = Path(__file__).with_name("launch_every_case.py")
    output_of(sys.executable, script, ",".join(map(str, threads)), ",".join(generators), *rocrand)
    launches = read_launches(log)
    assert launch_problems(launches, ARCH) == set()
    assert any("6driver" in launch.kernel for launch in launches)
    assert {launch.threads for launch in launches if launch.blocks == 6} == set(threads)
    return launches


def test_every_launch_of_the_bundled_kernels_fits_its_code_object(workplace, log):
    launch_every_case(log, [64], ["philox4_32_10"])


@pytest.mark.rocrand
def test_every_launch_of_rocrand_fits_its_code_object(workplace, log, rocrand_src):
    launches = launch_every_case(log, [64, 128], ["xorwow"], rocrand_src)
    assert any("rocrand_impl" in launch.kernel for launch in launches)


def test_a_whole_run_reaches_the_kernels_but_yields_no_time_and_no_header(run, log):
    space = ("--tune-threads=64", "--tune-blocks=6", "--exclude-default-config")
    done = run("--tune", f"--arch={ARCH}", "-m", "philox4_32_10", "--tune-size=64KiB", *space)
    done.assert_refused("device: stub HIP runtime")
    assert done.counts[0] == 0
    (entry,) = done.entries("philox4_32_10").values()
    assert (entry["status"], entry["cases"]) == ("invalid_output", {})
    launches = read_launches(log)
    assert any("7bundled" in launch.kernel for launch in launches)
    assert launch_problems(launches, ARCH) == set()


@pytest.mark.parametrize(
    ("options", "workers"),
    [
        (["--tune", "-n", "3"], "1 worker "),
        (["--tune", "--tx=2*popen", "--dist=load"], "1 worker "),
        (["--compare-to=base", "-n", "2"], "1 worker "),
        (["--validate-only", "-n", "2"], "2 workers "),
        (["--tune", "--arch=cpu", "-n", "2"], "2 workers "),
    ],
)
def test_workers_that_time_do_not_share_a_gpu(run, workplace, log, options, workers):
    shutil.copytree(packaged_kernels(), workplace / "base")
    done = run(*options, "-m", "xorwow", "--setup-plan")
    assert done.status == 0
    assert f"{workers}[13 items]" in done.text
    assert ("each needs a GPU to itself" in done.text) == (workers == "1 worker ")


def test_launches_that_a_gpu_would_refuse_or_skip_are_reported(log, tmp_path):
    toolchain, source, library = find_toolchain(ARCH), tmp_path / "a.hip", tmp_path / "a.so"
    source.write_text(BAD_LAUNCHES)
    output_of(toolchain.compiler, *toolchain.flags, source, "-o", library, *toolchain.link_flags)
    output_of(sys.executable, "-c", f"import ctypes; ctypes.CDLL({str(library)!r}).launch_all()")
    launches = read_launches(log)
    assert launch_problems(launches, ARCH) == {
        "crowded got 128 threads of 64",
        "gridless got 0 blocks",
        "hollow is empty",
        "absent is not in a code object for gfx942",
    }
    assert "sound is not in a code object for gfx90a" in launch_problems(launches, "gfx90a")
