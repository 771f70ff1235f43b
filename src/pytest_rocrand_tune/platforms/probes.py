"""Reads a GPU's temperature, clocks and processes through AMD SMI, sysfs or NVML."""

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
    """One way to query a GPU. It is constructed with a Device, and any call may raise."""

    name: str

    def celsius(self) -> float: ...

    def core_mhz(self) -> float: ...

    def memory_mhz(self) -> float: ...

    def throttled(self) -> list[str] | None:
        """Return the reasons for throttling, or None if this probe cannot detect it."""

    def processes(self) -> list[int]:
        """Return the ids, as the driver sees them, of the processes that compute on the device."""


SYSFS = Path("/sys")
_KFD = "class/kfd/kfd"


class AmdSysfs:
    """A probe that reads the amdgpu driver's files, and so needs no ROCm software."""

    name = "amdgpu sysfs"

    def __init__(self, device: Device) -> None:
        self._address = device.pci_address
        (self._hwmon,) = (device_folder(self._address) / "hwmon").iterdir()

    def celsius(self) -> float:
        # Channel 1 is the edge of the die. MI300 has only channel 2, the hottest spot.
        with contextlib.suppress(OSError):
            return _read_int(self._hwmon / "temp1_input") / 1e3
        return _read_int(self._hwmon / "temp2_input") / 1e3

    def core_mhz(self) -> float:
        return _read_int(self._hwmon / "freq1_input") / 1e6

    def memory_mhz(self) -> float:
        return _read_int(self._hwmon / "freq2_input") / 1e6

    def throttled(self) -> list[str] | None:
        """Return None, because sysfs has this only in a binary table that varies by GPU."""
        return None

    def processes(self) -> list[int]:
        return processes_with_a_queue(self._address)


def device_folder(pci_address: str) -> Path:
    """Return the sysfs folder of a PCI device."""
    return SYSFS / "bus/pci/devices" / pci_address


def processes_with_a_queue(pci_address: str) -> list[int]:
    """Return the ids of the processes that have a compute queue on this AMD GPU.

    The driver lists every process that initialises HIP, but only one that runs kernels has a queue.
    """
    gpu_ids = _gpu_ids(pci_address)
    pids = set()
    for queue in (SYSFS / _KFD).glob("proc/*/queues/*"):
        with contextlib.suppress(OSError):  # the process has just ended
            if _read_int(queue / "gpuid") in gpu_ids:
                pids.add(int(queue.parent.parent.name))
    return sorted(pids)


def _gpu_ids(pci_address: str) -> set[int]:
    """Return the compute driver's ids for a device, which has one for each partition."""
    domain, bus, slot = (int(part, 16) for part in pci_address.split(".")[0].split(":"))
    gpu_ids = set()
    for node in (SYSFS / _KFD).glob("topology/nodes/*"):
        with contextlib.suppress(OSError):  # a container may not read other GPUs' nodes
            lines = (node / "properties").read_text().splitlines()
            values = {name: int(value) for name, value in map(str.split, lines)}
            # The other bits hold the PCI function and the partition.
            location = values["location_id"] & 0xFFF8
            if (values["domain"], location) == (domain, bus << 8 | slot << 3):
                gpu_ids.add(_read_int(node / "gpu_id"))
    return gpu_ids


def _read_int(path: Path) -> int:
    return int(path.read_text())


# From MI300 on, the firmware accumulates the time spent throttling for each reason.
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
    """Import amdsmi, which ROCm ships in a folder that no virtual environment searches."""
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
    """A probe that uses AMD's System Management Interface."""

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
        """Return the reasons for throttling since the last call, or None if it cannot tell.

        We compare the counters ourselves, because amdsmi_get_violation_status sleeps to do so.
        """
        metrics = self._smi.amdsmi_get_gpu_metrics_info(self._handle)
        # A metric that the GPU does not report has the value "N/A".
        known = {key: value for key, value in metrics.items() if isinstance(value, int)}
        has_status = self._trusts_status and "throttle_status" in known
        if not (has_status or known.keys() & _THROTTLE_COUNTERS.keys()):
            return None
        before = self._counters
        self._counters = known
        reasons = [
            reason
            for key, reason in _THROTTLE_COUNTERS.items()
            if key in known and key in before and known[key] > before[key]
        ]
        if not reasons and has_status and known["throttle_status"]:
            return ["reason not given"]
        return reasons

    def processes(self) -> list[int]:
        """Return the driver's own list, or AMD SMI's if that is empty.

        AMD SMI's list is the second choice because only some versions include the caller in it.
        """
        return processes_with_a_queue(self._address) or [
            entry["pid"] for entry in self._smi.amdsmi_get_gpu_process_list(self._handle)
        ]

    def _temperature(self, kind: int) -> float:
        current = self._smi.AmdSmiTemperatureMetric.CURRENT
        return float(self._smi.amdsmi_get_temp_metric(self._handle, kind, current))

    def _clock(self, kind: int) -> float:
        clock = self._smi.amdsmi_get_clock_info(self._handle, kind)
        return float(
            clock["clk"] if "clk" in clock else clock["cur_clk"]
        )  # cur_clk is the older key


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
    """A probe that uses NVIDIA's management library."""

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
        running = self._nvml.nvmlDeviceGetComputeRunningProcesses(self._handle)
        return [process.pid for process in running]

    def _query(self, current: str, deprecated: str, *arguments: int) -> int:
        """Call a function that was renamed. Older drivers and modules have only the old name."""
        with contextlib.suppress(AttributeError, self._nvml.NVMLError):
            return int(getattr(self._nvml, current)(self._handle, *arguments))
        return int(getattr(self._nvml, deprecated)(self._handle, *arguments))
