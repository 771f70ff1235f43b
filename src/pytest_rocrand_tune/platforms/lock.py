"""The lock that lets one process at a time measure on a device."""

import os
import re
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil

from ..files import locked
from ..model.errors import TuneError
from .device import Device

_SILENT_SECONDS = 3  # runs take turns request by request, and most requests are shorter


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
    return " and ".join(found) or "a process that cannot be seen from here"
