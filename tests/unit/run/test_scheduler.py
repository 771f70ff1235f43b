"""The scheduler decides which task gets the device, and when the worker is restarted."""

from concurrent.futures import Future

import pytest

from pytest_rocrand_tune.run.scheduler import CheckJobs, Restart, Scheduler


def start_tasks(build_order, **options):
    """Start a task for each letter. Whenever the scheduler waits, the next build finishes."""
    builds = {name: Future() for name in build_order}
    events = []

    def finish_a_build():
        name = next(name for name in build_order if not builds[name].done())
        events.append(f"{name} built")
        builds[name].set_result(None)

    def work(name):
        yield [builds[name]]
        events.append(f"{name} ran")
        return name.upper()

    scheduler = Scheduler(finish_a_build, pytest.fail, **options)
    for name in sorted(build_order):
        scheduler.start(name, work(name))
    return scheduler, events


def test_another_generator_runs_while_the_wanted_one_builds():
    scheduler, events = start_tasks("bac")
    assert scheduler.finish("a") == "A"
    assert events == ["b built", "b ran", "a built", "a ran"]
    assert scheduler.finish("b") == "B"
    assert len(events) == 4


def test_all_builds_finish_first_if_compilers_share_the_device():
    scheduler, events = start_tasks("abc", waits_for_all_builds=True)
    scheduler.finish("b")
    assert events == ["a built", "b built", "c built", "b ran"]


def test_one_restart_serves_every_task_that_waits_for_one():
    events = []

    def work(name):
        yield []
        for sampling_pass in (1, 2):
            events.append(f"{name}{sampling_pass}")
            yield Restart.OWN_RUNTIME

    scheduler = Scheduler(pytest.fail, lambda: events.append("new"))
    for name in "abc":
        scheduler.start(name, work(name))
    scheduler.finish("b")
    assert " ".join(events) == "b1 a1 c1 new b2 a2 c2 new"


def test_a_restart_serves_only_tasks_that_want_the_same_kind_of_process():
    events = []

    def work(name, kinds):
        for kind in kinds:
            yield Restart.REMOTE_RUNTIME if kind == "B" else Restart.OWN_RUNTIME
            events.append(f"{name}{kind}")

    scheduler = Scheduler(pytest.fail, lambda: events.append("new"))
    scheduler.start("x", work("x", "ABBA"))
    scheduler.start("y", work("y", "BBA"))
    scheduler.finish("x")
    assert " ".join(events) == "new xA new xB yB new xB yB new xA yA"


def test_progress_counts_the_wanted_tasks_builds_and_then_those_that_hold_it_up():
    own, shared, other = Future(), Future(), Future()
    unfinished = [own, shared, other]
    shown = []

    def finish_a_build():
        shown.append(scheduler.describe_wait())
        unfinished.pop(0).set_result(None)

    def work(builds):
        yield builds

    scheduler = Scheduler(finish_a_build, pytest.fail, waits_for_all_builds=True)
    scheduler.start("other", work([other]))
    scheduler.start("wanted", work([own, shared, shared]))
    scheduler.finish("wanted")
    assert shown == [
        "[wanted] compiling 1 of 2",
        "[wanted] compiling 2 of 2",
        "[other] compiling 1 of 1",
    ]


def test_the_progress_message_names_a_check_that_is_still_running():
    slow, quick = Future(), Future()
    jobs = CheckJobs()
    jobs += [quick, slow]
    scheduler = Scheduler(lambda: None, lambda: None)
    scheduler.start("xorwow", (awaited for awaited in [jobs]))
    assert scheduler.describe_wait() == "[xorwow] checking"
    jobs.steps[1] = "the slow check"
    jobs.steps[0] = "the quick check"
    quick.set_result(None)
    assert scheduler.describe_wait() == "the slow check"
