"""A pool of threads that takes urgent work first and can stop the programs that it started."""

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

# Compilers yield the processor to the process that feeds the GPU.
_NICENESS = 10


class Pool:
    def __init__(self, size: int, environment: Mapping[str, str]) -> None:
        self._environment = {**os.environ, **environment, "LC_ALL": "C"}
        self._queue: queue.PriorityQueue[tuple[int, int, Future[Any], Callable[[], Any] | None]]
        self._queue = queue.PriorityQueue()
        self._order = itertools.count()
        self._guard = threading.Lock()
        self._running: set[subprocess.Popen[bytes]] = set()
        self._closed = False
        self._threads = [threading.Thread(target=self._work, daemon=True) for _ in range(size)]
        for thread in self._threads:
            thread.start()

    def submit(self, future: Future[T], work: Callable[[], T], *, urgent: bool) -> None:
        """Queue `work` to fulfil `future`. Submitting a waiting future again can move it up."""
        self._queue.put((0 if urgent else 1, next(self._order), future, work))

    def run(self, command: Sequence[str], folder: Path, timeout: float | None) -> tuple[int, str]:
        """The exit status and output of a program that ends when the pool closes."""
        with self._guard:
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
            with self._guard:
                self._running.discard(process)
        if self._closed:
            raise CancelledError
        return process.returncode, output

    def close(self) -> None:
        with self._guard:
            self._closed = True
            for process in self._running:
                _kill(process)
        for _ in self._threads:
            self._queue.put((-1, next(self._order), Future(), None))
        for thread in self._threads:
            thread.join(timeout=1)  # one may be waiting for another run's lock

    def _work(self) -> None:
        while True:
            _, _, future, work = self._queue.get()
            if work is None:
                return
            with self._guard:
                if future.running() or future.done():
                    continue
                future.set_running_or_notify_cancel()
            try:
                future.set_result(work())
            except BaseException as error:
                future.set_exception(error)


def _kill(process: subprocess.Popen[bytes]) -> None:
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
