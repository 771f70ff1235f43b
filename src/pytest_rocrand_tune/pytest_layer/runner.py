"""Runs the generators for the items, and attaches the outcomes to the items' reports."""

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
from ..run.planning import check_parameters
from ..search.stored import stored_results
from ..signals import ending_on_signals
from ..tuning.replay import replay
from . import benchmarks
from .items import OUTCOMES, split_id
from .progress import TerminalProgress

REPORT_ATTRIBUTE = "rocrand_tune"


class Payload(TypedDict):
    """The data attached to an item's report, which is how it reaches pytest-xdist's controller."""

    outcome: object  # This is JSON. Only the first report of each generator has it.
    measurement: benchmarks.Measurement | None


class Runner:
    """The hooks of a process that runs items, and therefore owns a device."""

    def __init__(
        self,
        config: pytest.Config,
        settings: Settings,
        generators: Registry,
        get_plan: Callable[[], Plan],
    ) -> None:
        self.generators = generators
        self._config = config
        self._settings = settings
        self._get_plan = get_plan
        self._selection: dict[str, list[Case]] = defaultdict(list)
        self._harness: Harness | None = None
        self._outcomes: dict[str, Outcome] = {}
        self._reported_generators: set[str] = set()
        self._had_infrastructure_error = False
        config.stash[OUTCOMES] = self

    @property
    def journals(self) -> list[Path]:
        """Return the journals that may be deleted once the results are stored."""
        if self._harness is None or self._had_infrastructure_error:
            return []
        return self._harness.journals

    @property
    def outcomes_so_far(self) -> dict[str, Outcome]:
        """Return what an interrupted comparison has found, even if no item has reported it yet."""
        return self._harness.outcomes_so_far if self._harness and self._settings.compare_to else {}

    def outcome(self, generator: str) -> Outcome:
        """Return a generator's outcome. The first call for it waits until it has run."""
        if generator not in self._outcomes:
            cases = self._selection[generator]
            try:
                self._outcomes[generator] = self._run(generator)
            except TuneError as error:
                self._outcomes[generator] = Outcome.failed(generator, cases, str(error))
            except InfrastructureError as error:
                self._outcomes[generator] = Outcome.failed(generator, cases, self._stop(error))
            finally:
                self._progress.clear()
        return self._outcomes[generator]

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        self._session = session
        signal_handlers = ExitStack()
        signal_handlers.enter_context(ending_on_signals(self._forward_signal))
        self._config.add_cleanup(signal_handlers.close)
        self._progress = TerminalProgress(self._config)
        if self._settings.replay:
            try:
                self._stored_results = stored_results(
                    str(self._settings.replay), self._settings.arch, self.generators
                )
            except TuneError as error:
                raise pytest.UsageError(str(error)) from None

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        """Record the selected cases, in the generators' own order whatever the items' order is."""
        selected = {split_id(item.nodeid) for item in session.items}
        for generator in self.generators.values():
            for case in generator.cases:
                if (generator.name, case.name) in selected:
                    self._selection[generator.name].append(case)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        generator, case = split_id(item.nodeid)
        if report.when == "call" and (outcome := self._outcomes.get(generator)):
            payload = Payload(
                outcome=None if generator in self._reported_generators else outcome.as_json(),
                measurement=benchmarks.measurement(outcome, case),
            )
            setattr(report, REPORT_ATTRIBUTE, payload)
            self._reported_generators.add(generator)
        return report

    def pytest_unconfigure(self) -> None:
        if self._harness:
            self._harness.close()

    def _run(self, generator: str) -> Outcome:
        settings = self._settings
        if settings.replay:
            return replay(settings, self._stored_results, generator, self._selection[generator])
        if self._harness is None:
            check_parameters(self._get_plan(), self._selection)
            worker_input = getattr(self._config, "workerinput", {})
            self._harness = Harness(
                self._get_plan(),
                self._selection,
                self._progress,
                on_wait=self._progress.alert,
                processes=worker_input.get("workercount", 1),
                # The controller deletes the journals, which it cannot do on another host.
                resumable=worker_input.get("rocrand_tune_is_local", True),
            )
        self._harness.start(generator)
        if settings.mode in ("tune", "compare_to") and not hasattr(self._config, "workerinput"):
            # The reports' libraries take seconds to import, so import them while builds run.
            from ..output.report import write  # noqa: F401
        return self._harness.outcome(generator)

    def _stop(self, error: InfrastructureError) -> str:
        """Stop the session after the current item, and return the message that says why."""
        message = f"stopped by an infrastructure error; no config was marked as failed: {error}"
        if self._settings.mode == "tune":
            message += "\nOnce that is fixed, the same command resumes this run."
        self._had_infrastructure_error = True
        self._session.shouldstop = message
        return message

    def _forward_signal(self, signal: int) -> None:
        """Pass a signal on to pytest-xdist's workers, which would otherwise be killed later."""
        if self._config.pluginmanager.has_plugin("dsession"):
            for worker in psutil.Process().children():
                with suppress(psutil.Error):
                    worker.send_signal(signal)
