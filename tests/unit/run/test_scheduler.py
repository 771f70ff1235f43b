"""Which piece of work gets the device, and when."""

from concurrent.futures import Future

import pytest

from pytest_rocrand_tune.run.scheduler import Scheduler


@pytest.fixture
def stage():
    """Whenever the scheduler has to wait, the next of `builds` finishes."""

    def stage(order, **options):
        builds, events = {name: Future() for name in order}, []

        def finish_a_build():
            name = next(name for name in order if not builds[name].done())
            events.append(f"{name} built")
            builds[name].set_result(None)

        def work(name):
            yield [builds[name]]
            events.append(f"{name} ran")
            return name.upper()

        scheduler = Scheduler(finish_a_build, pytest.fail, **options)
        for name in sorted(order):
            scheduler.start(name, work(name))
        return scheduler, events

    return stage


def test_another_generator_runs_while_the_wanted_one_builds(stage):
    scheduler, events = stage("bac")
    assert scheduler.finish("a") == "A"
    assert events == ["b built", "b ran", "a built", "a ran"]
    assert scheduler.finish("b") == "B"
    assert len(events) == 4


def test_where_compilers_share_the_device_all_builds_come_first(stage):
    scheduler, events = stage("abc", waits_for_all=True)
    scheduler.finish("b")
    assert events == ["a built", "b built", "c built", "b ran"]


def test_one_new_process_serves_all_who_wait_for_one():
    events = []

    def work(name):
        yield []
        for sampling_pass in (1, 2):
            events.append(f"{name}{sampling_pass}")
            yield "a new process"

    scheduler = Scheduler(pytest.fail, lambda: events.append("new"))
    for name in "abc":
        scheduler.start(name, work(name))
    scheduler.finish("b")
    assert " ".join(events) == "b1 a1 c1 new b2 a2 c2 new"


def test_those_who_wait_for_another_kind_of_process_fall_into_step():
    events = []

    def work(name, places):
        for place in places:
            yield "a new process elsewhere" if place == "B" else "a new process"
            events.append(f"{name}{place}")

    scheduler = Scheduler(pytest.fail, lambda: events.append("new"))
    scheduler.start("x", work("x", "ABBA"))
    scheduler.start("y", work("y", "BBA"))
    scheduler.finish("x")
    assert " ".join(events) == "new xA new xB yB new xB yB new xA yA"
