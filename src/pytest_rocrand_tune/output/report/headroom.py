"""Shows how far each case is from the device's plain write speed, and where the most is to gain."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ...model import formatting as text
from ...model.result import Values
from ...model.score import gigabytes_per_second, score_of_cases
from ...model.workload import size_name
from ...results.times import all_times
from .view import ResultView

_LISTED_CASES = 5


@dataclass(frozen=True)
class CaseHeadroom:
    """One case of one generator, at the recommended config and the largest call size."""

    view: ResultView
    case: str
    ms: float
    score: float

    @property
    def size(self) -> int:
        return max(self.view.mix.sizes)

    @property
    def share(self) -> float | None:
        """Return the throughput as a share of the plain write speed, if the result has that."""
        write_speed = _write_speed(self.view)
        return gigabytes_per_second(self.score) / write_speed if write_speed else None

    @property
    def percent(self) -> str:
        return text.MISSING if self.share is None else f"{self.share:.0%}"

    @property
    def own_best(self) -> str:
        """Describe the config that is fastest for this case alone, whatever it does to others."""
        timed: list[tuple[float, Values]] = [(self.ms, self.view.chosen or {})]
        for times in all_times(self.view.result):
            for size in times["sizes"]:
                is_wanted = size["bytes"] == self.size and self.case in size["ms"]
                if is_wanted and times["config"] != self.view.chosen:
                    timed.append((size["ms"][self.case], times["config"]))
        best_ms, config = min(timed, key=lambda pair: pair[0])
        if config == self.view.chosen:
            return "the recommended one"
        return f"{text.config(config)}: {text.change(self.ms / best_ms)}"

    @property
    def spills(self) -> str:
        """Say whether this case spills at the recommended config, or else whether any case may."""
        chosen = self.view.chosen or {}
        by_case = self.view.result.get("case_spills")
        if by_case and by_case["config"] == chosen:
            cases = by_case["cases"]
            return f"{cases[self.case]} bytes" if self.case in cases else "none"
        spilled = [
            used["spilled_bytes"]
            for used in self.view.result.get("resources", [])
            if used["variant"].items() <= chosen.items()
        ]
        if not spilled:
            return "not recorded"
        return f"up to {max(spilled)} bytes" if any(spilled) else "none"


class Headroom:
    """The "Headroom" section for the generators of one run."""

    def __init__(self, views: Sequence[ResultView]) -> None:
        by_generator = {view.generator: list(_cases_of(view)) for view in views}
        self._by_generator = {name: cases for name, cases in by_generator.items() if cases}
        self._all = [case for cases in self._by_generator.values() for case in cases]

    @property
    def most_to_gain(self) -> list[CaseHeadroom]:
        """Return the few cases with the lowest throughput, slowest first."""
        return sorted(self._all, key=lambda case: -case.score)[:_LISTED_CASES]

    @property
    def generators(self) -> list[str]:
        """Return the generators whose results have a write speed, for the table of shares."""
        return [name for name, cases in self._by_generator.items() if cases[0].share is not None]

    @property
    def shares(self) -> dict[str, list[CaseHeadroom | None]]:
        """Return a row for each case, with a cell for each of `generators`."""
        columns = [
            {cell.case: cell for cell in self._by_generator[name]} for name in self.generators
        ]
        cases = dict.fromkeys(case for column in columns for case in column)
        return {case: [column.get(case) for column in columns] for case in cases}

    @property
    def introduction(self) -> str:
        """Return the sentences that name the slowest case, and the speed that it is held to."""
        slowest = Counter(
            max(cases, key=lambda case: case.score).case for cases in self._by_generator.values()
        )
        case, count = slowest.most_common(1)[0]
        total = len(self._by_generator)
        how_many = f"all {total}" if count == total else f"{count} of the {total}"
        extent = f" of {how_many} generators" if total > 1 else ""
        sizes = text.distinct(size_name(cell.size) for cell in self._all)
        sentences = f"The slowest case{extent} is {case}. The figures are for calls of {sizes}."
        speeds = [_write_speed(cases[0].view) for cases in self._by_generator.values()]
        if not any(speeds):
            return f"{sentences} These results do not record the device's plain write speed."
        write_speed = text.distinct(f"{speed:.4g}" for speed in speeds if speed)
        return (
            f"{sentences} A share is the throughput of the recommended config over the device's "
            f"plain write speed, which is {write_speed} GB/s."
        )


def _cases_of(view: ResultView) -> Iterator[CaseHeadroom]:
    _, times = view.measured(view.chosen)
    for name, time in times.items():
        yield CaseHeadroom(view, name, time["ms"], score_of_cases({name: time}))


def _write_speed(view: ResultView) -> float | None:
    """Return the plain write speed in GB/s for the largest call size, if the result has it."""
    speeds = {
        speed["bytes"]: speed["bytes_per_ms"] for speed in view.result.get("write_speeds", [])
    }
    bytes_per_ms = speeds.get(max(view.mix.sizes))
    return bytes_per_ms / 1e6 if bytes_per_ms else None
