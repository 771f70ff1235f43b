"""The HIP names that rocRAND uses from 7.2 on, where there is no HIP runtime to supply them."""

import ctypes
import subprocess

import pytest

from pytest_rocrand_tune.files import packaged_kernels
from pytest_rocrand_tune.platforms.toolchain import find_hip_host_toolchain, find_toolchain

ON_THE_HOST = """
#include <hip/hip_runtime.h>

extern "C" __attribute__((visibility("default"))) const char* architecture() {
    static hipDeviceProp_t properties;
    int device = -1;
    hipStreamCaptureStatus capture = hipStreamCaptureStatusActive;
    if (hipGetDevice(&device) || device != 0) return "no device";
    if (hipGetStreamDeviceId(hipStreamPerThread) != device) return "another device";
    if (hipStreamIsCapturing(nullptr, &capture)) return "no capture status";
    if (capture != hipStreamCaptureStatusNone) return "capturing";
    if (hipStreamSynchronize(nullptr) || hipGetLastError()) return "an error";
    return hipGetDeviceProperties(&properties, device) ? "no properties" : properties.gcnArchName;
}
"""

ON_CUDA = """
#include <hip/hip_runtime.h>

extern "C" __attribute__((visibility("default"))) int keep_alive(hipStream_t stream, void* data) {
    hipStreamCaptureStatus capture = hipStreamCaptureStatusNone;
    hipGraph_t graph;
    hipUserObject_t object;
    const hipHostFn_t release = [](void* memory) { hipFree(memory); };
    if (hipStreamIsCapturing(stream, &capture) || capture != hipStreamCaptureStatusActive) return 1;
    hipStreamGetCaptureInfo_v2(stream, &capture, nullptr, &graph);
    hipUserObjectCreate(&object, data, release, 1, hipUserObjectNoDestructorSync);
    if (!hipGraphRetainUserObject(graph, object, 1, hipGraphUserObjectMove)) return 0;
    return hipUserObjectRelease(object, 1);
}

extern "C" __attribute__((visibility("default"))) int prepare(hipEvent_t* event, size_t* bytes) {
    return hipEventCreateWithFlags(event, hipEventDisableSystemFence) ||
           hipMemGetInfo(bytes, bytes + 1);
}
"""


def build(toolchain, text, include, folder):
    """Build and load a library. The link fails if any symbol is undefined."""
    (folder / "names.hip").write_text(text)
    command = [toolchain.compiler, *toolchain.flags, f"-I{include}", "names.hip", "-o", "names.so"]
    done = subprocess.run(
        [*command, *toolchain.link_flags], cwd=folder, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return ctypes.CDLL(str(folder / "names.so"))


@pytest.mark.amd
def test_the_host_answers_as_an_unknown_device_that_captures_nothing(tmp_path):
    library = build(find_hip_host_toolchain(None, ()), ON_THE_HOST, packaged_kernels(), tmp_path)
    library.architecture.restype = ctypes.c_char_p
    assert library.architecture() == b"cpu"


@pytest.mark.nvcc
def test_the_names_of_graphs_and_timing_events_link_on_cuda(tmp_path):
    include = packaged_kernels() / "platform/cuda"
    library = build(find_toolchain("sm_90"), ON_CUDA, include, tmp_path)
    assert hasattr(library, "keep_alive")
    assert hasattr(library, "prepare")
