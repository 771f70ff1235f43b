"""Finds AMD GPUs through hip-python."""

import importlib
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..model.arch import parse_arch
from ..model.errors import TuneError
from .device import Device, mask_caveats, variables_set
from .probes import device_folder

# This device file of the compute driver exists only on a machine with an AMD GPU.
DRIVER_FILE = Path("/dev/kfd")


def find_devices() -> list[Device]:
    """Return the AMD GPUs, or raise TuneError if the HIP runtime cannot be queried."""
    try:
        return _query_devices(importlib.import_module("hip").hip)
    except TuneError:
        raise
    except ImportError as error:
        raise TuneError(f"hip-python cannot be imported ({error})") from error
    except Exception as error:  # a binding that mismatches the runtime can raise anything
        raise TuneError(f"hip-python failed ({type(error).__name__}: {error})") from error


def _query_devices(hip: Any) -> list[Device]:
    try:
        status, count = hip.hipGetDeviceCount()
    except RuntimeError as error:
        # hip-python formats bytes into its message as b'...', so remove that quoting.
        reason = re.sub(r"\bb'([^']*)'", r"\1", str(error).partition("\n")[0])
        raise TuneError(
            f"hip-python finds no HIP runtime ({reason}); add ROCm's lib folder to LD_LIBRARY_PATH"
        ) from error
    if status == hip.hipError_t.hipErrorNoDevice:
        if DRIVER_FILE.exists() and not os.access(DRIVER_FILE, os.R_OK | os.W_OK):
            raise TuneError(f"this user may not open {DRIVER_FILE}; join the group that owns it")
        return []
    _check(hip, "hipGetDeviceCount", status)
    return [_describe(hip, index) for index in range(count)]


def _describe(hip: Any, index: int) -> Device:
    """Return the device with this HIP index."""
    try:
        status, properties = hip.hipGetDeviceProperties(index)
    except TypeError:  # hip-python 6 fills in a structure that the caller makes
        properties = hip.hipDeviceProp_t()
        (status,) = hip.hipGetDeviceProperties(properties, index)
    _check(hip, "hipGetDeviceProperties", status)
    status, version = hip.hipRuntimeGetVersion()
    _check(hip, "hipRuntimeGetVersion", status)
    arch = parse_arch(_decode(properties.gcnArchName))
    address = (
        f"{properties.pciDomainID:04x}:{properties.pciBusID:02x}:{properties.pciDeviceID:02x}.0"
    )
    return Device(
        arch=arch,
        name=_decode(properties.name) or arch,  # empty where libdrm has no name for the card
        index=index,
        # On RDNA this counts pairs of compute units, which is what blocks are scheduled on.
        compute_units=properties.multiProcessorCount,
        wave_size=properties.warpSize,
        max_threads=properties.maxThreadsPerBlock,
        cache_bytes=properties.l2CacheSize,
        driver=f"HIP {version // 10**7}.{version // 10**5 % 100}.{version % 10**5}",
        pci_address=address,
        caveats=amd_caveats(arch, address),
    )


def amd_caveats(arch: str, pci_address: str) -> tuple[str, ...]:
    """Return the reasons why timings on this GPU may not represent its architecture.

    They matter because a value in a config header applies to every GPU of the architecture.
    """
    overrides = variables_set(r"HSA_OVERRIDE_GFX_VERSION(_\d+)?")  # a suffix selects one GPU
    caveats = [
        f"{setting} is set, so this GPU may not really be a {arch}." for setting in overrides
    ]
    with suppress(OSError):  # only a GPU that can be partitioned has the file
        path = device_folder(pci_address) / "current_compute_partition"
        mode = path.read_text().strip()
        if mode not in ("SPX", "UNKNOWN"):  # SPX is the whole GPU
            caveats.append(f"The GPU is partitioned ({mode}), so this device is only a part of it.")
    return (*caveats, *mask_caveats("HSA_CU_MASK|ROC_GLOBAL_CU_MASK"))


def _check(hip: Any, call: str, status: Any) -> None:
    if status != hip.hipError_t.hipSuccess:
        raise TuneError(f"{call} returned {getattr(status, 'name', status)}")


def _decode(value: str | bytes) -> str:
    """Return a C string as text. hip-python 6 gives bytes, and later versions a str."""
    text = value if isinstance(value, str) else bytes(value).decode(errors="replace")
    return text.partition("\0")[0]
