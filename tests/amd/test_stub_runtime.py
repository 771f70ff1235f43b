"""Tests the stub HIP runtime's graphs and missing functions, with and without the emulator."""

import subprocess
import sys

import pytest
from support.generator_runs import built

from pytest_rocrand_tune.build.recipe import Recipe
from pytest_rocrand_tune.platforms.emulation.toolchain import emulating
from pytest_rocrand_tune.platforms.toolchain import find_toolchain
from pytest_rocrand_tune.subjects.rocrand.interfaces import host_toolchain
from pytest_rocrand_tune.subjects.subject import read_kernels

pytestmark = pytest.mark.amd

SOURCE = """
#include <cstdio>
#include "platform/runtime.hpp"

TUNE_EXPORT void replay() {
    const hipHostFn_t say = [](void* text) { std::puts(static_cast<char*>(text)); };
    char ran[] = "ran", released[] = "released";
    hipStream_t stream;
    hipStreamCaptureStatus status;
    hipGraph_t graph;
    hipGraphExec_t executable;
    hipUserObject_t object;
    const auto ok = [](hipError_t error) { tune::check(error, "a call"); };
    ok(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
    ok(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
    ok(hipStreamGetCaptureInfo_v2(stream, &status, nullptr, &graph));
    ok(hipUserObjectCreate(&object, released, say, 1, hipUserObjectNoDestructorSync));
    ok(hipGraphRetainUserObject(graph, object, 1, 0));
    ok(hipUserObjectRelease(object, 1));
    ok(hipLaunchHostFunc(stream, say, ran));
    ok(hipStreamEndCapture(stream, &graph));
    ok(hipGraphInstantiateWithFlags(&executable, graph, 0));
    ok(hipGraphDestroy(graph));
    std::puts("captured");
    ok(hipGraphLaunch(executable, stream));
    ok(hipGraphLaunch(executable, stream));
    ok(hipGraphExecDestroy(executable));
    ok(hipStreamSynchronize(stream));
}

TUNE_EXPORT void call_a_missing_function() { (void)hipProfilerStart(); }
"""


@pytest.fixture(params=["cpu", "emulated"])
def call(request, workplace):
    """Build SOURCE, and return a function that calls one of its exports in a new process."""
    if request.param == "cpu":
        toolchain = host_toolchain(None)
    else:
        toolchain = emulating(find_toolchain("gfx942"), "gfx942")
    recipe = Recipe(
        name="", snapshot=read_kernels("rocrand"), translation_unit=SOURCE, toolchain=toolchain
    )
    library = built(recipe).product

    def call(function):
        script = "import ctypes, sys; ctypes.CDLL(sys.argv[1])[sys.argv[2]]()"
        command = [sys.executable, "-c", script, library, function]
        return subprocess.run(command, capture_output=True, text=True)

    return call


def test_a_graph_keeps_its_user_object_until_its_last_launch_has_run(call):
    assert call("replay").stdout.split() == ["captured", "ran", "ran", "released"]


def test_a_missing_function_links_and_is_named_when_it_is_called(call):
    done = call("call_a_missing_function")
    assert done.returncode != 0
    assert "hipProfilerStart was called, but the stub HIP runtime does not" in done.stderr
