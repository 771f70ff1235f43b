"""Checks run side by side, and no further worker holds the device while a run times."""

import threading
from contextlib import closing

import pytest

from pytest_rocrand_tune.run.check_pool import CheckPool

GIB = 2**30


class FakeWorker:
    """Records whether it has a process, on a device with this much free memory."""

    def __init__(self, free_bytes=100 * GIB):
        self.free_bytes = free_bytes
        self.has_process = False

    def call(self, method):
        return lambda size: size <= self.free_bytes

    def restart(self):
        self.has_process = False

    def prepare(self):
        """A spare process does not hold the device."""

    kill = cancel = close = prepare


def open_pool(own, *, holds_jobs):
    options = {"max_workers": 3, "reserved_bytes": 16 * GIB, "holds_jobs": holds_jobs}
    return closing(CheckPool(own, FakeWorker, **options))


def meeting(count):
    """Return a job that finishes only if `count` of them run at the same time."""
    barrier = threading.Barrier(count, timeout=30)

    def job(worker):
        worker.has_process = True
        barrier.wait()
        return worker

    return job


def test_jobs_run_at_the_same_time_on_different_workers():
    with open_pool(FakeWorker(), holds_jobs=False) as pool:
        futures = list(map(pool.submit, [meeting(3)] * 3))
        assert len({future.result() for future in futures}) == 3


def test_held_jobs_wait_and_their_further_workers_end_before_timing_goes_on():
    own = FakeWorker()
    with open_pool(own, holds_jobs=True) as pool:
        futures = list(map(pool.submit, [meeting(3)] * 3))
        assert not any(future.running() or future.done() for future in futures)
        pool.run_held_jobs(lambda: None)
        workers = [future.result(timeout=0) for future in futures]
        assert [worker for worker in workers if worker.has_process] == [own]


@pytest.mark.parametrize(("free_gib", "count"), [(8, 1), (19, 1), (20, 2)])
def test_further_workers_leave_room_for_the_largest_buffer(free_gib, count):
    with open_pool(FakeWorker(free_gib * GIB), holds_jobs=False) as pool:
        futures = list(map(pool.submit, [meeting(count)] * 6))
        assert len({future.result() for future in futures}) == count
