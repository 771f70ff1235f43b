"""Gathers the items' reports, and writes the results and the summary when the session ends."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Callable, Generator, Sequence
from contextlib import suppress
from pathlib import Path

import pytest

from ..model.config import Config
from ..model.result import CaseTime, Result
from ..model.score import score_of_cases
from ..output.ending import SessionReports, SessionSummary, end
from ..results.times import rounded_ms
from ..run.outcome import Outcome
from ..run.plan import Plan
from ..subjects.subject import Subject
from . import benchmarks
from .items import split_id
from .runner import REPORT_ATTRIBUTE, Payload, Runner


class Finish:
    """The hooks of the process that receives all reports: under pytest-xdist, the controller."""

    def __init__(
        self,
        config: pytest.Config,
        subject: Subject,
        get_plan: Callable[[], Plan],
        runner: Runner,
    ) -> None:
        self._config = config
        self._subject = subject
        self._get_plan = get_plan
        self._runner = runner
        self._outcomes: dict[str, Outcome] = {}
        self._case_times: dict[str, dict[str, CaseTime]] = defaultdict(dict)
        self._item_counts: Counter[str] = Counter()
        self._was_interrupted = False
        self._summary = SessionSummary()

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        """Record the outcome and the time that an item's report carries."""
        payload: Payload | None = getattr(report, REPORT_ATTRIBUTE, None)
        if payload is None:
            return
        generator, case = split_id(report.nodeid)
        self._item_counts[generator] += 1
        is_from_worker = self._config.pluginmanager.has_plugin("dsession")
        if payload["outcome"]:
            outcome = Outcome.from_json(payload["outcome"])
            self._outcomes[generator] = outcome
            terminal = self._config.pluginmanager.get_plugin("terminalreporter")
            if is_from_worker and terminal:
                terminal.write_line(f"\n{generator}: {outcome.summary}")
        if measured := payload["measurement"]:
            ms = statistics.median(measured["ms"])
            self._case_times[generator][case] = CaseTime(ms=ms, bytes=measured["info"]["bytes"])
            if is_from_worker and report.passed:
                benchmarks.record_on_controller(
                    self._config, report.nodeid, generator, case, measured
                )

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        # For -x, pytest-xdist raises a subclass. Such a run has finished and was not interrupted.
        self._was_interrupted = excinfo.type is KeyboardInterrupt

    def pytest_sessionfinish(self, session: pytest.Session, exitstatus: int) -> None:
        """Write the results, headers and reports, and fail the session if that fails."""
        if not self._outcomes and not self._was_interrupted:
            return
        if self._was_interrupted:
            self._outcomes = self._runner.outcomes_so_far | self._outcomes
        outcomes = [self._outcomes[name] for name in sorted(self._outcomes)]
        for outcome in outcomes:
            if outcome.result:
                self._take_times_from_items(outcome.result)
        reports = SessionReports(
            subject=self._subject,
            plan=self._get_plan,
            outcomes=outcomes,
            items=self._item_counts,
            has_failed=session.testsfailed > 0,
            is_verbose=self._config.get_verbosity() > 0,
            is_cut_short=self._was_interrupted or exitstatus == pytest.ExitCode.INTERNAL_ERROR,
            here=self._config.invocation_params.dir,
        )
        self._summary = end(reports)
        if self._summary.has_errors and exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED
        if self._summary.is_stored and not reports.is_cut_short:
            self._delete_journals(outcomes)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_terminal_summary(
        self, terminalreporter: "pytest.TerminalReporter"
    ) -> Generator[None]:
        """Print the summary after those of all other plugins."""
        try:
            return (yield)
        finally:  # --benchmark-compare-fail raises an exception in this hook.
            if self._summary.lines:
                terminalreporter.write_sep("=", "rocrand-tune")
            for text, style in self._summary.lines:
                terminalreporter.write_line(text, **({style: True} if style else {}))

    def _take_times_from_items(self, result: Result) -> None:
        """Put the items' times of the recommended config into the result, which decides on them."""
        recommended = result["chosen"]
        if not recommended:
            return
        times = self._case_times[result["generator"]]
        finalist = next(entry for entry in result["finalists"] if entry["config"] == recommended)
        if times.keys() != finalist["cases"].keys():
            result["complete"] = False  # The run stopped partway through this generator's items.
            return
        searched = next(
            entry for entry in result["configs"] if Config.from_dict(entry).as_dict() == recommended
        )
        finalist["score"] = searched["score"] = score_of_cases(times)
        stored = next(entry for entry in result["times"] if entry["config"] == recommended)
        largest_size = max(size["bytes"] for size in result["workload"]["sizes"])
        largest = next(size for size in stored["sizes"] if size["bytes"] == largest_size)
        largest["ms"] = {case: rounded_ms(time["ms"]) for case, time in times.items()}

    def _delete_journals(self, outcomes: Sequence[Outcome]) -> None:
        """Delete the files for resuming this run, and their folder if it is then empty."""
        of_workers = [Path(outcome.journal) for outcome in outcomes if outcome.journal]
        for path in {*self._runner.journals, *of_workers}:
            path.unlink(missing_ok=True)
            with suppress(OSError):
                path.parent.rmdir()
