"""The vendors' ways to query a GPU. Each is opened with a device, and any call may raise."""

import contextlib
import importlib
import io
import sys
from pathlib import Path
from typing import Any, Protocol

from ..model.errors import TuneError
from .device import Device
from .rocm import find_hip_compiler


class Probe(Protocol):
    name: str

    def celsius(self) -> float: ...

    def core_mhz(self) -> float: ...

    def memory_mhz(self) -> float: ...

    def throttled(self) -> list[str] | None:
        """Why the clocks are held down, if they are. None if this probe cannot tell."""

    def processes(self) -> list[int]:
        """The ids, as the driver knows them, of the processes that compute on the device."""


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

    def throttled(self) -> list[str] | None:
        """The driver has it only in a binary table whose layout changes with the GPU."""
        return None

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


# From MI300 on, the firmware counts the time that it throttled for each reason.
_THROTTLE_COUNTERS = {
    "ppt_residency_acc": "power cap",
    "prochot_residency_acc": "hardware slowdown",
    "socket_thm_residency_acc": "temperature",
    "vr_thm_residency_acc": "regulator temperature",
    "hbm_thm_residency_acc": "memory temperature",
}
# RDNA3 and RDNA4 keep one throttle bit set even when idle, and the module merges all the bits.
_ALWAYS_FLAGGED = ("gfx11", "gfx12")


def _import_amdsmi() -> Any:
    """ROCm ships the module in a folder of its own, which no virtual environment searches."""
    search_path = sys.path.copy()
    with contextlib.suppress(TuneError):
        sys.path.append(str(find_hip_compiler().root / "share/amd_smi"))
    try:
        # Without its shared library, the module prints advice before it raises.
        with contextlib.redirect_stdout(io.StringIO()):
            return importlib.import_module("amdsmi")
    finally:
        sys.path[:] = search_path


class AmdSmi:
    name = "AMD SMI"

    def __init__(self, device: Device) -> None:
        amdsmi = _import_amdsmi()
        amdsmi.amdsmi_init()
        self._smi = amdsmi
        self._handle = amdsmi.amdsmi_get_processor_handle_from_bdf(device.pci_address)
        self._address = device.pci_address
        self._trusts_status = not device.arch.startswith(_ALWAYS_FLAGGED)
        self._counters: dict[str, int] = {}

    def celsius(self) -> float:
        kinds = self._smi.AmdSmiTemperatureType
        # MI300 has no edge sensor: asking for it raises or, in some versions, gives 0.
        with contextlib.suppress(self._smi.AmdSmiException):
            if edge := self._temperature(kinds.EDGE):
                return edge
        return self._temperature(kinds.HOTSPOT)

    def core_mhz(self) -> float:
        return self._clock(self._smi.AmdSmiClkType.GFX)

    def memory_mhz(self) -> float:
        return self._clock(self._smi.AmdSmiClkType.MEM)

    def throttled(self) -> list[str] | None:
        """The reasons since the last call. amdsmi_get_violation_status would sleep to find them."""
        metrics = self._smi.amdsmi_get_gpu_metrics_info(self._handle)
        # What a GPU does not report is the string "N/A".
        known = {key: value for key, value in metrics.items() if isinstance(value, int)}
        has_status = self._trusts_status and "throttle_status" in known
        if not (has_status or known.keys() & _THROTTLE_COUNTERS.keys()):
            return None
        before, self._counters = self._counters, known
        reasons = [
            reason
            for key, reason in _THROTTLE_COUNTERS.items()
            if key in known and key in before and known[key] > before[key]
        ]
        is_flagged = has_status and known["throttle_status"]
        return reasons or (["reason not given"] if is_flagged else [])

    def processes(self) -> list[int]:
        """The driver's own list comes first: whether AMD SMI's has the caller varies by version."""
        return processes_with_a_queue(self._address) or [
            entry["pid"] for entry in self._smi.amdsmi_get_gpu_process_list(self._handle)
        ]

    def _temperature(self, kind: int) -> float:
        current = self._smi.AmdSmiTemperatureMetric.CURRENT
        return float(self._smi.amdsmi_get_temp_metric(self._handle, kind, current))

    def _clock(self, kind: int) -> float:
        clock = self._smi.amdsmi_get_clock_info(self._handle, kind)
        return float(clock["clk"] if "clk" in clock else clock["cur_clk"])  # the older name


# Bits of nvmlClocksEventReasons. Idling (0x1) and clocks that a user set (0x2) are not throttling.
_REASONS = {
    0x04: "power cap",
    0x08: "hardware slowdown",
    0x10: "sync boost",
    0x20: "temperature",
    0x40: "temperature (hardware)",
    0x80: "power brake",
}


class Nvml:
    name = "NVML"

    def __init__(self, device: Device) -> None:
        import pynvml

        pynvml.nvmlInit()
        self._nvml = pynvml
        # NVML's indices ignore CUDA_VISIBLE_DEVICES, so only the address names the same device.
        self._handle = pynvml.nvmlDeviceGetHandleByPciBusId(device.pci_address)

    def celsius(self) -> float:
        die = self._nvml.NVML_TEMPERATURE_GPU
        return float(self._query("nvmlDeviceGetTemperatureV", "nvmlDeviceGetTemperature", die))

    def core_mhz(self) -> float:
        return float(self._nvml.nvmlDeviceGetClockInfo(self._handle, self._nvml.NVML_CLOCK_SM))

    def memory_mhz(self) -> float:
        return float(self._nvml.nvmlDeviceGetClockInfo(self._handle, self._nvml.NVML_CLOCK_MEM))

    def throttled(self) -> list[str]:
        mask = self._query(
            "nvmlDeviceGetCurrentClocksEventReasons", "nvmlDeviceGetCurrentClocksThrottleReasons"
        )
        return [reason for bit, reason in _REASONS.items() if mask & bit]

    def processes(self) -> list[int]:
        return [p.pid for p in self._nvml.nvmlDeviceGetComputeRunningProcesses(self._handle)]

    def _query(self, current: str, deprecated: str, *arguments: int) -> int:
        """Call a function that was renamed. Older drivers and modules have only the old name."""
        with contextlib.suppress(AttributeError, self._nvml.NVMLError):
            return int(getattr(self._nvml, current)(self._handle, *arguments))
        return int(getattr(self._nvml, deprecated)(self._handle, *arguments))
