"""Takes turns among pieces of work: while one waits, another uses the device."""

import math
from collections.abc import Callable, Generator, Sequence
from concurrent import futures
from typing import Any, Generic, Literal, TypeVar

from ..model.errors import InfrastructureError

T = TypeVar("T")

Awaited = Sequence[futures.Future[Any]] | Literal["a new process", "a new process elsewhere"]
# A piece of work that yields what it must wait for.
Task = Generator[Awaited, None, T]


class Scheduler(Generic[T]):
    def __init__(
        self,
        while_waiting: Callable[[], None],
        renew_process: Callable[[], None],
        *,
        waits_for_all: bool = False,
        sharers: float = math.inf,
    ) -> None:
        """With `waits_for_all`, nothing goes on while any build runs. `sharers` are enough."""
        self._while_waiting, self._renew_process = while_waiting, renew_process
        self._waits_for_all, self._sharers = waits_for_all, sharers
        self._running: dict[str, Task[T]] = {}
        self._awaited: dict[str, Awaited] = {}
        self.begun: set[str] = set()
        self.finished: dict[str, T] = {}

    def __contains__(self, name: str) -> bool:
        return name in self._running or name in self.finished

    def start(self, name: str, steps: Task[T]) -> None:
        self._running[name] = steps
        self._advance(name)

    def finish(self, wanted: str) -> T:
        """Works on whatever can go on, until `wanted` is done.

        A new process costs a GPU's start-up, so it waits until enough ask for one or nothing else
        can go on, and then serves all who ask for its kind.
        """
        while wanted not in self.finished:
            builds = {name: x for name, x in self._awaited.items() if not isinstance(x, str)}
            pending = [x for each in builds.values() for x in each if not x.done()]
            ready = [name for name, each in builds.items() if all(x.done() for x in each)]
            renewing = [name for name in self._awaited if name not in builds]
            if (pending and self._waits_for_all) or not (ready or renewing):
                self._while_waiting()
                futures.wait(pending, 0.5, futures.FIRST_COMPLETED)
            elif ready and len(renewing) < self._sharers:
                self._advance(name := wanted if wanted in ready else ready[0])
                self.begun.add(name)
            else:
                self._renew_process()
                renewing.sort(key=lambda name: name != wanted)
                kind = self._awaited[renewing[0]]
                for name in [x for x in renewing if self._awaited[x] == kind]:
                    self._advance(name)
        return self.finished[wanted]

    def _advance(self, name: str) -> None:
        """No piece of work sees a fault of the machine, so none can take it for a config's."""
        for build in self._awaited.get(name, ()):
            if not isinstance(build, str) and isinstance(
                fault := build.exception(), InfrastructureError
            ):
                raise fault
        try:
            self._awaited[name] = next(self._running[name])
        except StopIteration as stop:
            del self._running[name]
            self._awaited.pop(name, None)
            self.finished[name] = stop.value


def side_by_side(races: Sequence[Task[T]]) -> Task[list[T]]:
    """The results of work that waits only for the same new processes, each of which serves all."""
    results: dict[int, T] = {}
    while True:
        for number in (x for x in range(len(races)) if x not in results):
            try:
                awaited = next(races[number])
            except StopIteration as stop:
                results[number] = stop.value
        if len(results) == len(races):
            return [results[number] for number in sorted(results)]
        yield awaited


def run_synchronously(steps: Task[T]) -> T:
    """The result of work that has nothing to wait for."""
    try:
        next(steps)
    except StopIteration as stop:
        return stop.value  # type: ignore[no-any-return]
    raise AssertionError("this work must be given to a Scheduler")
