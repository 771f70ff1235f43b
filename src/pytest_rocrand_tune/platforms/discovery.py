"""Chooses the device that a run uses."""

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
    """The devices that were found on this machine."""

    devices: list[Device]  # GPUs first
    problems: dict[Platform, str]  # for each platform that could not be queried, the reason


def survey() -> Survey:
    """Query every platform for its devices."""
    machine = Survey([], {})
    for platform, find in _FINDERS.items():
        try:
            machine.devices.extend(find())
        except TuneError as error:
            machine.problems[platform] = str(error)
    return machine


def choose_devices(arch: str | None, index: int | None) -> list[Device]:
    """Return the devices of `arch`, or else of the first GPU's architecture, or else the CPU.

    An `index` selects one device of the platform.
    """
    machine = Survey(cpu.find_devices(), {}) if arch == "cpu" else survey()
    platform = platform_of(arch) if arch else machine.devices[0].platform
    candidates = [
        device
        for device in machine.devices
        if device.platform == platform and index in (None, device.index)
    ]
    wanted = arch or (candidates[0].arch if candidates else None)
    matching = [device for device in candidates if device.arch == wanted]
    if not matching:
        raise TuneError(_why_no_match(machine, platform, arch, index))
    if platform == "cpu" and not arch:
        return [replace(device, why_no_gpu=_why_no_gpu(machine)) for device in matching]
    return matching


def _why_no_match(machine: Survey, platform: Platform, arch: str | None, index: int | None) -> str:
    """Explain that the requested device is not on this machine, and list the alternatives."""
    devices = machine.devices
    listed = ", ".join(f"{device.arch} ({device.name}, index {device.index})" for device in devices)
    if index is not None and any(arch in (None, device.arch) for device in devices):
        return f"--tune-device={index} names no such device. Found: {listed}."
    reason = f" ({machine.problems[platform]})" if platform in machine.problems else ""
    sentences = [
        f"there is no {arch} device on this machine{reason}. Found: {listed}.",
        f"To build for it without the device, run `pytest --compile-only --arch {arch}`.",
    ]
    if platform == "amd":
        sentences.append("To run its code on the CPU, add --tune-emulate.")
    sentences.append(f"To use this machine's device, pass `--arch {devices[0].arch}`.")
    return " ".join(sentences)


def _why_no_gpu(machine: Survey) -> str:
    """Return the errors of those platforms whose driver is present.

    Most machines lack some vendor's software, which matters only if they have that vendor's GPU.
    """
    drivers: dict[Platform, Path] = {"amd": amd.DRIVER_FILE, "nvidia": nvidia.DRIVER_FILE}
    present = [platform for platform, path in drivers.items() if path.exists()]
    return "; ".join(machine.problems[name] for name in present if name in machine.problems)
