"""Describes a device, and provides the lock that lets one process at a time measure on it."""

import functools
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
    """A GPU or a processor on which kernels run."""

    arch: str
    name: str
    index: int  # the runtime's index, after CUDA_VISIBLE_DEVICES or HIP_VISIBLE_DEVICES
    compute_units: int
    wave_size: int
    max_threads: int  # per block
    cache_bytes: int  # the size of the last cache level that the runtime reports
    driver: str
    pci_address: str = ""  # such as 0000:c1:00.0; empty for the CPU
    # Sentences that say why timings on this device may not represent its architecture.
    caveats: tuple[str, ...] = ()
    # Set when the CPU is used as a fallback although a GPU's driver is present: what went wrong.
    why_no_gpu: str = ""
    is_emulated: bool = False  # True for an AMD GPU whose code runs on the CPU instead

    @property
    def platform(self) -> Platform:
        return "emulated" if self.is_emulated else platform_of(self.arch)


# Runs take the lock for one request at a time, and most requests finish sooner than this.
_SILENT_SECONDS = 3


def assumed_device(arch: str) -> Device:
    """Return a placeholder device for compiling without a GPU.

    Its compute units are arbitrary: they only give the build some block counts to compile.
    """
    return Device(
        arch=arch,
        name="no GPU is used, so these figures are assumed",
        index=0,
        compute_units=128,
        wave_size=wave_size_of(arch),
        max_threads=1024,
        cache_bytes=0,
        driver="none",
    )


def mask_caveats(pattern: str) -> list[str]:
    """Return a caveat for each matching environment variable that hides compute units."""
    return [
        f"{setting} is set, so kernels may get only some of the GPU's compute units."
        for setting in variables_set(pattern)
    ]


def variables_set(pattern: str) -> list[str]:
    """Return `NAME=value` for each non-empty environment variable whose name matches."""
    variables = sorted(os.environ.items())
    return [f"{key}={value}" for key, value in variables if value and re.fullmatch(pattern, key)]


@contextmanager
def device_lock(device: Device, on_wait: Callable[[str], None], *, shared: bool) -> Iterator[None]:
    """Hold the device's lock: exclusively to time, or shared for work that disturbs timing.

    The lock file is in the temporary folder and not in the cache, so that it also applies to other
    users' runs. `on_wait` receives a message if the wait lasts more than a few seconds.
    """
    path, queue = _lock_files(tempfile.gettempdir(), device.pci_address)

    def report_wait() -> None:
        holders = _describe_holders(path)
        on_wait(f"waiting for another run to release the device: {holders} holds {path}")

    def acquire(*, waits: bool) -> None:
        with ExitStack() as queued:
            queued.enter_context(locked(queue, shared=shared, waits=waits))
            if shared:
                queued.close()
            held.enter_context(locked(path, shared=shared, waits=waits))

    with ExitStack() as held:
        try:
            acquire(waits=False)
        except BlockingIOError:
            alarm = threading.Timer(_SILENT_SECONDS, report_wait)
            alarm.daemon = True
            alarm.start()
            try:
                acquire(waits=True)
            finally:
                alarm.cancel()
        yield


@functools.cache
def _lock_files(folder: str, pci_address: str) -> tuple[Path, Path]:
    """Return the device's lock file and its queue's, and create them if necessary.

    flock lets new shared holders overtake a waiting exclusive one for ever. So a process that waits
    to time holds the queue's lock, which every other process must pass first.
    """
    name = re.sub(r"\W", "_", pci_address) or "cpu"
    lock = Path(folder, f"rocrand-tune-{name}.lock")
    queue = lock.with_suffix(".queue")
    for path in (lock, queue):
        if not path.exists():
            _create_for_everyone(path)
        if not os.access(path, os.R_OK):
            raise TuneError(f"cannot read the device's lock file. Ask its owner to delete {path}.")
    return lock, queue


def _create_for_everyone(path: Path) -> None:
    """Atomically create a file that every user can read, whatever the umask is."""
    with tempfile.NamedTemporaryFile(dir=path.parent) as draft, suppress(FileExistsError):
        os.fchmod(draft.fileno(), 0o644)
        path.hardlink_to(draft.name)


def _describe_holders(path: Path) -> str:
    """Name one other process that holds the lock, and count the rest."""
    holders = []
    with suppress(OSError):
        lock_entry = rf"^\d+: FLOCK +\w+ +\w+ +([1-9]\d*) \w+:\w+:{path.stat().st_ino} "
        pids = re.findall(lock_entry, Path("/proc/locks").read_text(), re.MULTILINE)
        for pid in sorted(set(map(int, pids)) - {os.getpid()}):
            with suppress(psutil.Error):
                process = psutil.Process(pid)
                command = " ".join(process.cmdline())[:120]
                holders.append(f"process {pid} of {process.username()} ({command})")
    if not holders:
        return "a process that cannot be seen from here"
    first, *others = holders
    return f"{first}, with {len(others)} more," if others else first
