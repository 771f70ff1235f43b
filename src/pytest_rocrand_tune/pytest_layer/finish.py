"""The hooks of the process that gathers the items' reports, and ends the session with them."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Callable, Generator
from contextlib import suppress
from pathlib import Path

import pytest

from ..model.config import Config
from ..model.result import CaseTime, Result
from ..model.score import score_of
from ..output.ending import SessionReports, SessionSummary, end
from ..run.outcome import Outcome
from ..run.plan import Plan
from ..subjects.subject import Subject
from . import benchmarks
from .items import split_id
from .runner import REPORT_ATTRIBUTE, Payload


class Finish:
    def __init__(
        self,
        config: pytest.Config,
        subject: Subject,
        plan: Callable[[], Plan],
        journals: Callable[[], list[Path]],
    ) -> None:
        self._config, self._subject, self._plan, self._journals = config, subject, plan, journals
        self._outcomes: dict[str, Outcome] = {}
        self._times: dict[str, dict[str, CaseTime]] = defaultdict(dict)
        self._items: Counter[str] = Counter()
        self._was_interrupted = False
        self._ending = SessionSummary()

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        payload: Payload | None = getattr(report, REPORT_ATTRIBUTE, None)
        if payload is None:
            return
        generator, case = split_id(report.nodeid)
        self._items[generator] += 1
        is_remote = self._config.pluginmanager.has_plugin("dsession")
        if payload["outcome"]:
            self._outcomes[generator] = outcome = Outcome.from_json(payload["outcome"])
            terminal = self._config.pluginmanager.get_plugin("terminalreporter")
            if is_remote and terminal:
                terminal.write_line(f"\n{generator}: {outcome.summary}")
        if measured := payload["measurement"]:
            ms = statistics.median(measured["ms"])
            self._times[generator][case] = CaseTime(ms=ms, bytes=measured["info"]["bytes"])
            if is_remote and report.passed:
                benchmarks.record_on_controller(
                    self._config, report.nodeid, generator, case, measured
                )

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        # xdist ends a run for -x with a subclass; that run is finished, not interrupted.
        self._was_interrupted = excinfo.type is KeyboardInterrupt

    def pytest_sessionfinish(self, session: pytest.Session, exitstatus: int) -> None:
        if not self._outcomes and not self._was_interrupted:
            return
        outcomes = [self._outcomes[name] for name in sorted(self._outcomes)]
        for outcome in outcomes:
            if outcome.result:
                self._rescore(outcome.result)
        gathered = SessionReports(
            subject=self._subject,
            plan=self._plan,
            outcomes=outcomes,
            items=self._items,
            has_failed=session.testsfailed > 0,
            is_cut_short=self._was_interrupted or exitstatus == pytest.ExitCode.INTERNAL_ERROR,
            here=self._config.invocation_params.dir,
        )
        self._ending = end(gathered)
        if self._ending.has_errors and exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED
        if self._ending.is_stored and not gathered.is_cut_short:
            for path in {*self._journals(), *(Path(x.journal) for x in outcomes if x.journal)}:
                path.unlink(missing_ok=True)
                with suppress(OSError):
                    path.parent.rmdir()

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_terminal_summary(
        self, terminalreporter: "pytest.TerminalReporter"
    ) -> Generator[None]:
        try:
            return (yield)
        finally:  # --benchmark-compare-fail raises here
            if self._ending.lines:
                terminalreporter.write_sep("=", "rocrand-tune")
            for text, style in self._ending.lines:
                terminalreporter.write_line(text, **({style: True} if style else {}))

    def _rescore(self, result: Result) -> None:
        """Takes the choice's geometric mean from what its items reported."""
        if chosen := result["chosen"]:
            times = self._times[result["generator"]]
            finalist = next(x for x in result["finalists"] if x["config"] == chosen)
            entry = next(x for x in result["configs"] if Config.from_dict(x).as_dict() == chosen)
            if times.keys() == finalist["cases"].keys():
                finalist["score"] = entry["score"] = score_of(times)
            else:  # the run stopped among this generator's items
                result["complete"] = False
