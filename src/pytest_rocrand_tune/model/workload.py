"""A workload: what a generator is asked for while it is timed."""

from dataclasses import dataclass, field

from .case import Case, Request


@dataclass(frozen=True)
class Workload:
    request: Request
    size: int  # bytes a call, before they are rounded down to whole values
    weight: float = field(default=1.0, compare=False)  # in the score

    @property
    def case(self) -> Case:
        return self.request.case

    @property
    def count(self) -> int:
        return self.size // self.case.value_bytes

    @property
    def bytes(self) -> int:
        return self.count * self.case.value_bytes


Times = dict[Workload, float]  # milliseconds a call
Rounds = dict[Workload, list[float]]  # the same, for each round


def timed_request(case: Case) -> Request:
    """The parameters of rocRAND's own tuner."""
    return Request(case, 10.0 if case.distribution == "poisson" else 0.0)
