"""Which calls are timed together, and on which generators."""

from pathlib import Path

import pytest

from pytest_rocrand_tune.device.driver import Series
from pytest_rocrand_tune.measure.timer import Timer
from pytest_rocrand_tune.model.candidate import Target
from pytest_rocrand_tune.model.workload import CASES, Request, Workload
from pytest_rocrand_tune.platforms.device import Device
from pytest_rocrand_tune.platforms.sensors import Window
from pytest_rocrand_tune.subjects.rocrand.generators import GENERATORS
from pytest_rocrand_tune.worker.service import series_of

MIB = 2**20
TWISTERS_STATE = 8192 * 624 * 4  # bytes, at its default config


def on_a_gpu(name):
    return Target("rocrand", GENERATORS[name], GENERATORS[name].default, "nvidia", Path())


@pytest.mark.parametrize(("size", "calls"), [(MIB, 8), (16 * MIB, 2), (128 * MIB, 1)])
def test_smaller_calls_are_timed_in_longer_series(size, calls):
    assert series_of(on_a_gpu("xorwow"), size) == Series(calls, warming_calls=1)


@pytest.mark.parametrize("size", [MIB // 4, MIB, 4 * MIB, 16 * MIB])
def test_mt19937_is_warmed_up_to_a_refill_and_timed_over_whole_periods(size):
    calls, warming_calls = series_of(on_a_gpu("mt19937"), size)
    assert warming_calls * size >= TWISTERS_STATE
    refills = round(calls * size / TWISTERS_STATE)
    assert refills >= 1
    assert abs(calls * size - refills * TWISTERS_STATE) <= size / 2


class CountingWorker:
    """Counts the times that the generators are made anew."""

    forgotten = 0

    def forget(self):
        self.forgotten += 1

    def heat(self, launches):
        pass

    def bandwidth(self, size):
        return size

    def time(self, targets, workloads, rounds):
        return [{x: [2.0] * rounds for x in workloads} for _ in targets]


@pytest.mark.parametrize(("name", "times"), [("xorwow", 5), ("mt19937", 1)])
def test_each_batch_has_new_generators_unless_they_seed_slowly(name, times):
    device, worker = Device("sm_90", "H100", 0, 132, 32, 1024, 0, ""), CountingWorker()
    timer = Timer(worker, device, Window(None, None, 0, 0), warn=print)
    timer.race([on_a_gpu(name)], [Workload(Request(CASES[0]), MIB)], batches=5)
    assert worker.forgotten == times
