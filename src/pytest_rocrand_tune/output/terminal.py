"""The tables of a session's last lines."""

from collections.abc import Iterator, Sequence

from ..model import formatting as text
from ..model.config import Config
from ..model.result import KernelResources, Result
from ..model.workload import size_name
from ..run.outcome import Outcome
from .report.runs import Run, group_runs
from .report.view import ResultView

_SHOWN = ("registers", "spilled_bytes", "shared_bytes", "occupancy")


def choices(results: Sequence[Result]) -> Iterator[str]:
    """The result, the choices, and below them the gain at each size."""
    for run in group_runs(results):
        yield run.headline
        yield from (f"{name.lower()}: {line}" for name, line in run.essentials.items())
        yield ""
        rows = [_row(run, view) for view in run.views]
        yield from _aligned([list(rows[0]), *(list(row.values()) for row in rows)])
        if run.sizes:
            yield ""
            heading = ["gain at", *map(size_name, run.sizes)]
            yield from _aligned([heading, *(_gains(run, x) for x in run.views if x.size_gains)])
        yield ""
    # The table says all that there is to say of a value that stays, or that was seen to act.
    for run in group_runs([x for x in results if x["chosen"] != x["incumbent"]]):
        for names, line in run.effects("failed", "not_tried"):
            yield f"effect: {names or 'every new value'}: {line}"


def _aligned(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        line = "  ".join(x.ljust(width) for x, width in zip(row, widths, strict=True)).rstrip()
        yield line.replace("\N{MULTIPLICATION SIGN}", "x").replace(text.MISSING, "-")


def _row(run: Run, view: ResultView) -> dict[str, str]:
    gain = view.unless_kept(view.gain)
    row = {
        "generator": view.generator,
        "was": text.config(view.result["incumbent"]),
        "choice": text.config(view.chosen) if view.chosen else "none",
        "GB/s": text.speed(view.score),
        "gain": "kept" if view.verdict == "kept" else text.gain(gain),
        f"{run.confidence} interval".lstrip(): view.interval,
        "worst case": text.case_change(view.worst_case),
        "tried": str(len(view.result["configs"])),
        "rejected": str(len(view.rejected)),
    }
    return row | {"effect": view.effect} if run.shows_effect else row


def _gains(run: Run, view: ResultView) -> list[str]:
    return [
        view.generator,
        *(text.gain(view.unless_kept(view.size_gains.get(x))) for x in run.sizes),
    ]


def rejections(results: Sequence[Result]) -> Iterator[str]:
    """One example of each kind, for the generators that have a choice."""
    for result in results:
        examples = {x["status"]: x for x in result["configs"] if x["status"] != "ok"}
        for entry in examples.values() if result["chosen"] else ():
            reason = entry["reason"].partition("\n")[0]
            yield f"rejected: {result['generator']} at {Config.from_dict(entry)}: {reason}"


def resources(each: Sequence[tuple[str, str, Sequence[KernelResources]]]) -> Iterator[str]:
    """For each generator and target, the range of what the compiler reports of its variants."""
    heading = ["generator", "target", "variants", *(name.replace("_", " ") for name in _SHOWN)]
    rows = [
        [generator, target, str(len(found)), *(_range(found, name) for name in _SHOWN)]
        for generator, target, found in each
    ]
    return _aligned([heading, *rows])


def launches(outcomes: Sequence[Outcome]) -> Iterator[str]:
    """What a built library launches, as threads x blocks."""
    heading = [
        "generator",
        "target",
        "code",
        "default ordering",
        "dynamic ordering",
        "tuned values",
    ]
    rows = [
        [x.generator, y.target, "yes" if y.has_code else "no", y.default, y.dynamic, y.tuned_values]
        for x in outcomes
        for y in x.launches
    ]
    if rows:
        yield ""
        yield from _aligned([heading, *rows])


def _range(found: Sequence[KernelResources], name: str) -> str:
    values = sorted({value for x in found if isinstance(value := x.get(name), int)})
    return " to ".join(map(str, dict.fromkeys(values[:1] + values[-1:]))) or "-"
