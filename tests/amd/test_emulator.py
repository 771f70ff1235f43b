"""Tests the emulator's compiler and runtime on kernels whose results are known."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from support.launch_log import output_of

from pytest_rocrand_tune.model.arch import wave_size_of
from pytest_rocrand_tune.platforms.emulation.toolchain import emulating
from pytest_rocrand_tune.platforms.toolchain import find_toolchain

pytestmark = pytest.mark.amd

CALL = """
import ctypes, json, resource, sys
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
words = (ctypes.c_uint * 1024)()
print(json.dumps([ctypes.CDLL(sys.argv[1])[sys.argv[2]](words), list(words)]))
"""


@pytest.fixture(scope="module", params=["gfx942", "gfx1030"])
def arch(request):
    return request.param


@pytest.fixture(scope="module")
def library(arch, tmp_path_factory):
    """Build emulated_kernels.hip, compiling and linking separately as a real build does."""
    toolchain, folder = emulating(find_toolchain(arch), arch), tmp_path_factory.mktemp(arch)
    source = Path(__file__).with_name("emulated_kernels.hip")
    output_of(toolchain.compiler, *toolchain.flags, source, "-c", "-o", folder / "a.o")
    output_of(toolchain.compiler, folder / "a.o", "-o", folder / "a.so", *toolchain.link_flags)
    return folder / "a.so"


def call(library, name):
    """Call an exported function in a new process, and return its status and its 1,024 words."""
    return json.loads(output_of(sys.executable, "-S", "-c", CALL, library, name))


def drifted(i):
    """Return the word that thread `i` writes in the kernel of `groups_drift_apart`."""
    turns = i % 256 // 8 % 3
    return (i ^ 2 ^ turns % 2) + 10000 * turns


# Each entry gives the word that thread `i` must write, for a wave of `wave` threads.
EXPECTED_WORD = {
    "reverse_each_block": lambda i, wave: i ^ 255,
    "memory_of_the_launch": lambda i, wave: 255 - i % 256,
    "some_end_early": lambda i, wave: (i ^ 63) + 1 if i % 256 < 64 else 0,
    "sum_of_each_wave": lambda i, wave: sum(range(i - i % wave, i - i % wave + wave)),
    "votes_in_each_wave": lambda i, wave: wave // 4,
    "first_of_the_active": lambda i, wave: i - i % wave + 3 if i % 8 >= 3 else 0,
    "groups_drift_apart": lambda i, wave: drifted(i),
    "atomics_of_all_blocks": lambda i, wave: 1,
    "calls_and_tables": lambda i, wave: (2, 3, 5, 7)[i % 4] + i,
    "picked_bytes": lambda i, wave: 0xFF005500 + i % 256,
    "code_of_the_target": lambda i, wave: 942 if wave == 64 else 1030,
    "three_dimensions": lambda i, wave: 200 * i + 5,
    "graph_launched_twice": lambda i, wave: 2 * i,
    "unreached_intrinsic": lambda i, wave: 5,
}


@pytest.mark.parametrize("name", EXPECTED_WORD)
def test_a_kernel_gives_what_a_gpu_would(library, arch, name):
    assert call(library, name) == [
        0,
        [EXPECTED_WORD[name](i, wave_size_of(arch)) for i in range(1024)],
    ]


@pytest.mark.parametrize("name", ["too_many_threads", "no_blocks"])
def test_a_launch_that_a_gpu_refuses_is_refused(library, name):
    error, words = call(library, name)
    assert error
    assert not any(words)


def test_a_stream_overtakes_another_unless_it_waits(library):
    assert call(library, "streams_that_race")[1][0] == 1
    assert call(library, "streams_in_order")[1][0] == 2


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("unknown_intrinsic", "cannot run the intrinsic llvm.amdgcn.s.getreg"),
        ("unknown_assembly", "cannot run the inline assembly `v_mov_b32 $0, 7`"),
        ("failed_assertion", "an assertion in device code has failed"),
        ("votes_in_two_branches", "a wave operation that the lanes reach by different branches"),
    ],
)
def test_what_cannot_be_run_ends_the_process_and_is_named(library, name, message):
    command = [sys.executable, "-S", "-c", CALL, library, name]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode != 0
    assert message in done.stderr
