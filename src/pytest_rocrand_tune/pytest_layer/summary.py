"""The last lines of a run."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from ..model.config import Config
from ..model.result import Result
from ..model.score import gigabytes_per_second, worst_case
from ..model.workload import size_name
from ..output.folder import Written
from ..output.report.text import case_change
from ..output.report.view import ResultView
from ..subjects.protocol import Subject

_COLUMNS = (
    "generator",
    "was",
    "choice",
    "GB/s",
    "gain",
    "99% interval",
    "worst case",
    "tried",
    "rejected",
)


def table(results: Sequence[Result]) -> list[str]:
    """The choices, and below them the gain at each size."""
    lines = _aligned([_COLUMNS, *map(_row, results)])
    views = [view for view in map(ResultView, results) if view.size_gains]
    if sizes := sorted({size for view in views for size in view.size_gains}):
        rows = [("gain at", *map(size_name, sizes))]
        for view in views:
            gains = (view.size_gains.get(size) for size in sizes)
            rows.append((view.generator, *(f"{x['ratio']:.3f}" if x else "-" for x in gains)))
        lines += ["", *_aligned(rows)]
    return lines


def _aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join(x.ljust(width) for x, width in zip(row, widths, strict=True)).rstrip()
        for row in rows
    ]


def _row(result: Result) -> tuple[str, ...]:
    was = str(Config.from_dict(result["incumbent"])) if result["incumbent"] else "-"
    choice, rate, figures = "none", "-", ("-", "-", "-")
    if chosen := result["chosen"]:
        score = next(x["score"] for x in result["finalists"] if x["config"] == chosen)
        choice, rate = str(Config.from_dict(chosen)), f"{gigabytes_per_second(score):.4g}"
    if gain := result.get("weighted_gain"):
        worst = case_change(worst_case(gain["cases"]))
        figures = (f"{gain['ratio']:.3f}", f"{gain['low']:.3f} to {gain['high']:.3f}", worst)
        if gain["baseline"] == chosen:
            figures = ("1.000", "kept", "-")
    rejected = sum(entry["status"] != "ok" for entry in result["configs"])
    tried = len(result["configs"])
    return (result["generator"], was, choice, rate, *figures, str(tried), str(rejected))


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
