"""A device, and the lock that lets one process at a time measure on it."""

import os
import re
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from ..files import locked
from ..model.arch import Platform, platform_of, wave_size_of
from ..model.errors import TuneError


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
    is_emulated: bool = False  # an AMD GPU whose code runs on this machine's processor

    @property
    def platform(self) -> Platform:
        return "emulated" if self.is_emulated else platform_of(self.arch)


_SILENT_SECONDS = 3  # runs take turns request by request, and most requests are shorter


def assumed_device(arch: str) -> Device:
    """For a build that has no device. Its compute units only give some number to compile."""
    return Device(arch, "none, so this is assumed", 0, 128, wave_size_of(arch), 1024, 0, "none")


def mask_caveats(names: str) -> list[str]:
    """For the variables of this pattern that are set, and so hide some of a GPU's compute units."""
    return [
        f"{setting} is set, so kernels may get only some of the GPU's compute units."
        for setting in settings_in_force(names)
    ]


def settings_in_force(names: str) -> list[str]:
    """`NAME=value` for each variable of the environment whose name has this pattern."""
    variables = sorted(os.environ.items())
    return [f"{name}={value}" for name, value in variables if value and re.fullmatch(names, name)]


@contextmanager
def device_lock(device: Device, on_wait: Callable[[str], None], *, shared: bool) -> Iterator[None]:
    """Timing holds it alone; whatever would disturb a time holds it shared.

    It lives in the temporary folder, and not in the cache, so that it binds other users' runs too.
    """
    name = re.sub(r"\W", "_", device.pci_address) or "cpu"
    path = Path(tempfile.gettempdir()) / f"rocrand-tune-{name}.lock"
    if not path.exists():
        _create_for_everyone(path)
    if not os.access(path, os.R_OK):
        raise TuneError(f"cannot read the device's lock. Ask its owner to delete {path}.")
    with ExitStack() as held:
        try:
            held.enter_context(locked(path, shared=shared, waits=False))
        except BlockingIOError:
            alarm = threading.Timer(
                _SILENT_SECONDS,
                lambda: on_wait(f"waiting for {device.name}: {_holders(path)} holds {path}"),
            )
            alarm.daemon = True
            alarm.start()
            try:
                held.enter_context(locked(path, shared=shared))
            finally:
                alarm.cancel()
        yield


def _create_for_everyone(path: Path) -> None:
    """Whatever the umask is, and with no moment at which the file has another mode."""
    with tempfile.NamedTemporaryFile(dir=path.parent) as draft, suppress(FileExistsError):
        os.fchmod(draft.fileno(), 0o644)
        path.hardlink_to(draft.name)


def _holders(path: Path) -> str:
    found = []
    with suppress(OSError):
        held = rf"^\d+: FLOCK +\w+ +\w+ +([1-9]\d*) \w+:\w+:{path.stat().st_ino} "
        pids = re.findall(held, Path("/proc/locks").read_text(), re.MULTILINE)
        for pid in sorted(set(map(int, pids)) - {os.getpid()}):
            with suppress(psutil.Error):
                process = psutil.Process(pid)
                command = " ".join(process.cmdline())[:120]
                found.append(f"process {pid} of {process.username()} ({command})")
    if found[1:]:
        return f"{found[0]}, with {len(found) - 1} more,"
    return found[0] if found else "a process that cannot be seen from here"
