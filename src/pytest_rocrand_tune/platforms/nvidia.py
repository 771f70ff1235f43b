"""Finds NVIDIA GPUs through libcuda, which numbers them in the same way as the worker will."""

import ctypes
from pathlib import Path

from ..model.errors import TuneError
from .device import Device, mask_caveats

# This device file exists only on a machine with an NVIDIA GPU.
DRIVER_FILE = Path("/dev/nvidiactl")

_NO_DEVICE = 100  # CUDA_ERROR_NO_DEVICE
# These are values of the driver's enum CUdevice_attribute.
_MAX_THREADS = 1
_WARP_SIZE = 10
_MULTIPROCESSORS = 16
_L2_BYTES = 38
_MAJOR = 75
_MINOR = 76


def find_devices() -> list[Device]:
    """Return the NVIDIA GPUs, or raise TuneError if the driver cannot be queried."""
    try:
        cuda = ctypes.CDLL("libcuda.so.1")
    except OSError as error:
        raise TuneError("there is no NVIDIA driver (libcuda.so.1)") from error
    status = cuda.cuInit(0)
    if status == _NO_DEVICE:
        return []
    _check("cuInit", status)
    return [_describe(cuda, index) for index in range(_query_int(cuda, "cuDeviceGetCount"))]


def _describe(cuda: ctypes.CDLL, index: int) -> Device:
    """Return the device with this CUDA index."""
    handle = _query_int(cuda, "cuDeviceGet", index)

    def attribute(which: int) -> int:
        return _query_int(cuda, "cuDeviceGetAttribute", which, handle)

    version = _query_int(cuda, "cuDriverGetVersion")
    name = _query_text(cuda, "cuDeviceGetName", handle)
    return Device(
        arch=f"sm_{attribute(_MAJOR)}{attribute(_MINOR)}",
        name=name,
        index=index,
        compute_units=attribute(_MULTIPROCESSORS),
        wave_size=attribute(_WARP_SIZE),
        max_threads=attribute(_MAX_THREADS),
        cache_bytes=attribute(_L2_BYTES),
        driver=f"CUDA {version // 1000}.{version % 1000 // 10}",
        pci_address=_query_text(cuda, "cuDeviceGetPCIBusId", handle).lower(),
        caveats=nvidia_caveats(name),
    )


def nvidia_caveats(name: str) -> tuple[str, ...]:
    """Return the reasons why timings on this GPU may not represent its architecture."""
    caveats = []
    if "MIG" in name.split():
        caveats.append("The GPU is partitioned (MIG), so this device is only a part of it.")
    return (*caveats, *mask_caveats("CUDA_MPS_ACTIVE_THREAD_PERCENTAGE"))


def _query_int(cuda: ctypes.CDLL, call: str, *arguments: int) -> int:
    """Call a driver function that returns an int through its first argument."""
    value = ctypes.c_int()
    _check(call, getattr(cuda, call)(ctypes.byref(value), *arguments))
    return value.value


def _query_text(cuda: ctypes.CDLL, call: str, handle: int) -> str:
    """Call a driver function that writes a string about a device into a buffer."""
    text = ctypes.create_string_buffer(256)
    _check(call, getattr(cuda, call)(text, len(text), handle))
    return text.value.decode(errors="replace")


def _check(call: str, status: int) -> None:
    if status:
        raise TuneError(f"{call} returned CUDA error {status}")
