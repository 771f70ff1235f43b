"""How a session ends in each mode: the files that it writes, and its last lines."""

import csv
import io
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from ..comparing.coverage import coverage
from ..files import write_atomically
from ..model.result import KernelResources
from ..run.outcome import Outcome
from ..run.plan import Plan
from ..subjects.subject import Subject
from ..tuning.written import WrittenFiles
from . import terminal
from .comparison import Review, write_comparison
from .folder import write_checks, write_tuning

Style = Literal["", "bold", "yellow", "red"]

_FIGURES = [name for name in KernelResources.__annotations__ if name != "variant"]


@dataclass(frozen=True, kw_only=True)
class SessionReports:
    """What the items of a session reported."""

    subject: Subject
    plan: Callable[[], Plan]
    outcomes: Sequence[Outcome]
    items: Mapping[str, int]  # that ran, by generator
    has_failed: bool  # by pytest's count, which also knows of a worker that died
    is_cut_short: bool
    here: Path  # the working folder

    @property
    def known_issues(self) -> Iterable[str]:
        """The known ones, each once."""
        return dict.fromkeys(y for x in self.outcomes for ys in x.known_issues.values() for y in ys)

    def shown(self, paths: Iterable[Path]) -> str:
        here = self.here
        return ", ".join(
            os.path.relpath(x, here) if x.is_relative_to(here) else str(x) for x in paths
        )


@dataclass
class SessionSummary:
    lines: list[tuple[str, Style]] = field(default_factory=list)
    is_stored: bool = True  # whether every result reached the disk

    @property
    def has_errors(self) -> bool:
        return any(style == "red" for _, style in self.lines)

    def add(self, texts: Iterable[str], prefix: str = "", style: Style = "") -> None:
        self.lines += [(prefix + text, style) for text in texts]


def end(run: SessionReports) -> SessionSummary:
    subject, settings = run.subject, run.subject.settings
    if settings.compare_to:
        return _end_comparison(run)
    ending = _end_compilation(run) if settings.mode == "compile_only" else _end_with_results(run)
    if subject.release and settings.mode != "tune" and not settings.quasi:
        ending.add(["rocRAND's four Sobol generators were left out; --tune-quasi adds them."])
    if settings.mode == "validate_only" and not subject.has_source:
        ending.add(subject.omitted(not run.plan().on_cpu))
    return ending


def _end_with_results(run: SessionReports) -> SessionSummary:
    subject, settings = run.subject, run.subject.settings
    results, written = [x.result for x in run.outcomes if x.result], WrittenFiles()
    tuned = results if settings.mode == "tune" else []
    if tuned:
        written = write_tuning(settings.output, subject, tuned)
    elif results:
        written = write_checks(settings.output, results)

    ending = SessionSummary(is_stored=written.is_stored)
    ending.add(terminal.choices(tuned))
    ending.add(f"{x.generator}: {x.summary}" for x in run.outcomes if not (tuned and x.result))
    ending.add(terminal.rejections(tuned))
    if not tuned:  # a tuning counts them in one line, and its reports have them in full
        ending.add(run.known_issues)
    warnings = (text for result in results for text in result["warnings"])
    ending.add(dict.fromkeys([*warnings, *written.warnings]), "warning: ", "yellow")
    ending.add(written.notes, "note: ")
    ending.add(written.errors, "error: ", "red")

    if files := [*dict.fromkeys(x.parent for x in written.headers), *written.others]:
        ending.add([f"files: {run.shown(files)}"])
    usable = [x for x in tuned if x["chosen"] and x["complete"]]
    if usable and not written.errors:
        has_changed = any(x["chosen"] != x["incumbent"] for x in usable)
        step = subject.next_step(usable[0]["arch"], has_changed=has_changed)
        ending.add([f"next: {written.apply_command or step}"])
        ending.add([f"then: {step}"] if written.apply_command else [])
    if settings.replay:
        ending.add(["This was a replay of stored times: no file was written."])
    elif settings.mode == "tune" and (run.is_cut_short or not written.is_stored):
        ending.add(["next: the same command resumes this run; --tune-fresh starts anew"])
    return ending


def _end_compilation(run: SessionReports) -> SessionSummary:
    ending, path = SessionSummary(), run.subject.settings.output / "resources.csv"
    ending.add(f"{outcome.generator}: {outcome.summary}" for outcome in run.outcomes)
    ending.add(run.known_issues)
    ending.add(terminal.launches(run.outcomes))
    each = [(x.generator, *y) for x in run.outcomes for y in x.resources.items() if y[1]]
    if not each:  # on the CPU
        return ending
    ending.add(["", *terminal.resources(each)])
    text = io.StringIO()
    table = csv.DictWriter(text, ["generator", "target", "variant", *_FIGURES])
    table.writeheader()
    for generator, target, found in each:
        for x in found:
            variant = " ".join(f"{name}={value}" for name, value in x["variant"].items())
            table.writerow({**x, "generator": generator, "target": target, "variant": variant})
    try:
        write_atomically(path, text.getvalue().encode())
        ending.add([f"files: {run.shown([path])}"])
    except OSError as error:  # the builds are the verdict, and need no output folder
        ending.add([f"cannot write to {path.parent}: {error.strerror}"], "warning: ", "yellow")
    return ending


def _end_comparison(run: SessionReports) -> SessionSummary:
    ending, settings = SessionSummary(), run.subject.settings
    if run.is_cut_short:
        return ending
    plan = run.plan()
    assert plan.base
    review = Review(
        base=plan.base,
        releases=(plan.of_base().subject.release, plan.subject.release),
        coverage=coverage(plan, run.outcomes, run.items),
        outcomes=run.outcomes,
        items=sum(run.items.values()),
        all_items=sum(len(generator.cases) for generator in run.subject.generators.values()),
        limit=settings.fail_slower,
        has_failed=run.has_failed,
    )
    ending.add([review.verdict], style="bold")
    ending.add(review.code.losses, "warning: ", "yellow")
    ending.add(review.scope)
    ending.add(f"{outcome.generator}: {outcome.summary}" for outcome in review.changed)
    ending.add(terminal.launches(run.outcomes))
    ending.add(review.notes, "note: ")
    try:
        ending.add([f"files: {run.shown(write_comparison(review, settings.output))}"])
    except OSError as error:
        ending.add([f"cannot write to {settings.output}: {error.strerror}"], "error: ", "red")
    return ending
