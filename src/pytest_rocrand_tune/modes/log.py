"""What a run tells the user while it goes on, and what it notes for its results."""

import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol


class Progress(Protocol):
    def status(self, text: str) -> None:
        """What is going on now; the next status replaces it."""

    def line(self, text: str) -> None:
        """Something that stays on the screen."""


class Log:
    """One generator's."""

    def __init__(self, name: str, progress: Progress) -> None:
        self._name, self._progress = name, progress
        self.warnings: list[str] = []
        self.seconds: defaultdict[str, float] = defaultdict(float)

    def status(self, text: str) -> None:
        self._progress.status(f"{self._name}: {text}")

    def line(self, text: str) -> None:
        self._progress.line(f"{self._name}: {text}")

    def warn(self, text: str) -> None:
        self.warnings.append(f"{self._name}: {text}")

    @contextmanager
    def phase(self, name: str) -> Iterator[None]:
        start = time.perf_counter()
        try:
            yield
        finally:
            self.seconds[name] += time.perf_counter() - start
