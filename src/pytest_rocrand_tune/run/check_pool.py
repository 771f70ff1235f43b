"""Runs checks side by side in several worker processes. Only timing needs the device alone."""

import queue
from collections.abc import Callable
from concurrent import futures
from concurrent.futures import Future
from functools import partial
from typing import Any, TypeVar

from ..build.pool import Pool
from ..worker.client import Worker
from ..worker.service import Service

T = TypeVar("T")

# A worker's context, generators and buffers stay below this.
_BYTES_PER_WORKER = 2 * 2**30
_POLL_SECONDS = 0.5


class CheckPool:
    """The run's own worker and some further ones, each of which serves one job at a time.

    Even an idle process that holds a GPU changes another's times, by up to 15% on an H200. So in a
    run that times, jobs are held back until `run_held_jobs` is called, which also ends the further
    workers before it returns.
    """

    def __init__(
        self,
        own_worker: Worker,
        new_worker: Callable[[], Worker],
        *,
        max_workers: int,
        reserved_bytes: int,
        holds_jobs: bool,
    ) -> None:
        """`reserved_bytes` of device memory must stay free for the checks' largest buffer."""
        self._own_worker = own_worker
        self._new_worker = new_worker
        self._max_workers = max_workers
        self._reserved_bytes = reserved_bytes
        self._holds_jobs = holds_jobs
        self._further_workers: list[Worker] = []
        # The last worker to finish gets the next job, so a process starts only if it is needed.
        self._idle: queue.LifoQueue[Worker] = queue.LifoQueue()
        self._threads: Pool | None = None
        self._held: list[tuple[Future[Any], Callable[[Worker], Any]]] = []

    def submit(self, job: Callable[[Worker], T]) -> Future[T]:
        """Return the future result of calling `job` with a worker that is free."""
        self._open()
        future: Future[T] = Future()
        if self._holds_jobs:
            self._held.append((future, job))
        else:
            self._start(future, job)
        return future

    def run_held_jobs(self, while_waiting: Callable[[], None]) -> None:
        """Run all the jobs that were held back, and return when the device is free for timing."""
        jobs, self._held = self._held, []
        if not jobs:
            return
        for future, job in jobs:
            self._start(future, job)
        while futures.wait([future for future, _ in jobs], _POLL_SECONDS).not_done:
            while_waiting()
        for worker in self._further_workers:
            worker.kill()  # They all end at once, and then each is waited for.
        for worker in self._further_workers:
            worker.restart()
        self._make_all_idle()

    def close(self) -> None:
        """End the running jobs and the further workers."""
        if self._threads:
            for worker in (self._own_worker, *self._further_workers):
                worker.cancel()
            self._threads.close()
        for worker in self._further_workers:
            worker.close()

    def _open(self) -> Pool:
        """Decide on first use how many workers the device has memory for."""
        if not self._threads:
            count = self._max_workers
            fits = self._own_worker.call(Service.fits)
            while count > 1 and not fits(self._reserved_bytes + count * _BYTES_PER_WORKER):
                count -= 1
            self._further_workers = [self._new_worker() for _ in range(count - 1)]
            if self._holds_jobs:
                for worker in self._further_workers:
                    worker.prepare()
            self._make_all_idle()
            self._threads = Pool(count, {})
        return self._threads

    def _make_all_idle(self) -> None:
        self._idle = queue.LifoQueue()
        for worker in (*self._further_workers, self._own_worker):
            self._idle.put(worker)

    def _start(self, future: Future[T], job: Callable[[Worker], T]) -> None:
        self._open().submit(future, partial(self._run, job), urgent=False)

    def _run(self, job: Callable[[Worker], T]) -> T:
        worker = self._idle.get()
        try:
            return job(worker)
        finally:
            self._idle.put(worker)
