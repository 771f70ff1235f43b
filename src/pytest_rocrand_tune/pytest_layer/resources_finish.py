"""The hooks that show and store what the compiler reported under --compile-only."""

import os
from pathlib import Path

import pytest

from ..modes.outcome import Outcome
from ..output.resources import resource_rows, write_resources
from .runner import REPORT_ATTRIBUTE
from .table import aligned


class ResourcesFinish:
    def __init__(self, output: Path) -> None:
        self._output = output
        self._outcomes: list[Outcome] = []
        self._lines: list[str] = []

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if (payload := getattr(report, REPORT_ATTRIBUTE, None)) and payload["outcome"]:
            self._outcomes.append(payload["outcome"])

    def pytest_sessionfinish(self) -> None:
        self._outcomes.sort(key=lambda outcome: outcome["generator"])
        if not (rows := resource_rows(self._outcomes)):
            return
        try:
            stored = f"files: {os.path.relpath(write_resources(self._outcomes, self._output))}"
        except OSError as error:  # the builds are the verdict, and need no output folder
            stored = f"warning: cannot write to {self._output}: {error.strerror}"
        self._lines = [*aligned(rows), stored]

    def pytest_terminal_summary(self, terminalreporter: "pytest.TerminalReporter") -> None:
        if self._lines:
            terminalreporter.write_sep("=", "what the compiler reports")
        for line in self._lines:
            terminalreporter.write_line(line)
