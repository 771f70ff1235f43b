"""The hooks of the process that gathers the reports of --compare-to and writes its files."""

import os
from pathlib import Path

import pytest

from ..model.generator import Registry
from ..modes.outcome import Outcome
from ..options.settings import Settings
from ..output.comparison.view import Review
from ..output.comparison.write import write_comparison
from ..subjects.base import Base
from .runner import REPORT_ATTRIBUTE, Payload
from .state import split_id


class ComparisonFinish:
    def __init__(self, settings: Settings, base: Base, generators: Registry) -> None:
        self._settings, self._base, self._generators = settings, base, generators
        self._outcomes: dict[str, Outcome] = {}
        self._items: list[tuple[str, str]] = []
        self._was_interrupted = False
        self._review: Review | None = None
        self._written: list[Path] = []
        self._error = ""

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        payload: Payload | None = getattr(report, REPORT_ATTRIBUTE, None)
        if payload:
            self._items.append(split_id(report.nodeid))
        if payload and (outcome := payload["outcome"]):
            self._outcomes[outcome["generator"]] = outcome

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        # xdist ends a run for -x with a subclass; that run is finished, not interrupted.
        self._was_interrupted = excinfo.type is KeyboardInterrupt

    def pytest_sessionfinish(self, session: pytest.Session, exitstatus: int) -> None:
        has_crashed = exitstatus == pytest.ExitCode.INTERNAL_ERROR
        if not self._outcomes or self._was_interrupted or has_crashed:
            return
        self._review = Review(
            base=self._base,
            outcomes=[self._outcomes[name] for name in sorted(self._outcomes)],
            items=len(self._items),
            all_items=sum(len(generator.cases) for generator in self._generators.values()),
            limit=self._settings.fail_slower,
            has_failed=session.testsfailed > 0,
        )
        try:
            self._written = write_comparison(self._review, self._settings.output)
        except OSError as error:
            self._error = f"cannot write to {self._settings.output}: {error.strerror}"
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(
        self, terminalreporter: "pytest.TerminalReporter", config: pytest.Config
    ) -> None:
        if not (review := self._review):
            return
        terminalreporter.write_sep("=", "rocrand-tune")
        terminalreporter.write_line(review.verdict, bold=True)
        lines = [f"{x['generator']}: {x['summary']}" for x in review.changed]
        if review.unchanged:
            lines.append(f"unchanged, and not built: {', '.join(review.unchanged)}")
        lines += [f"note: {note}" for note in review.notes]
        if self._written:
            here = config.invocation_params.dir
            lines.append(f"files: {', '.join(os.path.relpath(x, here) for x in self._written)}")
        for line in lines:
            terminalreporter.write_line(line)
        if self._error:
            terminalreporter.write_line(f"error: {self._error}", red=True)
