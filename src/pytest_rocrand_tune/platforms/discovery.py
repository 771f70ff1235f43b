"""Which device a run uses."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from ..model.arch import Platform, platform_of
from ..model.errors import TuneError
from . import amd, cpu, nvidia
from .device import Device

_FINDERS: dict[Platform, Callable[[], list[Device]]] = {
    "amd": amd.find_devices,
    "nvidia": nvidia.find_devices,
    "cpu": cpu.find_devices,
}


@dataclass(frozen=True)
class Survey:
    devices: list[Device]  # GPUs first
    problems: dict[Platform, str]  # why a platform could not be asked


def survey() -> Survey:
    found = Survey([], {})
    for platform, find in _FINDERS.items():
        try:
            found.devices.extend(find())
        except TuneError as error:
            found.problems[platform] = str(error)
    return found


def choose_devices(arch: str | None, index: int | None) -> list[Device]:
    """The devices of `arch`, or of the first GPU's architecture, or else the CPU."""
    found = Survey(cpu.find_devices(), {}) if arch == "cpu" else survey()
    platform = platform_of(arch) if arch else found.devices[0].platform
    candidates = [
        device
        for device in found.devices
        if device.platform == platform and index in (None, device.index)
    ]
    wanted = arch or (candidates[0].arch if candidates else None)
    if matching := [device for device in candidates if device.arch == wanted]:
        if platform == "cpu" and not arch:
            return [replace(device, why_no_gpu=_why_no_gpu(found)) for device in matching]
        return matching

    listed = ", ".join(f"{d.arch} ({d.name}, index {d.index})" for d in found.devices)
    if index is not None and any(arch in (None, d.arch) for d in found.devices):
        raise TuneError(f"--tune-device={index} names no such device. Found: {listed}.")
    reason = f" ({found.problems[platform]})" if platform in found.problems else ""
    raise TuneError(
        f"there is no {arch} device on this machine{reason}. Found: {listed}. "
        f"To build for it without the device, run `pytest --compile-only --arch {arch}`; "
        + ("to run its code on the CPU, add --tune-emulate; " if platform == "amd" else "")
        + f"to use what is here, `--arch {found.devices[0].arch}`."
    )


def _why_no_gpu(found: Survey) -> str:
    """Every machine lacks some vendor's software, which matters only if it has such a GPU."""
    drivers: dict[Platform, Path] = {"amd": amd.DRIVER_FILE, "nvidia": nvidia.DRIVER_FILE}
    present = [platform for platform, path in drivers.items() if path.exists()]
    return "; ".join(found.problems[x] for x in present if x in found.problems)
