"""The hooks of the process that gathers the items' reports and writes the files."""

import statistics
from collections import defaultdict
from collections.abc import Callable, Generator
from contextlib import suppress
from pathlib import Path

import pytest

from ..model.config import Config
from ..model.result import CaseTime, Result
from ..model.score import score_of
from ..modes.outcome import Outcome
from ..options.settings import Settings
from ..output.folder import Written, write_checks, write_tuning
from ..subjects.protocol import Subject
from . import benchmarks, summary
from .runner import REPORT_ATTRIBUTE, Payload
from .state import split_id


class Finish:
    def __init__(
        self,
        config: pytest.Config,
        settings: Settings,
        subject: Subject,
        journals: Callable[[], list[Path]],
    ) -> None:
        self._config, self._settings, self._subject = config, settings, subject
        self._journals = journals
        self._outcomes: dict[str, Outcome] = {}
        self._times: dict[str, dict[str, CaseTime]] = defaultdict(dict)
        self._results: list[Result] = []
        self._written = Written()
        self._was_interrupted = False

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        payload: Payload | None = getattr(report, REPORT_ATTRIBUTE, None)
        if payload is None:
            return
        generator, case = split_id(report.nodeid)
        is_remote = self._config.pluginmanager.has_plugin("dsession")
        if outcome := payload["outcome"]:
            self._outcomes[generator] = outcome
            if is_remote and (
                terminal := self._config.pluginmanager.get_plugin("terminalreporter")
            ):
                terminal.write_line(f"\n{generator}: {outcome['summary']}")
        if measured := payload["measurement"]:
            ms = statistics.median(measured["ms"])
            self._times[generator][case] = CaseTime(ms=ms, bytes=measured["info"]["bytes"])
            if is_remote and report.passed:
                benchmarks.record_on_controller(self._config, report.nodeid, measured)

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        # xdist ends a run for -x with a subclass; that run is finished, not interrupted.
        self._was_interrupted = excinfo.type is KeyboardInterrupt

    def pytest_sessionfinish(self, session: pytest.Session, exitstatus: int) -> None:
        outcomes = [self._outcomes[name] for name in sorted(self._outcomes)]
        self._results = [self._rescored(x["result"]) for x in outcomes if x["result"]]
        if self._results and self._settings.mode == "tune":
            self._written = write_tuning(self._settings.output, self._subject, self._results)
        elif self._results:
            self._written = write_checks(self._settings.output, self._results)
        if self._written.errors and exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED
        has_crashed = exitstatus == pytest.ExitCode.INTERNAL_ERROR
        if self._written.is_stored and not self._was_interrupted and not has_crashed:
            for path in {
                *self._journals(),
                *(Path(x["journal"]) for x in outcomes if x["journal"]),
            }:
                path.unlink(missing_ok=True)
                with suppress(OSError):
                    path.parent.rmdir()

    def _rescored(self, result: Result) -> Result:
        """Take the choice's geometric mean from what its items reported."""
        if chosen := result["chosen"]:
            times = self._times[result["generator"]]
            finalist = next(x for x in result["finalists"] if x["config"] == chosen)
            entry = next(x for x in result["configs"] if Config.from_dict(x).as_dict() == chosen)
            if times.keys() == finalist["cases"].keys():
                finalist["score"] = entry["score"] = score_of(times)
            else:  # the run stopped among this generator's items
                result["complete"] = False
        return result

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_terminal_summary(
        self, terminalreporter: "pytest.TerminalReporter"
    ) -> Generator[None]:
        try:
            return (yield)
        finally:  # --benchmark-compare-fail raises here
            self._summarize(terminalreporter)

    def _summarize(self, terminal: "pytest.TerminalReporter") -> None:
        settings, written = self._settings, self._written
        if not self._outcomes and not self._was_interrupted:
            return
        tuned = self._results if settings.mode == "tune" else []
        terminal.write_sep("=", "rocrand-tune")
        lines = list(summary.table(tuned))
        listed = {result["generator"] for result in tuned}
        lines += [
            f"{k}: {x['summary']}" for k, x in sorted(self._outcomes.items()) if k not in listed
        ]
        lines += summary.rejections(tuned)
        found = (x for k in sorted(self._outcomes) for x in self._outcomes[k]["findings"].values())
        lines += dict.fromkeys(text for texts in found for text in texts)
        for line in lines:
            terminal.write_line(line)
        stored = (text for x in self._results for text in x["warnings"])
        for text in dict.fromkeys([*stored, *written.warnings]):
            terminal.write_line(f"warning: {text}", yellow=True)
        for note in written.notes:
            terminal.write_line(f"note: {note}")
        for error in written.errors:
            terminal.write_line(f"error: {error}", red=True)
        for line in summary.closing(
            self._subject, tuned, written, self._config.invocation_params.dir
        ):
            terminal.write_line(line)
        if settings.replay:
            terminal.write_line("This was a replay of stored times: no file was written.")
        elif settings.mode == "tune" and (self._was_interrupted or not written.is_stored):
            terminal.write_line("next: the same command resumes this run; --tune-fresh starts anew")
