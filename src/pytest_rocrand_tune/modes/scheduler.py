"""Takes turns among pieces of work: while one waits for its builds, another uses the device."""

from collections.abc import Callable, Generator, Sequence
from concurrent import futures
from typing import Any, Generic, TypeVar

from ..model.errors import MachineFault

T = TypeVar("T")

# A piece of work that yields the builds that it must wait for.
Steps = Generator[Sequence[futures.Future[Any]], None, T]


class Scheduler(Generic[T]):
    def __init__(
        self,
        while_waiting: Callable[[], None],
        *,
        waits_for_all: bool = False,
        begins_all_first: bool = False,
    ) -> None:
        """With `waits_for_all`, nothing goes on while any build runs.

        With `begins_all_first`, work that has had no turn goes before the rest. So the builds that
        a first turn asks for start early, and the device has the later turns to do meanwhile.
        """
        self._while_waiting, self._waits_for_all = while_waiting, waits_for_all
        self._begins_all_first = begins_all_first
        self._running: dict[str, Steps[T]] = {}
        self._awaited: dict[str, Sequence[futures.Future[Any]]] = {}
        self.begun: set[str] = set()
        self.finished: dict[str, T] = {}

    def __contains__(self, name: str) -> bool:
        return name in self._running or name in self.finished

    def start(self, name: str, steps: Steps[T]) -> None:
        self._running[name] = steps
        self._advance(name)

    def finish(self, wanted: str) -> T:
        """Work on `wanted` whenever it can go on, and on the others meanwhile."""
        while wanted not in self.finished:
            pending = [x for builds in self._awaited.values() for x in builds if not x.done()]
            ready = [k for k, builds in self._awaited.items() if all(x.done() for x in builds)]
            if ready and not (pending and self._waits_for_all):
                name = self._next_of(ready, wanted)
                self._advance(name)
                self.begun.add(name)
            else:
                self._while_waiting()
                futures.wait(pending, 0.5, futures.FIRST_COMPLETED)
        return self.finished[wanted]

    def _next_of(self, ready: list[str], wanted: str) -> str:
        if self._begins_all_first:
            ready = [name for name in ready if name not in self.begun] or ready
        return wanted if wanted in ready else ready[0]

    def _advance(self, name: str) -> None:
        """No piece of work sees a fault of the machine, so none can take it for a config's."""
        for build in self._awaited.get(name, ()):
            if isinstance(fault := build.exception(), MachineFault):
                raise fault
        try:
            self._awaited[name] = next(self._running[name])
        except StopIteration as stop:
            del self._running[name]
            self._awaited.pop(name, None)
            self.finished[name] = stop.value
