"""Puts a session together, and refuses bad input before anything is built."""

from dataclasses import asdict
from functools import cached_property
from pathlib import Path

import pytest

from ..build.cache import BuildCache
from ..model.errors import TuneError
from ..model.generator import Registry
from ..modes.plan import Plan, make_plan
from ..options.settings import Settings
from ..output.comparison.write import remove_comparison
from ..output.folder import check_output_folder
from ..results.declared import with_declared
from ..results.store import load_results
from ..search.tuner import check_strategy
from ..subjects.base import Base, open_base
from ..subjects.protocol import Subject
from ..subjects.registry import open_subject, withheld
from .benchmarks import BenchmarkHooks
from .collection import Collection
from .comparison_finish import ComparisonFinish
from .declarations import declared_generators
from .finish import Finish
from .header import header
from .resources_finish import ResourcesFinish
from .runner import Runner
from .withheld import check_selection


def start(config: pytest.Config, settings: Settings) -> None:
    declared = declared_generators(config)
    subject = open_subject(settings, config.invocation_params.dir, declared)
    generators = subject.generators
    if settings.replay:  # it builds nothing, so a stored declaration is enough
        loaded = load_results(settings.replay, generators, say=lambda _: None)
        generators = with_declared(generators, (result for _, result in loaded))
    notes = check_selection(config, generators, withheld(subject, settings, declared))
    _keep_cache_out_of(subject.folder, config)
    _keep_cache_out_of(settings.compare_folder, config)
    config.pluginmanager.register(
        Session(config, settings, subject, generators, notes), "rocrand-tune"
    )


def _keep_cache_out_of(tree: Path | None, config: pytest.Config) -> None:
    """pytest takes DIR in `--rocrand-src DIR` for a test path, and may make it the rootdir."""
    here, tree = config.invocation_params.dir, tree and tree.resolve()
    if tree and config.rootpath.is_relative_to(tree) and not here.is_relative_to(tree):
        config._inicache["cache_dir"] = str(here / ".pytest_cache")  # there is no public setter


class Session:
    def __init__(
        self,
        config: pytest.Config,
        settings: Settings,
        subject: Subject,
        generators: Registry,
        notes: list[str],
    ) -> None:
        self._config, self._settings, self._subject = config, settings, subject
        self._generators, self._notes = generators, notes
        self._benchmarks = BenchmarkHooks(config)
        self._header: list[str] = []

    @cached_property
    def _base(self) -> Base | None:
        name, folder = self._settings.compare_to, self._settings.compare_folder
        return open_base(self._subject, name, folder) if name and folder else None

    @cached_property
    def _plan(self) -> Plan:
        worker = getattr(self._config, "workerinput", {}).get("workerid", "")
        number = "".join(filter(str.isdigit, worker))
        return make_plan(self._settings, self._subject, int(number or 0), self._base)

    def pytest_configure(self, config: pytest.Config) -> None:
        register, generators = config.pluginmanager.register, self._generators
        runner = Runner(config, self._settings, generators, lambda: self._plan)
        for plugin in (Collection(generators), self._benchmarks, runner):
            register(plugin)
        if hasattr(config, "workerinput"):
            return
        if config.getoption("dist", "no") != "no":
            from .distribution import Distribution

            register(Distribution())
        if config.option.collectonly:
            return
        try:
            self._check()
        except TuneError as error:
            raise pytest.UsageError(str(error)) from None
        if self._settings.mode == "compile_only":
            register(ResourcesFinish(self._settings.output))
        if self._base:
            register(ComparisonFinish(self._settings, self._base, generators))
        else:
            register(Finish(config, self._settings, self._subject, lambda: runner.journals))

    def _check(self) -> None:
        settings = self._settings
        check_strategy(settings.strategy)
        if settings.mode == "compare_to":
            remove_comparison(settings.output)  # an older verdict must not outlive a refusal
            _ = self._base  # refuses a bad one
        if settings.replay:
            self._header = [
                f"rocrand-tune: {settings.strategy} search, replayed on {settings.replay}"
            ]
            return
        if all("popen" in spec for spec in self._config.getoption("tx", None) or []):
            self._header = list(header(self._plan))
            self._benchmarks.device = asdict(self._plan.device)
            BuildCache()
        if settings.mode != "compile_only":
            self._subject.destination.check_output()
            check_output_folder(settings.output)

    def pytest_report_header(self) -> list[str]:
        return self._header + self._notes

    def pytest_collection(self) -> None:
        """-q hides the header, but a log must still say what was measured."""
        terminal = self._config.pluginmanager.get_plugin("terminalreporter")
        if terminal and self._header and self._config.get_verbosity() < 0:
            terminal.write_line("; ".join(self._header[:2] + self._header[3:4] + self._notes))
