"""Interleaves the generators' work, so that one uses the device while another waits for builds.

Each generator's work is a task: a Python generator that yields what it must wait for. That is
either a list of builds, or a request to restart the worker process.
"""

import math
from collections.abc import Callable, Generator, Sequence
from concurrent import futures
from typing import Any, Generic, Literal, NamedTuple, TypeVar

from ..model.errors import InfrastructureError

T = TypeVar("T")

Builds = Sequence[futures.Future[Any]]
# The second request is for the remote process, which loads another HIP runtime.
RestartRequest = Literal["a new process", "a new process elsewhere"]
Awaited = Builds | RestartRequest
Task = Generator[Awaited, None, T]

_POLL_SECONDS = 0.5


class PendingBuilds(NamedTuple):
    """How far the builds that a task waits for have come."""

    task: str
    done: int
    total: int


class Scheduler(Generic[T]):
    """Runs named tasks in one thread, and switches between them whenever one has to wait.

    `while_waiting` is called regularly while no task can continue, and can read `pending_builds`.
    With `waits_for_all_builds`, no task continues while any build is running.

    Restarting the worker process costs a GPU's start-up time, so one restart serves many tasks.
    It is put off until `tasks_per_restart` tasks have asked for it, or nothing else can continue.
    """

    def __init__(
        self,
        while_waiting: Callable[[], None],
        restart_process: Callable[[], None],
        *,
        waits_for_all_builds: bool = False,
        tasks_per_restart: float = math.inf,
    ) -> None:
        self._while_waiting = while_waiting
        self._restart_process = restart_process
        self._waits_for_all_builds = waits_for_all_builds
        self._tasks_per_restart = tasks_per_restart
        self._running: dict[str, Task[T]] = {}
        self._awaited: dict[str, Awaited] = {}
        self.finished: dict[str, T] = {}
        self.pending_builds = PendingBuilds(task="", done=0, total=0)

    def __contains__(self, name: str) -> bool:
        return name in self._running or name in self.finished

    def start(self, name: str, task: Task[T]) -> None:
        """Add a task and run it until it first has to wait."""
        self._running[name] = task
        self._advance(name)

    def finish(self, wanted: str) -> T:
        """Run whichever tasks can continue until `wanted` is done, and return its result."""
        while wanted not in self.finished:
            ready, restarting = [], []
            building: dict[str, Builds] = {}  # These are the unfinished builds, by task.
            for name in sorted(self._awaited, key=lambda name: name != wanted):
                awaited = self._awaited[name]
                if isinstance(awaited, str):
                    restarting.append(name)
                elif unfinished := [build for build in awaited if not build.done()]:
                    building[name] = unfinished
                else:
                    ready.append(name)
            if (building and self._waits_for_all_builds) or not (ready or restarting):
                self._wait_for_a_build(building)
            elif ready and len(restarting) < self._tasks_per_restart:
                self._advance(ready[0])
            else:
                self._restart_for(restarting)
        return self.finished[wanted]

    def _wait_for_a_build(self, unfinished_by_task: dict[str, Builds]) -> None:
        """Report the first task's progress, and wait briefly for any build to finish."""
        name, unfinished = next(iter(unfinished_by_task.items()))
        total = len(set(self._awaited[name]))  # Several configs can share one build.
        self.pending_builds = PendingBuilds(name, total - len(set(unfinished)), total)
        self._while_waiting()
        all_unfinished = [build for builds in unfinished_by_task.values() for build in builds]
        futures.wait(all_unfinished, _POLL_SECONDS, futures.FIRST_COMPLETED)

    def _restart_for(self, names: list[str]) -> None:
        """Restart the worker, and continue every task that made the same request as the first."""
        self._restart_process()
        request = self._awaited[names[0]]
        served = [name for name in names if self._awaited[name] == request]
        for name in served:
            self._advance(name)

    def _advance(self, name: str) -> None:
        """Run a task until it has to wait again or is done."""
        awaited = self._awaited.get(name, ())
        if not isinstance(awaited, str):
            for build in awaited:
                # Raise this outside the task, which could mistake it for a config's failure.
                error = build.exception()
                if isinstance(error, InfrastructureError):
                    raise error
        try:
            self._awaited[name] = next(self._running[name])
        except StopIteration as stop:
            del self._running[name]
            self._awaited.pop(name, None)
            self.finished[name] = stop.value


def side_by_side(tasks: Sequence[Task[T]]) -> Task[list[T]]:
    """Run tasks in step and return their results, so that each restart serves all of them.

    The tasks must wait only for restarts, and for the same kind at each step.
    """
    results: dict[int, T] = {}
    while True:
        for index, task in enumerate(tasks):
            if index in results:
                continue
            try:
                awaited = next(task)
            except StopIteration as stop:
                results[index] = stop.value
        if len(results) == len(tasks):
            return [results[index] for index in sorted(results)]
        yield awaited


def run_synchronously(task: Task[T]) -> T:
    """Run a task that never has to wait, and return its result."""
    try:
        next(task)
    except StopIteration as stop:
        return stop.value  # type: ignore[no-any-return]
    raise AssertionError("this task has to wait, so it needs a Scheduler")
