"""The vendors' ways to query a GPU. Each is opened with a device, and any call may raise."""

from typing import Protocol


class Probe(Protocol):
    name: str

    def celsius(self) -> float: ...

    def core_mhz(self) -> float: ...

    def memory_mhz(self) -> float: ...

    def throttled(self) -> list[str]:
        """Why the clocks are held down, if they are."""

    def processes(self) -> list[int]:
        """The ids, as the driver knows them, of the processes that compute on the device."""
