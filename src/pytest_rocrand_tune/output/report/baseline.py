"""Compares each generator's recommended config with that of an earlier, baseline run."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from ...model.result import CaseTime, Result
from ...model.score import score_of_cases, worst_case
from ...model.workload import TIMED_LAMBDA
from ...results.times import all_times, largest_size
from .view import ResultView


def _poisson_lambda(result: Result) -> object:
    return result.get("workload", {}).get("poisson_lambda", TIMED_LAMBDA)


# The conditions, other than the config, that can explain a change of speed.
_CONDITIONS: dict[str, Callable[[Result], object]] = {
    "kernels": lambda result: result["kernels"],
    "device": lambda result: result["device"]["name"] if "device" in result else None,
    "driver": lambda result: result["device"].get("driver") if "device" in result else None,
    "compiler": lambda result: result["compiler"]["version"] if "compiler" in result else None,
    "lambda": _poisson_lambda,
    "source": lambda result: result.get("source_hash"),
}


@dataclass(frozen=True)
class BaselineRow:
    """One generator at one size, in the baseline run (before) and in this run (after)."""

    generator: str
    arch: str
    before: ResultView | None
    after: ResultView | None
    size: int | None = None
    scores: tuple[float | None, float | None] = (None, None)
    ratio: float | None = None  # above 1 if this run is faster
    worst_case: tuple[str, float] | None = None
    remark: str = ""

    @property
    def sides(self) -> list[tuple[ResultView | None, float | None]]:
        return list(zip((self.before, self.after), self.scores, strict=True))


def compare_with_baseline(
    baseline: Sequence[Result], results: Sequence[Result]
) -> list[BaselineRow]:
    """Pair the results of two runs by architecture and generator, and compare each pair."""
    rows = []
    for key in sorted(set(map(_key, [*baseline, *results]))):
        arch, generator = key
        old = [ResultView(result) for result in baseline if _key(result) == key]
        new = [ResultView(result) for result in results if _key(result) == key]
        for before in old:
            for after in new:
                rows += _rows_by_size(before, after)
            if not new:
                rows.append(
                    BaselineRow(generator, arch, before, None, remark="only in the baseline")
                )
        if not old:
            rows += [
                BaselineRow(generator, arch, None, after, remark="not in the baseline")
                for after in new
            ]
    return rows


def _key(result: Result) -> tuple[str, str]:
    return result["arch"], result["generator"]


def _rows_by_size(before: ResultView, after: ResultView) -> list[BaselineRow]:
    """Return a row for each size that both runs timed. Other sizes cannot be compared."""
    row = BaselineRow(after.generator, after.result["arch"], before, after)
    old, new = _times_by_size(before), _times_by_size(after)
    sizes = sorted(old.keys() & new.keys())
    if not sizes:
        return [replace(row, remark="no size in common")]
    return [_compare_at_size(replace(row, size=size), old[size], new[size]) for size in sizes]


def _times_by_size(view: ResultView) -> dict[int, dict[str, CaseTime]]:
    """Return the recommended config's times by size and case."""
    for times in all_times(view.result):
        if times["config"] == view.chosen:
            return {
                size["bytes"]: {
                    case: CaseTime(ms=ms, bytes=size["bytes"]) for case, ms in size["ms"].items()
                }
                for size in times["sizes"]
            }
    return {largest_size(view.result): {}}  # An imported result has a size, but no cases.


def _compare_at_size(
    row: BaselineRow, old: dict[str, CaseTime], new: dict[str, CaseTime]
) -> BaselineRow:
    """Fill in the row from the times of the cases that both runs have."""
    before, after = row.before, row.after
    assert before
    assert after
    differences = [
        name
        for name, condition in _CONDITIONS.items()
        if len({condition(before.result), condition(after.result)} - {None}) > 1
    ]
    shared = [case for case in new if case in old]
    if _poisson_lambda(before.result) != _poisson_lambda(after.result):
        shared = [case for case in shared if "poisson" not in case]
    if old and new and old.keys() != new.keys():
        differences.append(f"cases ({len(shared)} shared)")
    if differences:
        row = replace(row, remark=f"different {', '.join(differences)}")

    if shared:
        old_score = score_of_cases({case: old[case] for case in shared})
        new_score = score_of_cases({case: new[case] for case in shared})
        worst = worst_case({case: old[case]["ms"] / new[case]["ms"] for case in shared})
        scores = old_score, new_score
        return replace(row, scores=scores, ratio=old_score / new_score, worst_case=worst)

    # An imported result has only its mean over all cases, so both runs must be complete.
    old_mean = score_of_cases(old) if old else before.score
    new_mean = score_of_cases(new) if new else after.score
    are_complete = all(view.result.get("complete", True) for view in (before, after))
    ratio = old_mean / new_mean if old_mean and new_mean and are_complete else None
    return replace(row, scores=(old_mean, new_mean), ratio=ratio)
