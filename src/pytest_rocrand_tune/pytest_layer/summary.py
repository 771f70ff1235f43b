"""The last lines of a run."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from ..model.config import Config
from ..model.result import Result
from ..model.workload import size_name
from ..output.folder import Written
from ..output.report import text
from ..output.report.runs import Run, group_runs
from ..output.report.view import ResultView
from ..subjects.protocol import Subject
from .table import aligned


def table(results: Sequence[Result]) -> Iterator[str]:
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
        # What was seen needs no more words, and an obstacle is among the notes on the headers.
        for names, line in run.effects("failed", "not_tried"):
            yield f"effect: {names or 'every generator'}: {line}"


def _aligned(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    for line in aligned(rows):
        yield line.replace("\N{MULTIPLICATION SIGN}", "x").replace(text.MISSING, "-")


def _row(run: Run, view: ResultView) -> dict[str, str]:
    gain = view.real(view.gain)
    row = {
        "generator": view.generator,
        "was": text.config(view.result["incumbent"]),
        "choice": text.config(view.chosen) if view.chosen else "none",
        "GB/s": text.speed(view.score),
        "gain": "kept" if view.verdict == "kept" else text.gain(gain),
        f"{run.confidence} interval".lstrip(): text.interval(gain),
        "worst case": text.case_change(view.worst_case),
        "tried": str(len(view.result["configs"])),
        "rejected": str(len(view.rejected)),
    }
    return row | {"effect": view.effect} if run.shows_effect else row


def _gains(run: Run, view: ResultView) -> list[str]:
    return [view.generator, *(text.gain(view.real(view.size_gains.get(x))) for x in run.sizes)]


def rejections(results: Sequence[Result]) -> Iterator[str]:
    """One example of each kind, for the generators that have a choice."""
    for result in results:
        examples = {x["status"]: x for x in result["configs"] if x["status"] != "ok"}
        for entry in examples.values() if result["chosen"] else ():
            reason = entry["reason"].partition("\n")[0]
            yield f"rejected: {result['generator']} at {Config.from_dict(entry)}: {reason}"


def closing(
    subject: Subject, results: Sequence[Result], written: Written, here: Path
) -> Iterator[str]:
    """What changed, where the files are, and what to do next."""

    def shown(path: Path) -> str:
        return os.path.relpath(path, here) if path.is_relative_to(here) else str(path)

    usable = [x for x in results if x["chosen"] and x["complete"]]
    changed = [x["generator"] for x in usable if x["chosen"] != x["incumbent"]]
    if usable:
        yield f"changed: {', '.join(changed) or 'nothing; every incumbent stays'}"
    if written.headers:
        yield f"headers: {len(written.headers)} in {shown(written.headers[0].parent)}"
    if written.others:
        yield f"files: {', '.join(map(shown, written.others))}"
    if usable and not written.errors:
        yield f"next: {subject.next_step(usable[0]['arch'], has_changed=bool(changed))}"
