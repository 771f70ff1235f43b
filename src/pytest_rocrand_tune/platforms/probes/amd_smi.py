"""AMD SMI, through the `amdsmi` module that ROCm ships. It reports in degrees Celsius and MHz."""

import contextlib
import io

from ..device import Device
from .amd_sysfs import processes_with_a_queue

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


class AmdSmi:
    name = "AMD SMI"

    def __init__(self, device: Device) -> None:
        # Without its shared library, the module prints advice before it raises.
        with contextlib.redirect_stdout(io.StringIO()):
            import amdsmi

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

    def throttled(self) -> list[str]:
        """The reasons since the last call. amdsmi_get_violation_status would sleep to find them."""
        metrics = self._smi.amdsmi_get_gpu_metrics_info(self._handle)
        # What a GPU does not report is the string "N/A".
        known = {key: value for key, value in metrics.items() if isinstance(value, int)}
        before, self._counters = self._counters, known
        reasons = [
            reason
            for key, reason in _THROTTLE_COUNTERS.items()
            if key in known and key in before and known[key] > before[key]
        ]
        is_flagged = self._trusts_status and known.get("throttle_status")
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
