"""Finding AMD GPUs, with the real hip-python and with stubs of its old and new interfaces."""

import enum
import os
import subprocess
import sys
from types import SimpleNamespace

import pytest

from pytest_rocrand_tune.model.errors import TuneError
from pytest_rocrand_tune.platforms import amd, discovery, nvidia, probes
from pytest_rocrand_tune.platforms.device import Device
from pytest_rocrand_tune.platforms.discovery import choose_devices
from pytest_rocrand_tune.platforms.nvidia import nvidia_caveats

Error = enum.IntEnum(
    "Error", {"hipSuccess": 0, "hipErrorInsufficientDriver": 35, "hipErrorNoDevice": 100}
)
FIELDS = {
    "multiProcessorCount": 304,
    "warpSize": 64,
    "maxThreadsPerBlock": 1024,
    "l2CacheSize": 2**22,
    "pciDomainID": 0,
    "pciBusID": 0xC1,
    "pciDeviceID": 0,
}
NAMES = {"name": "AMD Instinct MI300X", "gcnArchName": "gfx942:sramecc+:xnack-"}


@pytest.fixture(autouse=True)
def machine(tmp_path, monkeypatch):
    """Hide this machine's own GPUs and settings."""
    monkeypatch.setattr(probes, "SYSFS", tmp_path)
    monkeypatch.setattr(amd, "DRIVER_FILE", tmp_path / "kfd")
    monkeypatch.setattr(nvidia, "DRIVER_FILE", tmp_path / "nvidiactl")
    for name in [key for key in os.environ if key.startswith(("HSA_", "ROC_", "CUDA_MPS_"))]:
        monkeypatch.delenv(name)
    return tmp_path


def new_properties_api(index):
    return Error.hipSuccess, SimpleNamespace(**FIELDS, **NAMES)


def old_properties_api(properties, index):
    vars(properties).update(FIELDS, **{key: text.encode() for key, text in NAMES.items()})
    return (Error.hipSuccess,)


def install_stub(monkeypatch, properties, status=Error.hipSuccess):
    hip = SimpleNamespace(
        hipError_t=Error,
        hipDeviceProp_t=SimpleNamespace,
        hipGetDeviceCount=lambda: (status, 1),
        hipGetDeviceProperties=properties,
        hipRuntimeGetVersion=lambda: (Error.hipSuccess, 60443484),
    )
    monkeypatch.setitem(sys.modules, "hip", SimpleNamespace(hip=hip))


@pytest.mark.parametrize("properties", [new_properties_api, old_properties_api])
def test_a_device_is_described(monkeypatch, properties):
    install_stub(monkeypatch, properties)
    assert amd.find_devices() == [
        Device("gfx942", NAMES["name"], 0, 304, 64, 1024, 2**22, "HIP 6.4.43484", "0000:c1:00.0")
    ]


def test_an_error_is_named(monkeypatch):
    install_stub(monkeypatch, new_properties_api, Error.hipErrorInsufficientDriver)
    with pytest.raises(TuneError, match="hipErrorInsufficientDriver"):
        amd.find_devices()


@pytest.mark.parametrize(
    ("variables", "partition", "expected"),
    [
        ({"HSA_CU_MASK": ""}, "SPX", []),
        ({}, "CPX", ["partitioned (CPX)"]),
        ({"HSA_CU_MASK": "0:0-63"}, None, ["HSA_CU_MASK=0:0-63 is set"]),
        ({"ROC_GLOBAL_CU_MASK": "0xff"}, "DPX", ["(DPX)", "only some of the GPU's compute units"]),
        ({"HSA_OVERRIDE_GFX_VERSION": "9.4.2"}, None, ["may not really be a gfx942"]),
        ({"HSA_OVERRIDE_GFX_VERSION_1": "9.4.2"}, None, ["HSA_OVERRIDE_GFX_VERSION_1=9.4.2"]),
    ],
)
def test_a_partitioned_masked_or_overridden_gpu_has_a_caveat(
    machine, monkeypatch, variables, partition, expected
):
    install_stub(monkeypatch, new_properties_api)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    if partition:
        folder = machine / "bus/pci/devices/0000:c1:00.0"
        folder.mkdir(parents=True)
        (folder / "current_compute_partition").write_text(f"{partition}\n")
    (device,) = amd.find_devices()
    for words, caveat in zip(expected, device.caveats, strict=True):
        assert words in caveat


def test_a_mig_slice_of_an_nvidia_gpu_has_a_caveat():
    assert nvidia_caveats("NVIDIA H100 80GB HBM3") == ()
    assert "partitioned (MIG)" in nvidia_caveats("NVIDIA H100 80GB HBM3 MIG 1g.10gb")[0]


def without_runtime():
    raise RuntimeError(f"failed to dlopen '{b'libamdhip64.so'}'")  # as hip-python 10 does


@pytest.mark.parametrize(
    ("module", "reason"),
    [
        (None, "hip-python cannot be imported"),
        (SimpleNamespace(), "hip-python failed (AttributeError"),
        (
            SimpleNamespace(hip=SimpleNamespace(hipGetDeviceCount=without_runtime)),
            "no HIP runtime (failed to dlopen 'libamdhip64.so')",
        ),
    ],
)
def test_falling_back_to_the_cpu_is_explained_only_if_a_gpu_driver_is_present(
    machine, monkeypatch, module, reason
):
    monkeypatch.setitem(discovery._FINDERS, "nvidia", list)
    monkeypatch.setitem(sys.modules, "hip", module)
    assert choose_devices(None, None)[0].why_no_gpu == ""
    (machine / "kfd").touch()
    assert reason in choose_devices(None, None)[0].why_no_gpu
    assert choose_devices("cpu", None)[0].why_no_gpu == ""


def test_a_driver_that_the_user_may_not_open_is_not_taken_for_no_gpu(machine, monkeypatch):
    install_stub(monkeypatch, new_properties_api, Error.hipErrorNoDevice)
    (machine / "kfd").touch()
    assert amd.find_devices() == []
    monkeypatch.setattr(os, "access", lambda path, mode: False)  # root may open anything
    with pytest.raises(TuneError, match="may not open"):
        amd.find_devices()


@pytest.mark.amd
def test_the_real_hip_python_has_the_fields_that_we_read(amd_toolchain, monkeypatch):
    monkeypatch.setenv("LD_LIBRARY_PATH", amd_toolchain.link_flags[0].removeprefix("-L"))
    code = f"""
from hip import hip
from pytest_rocrand_tune.platforms import amd, discovery, nvidia
from pytest_rocrand_tune.platforms.nvidia import nvidia_caveats
assert all(hasattr(hip.hipDeviceProp_t(), name) for name in {[*FIELDS, *NAMES]})
print(len(amd.find_devices()) == hip.hipGetDeviceCount()[1])
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stdout.strip() == "True", done.stderr
