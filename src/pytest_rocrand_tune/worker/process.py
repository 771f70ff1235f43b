"""Starting one worker process, exchanging messages with it, and ending it."""

import math
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from multiprocessing.connection import Pipe
from typing import Any, NamedTuple

import psutil

from ..model.result import Status
from ..signals import FROM_OUTSIDE

# Only the end of a worker's output is kept, because a kernel that prints can produce gigabytes.
_KEPT_OUTPUT_BYTES = 400
# A hung GPU can keep a killed process inside the kernel driver, so the wait for it is limited.
_EXIT_SECONDS = 30


class VariantError(Exception):
    """A failure that rules out one config. `status` is what its result records."""

    def __init__(self, status: Status, reason: str) -> None:
        super().__init__(reason)
        self.status: Status = status


class KilledFromOutside(Exception):
    """The worker died of a signal that no kernel causes, such as the OOM killer's SIGKILL."""


class Call(NamedTuple):
    """A request to a worker: first the class of its service, and after that a method of it."""

    function: Callable[..., Any]
    arguments: tuple[Any, ...] = ()
    keywords: Mapping[str, Any] = {}


class Process:
    """One running worker process, as its parent sees it."""

    def __init__(self, environment: Mapping[str, str], *, is_spare: bool = False) -> None:
        self._connection, child_connection = Pipe()
        with child_connection:
            descriptor = child_connection.fileno()
            arguments = [str(descriptor), str(os.getpid()), str(int(is_spare))]
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", f"{__package__}.main", *arguments],
                env={
                    **os.environ,
                    **environment,
                    "OPENBLAS_NUM_THREADS": "1",
                    "HSA_DISABLE_COREDUMP_ON_EXCEPTION": "1",
                },
                pass_fds=[descriptor],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                bufsize=0,
                process_group=0,  # Only the parent gets Ctrl-C. Here it would look like a crash.
            )
        self.pid = self._process.pid
        self.has_answered = False
        self._last_output = b""
        self._reader = threading.Thread(target=self._read_output, daemon=True)
        self._reader.start()

    def wait_for_imports(self, timeout: float) -> None:
        """Wait for a new worker's imports, which take about a second and need no device.

        If they fail, the first exchange reports it.
        """
        if not self.has_answered:
            self._connection.poll(timeout)

    def exchange(self, call: Call, timeout: float) -> Any:
        """Send `call` and return its result. After any exception, the caller must `close`."""
        try:
            self._connection.send(call)
            if not self.has_answered:
                self._receive(timeout)  # The first message only says that the imports are done.
                self.has_answered = True
            outcome, answer = self._receive(timeout)
        except (EOFError, ConnectionError) as error:
            raise self._exit_error() from error
        if outcome == "bug":
            raise RuntimeError(f"the worker failed:\n{answer}")
        if outcome != "ok":
            raise VariantError(outcome, answer)
        return answer

    def children(self) -> list[psutil.Process]:
        """Return the workers that this one has started for the base of a comparison."""
        return psutil.Process(self.pid).children() if self._process.poll() is None else []

    def kill(self) -> None:
        """Send SIGKILL to the process, without waiting for it to end."""
        self._process.kill()

    def close(self) -> None:
        """Kill the worker and its children, and wait until they have released the device."""
        children = self.children()
        deadline = time.monotonic() + _EXIT_SECONDS
        self._process.kill()
        for child in children:
            with suppress(psutil.NoSuchProcess):
                child.kill()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(_EXIT_SECONDS)
        while not all(map(_has_exited, children)) and time.monotonic() < deadline:
            time.sleep(0.005)
        self._connection.close()

    def _receive(self, timeout: float) -> Any:
        if not self._connection.poll(timeout if timeout < math.inf else None):
            raise VariantError(
                "timeout", f"the worker did not answer within {timeout:g} s (--tune-timeout)"
            )
        return self._connection.recv()

    def _read_output(self) -> None:
        """Drain the worker's output so that it never blocks, and keep the last bytes."""
        assert self._process.stdout
        with self._process.stdout as output:
            while chunk := output.read(2**16):
                self._last_output = (self._last_output + chunk)[-_KEPT_OUTPUT_BYTES:]

    def _exit_error(self) -> Exception:
        """Wait for a worker that has closed its connection, and return an error that says why."""
        status = self._process.wait()
        self._reader.join(timeout=5)
        if status < 0:
            cause = f"the worker was killed by signal {-status} ({signal.strsignal(-status)})"
        else:
            cause = f"the worker exited with status {status}"
        if -status in FROM_OUTSIDE:
            return KilledFromOutside(cause)
        lines = self._last_output.decode(errors="replace").strip().splitlines()
        return VariantError("crash", f"{cause}: {lines[-1]}" if lines else cause)


def _has_exited(process: psutil.Process) -> bool:
    """Return whether a process is gone, or is a zombie with no threads left.

    psutil's own wait lasts until an orphan is reaped, which may never happen in a container.
    """
    try:
        return bool(process.status() == psutil.STATUS_ZOMBIE and process.num_threads() <= 1)
    except psutil.NoSuchProcess:
        return True
