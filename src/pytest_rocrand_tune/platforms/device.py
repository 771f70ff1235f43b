"""What the harness needs to know of a device."""

from dataclasses import dataclass

from ..model.arch import Platform, platform_of


@dataclass(frozen=True)
class Device:
    arch: str
    name: str
    index: int  # the runtime's, after CUDA_VISIBLE_DEVICES or HIP_VISIBLE_DEVICES
    compute_units: int
    wave_size: int
    max_threads: int  # per block
    cache_bytes: int  # of the last level that the runtime reports
    driver: str
    pci_address: str = ""  # such as 0000:c1:00.0; empty for the CPU
    # Sentences that say why times on this device may not speak for its whole architecture.
    caveats: tuple[str, ...] = ()
    # On the CPU that was chosen for want of a GPU: why a GPU that seems to be here was not found.
    why_no_gpu: str = ""

    @property
    def platform(self) -> Platform:
        return platform_of(self.arch)
