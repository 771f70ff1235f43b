"""hip-python: the real one with no GPU, and stand-ins for both of its interfaces with one."""

import enum
import subprocess
import sys
from types import SimpleNamespace

import pytest

from pytest_rocrand_tune.model.errors import TuneError
from pytest_rocrand_tune.platforms import amd
from pytest_rocrand_tune.platforms.device import Device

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


def returning(index):
    return Error.hipSuccess, SimpleNamespace(**FIELDS, **NAMES)


def filling_in(properties, index):
    vars(properties).update(FIELDS, **{key: text.encode() for key, text in NAMES.items()})
    return (Error.hipSuccess,)


def install(monkeypatch, properties, status=Error.hipSuccess):
    hip = SimpleNamespace(
        hipError_t=Error,
        hipDeviceProp_t=SimpleNamespace,
        hipGetDeviceCount=lambda: (status, 1),
        hipGetDeviceProperties=properties,
        hipRuntimeGetVersion=lambda: (Error.hipSuccess, 60443484),
    )
    monkeypatch.setitem(sys.modules, "hip", SimpleNamespace(hip=hip))


@pytest.mark.parametrize("properties", [returning, filling_in])
def test_a_device_is_described(monkeypatch, properties):
    install(monkeypatch, properties)
    assert amd.find_devices() == [
        Device("gfx942", NAMES["name"], 0, 304, 64, 1024, 2**22, "HIP 6.4.43484", "0000:c1:00.0")
    ]


def test_an_error_is_named(monkeypatch):
    install(monkeypatch, returning, Error.hipErrorInsufficientDriver)
    with pytest.raises(TuneError, match="hipErrorInsufficientDriver"):
        amd.find_devices()


@pytest.mark.amd
def test_the_real_binding_has_our_fields_and_answers(amd_toolchain, monkeypatch):
    monkeypatch.setenv("LD_LIBRARY_PATH", amd_toolchain.link_flags[0].removeprefix("-L"))
    code = f"""
from hip import hip
from pytest_rocrand_tune.platforms import amd
assert all(hasattr(hip.hipDeviceProp_t(), name) for name in {[*FIELDS, *NAMES]})
print(len(amd.find_devices()) == hip.hipGetDeviceCount()[1])
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stdout.strip() == "True", done.stderr
