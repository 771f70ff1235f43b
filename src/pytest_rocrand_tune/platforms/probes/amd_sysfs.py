"""The files of Linux's amdgpu driver, which report in millidegrees Celsius and Hz."""

import contextlib
from pathlib import Path

from ..device import Device

SYSFS = Path("/sys")
_KFD = "class/kfd/kfd"


class AmdSysfs:
    name = "amdgpu sysfs"

    def __init__(self, device: Device) -> None:
        self._address = device.pci_address
        (self._hwmon,) = (device_folder(self._address) / "hwmon").iterdir()

    def celsius(self) -> float:
        # Channel 1 is the edge of the die. MI300 has only channel 2, the hottest spot.
        with contextlib.suppress(OSError):
            return _number(self._hwmon / "temp1_input") / 1e3
        return _number(self._hwmon / "temp2_input") / 1e3

    def core_mhz(self) -> float:
        return _number(self._hwmon / "freq1_input") / 1e6

    def memory_mhz(self) -> float:
        return _number(self._hwmon / "freq2_input") / 1e6

    def throttled(self) -> list[str]:
        """Unknown: the driver has it only in a binary table whose layout changes with the GPU."""
        return []

    def processes(self) -> list[int]:
        return processes_with_a_queue(self._address)


def device_folder(pci_address: str) -> Path:
    return SYSFS / "bus/pci/devices" / pci_address


def processes_with_a_queue(pci_address: str) -> list[int]:
    """The driver lists any process that starts HIP, but only one that runs kernels has a queue."""
    gpu_ids = _gpu_ids(pci_address)
    found = set()
    for queue in (SYSFS / _KFD).glob("proc/*/queues/*"):
        with contextlib.suppress(OSError):  # the process has just ended
            if _number(queue / "gpuid") in gpu_ids:
                found.add(int(queue.parent.parent.name))
    return sorted(found)


def _gpu_ids(pci_address: str) -> set[int]:
    """The compute driver's names for the device: one for each of its partitions."""
    domain, bus, slot = (int(part, 16) for part in pci_address.split(".")[0].split(":"))
    found = set()
    for node in (SYSFS / _KFD).glob("topology/nodes/*"):
        with contextlib.suppress(OSError):  # a container may not read other GPUs' nodes
            lines = (node / "properties").read_text().splitlines()
            values = {name: int(value) for name, value in map(str.split, lines)}
            # The other bits hold the PCI function and the partition.
            location = values["location_id"] & 0xFFF8
            if (values["domain"], location) == (domain, bus << 8 | slot << 3):
                found.add(_number(node / "gpu_id"))
    return found


def _number(path: Path) -> int:
    return int(path.read_text())
