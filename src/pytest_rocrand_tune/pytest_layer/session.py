"""Sets up a session's plugins, and refuses bad input before anything is built."""

from dataclasses import asdict
from functools import cached_property
from pathlib import Path

import pytest

from ..build.cache import BuildCache
from ..model.errors import TuneError
from ..model.generator import Registry
from ..options.settings import Settings
from ..output.comparison import remove_comparison
from ..output.folder import check_output_folder
from ..results.store import load_results, with_declared
from ..run.plan import Plan
from ..run.planning import make_plan
from ..search.tuner import check_strategy
from ..subjects.base import ComparisonBase, open_base
from ..subjects.registry import excluded_generators, open_subject
from ..subjects.subject import Subject
from .benchmarks import BenchmarkHooks
from .collection import Collection, check_selection
from .declarations import declared_generators
from .distribution import Distribution
from .finish import Finish
from .run_header import HeaderLine, describe_plan, describe_replay
from .runner import Runner


def start(config: pytest.Config, settings: Settings) -> None:
    """Open the code under test, and register the plugin that runs the session."""
    declared = declared_generators(config)
    subject = open_subject(settings, config.invocation_params.dir, declared)
    generators = subject.generators
    if settings.replay:  # A replay builds nothing, so a declaration in a result is enough.
        loaded = load_results(settings.replay, generators, say=lambda _: None)
        generators = with_declared(generators, (result for _, result in loaded))
    notes = check_selection(config, generators, excluded_generators(subject, settings, declared))
    for folder in (subject.folder, settings.compare_folder, settings.rocrand_lib):
        if folder:
            _keep_cache_out_of(folder.resolve(), config)
    session = Session(config, settings, subject, generators, notes)
    config.pluginmanager.register(session, "rocrand-tune")


def _keep_cache_out_of(folder: Path, config: pytest.Config) -> None:
    """Keep `.pytest_cache` out of a folder that the run only reads.

    pytest takes DIR in `--rocrand-src DIR` for a test path, and may make it the rootdir.
    """
    working_folder = config.invocation_params.dir
    if config.rootpath.is_relative_to(folder) and not working_folder.is_relative_to(folder):
        # pytest has no public way to set an ini value.
        config._inicache["cache_dir"] = str(working_folder / ".pytest_cache")


class Session:
    """The plugin that makes the run's plan, registers the other plugins and prints the header."""

    def __init__(
        self,
        config: pytest.Config,
        settings: Settings,
        subject: Subject,
        generators: Registry,
        notes: list[str],
    ) -> None:
        self._config = config
        self._settings = settings
        self._subject = subject
        self._generators = generators
        self._notes = notes
        self._benchmarks = BenchmarkHooks(config)
        self._header: list[HeaderLine] = []

    def pytest_configure(self, config: pytest.Config) -> None:
        register = config.pluginmanager.register
        runner = Runner(config, self._settings, self._generators, lambda: self._plan)
        for plugin in (Collection(self._generators), self._benchmarks, runner):
            register(plugin)
        if hasattr(config, "workerinput"):
            return  # The rest is for the controller of pytest-xdist, or for a run without it.
        if config.getoption("dist", "no") != "no":
            register(Distribution(self._settings, lambda: self._plan))
        if config.option.collectonly:
            return
        try:
            self._prepare()
        except TuneError as error:
            raise pytest.UsageError(str(error)) from None
        register(Finish(config, self._subject, lambda: self._plan, runner))

    def pytest_report_header(self) -> list[str]:
        return [line.text for line in self._header] + self._notes

    def pytest_collection(self) -> None:
        """Print a short header under -q, which hides the full one. A log must say what ran."""
        terminal = self._config.pluginmanager.get_plugin("terminalreporter")
        if terminal and self._header and self._config.get_verbosity() < 0:
            essential = [line.text for line in self._header if line.is_essential]
            terminal.write_line("; ".join(essential + self._notes))

    @cached_property
    def _base(self) -> ComparisonBase | None:
        settings = self._settings
        if not (settings.compare_to and settings.compare_folder):
            return None
        working_folder = self._config.invocation_params.dir
        return open_base(
            self._subject, settings.compare_to, settings.compare_folder, working_folder
        )

    @cached_property
    def _plan(self) -> Plan:
        worker_id = getattr(self._config, "workerinput", {}).get("workerid", "")  # It is like gw3.
        digits = "".join(filter(str.isdigit, worker_id))
        return make_plan(self._settings, self._subject, int(digits or 0), self._base)

    def _prepare(self) -> None:
        """Make the plan and the header, and refuse anything that would stop the run later."""
        settings = self._settings
        check_strategy(settings.strategy)
        if settings.compare_to:
            # If this run is refused, an earlier run's report must not be mistaken for its own.
            remove_comparison(settings.output)
            _ = self._base  # This refuses a bad base.
        if settings.replay:
            self._header = [describe_replay(settings)]
            return
        # A worker on another host has its own device and compiler, which are unknown here.
        worker_specs = self._config.getoption("tx", None) or []
        if all("popen" in spec for spec in worker_specs):
            self._header = list(describe_plan(self._plan))
            self._benchmarks.device = asdict(self._plan.device)
            BuildCache()  # This refuses a cache folder that cannot be used.
        if settings.mode != "compile_only":
            self._subject.destination.check_output()
            check_output_folder(settings.output)
