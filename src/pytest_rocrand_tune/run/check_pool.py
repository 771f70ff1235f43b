"""Runs the checks of a validation side by side in several worker processes.

A run that times has no pool. Even an idle process that holds a GPU changes another's times, by up
to 15% on an H200, so its further workers would have to end before each timing. Opening the device
again takes longer than the test battery of one config does.
"""

import queue
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import TypeVar

from ..build.pool import Pool
from ..worker.client import Worker
from ..worker.service import Service

T = TypeVar("T")

# A worker's context, generators and buffers stay below this.
_BYTES_PER_WORKER = 2 * 2**30


class CheckPool:
    """The run's own worker and some further ones, each of which serves one job at a time."""

    def __init__(
        self,
        own_worker: Worker,
        new_worker: Callable[[], Worker],
        *,
        max_workers: int,
        reserved_bytes: int,
    ) -> None:
        """`reserved_bytes` of device memory must stay free for the checks' largest buffer."""
        self._workers = [own_worker]
        self._new_worker = new_worker
        self._max_workers = max_workers
        self._reserved_bytes = reserved_bytes
        # The last worker to finish gets the next job, so a process starts only if it is needed.
        self._idle: queue.LifoQueue[Worker] = queue.LifoQueue()
        self._threads: Pool | None = None

    def submit(self, job: Callable[[Worker], T]) -> Future[T]:
        """Return the future result of calling `job` with a worker that is free."""
        self._threads = self._threads or self._open()
        future: Future[T] = Future()
        self._threads.submit(future, partial(self._run, job), urgent=False)
        return future

    def close(self) -> None:
        """End the running jobs and the workers."""
        for worker in self._workers:
            worker.cancel()
        if self._threads:
            self._threads.close()
        for worker in self._workers:
            worker.close()

    def _open(self) -> Pool:
        """Create as many workers as the device has memory for, and a thread for each."""
        count = self._max_workers
        fits = self._workers[0].call(Service.fits)
        while count > 1 and not fits(self._reserved_bytes + count * _BYTES_PER_WORKER):
            count -= 1
        self._workers += [self._new_worker() for _ in range(count - 1)]
        for worker in reversed(self._workers):
            self._idle.put(worker)
        return Pool(count, {})

    def _run(self, job: Callable[[Worker], T]) -> T:
        worker = self._idle.get()
        try:
            return job(worker)
        finally:
            self._idle.put(worker)
