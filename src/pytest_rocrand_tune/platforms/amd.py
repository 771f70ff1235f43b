"""AMD GPUs, found through hip-python."""

import importlib
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..model.arch import parse_arch
from ..model.errors import TuneError
from .device import Device, mask_caveats, settings_in_force
from .probes import device_folder

# The compute driver's file: where it exists, so does an AMD GPU.
DRIVER_FILE = Path("/dev/kfd")


def find_devices() -> list[Device]:
    """Raises TuneError, with the reason, where the runtime cannot even be asked."""
    try:
        return _ask(importlib.import_module("hip").hip)
    except TuneError:
        raise
    except ImportError as error:
        raise TuneError(f"hip-python cannot be imported ({error})") from error
    except Exception as error:  # a binding that does not fit the runtime fails in many ways
        raise TuneError(f"hip-python failed ({type(error).__name__}: {error})") from error


def _ask(hip: Any) -> list[Device]:
    try:
        status, count = hip.hipGetDeviceCount()
    except RuntimeError as error:
        # hip-python puts bytes into its message as Python prints them.
        reason = re.sub(r"\bb'([^']*)'", r"\1", str(error).partition("\n")[0])
        raise TuneError(
            f"hip-python finds no HIP runtime ({reason}); is ROCm's lib folder in LD_LIBRARY_PATH?"
        ) from error
    if status == hip.hipError_t.hipErrorNoDevice:
        if DRIVER_FILE.exists() and not os.access(DRIVER_FILE, os.R_OK | os.W_OK):
            raise TuneError(f"this user may not open {DRIVER_FILE}; join the group that owns it")
        return []
    _check(hip, "hipGetDeviceCount", status)
    return [_describe(hip, index) for index in range(count)]


def _describe(hip: Any, index: int) -> Device:
    try:
        status, properties = hip.hipGetDeviceProperties(index)
    except TypeError:  # hip-python 6 fills in a structure that the caller makes
        properties = hip.hipDeviceProp_t()
        (status,) = hip.hipGetDeviceProperties(properties, index)
    _check(hip, "hipGetDeviceProperties", status)
    status, version = hip.hipRuntimeGetVersion()
    _check(hip, "hipRuntimeGetVersion", status)
    arch = parse_arch(_text(properties.gcnArchName))
    address = (
        f"{properties.pciDomainID:04x}:{properties.pciBusID:02x}:{properties.pciDeviceID:02x}.0"
    )
    return Device(
        arch=arch,
        name=_text(properties.name) or arch,  # empty where libdrm has no name for the card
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
    """Why times on this GPU may not speak for its whole architecture, as a header's values must."""
    overrides = settings_in_force(r"HSA_OVERRIDE_GFX_VERSION(_\d+)?")  # a number names one GPU
    found = [f"{setting} is set, so this GPU may only pass for a {arch}." for setting in overrides]
    with suppress(OSError):  # only a GPU that can be partitioned has the file
        path = device_folder(pci_address) / "current_compute_partition"
        if (mode := path.read_text().strip()) not in ("SPX", "UNKNOWN"):  # SPX is the whole GPU
            found.append(f"The GPU is partitioned ({mode}), so this device is only a part of it.")
    return (*found, *mask_caveats("HSA_CU_MASK|ROC_GLOBAL_CU_MASK"))


def _check(hip: Any, call: str, status: Any) -> None:
    if status != hip.hipError_t.hipSuccess:
        raise TuneError(f"{call} returned {getattr(status, 'name', status)}")


def _text(value: str | bytes) -> str:
    """hip-python 6 gives bytes, later versions a string."""
    text = value if isinstance(value, str) else bytes(value).decode(errors="replace")
    return text.partition("\0")[0]
