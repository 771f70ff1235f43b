"""What a generator's run hands to its items. It is plain data, so that it can cross to xdist."""

from collections.abc import Generator, Sequence
from concurrent.futures import Future
from pathlib import Path
from typing import Protocol, TypedDict, TypeVar

from ..catalogue import Case
from ..results.model import Result

T = TypeVar("T")

# A piece of work that yields the builds it must wait for, so that other work can use the device.
Steps = Generator[Sequence[Future[Path]], None, T]


class Outcome(TypedDict):
    generator: str
    result: Result | None
    summary: str  # one line
    failures: dict[str, str]  # these three by case
    findings: dict[str, list[str]]
    samples: dict[str, list[float]]  # milliseconds at the chosen config
    journal: str | None  # to delete once the results are safely written


class Progress(Protocol):
    def status(self, text: str) -> None:
        """What is going on now; the next status replaces it."""

    def line(self, text: str) -> None:
        """Something that stays on the screen."""


def empty_outcome(generator: str, summary: str) -> Outcome:
    return Outcome(
        generator=generator,
        result=None,
        summary=summary,
        failures={},
        findings={},
        samples={},
        journal=None,
    )


def failed_outcome(generator: str, cases: Sequence[Case], message: str) -> Outcome:
    outcome = empty_outcome(generator, message.partition("\n")[0])
    outcome["failures"] = {case.name: message for case in cases}
    return outcome
