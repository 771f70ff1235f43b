"""NVIDIA GPUs, found through the driver's own library, which numbers them as the worker will."""

import ctypes
from pathlib import Path

from ..model.errors import TuneError
from .device import Device, mask_caveats

# Where it exists, so does an NVIDIA GPU.
DRIVER_FILE = Path("/dev/nvidiactl")

_NO_DEVICE = 100  # CUDA_ERROR_NO_DEVICE
# CUdevice_attribute
_MAX_THREADS, _WARP_SIZE, _MULTIPROCESSORS, _L2_BYTES, _MAJOR, _MINOR = 1, 10, 16, 38, 75, 76


def find_devices() -> list[Device]:
    """Raises TuneError, with the reason, where the driver cannot even be asked."""
    try:
        cuda = ctypes.CDLL("libcuda.so.1")
    except OSError as error:
        raise TuneError("there is no NVIDIA driver (libcuda.so.1)") from error
    status = cuda.cuInit(0)
    if status == _NO_DEVICE:
        return []
    _check("cuInit", status)
    return [_describe(cuda, index) for index in range(_number(cuda, "cuDeviceGetCount"))]


def _describe(cuda: ctypes.CDLL, index: int) -> Device:
    handle = _number(cuda, "cuDeviceGet", index)

    def attribute(which: int) -> int:
        return _number(cuda, "cuDeviceGetAttribute", which, handle)

    version = _number(cuda, "cuDriverGetVersion")
    name = _text(cuda, "cuDeviceGetName", handle)
    return Device(
        arch=f"sm_{attribute(_MAJOR)}{attribute(_MINOR)}",
        name=name,
        index=index,
        compute_units=attribute(_MULTIPROCESSORS),
        wave_size=attribute(_WARP_SIZE),
        max_threads=attribute(_MAX_THREADS),
        cache_bytes=attribute(_L2_BYTES),
        driver=f"CUDA {version // 1000}.{version % 1000 // 10}",
        pci_address=_text(cuda, "cuDeviceGetPCIBusId", handle).lower(),
        caveats=nvidia_caveats(name),
    )


def nvidia_caveats(name: str) -> tuple[str, ...]:
    """Why times on this GPU may not speak for its whole architecture."""
    partitioned = "The GPU is partitioned (MIG), so this device is only a part of it."
    masks = mask_caveats("CUDA_MPS_ACTIVE_THREAD_PERCENTAGE")
    return (*([partitioned] if "MIG" in name.split() else []), *masks)


def _number(cuda: ctypes.CDLL, call: str, *arguments: int) -> int:
    value = ctypes.c_int()
    _check(call, getattr(cuda, call)(ctypes.byref(value), *arguments))
    return value.value


def _text(cuda: ctypes.CDLL, call: str, handle: int) -> str:
    text = ctypes.create_string_buffer(256)
    _check(call, getattr(cuda, call)(text, len(text), handle))
    return text.value.decode(errors="replace")


def _check(call: str, status: int) -> None:
    if status:
        raise TuneError(f"{call} returned CUDA error {status}")
