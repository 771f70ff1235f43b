"""A call to a worker process receives its keyword arguments, as a local call would."""

from contextlib import closing
from pathlib import Path

import pytest

from pytest_rocrand_tune.build.builder import Builder
from pytest_rocrand_tune.device.library import RemoteRuntime
from pytest_rocrand_tune.options.settings import Settings
from pytest_rocrand_tune.run.planning import make_plan
from pytest_rocrand_tune.subjects.registry import open_subject
from pytest_rocrand_tune.worker.client import Worker, flush_bytes
from pytest_rocrand_tune.worker.remote import RemoteWorker
from pytest_rocrand_tune.worker.service import Service


@pytest.fixture
def device_and_driver(workplace):
    settings = Settings(arch="cpu")
    plan = make_plan(settings, open_subject(settings, Path("/")))
    with closing(Builder(1)) as builder:
        return plan.device, builder.build(plan.subject.driver(plan.target)).result().product


def assert_keywords_arrive(worker):
    # Service.fits uses only the driver, so it also works on the service of the base's worker.
    fits = worker.call(Service.fits)
    assert fits(size=1) is True
    assert fits(size=2**60) is False
    with pytest.raises(RuntimeError, match="unexpected keyword argument 'colour'"):
        fits(1, colour="red")


def test_the_worker_receives_keyword_arguments(device_and_driver):
    device, driver = device_and_driver
    with closing(Worker(device, lambda: driver, timeout=60)) as worker:
        assert_keywords_arrive(worker)


def test_the_bases_worker_receives_keyword_arguments(device_and_driver):
    device, driver = device_and_driver
    worker = RemoteWorker(RemoteRuntime(driver, ()), device, flush_bytes(device))
    with closing(worker.process):
        assert_keywords_arrive(worker)
