"""NVIDIA's management library, which reports in degrees Celsius and MHz."""

import contextlib

from ..device import Device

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
