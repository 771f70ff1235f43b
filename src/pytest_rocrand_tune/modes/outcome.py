"""What a generator's run hands to its items. It is plain data, so that it can cross to xdist."""

from collections.abc import Mapping, Sequence
from typing import NotRequired, TypedDict

from ..model.comparison import Comparison
from ..model.result import KernelResources, Result
from ..model.workload import Case


class Outcome(TypedDict):
    generator: str
    result: Result | None
    summary: str  # one line
    failures: dict[str, str]  # these three by case
    findings: dict[str, list[str]]
    samples: dict[str, list[float]]  # milliseconds at the chosen config
    journal: str | None  # to delete once the results are safely written
    resources: NotRequired[dict[str, list[KernelResources]]]  # of --compile-only, by target
    comparison: NotRequired[Comparison]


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


def add_failures(outcome: Outcome, by_case: Mapping[str, str]) -> None:
    for case, report in by_case.items():
        outcome["failures"][case] = f"{outcome['failures'].get(case, '')}\n{report}".strip()


def add_findings(outcome: Outcome, by_case: Mapping[str, Sequence[str]]) -> None:
    for case, findings in by_case.items():
        outcome["findings"][case] = list(
            dict.fromkeys([*outcome["findings"].get(case, []), *findings])
        )
