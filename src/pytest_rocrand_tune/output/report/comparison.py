"""Two runs against each other: each generator's choice in one and in the other."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from ...model.result import CaseTime, Result, SizeTimes
from ...model.score import score_of, worst_case
from ...model.workload import TIMED_LAMBDA
from ...results.times import all_times, largest_size
from .view import ResultView

# What else can explain a change of speed.
_CONDITIONS: dict[str, Callable[[Result], object]] = {
    "kernels": lambda result: result["kernels"],
    "device": lambda result: result["device"]["name"] if "device" in result else None,
    "driver": lambda result: result["device"].get("driver") if "device" in result else None,
    "compiler": lambda result: result["compiler"]["version"] if "compiler" in result else None,
    "lambda": lambda result: result.get("workload", {}).get("poisson_lambda", TIMED_LAMBDA),
    "source": lambda result: result.get("source_hash"),
}


@dataclass(frozen=True)
class Pair:
    generator: str
    arch: str
    before: ResultView | None
    after: ResultView | None
    size: int | None = None
    scores: tuple[float | None, float | None] = (None, None)
    ratio: float | None = None  # of speeds: above 1 if the later run is faster
    worst_case: tuple[str, float] | None = None
    remark: str = ""

    @property
    def sides(self) -> list[tuple[ResultView | None, float | None]]:
        return list(zip((self.before, self.after), self.scores, strict=True))


def compare(before: Sequence[Result], after: Sequence[Result]) -> list[Pair]:
    """Pair results by architecture and generator."""
    pairs = []
    for arch, generator in sorted({(r["arch"], r["generator"]) for r in [*before, *after]}):
        old, new = (
            [ResultView(r) for r in side if (r["arch"], r["generator"]) == (arch, generator)]
            for side in (before, after)
        )
        pairs += [pair for a in old for b in new for pair in _pairs(a, b)]
        if not new:
            pairs += [Pair(generator, arch, a, None, remark="only in the baseline") for a in old]
        if not old:
            pairs += [Pair(generator, arch, None, b, remark="not in the baseline") for b in new]
    return pairs


def _pairs(before: ResultView, after: ResultView) -> list[Pair]:
    """A pair for each size that both runs timed. Speeds at different sizes say nothing."""
    differences = [
        name
        for name, condition in _CONDITIONS.items()
        if len({condition(before.result), condition(after.result)} - {None}) > 1
    ]
    pair = Pair(after.generator, after.result["arch"], before, after)
    old, new = _choice_by_size(before), _choice_by_size(after)
    if not (sizes := sorted(old.keys() & new.keys())):
        return [replace(pair, remark="no size in common")]
    return [_at_size(replace(pair, size=x), old[x], new[x], differences) for x in sizes]


def _choice_by_size(view: ResultView) -> dict[int, dict[str, CaseTime]]:
    """The choice's times by size and case. An imported result has a size, but no cases."""
    found = (x["sizes"] for x in all_times(view.result) if x["config"] == view.chosen)
    return {
        x["bytes"]: {name: CaseTime(ms=ms, bytes=x["bytes"]) for name, ms in x["ms"].items()}
        for x in next(found, [SizeTimes(bytes=largest_size(view.result), ms={})])
    }


def _at_size(
    pair: Pair, old: dict[str, CaseTime], new: dict[str, CaseTime], differences: list[str]
) -> Pair:
    shared = [name for name in new if name in old]
    if "lambda" in differences:
        shared = [name for name in shared if "poisson" not in name]
    if old and new and old.keys() != new.keys():
        differences = [*differences, f"cases ({len(shared)} shared)"]
    pair = replace(pair, remark=f"other {', '.join(differences)}" if differences else "")
    if shared:
        before, after = (score_of({name: side[name] for name in shared}) for side in (old, new))
        worst = worst_case({name: old[name]["ms"] / new[name]["ms"] for name in shared})
        return replace(pair, scores=(before, after), ratio=before / after, worst_case=worst)
    assert pair.before
    assert pair.after
    first = score_of(old) if old else pair.before.score
    second = score_of(new) if new else pair.after.score
    # An imported result has only its mean over all cases.
    is_whole = all(x.result.get("complete", True) for x in (pair.before, pair.after))
    ratio = first / second if first and second and is_whole else None
    return replace(pair, scores=(first, second), ratio=ratio)
