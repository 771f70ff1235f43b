"""One worker process, from its parent's side."""

import math
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from multiprocessing.connection import Pipe
from typing import Any

import psutil

from ..model.result import Status
from ..signals import FROM_OUTSIDE

_KEPT_BYTES = 400  # of its output, of which a kernel that prints can make gigabytes
_ENDING_SECONDS = 30  # a hung GPU can hold a killed process in the driver


class VariantError(Exception):
    """Something that rules one config out."""

    def __init__(self, status: Status, reason: str) -> None:
        super().__init__(reason)
        self.status: Status = status


class KilledFromOutside(Exception):
    """By a signal that no kernel raises, such as Linux sends when memory runs out."""


class Process:
    def __init__(self, environment: Mapping[str, str], *, is_ahead: bool = False) -> None:
        self._connection, theirs = Pipe()
        with theirs:
            module, descriptor = f"{__package__}.main", theirs.fileno()
            self._process = subprocess.Popen(
                [
                    sys.executable,
                    "-P",
                    "-m",
                    module,
                    f"{descriptor}",
                    f"{os.getpid()}",
                    f"{is_ahead:d}",
                ],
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
                process_group=0,  # Ctrl-C is for the parent, and must not look like a crash
            )
        self.pid, self._last_output = self._process.pid, b""
        self._reader = threading.Thread(target=self._read_output, daemon=True)
        self._reader.start()
        self.has_answered = False

    def wait_for_imports(self, timeout: float) -> None:
        """They take a second, and need no device. If they fail, the first exchange says so."""
        if not self.has_answered:
            self._connection.poll(timeout)

    def exchange(self, method: object, arguments: Sequence[Any], timeout: float) -> Any:
        """After any exception, the process must be closed."""
        try:
            self._connection.send((method, arguments))
            if not self.has_answered:
                self._receive(timeout)  # that its imports are done
                self.has_answered = True
            outcome, answer = self._receive(timeout)
        except (EOFError, ConnectionError) as error:
            raise self._cause_of_death() from error
        if outcome == "bug":
            raise RuntimeError(f"the worker failed:\n{answer}")
        if outcome != "ok":
            raise VariantError(outcome, answer)
        return answer

    def children(self) -> list[psutil.Process]:
        """The worker that it may have started for the base."""
        return psutil.Process(self.pid).children() if self._process.poll() is None else []

    def close(self) -> None:
        """Waits until it and its children have ended, so that the next has the device alone."""
        children, deadline = self.children(), time.monotonic() + _ENDING_SECONDS
        self._process.kill()
        for child in children:
            with suppress(psutil.NoSuchProcess):
                child.kill()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(_ENDING_SECONDS)
        while not all(map(_has_ended, children)) and time.monotonic() < deadline:
            time.sleep(0.005)
        self._connection.close()

    def _receive(self, timeout: float) -> Any:
        if not self._connection.poll(timeout if timeout < math.inf else None):
            raise VariantError("timeout", f"no answer within {timeout:g} s (--tune-timeout)")
        return self._connection.recv()

    def _read_output(self) -> None:
        assert self._process.stdout
        with self._process.stdout as output:
            while more := output.read(2**16):
                self._last_output = (self._last_output + more)[-_KEPT_BYTES:]

    def _cause_of_death(self) -> Exception:
        status = self._process.wait()
        self._reader.join(timeout=5)
        cause = f"the worker exited with status {status}"
        if status < 0:
            cause = f"the worker was killed by signal {-status} ({signal.strsignal(-status)})"
        if -status in FROM_OUTSIDE:
            return KilledFromOutside(cause)
        last_words = self._last_output.decode(errors="replace").strip().splitlines()[-1:]
        return VariantError("crash", ": ".join([cause, *last_words]))


def _has_ended(process: psutil.Process) -> bool:
    """psutil's own wait would last until an orphan is reaped, which a container may never do."""
    try:
        return bool(process.status() == psutil.STATUS_ZOMBIE and process.num_threads() <= 1)
    except psutil.NoSuchProcess:
        return True
