"""Two runs against each other: each generator's choice in one and in the other."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ...model.result import Result
from ...model.score import score_of, worst_case
from .view import ResultView

# What else can explain a change of speed.
_CONDITIONS: dict[str, Callable[[Result], object]] = {
    "kernels": lambda result: result["kernels"],
    "device": lambda result: result["device"]["name"] if "device" in result else None,
    "driver": lambda result: result["device"].get("driver") if "device" in result else None,
    "compiler": lambda result: result["compiler"]["version"] if "compiler" in result else None,
    "source": lambda result: result.get("source_hash"),
}


@dataclass(frozen=True)
class Pair:
    generator: str
    arch: str
    before: ResultView | None
    after: ResultView | None
    ratio: float | None = None  # of speeds: above 1 if the later run is faster
    worst_case: tuple[str, float] | None = None
    remark: str = ""


def compare(before: Sequence[Result], after: Sequence[Result]) -> list[Pair]:
    """Pair results by architecture and generator."""
    pairs = []
    for arch, generator in sorted({(r["arch"], r["generator"]) for r in [*before, *after]}):
        old, new = (
            [ResultView(r) for r in side if (r["arch"], r["generator"]) == (arch, generator)]
            for side in (before, after)
        )
        pairs += [_pair(a, b) for a in old for b in new]
        if not new:
            pairs += [Pair(generator, arch, a, None, remark="only in the baseline") for a in old]
        if not old:
            pairs += [Pair(generator, arch, None, b, remark="not in the baseline") for b in new]
    return pairs


def _pair(before: ResultView, after: ResultView) -> Pair:
    old_score, old = before.measured(before.chosen)
    new_score, new = after.measured(after.chosen)
    differences = [
        name
        for name, condition in _CONDITIONS.items()
        if len({condition(before.result), condition(after.result)} - {None}) > 1
    ]
    shared = [name for name in new if name in old]
    if any(old[name]["bytes"] != new[name]["bytes"] for name in shared):
        differences.append("size")
    if old and new and old.keys() != new.keys():
        differences.append(f"cases ({len(shared)} shared)")

    def ratio_over(names: list[str]) -> float:
        return score_of({n: old[n] for n in names}) / score_of({n: new[n] for n in names})

    ratio, worst = None, None
    if shared:
        ratio = ratio_over(shared)
        worst = worst_case({name: ratio_over([name]) for name in shared})
    elif old_score and new_score and all(x.result.get("complete", True) for x in (before, after)):
        ratio = old_score / new_score  # an imported result has only its mean over all cases
    remark = f"other {', '.join(differences)}" if differences else ""
    return Pair(after.generator, after.result["arch"], before, after, ratio, worst, remark)
