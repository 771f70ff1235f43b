"""Puts a session together, and refuses bad input before anything is built."""

import inspect
import traceback
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import Any, cast

import pytest

from ..build.cache import BuildCache
from ..model.errors import TuneError
from ..model.generator import Generator, Registry
from ..model.workload import size_name
from ..options.settings import Settings
from ..output.comparison import remove_comparison
from ..output.folder import check_output_folder
from ..platforms.discovery import choose_devices
from ..results.store import load_results, with_declared
from ..run.plan import Plan
from ..run.planning import make_plan
from ..search.tuner import check_strategy
from ..subjects.base import ComparisonBase, open_base
from ..subjects.declared import check_clashes, checked
from ..subjects.registry import open_subject, withheld
from ..subjects.subject import Subject
from .benchmarks import BenchmarkHooks
from .collection import Collection, check_selection
from .finish import Finish
from .items import split_id
from .runner import Runner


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
    _keep_cache_out_of(settings.rocrand_lib, config)
    config.pluginmanager.register(
        Session(config, settings, subject, generators, notes), "rocrand-tune"
    )


def _keep_cache_out_of(tree: Path | None, config: pytest.Config) -> None:
    """pytest takes DIR in `--rocrand-src DIR` for a test path, and may make it the rootdir."""
    here, tree = config.invocation_params.dir, tree and tree.resolve()
    if tree and config.rootpath.is_relative_to(tree) and not here.is_relative_to(tree):
        config._inicache["cache_dir"] = str(here / ".pytest_cache")  # there is no public setter


class _Distribution:
    """The controller's hooks under pytest-xdist."""

    def __init__(self, settings: Settings, plan: Callable[[], Plan]) -> None:
        self._settings, self._plan = settings, plan

    @pytest.hookimpl(tryfirst=True)
    def pytest_xdist_setupnodes(self, config: pytest.Config, specs: list[Any]) -> None:
        """A run that times gets no more workers than GPUs, since taking turns is not enough.

        On an H200, idle workers change a case's time by up to 15%, and not alike for all configs.
        """
        settings = self._settings
        is_timed = settings.mode in ("tune", "compare_to") and not settings.replay
        if not is_timed or not all(spec.popen for spec in specs) or self._plan().on_cpu:
            return
        asked, gpus = len(specs), len(choose_devices(settings.arch, settings.device))
        if asked > gpus:
            del specs[gpus:]
            config.option.tx = list(map(str, specs))  # the scheduler waits for as many
            if terminal := config.pluginmanager.get_plugin("terminalreporter"):
                terminal.write_line(f"workers: {gpus} of {asked}, since each needs a GPU to itself")

    @pytest.hookimpl(tryfirst=True)
    def pytest_xdist_make_scheduler(self, config: pytest.Config, log: Any) -> Any:
        """A search is per generator. `loadgroup` would keep one whole too, but changes the ids."""
        from xdist.scheduler import LoadScopeScheduling

        class ByGenerator(LoadScopeScheduling):  # type: ignore[misc]
            def _split_scope(self, nodeid: str) -> str:
                return split_id(nodeid)[0]

        return ByGenerator(config, log)

    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput["rocrand_tune_is_local"] = bool(node.gateway.spec.popen)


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
    def _base(self) -> ComparisonBase | None:
        name, folder = self._settings.compare_to, self._settings.compare_folder
        here = self._config.invocation_params.dir
        return open_base(self._subject, name, folder, here) if name and folder else None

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
            register(_Distribution(self._settings, lambda: self._plan))
        if config.option.collectonly:
            return
        try:
            self._check()
        except TuneError as error:
            raise pytest.UsageError(str(error)) from None
        register(Finish(config, self._subject, lambda: self._plan, lambda: runner.journals))

    def _check(self) -> None:
        settings = self._settings
        check_strategy(settings.strategy)
        if settings.compare_to:
            remove_comparison(settings.output)  # an older verdict must not outlive a refusal
            _ = self._base  # refuses a bad one
        if settings.replay:
            self._header = [
                f"rocrand-tune: {settings.strategy} search, replayed on {settings.replay}"
            ]
            return
        if all("popen" in spec for spec in self._config.getoption("tx", None) or []):
            self._header = list(_header(self._plan))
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


def _header(plan: Plan) -> Iterator[str]:
    """The first lines of a run."""
    settings, device, subject = plan.settings, plan.device, plan.subject
    why = (
        f" ({device.why_no_gpu or 'no GPU was found'})" if plan.on_cpu and not settings.arch else ""
    )
    units = f"{device.compute_units} compute units, wave size {device.wave_size}"
    if device.platform == "cpu":
        units = f"{device.compute_units} cores"
    if device.is_emulated:
        why = ", emulated"
    if plan.amd_targets:
        why += f", and the code for {', '.join(x.name for x in plan.amd_targets)}"
    base = f" {plan.base.name}" if plan.base else ""
    mode = settings.mode.replace("_", "-")
    yield f"rocrand-tune: {mode}{base} for {', '.join(x.name for x in plan.targets)}{why}"
    yield f"device: {device.name}; {units}"
    compilers = (f"{x.compiler}; {x.version}" for _, _, x in plan.targets)
    of_base = (
        (f"; the base's: {x.toolchain.version}" for x in plan.of_base().targets[:1])
        if settings.base_compiler
        else ()
    )
    yield f"compiler: {' and '.join(dict.fromkeys(compilers))}{''.join(of_base)}"
    yield f"kernels: {subject.description}"
    if plan.base and not plan.base.subject.has_source:
        yield f"the base's: {plan.base.subject.description}"
    if not plan.has_source:
        return
    lists = [("threads", settings.threads), ("blocks", settings.blocks), *settings.param]
    named = [f"{name} {','.join(map(str, values))}" for name, values in lists if values]
    if settings.mode == "validate_only" or plan.base:
        yield f"space: {'; '.join(named) or 'the incumbent config'}"
    else:
        sizes = ", ".join(map(size_name, plan.sizes))
        search = f"{settings.effort} effort; {settings.strategy} search; calls of {sizes}"
        yield f"space: {'; '.join([settings.space, *named, search])}"


_HOOK = "pytest_rocrand_tune_generators"
_PACKAGE = Path(__file__).resolve().parents[1]


def declared_generators(config: pytest.Config) -> list[Generator]:
    """Ours come first."""
    manager = config.pluginmanager
    generators: list[Generator] = []
    implementations = getattr(config.hook, _HOOK).get_hookimpls()
    for implementation in implementations:
        file = Path(inspect.getfile(inspect.unwrap(implementation.function))).resolve()
        is_ours = file.parent == _PACKAGE
        others = [x.plugin for x in implementations if x is not implementation]
        try:
            answers = manager.subset_hook_caller(_HOOK, others)(config=config)
            found = [x for answer in answers for x in _listed(answer)]
            generators += [cast("Generator", x) if is_ours else checked(x, file) for x in found]
        except TuneError as error:
            raise TuneError(f"{file}: {error}") from error
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            lines = [f":{x.lineno}" for x in frames if Path(x.filename).resolve() == file]
            where = "".join([str(file), *lines[-1:]])
            raise TuneError(f"{where}: {_HOOK} raised {type(error).__name__}: {error}") from error
    generators.sort(key=lambda generator: generator.declared_in is not None)
    check_clashes(generators)
    return generators


def _listed(answer: object) -> Iterable[object]:
    return answer if isinstance(answer, Iterable) and not isinstance(answer, str) else [answer]
