"""The files of Linux's amdgpu driver, which report in millidegrees Celsius and Hz."""

import contextlib
from pathlib import Path

SYSFS = Path("/sys")


class AmdSysfs:
    name = "amdgpu sysfs"

    def __init__(self, pci_address: str) -> None:
        self._address = pci_address
        (self._hwmon,) = (SYSFS / "bus/pci/devices" / pci_address / "hwmon").iterdir()
        self._kfd = SYSFS / "class/kfd/kfd"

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
        """Those with a compute queue here. Any that starts HIP is listed, on whichever GPU."""
        gpu_ids = self._gpu_ids()
        found = set()
        for queue in self._kfd.glob("proc/*/queues/*"):
            with contextlib.suppress(OSError):  # the process has just ended
                if _number(queue / "gpuid") in gpu_ids:
                    found.add(int(queue.parent.parent.name))
        return sorted(found)

    def _gpu_ids(self) -> set[int]:
        """The compute driver's names for the device: one for each of its partitions."""
        domain, bus, slot = (int(part, 16) for part in self._address.split(".")[0].split(":"))
        found = set()
        for node in self._kfd.glob("topology/nodes/*"):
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
