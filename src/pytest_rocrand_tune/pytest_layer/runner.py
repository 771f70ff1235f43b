"""The hooks of a process that runs items: it owns the device, and reports what they found."""

from collections import defaultdict
from collections.abc import Callable, Generator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TypedDict

import psutil
import pytest

from ..harness import Harness
from ..model.errors import InfrastructureError, TuneError
from ..model.generator import Registry
from ..model.workload import Case
from ..options.settings import Settings
from ..run.outcome import Outcome
from ..run.plan import Plan
from ..search.stored import stored_results
from ..signals import ending_on_signals
from ..tuning.replay import replay
from . import benchmarks
from .items import OUTCOMES, split_id
from .progress import TerminalProgress

REPORT_ATTRIBUTE = "rocrand_tune"


class Payload(TypedDict):
    """What rides on an item's report, and so reaches the controller under xdist."""

    outcome: object  # as JSON, with the first item of its generator
    measurement: benchmarks.Measurement | None


class Runner:
    def __init__(
        self,
        config: pytest.Config,
        settings: Settings,
        generators: Registry,
        plan: Callable[[], Plan],
    ) -> None:
        self.generators = generators
        self._config, self._settings, self._plan = config, settings, plan
        self._selection: dict[str, list[Case]] = defaultdict(list)
        self._harness: Harness | None = None
        self._outcomes: dict[str, Outcome] = {}
        self._sent: set[str] = set()
        self._has_machine_failed = False
        config.stash[OUTCOMES] = self

    @property
    def journals(self) -> list[Path]:
        """Those that may go once the results are stored."""
        return self._harness.journals if self._harness and not self._has_machine_failed else []

    def outcome(self, generator: str) -> Outcome:
        if generator not in self._outcomes:
            try:
                self._outcomes[generator] = self._compute(generator)
            except TuneError as error:
                cases = self._selection[generator]
                self._outcomes[generator] = Outcome.failed(generator, cases, str(error))
            except InfrastructureError as fault:
                cause = f"the machine failed, so no config is judged by it: {fault}"
                if self._settings.mode == "tune":
                    cause += "\nOnce that is mended, the same command resumes this run."
                self._outcomes[generator] = Outcome.failed(
                    generator, self._selection[generator], cause
                )
                self._has_machine_failed, self._session.shouldstop = True, cause
            finally:
                self._progress.clear()
        return self._outcomes[generator]

    def _compute(self, generator: str) -> Outcome:
        settings = self._settings
        if settings.replay:
            return replay(settings, self._stored, generator, self._selection[generator])
        if self._harness is None:
            worker = getattr(self._config, "workerinput", {})
            self._harness = Harness(
                self._plan(),
                self._selection,
                self._progress,
                on_wait=self._progress.alert,
                processes=worker.get("workercount", 1),
                # The controller deletes journals, which it cannot do on another host.
                resumable=worker.get("rocrand_tune_is_local", True),
            )
        self._harness.start(generator)
        if settings.mode in ("tune", "compare_to") and not hasattr(self._config, "workerinput"):
            # The reports' libraries take seconds to load, which cost nothing while builds run.
            from ..output.report import write  # noqa: F401
        return self._harness.outcome(generator)

    def _tell_the_workers(self, signal: int) -> None:
        if self._config.pluginmanager.has_plugin("dsession"):  # xdist would kill its workers later
            for worker in psutil.Process().children():
                with suppress(psutil.Error):
                    worker.send_signal(signal)

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        self._session = session
        signals = ExitStack()
        signals.enter_context(ending_on_signals(self._tell_the_workers))
        self._config.add_cleanup(signals.close)
        self._progress = TerminalProgress(self._config)
        if self._settings.replay:
            try:
                self._stored = stored_results(
                    str(self._settings.replay), self._settings.arch, self.generators
                )
            except TuneError as error:
                raise pytest.UsageError(str(error)) from None

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        chosen = {split_id(item.nodeid) for item in session.items}
        for generator in self.generators.values():
            for case in generator.cases:
                if (generator.name, case.name) in chosen:
                    self._selection[generator.name].append(case)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        generator, case = split_id(item.nodeid)
        if report.when == "call" and (outcome := self._outcomes.get(generator)):
            payload = Payload(
                outcome=None if generator in self._sent else outcome.as_json(),
                measurement=benchmarks.measurement(outcome, case),
            )
            setattr(report, REPORT_ATTRIBUTE, payload)
            self._sent.add(generator)
        return report

    def pytest_unconfigure(self) -> None:
        if self._harness:
            self._harness.close()
