"""Interleaves the generators' work, so that one uses the device while another waits for builds.

Each generator's work is a task: a Python generator that yields what it must wait for. That is
a list of builds, a list of checks, or a request to restart the worker process.
"""

from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent import futures
from enum import Enum, auto
from typing import Any, Generic, TypeVar

from ..model.errors import InfrastructureError

T = TypeVar("T")

Builds = Sequence[futures.Future[Any]]


class CheckJobs(list[futures.Future[Any]]):
    """Checks that run in other threads, which a task waits for as it does for builds."""

    def __init__(self) -> None:
        super().__init__()
        self.steps: dict[int, str] = {}  # This has each job's latest progress message, by index.

    @property
    def status(self) -> str:
        """Return the step of the first job that is still running and has reported one."""
        steps = (self.steps.get(index) for index, job in enumerate(self) if not job.done())
        return next(filter(None, steps), "")


class AnyOf(list[futures.Future[Any]]):
    """Several groups of builds or checks. The wait ends when all of any one group are done."""

    def __init__(self, groups: Iterable[Builds]) -> None:
        self.groups = list(groups)
        super().__init__(future for group in self.groups for future in group)

    def first_checks(self) -> CheckJobs | None:
        """Return the first group that is of checks, for a progress message."""
        for group in self.groups:
            checks = group.first_checks() if isinstance(group, AnyOf) else group
            if isinstance(checks, CheckJobs):
                return checks
        return None


class Restart(Enum):
    """A request to continue in a new worker process."""

    OWN_RUNTIME = auto()
    REMOTE_RUNTIME = auto()  # The process loads the HIP runtime of a comparison's base.


Awaited = Builds | Restart
Task = Generator[Awaited, None, T]

_POLL_SECONDS = 0.5


class Scheduler(Generic[T]):
    """Runs named tasks in one thread, and switches between them whenever one has to wait.

    `while_waiting` is called regularly while no task can continue.
    With `waits_for_all_builds`, no task continues while any build is running.

    Restarting the worker process costs a GPU's start-up time, so one restart serves many tasks.
    It is put off until nothing else can continue.
    """

    def __init__(
        self,
        while_waiting: Callable[[], None],
        restart_process: Callable[[], None],
        *,
        waits_for_all_builds: bool = False,
    ) -> None:
        self._while_waiting = while_waiting
        self._restart_process = restart_process
        self._waits_for_all_builds = waits_for_all_builds
        self._running: dict[str, Task[T]] = {}
        self._awaited: dict[str, Awaited] = {}
        self.finished: dict[str, T] = {}
        self._wanted = ""

    def __contains__(self, name: str) -> bool:
        return name in self._running or name in self.finished

    def start(self, name: str, task: Task[T]) -> None:
        """Add a task and run it until it first has to wait."""
        self._running[name] = task
        self._advance(name)

    def finish(self, wanted: str) -> T:
        """Run whichever tasks can continue until `wanted` is done, and return its result."""
        self._wanted = wanted
        while wanted not in self.finished:
            ready, restarting = [], []
            unfinished: list[futures.Future[Any]] = []
            for name, awaited in self._awaited_in_order():
                if isinstance(awaited, Restart):
                    restarting.append(name)
                elif _are_done(awaited):
                    ready.append(name)
                else:
                    unfinished += [future for future in awaited if not future.done()]
            if (unfinished and self._waits_for_all_builds) or not (ready or restarting):
                self._while_waiting()
                futures.wait(unfinished, _POLL_SECONDS, futures.FIRST_COMPLETED)
            elif ready:
                self._advance(ready[0])
            else:
                self._restart_for(restarting)
        return self.finished[wanted]

    def describe_wait(self) -> str:
        """Return a progress message for the first task that waits for a check or a build."""
        messages = []
        for name, awaited in self._awaited_in_order():
            if isinstance(awaited, Restart) or all(future.done() for future in awaited):
                continue
            checks = awaited.first_checks() if isinstance(awaited, AnyOf) else awaited
            if isinstance(checks, CheckJobs):
                return checks.status or f"[{name}] checking"
            builds = set(awaited)  # Several configs can share one build.
            done = sum(build.done() for build in builds)
            messages.append(f"[{name}] compiling {min(done + 1, len(builds))} of {len(builds)}")
        return messages[0] if messages else ""

    def _awaited_in_order(self) -> list[tuple[str, Awaited]]:
        """Return what each task waits for, starting with the task whose result is wanted."""
        return sorted(self._awaited.items(), key=lambda entry: entry[0] != self._wanted)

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
        if not isinstance(awaited, Restart):
            _raise_infrastructure_error(awaited)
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


def together(tasks: Sequence[Task[T]]) -> Task[list[T]]:
    """Run tasks whose builds and checks overlap, and return their results.

    Each continues as soon as its own wait is over. None of them may ask for a restart.
    """
    results: dict[int, T] = {}
    awaited: dict[int, Builds] = dict.fromkeys(range(len(tasks)), ())
    while True:
        for index in [index for index, waits in awaited.items() if _are_done(waits)]:
            _raise_infrastructure_error(awaited.pop(index))
            try:
                step = next(tasks[index])
            except StopIteration as stop:
                results[index] = stop.value
            else:
                assert not isinstance(step, Restart)
                awaited[index] = step
        if not awaited:
            return [results[index] for index in sorted(results)]
        yield AnyOf(awaited.values())


def _are_done(awaited: Builds) -> bool:
    if isinstance(awaited, AnyOf):
        return any(map(_are_done, awaited.groups))
    return all(future.done() for future in awaited)


def _raise_infrastructure_error(awaited: Builds) -> None:
    """Raise such an error outside the task, which could mistake it for a config's failure."""
    for future in awaited:
        if future.done() and isinstance(error := future.exception(), InfrastructureError):
            raise error


def run_synchronously(task: Task[T]) -> T:
    """Run a task that never has to wait, and return its result."""
    try:
        next(task)
    except StopIteration as stop:
        return stop.value  # type: ignore[no-any-return]
    raise AssertionError("this task has to wait, so it needs a Scheduler")
