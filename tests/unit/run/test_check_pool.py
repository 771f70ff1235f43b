"""Checks run side by side, on as many workers as the device has memory for."""

import threading
from contextlib import closing

import pytest

from pytest_rocrand_tune.run.check_pool import CheckPool

GIB = 2**30


class FakeWorker:
    """A worker without a process, on a device with this much free memory."""

    def __init__(self, free_bytes=100 * GIB):
        self.free_bytes = free_bytes

    def call(self, method):
        return lambda size: size <= self.free_bytes

    def close(self):
        """There is no process to end."""

    cancel = close


def open_pool(own):
    return closing(CheckPool(own, FakeWorker, max_workers=3, reserved_bytes=16 * GIB))


def meeting(count):
    """Return a job that finishes only if `count` of them run at the same time."""
    barrier = threading.Barrier(count, timeout=30)

    def job(worker):
        barrier.wait()
        return worker

    return job


def test_jobs_run_at_the_same_time_on_different_workers():
    with open_pool(FakeWorker()) as pool:
        futures = list(map(pool.submit, [meeting(3)] * 3))
        assert len({future.result() for future in futures}) == 3


@pytest.mark.parametrize(("free_gib", "count"), [(8, 1), (19, 1), (20, 2)])
def test_further_workers_leave_room_for_the_largest_buffer(free_gib, count):
    with open_pool(FakeWorker(free_gib * GIB)) as pool:
        futures = list(map(pool.submit, [meeting(count)] * 6))
        assert len({future.result() for future in futures}) == count
