"""Runs builds on a pool of threads."""

import itertools
import os
import queue
import signal
import subprocess
import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import CancelledError, Future
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")

# Compilers run at a lower priority, so that they do not delay the process that launches kernels.
_NICENESS = 10


class Pool:
    """A thread pool that runs urgent work first, and kills its child processes when it closes."""

    def __init__(self, size: int, environment: Mapping[str, str]) -> None:
        self._environment = {**os.environ, **environment, "LC_ALL": "C"}
        # An entry holds a priority, a serial number, a future and its work. None stops a thread.
        self._queue: queue.PriorityQueue[tuple[int, int, Future[Any], Callable[[], Any] | None]]
        self._queue = queue.PriorityQueue()
        self._order = itertools.count()
        self._lock = threading.Lock()
        self._running: set[subprocess.Popen[bytes]] = set()
        self._closed = False
        self._threads = [threading.Thread(target=self._work, daemon=True) for _ in range(size)]
        for thread in self._threads:
            thread.start()

    def submit(self, future: Future[T], work: Callable[[], T], *, urgent: bool) -> None:
        """Queue `work` to fulfil `future`. Resubmitting a waiting future can raise its priority."""
        self._queue.put((0 if urgent else 1, next(self._order), future, work))

    def run(self, command: Sequence[str], folder: Path, timeout: float | None) -> tuple[int, str]:
        """Run a program in `folder`, and return its exit status and its output.

        If the pool closes meanwhile, the program is killed and CancelledError is raised.
        """
        with self._lock:
            if self._closed:
                raise CancelledError
            process = subprocess.Popen(
                command,
                cwd=folder,
                env={**self._environment, "TMPDIR": str(folder)},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                process_group=0,
            )
            self._running.add(process)
        try:
            with suppress(OSError):
                os.setpriority(os.PRIO_PGRP, process.pid, _NICENESS)
            output = process.communicate(timeout=timeout)[0].decode(errors="replace")
        except subprocess.TimeoutExpired:
            _kill(process)
            process.communicate()
            return 1, f"error: the compiler did not finish in {timeout:g} s (--tune-build-timeout)"
        finally:
            with self._lock:
                self._running.discard(process)
        if self._closed:
            raise CancelledError
        return process.returncode, output

    def close(self) -> None:
        """Kill the running programs and stop the threads."""
        with self._lock:
            self._closed = True
            for process in self._running:
                _kill(process)
        for _ in self._threads:
            self._queue.put((-1, next(self._order), Future(), None))
        for thread in self._threads:
            thread.join(timeout=1)  # It may be blocked on another run's cache lock.

    def _work(self) -> None:
        while True:
            _, _, future, work = self._queue.get()
            if work is None:
                return
            with self._lock:
                if future.running() or future.done():
                    continue  # It was cancelled, or was submitted twice.
                future.set_running_or_notify_cancel()
            try:
                future.set_result(work())
            except BaseException as error:
                future.set_exception(error)


def _kill(process: subprocess.Popen[bytes]) -> None:
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
