"""Runs the selected generators, which share the builder, the worker processes and the timer."""

import functools
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from datetime import timedelta
from functools import partial
from pathlib import Path
from traceback import format_exc

from .build.builder import Builder, parallel_builds
from .build.diagnostics import BuildError
from .build.recipe import Recipe
from .checks.calls import LONG_CALL_BYTES
from .comparing.pipeline import compare_generator, compare_machine_code, mark_emulated
from .model.errors import InfrastructureError, TuneError
from .model.generator import Generator, Template
from .model.workload import Case
from .platforms import cpu
from .platforms.device import Device, device_lock
from .platforms.toolchain import library_path
from .run.check_pool import CheckPool
from .run.generator_run import GeneratorRun, Progress
from .run.outcome import Outcome, first_line
from .run.plan import Plan
from .run.preflight import SourceError
from .run.scheduler import Scheduler, Task
from .timing.timer import Timer
from .tuning.journal import Journal
from .tuning.pipeline import tune
from .validating.compile import compile_only
from .validating.validate import validate
from .worker.client import Worker
from .worker.process import VariantError

_EMULATION_WARNING = (
    "This run was emulated. It does not test the compiler's back end, data races, a GPU's "
    "rounding or speed."
)
# Each further worker costs its start-up, and on a GPU the workers share the device anyway.
_MAX_CHECK_WORKERS = 8
_LARGEST_COUNTER_BITS = 256


class Harness(Progress):
    """Runs the generators of one pytest process, and reports their progress.

    `processes` is the number of pytest-xdist workers. One of several cannot start generators
    early, because it does not know which of them it will be given.
    """

    def __init__(
        self,
        plan: Plan,
        selection: Mapping[str, Sequence[Case]],
        progress: Progress,
        *,
        on_wait: Callable[[str], None],
        processes: int = 1,
        resumable: bool = True,
    ) -> None:
        settings = plan.settings
        self._plan = plan
        self._selection = selection
        self._progress = progress
        self._on_wait = functools.cache(on_wait)  # Each holder of the device lock is named once.
        self._starts_all_at_once = processes == 1
        self._resumable = resumable
        self._start_time = time.monotonic()
        self._journals: list[Journal] = []
        self._source_errors: dict[str, str] = {}  # Each has the generator that met it first.
        self._warnings: list[str] = []
        if settings.mode == "tune":
            self._warnings += plan.device.caveats
        if plan.device.is_emulated:
            self._warnings.append(_EMULATION_WARNING)

        jobs = parallel_builds(processes)
        self._builder = Builder(jobs, self._while_compiling, settings.build_timeout)
        self._workers: dict[Device, Worker] = {}
        worker = self._worker_for(plan)
        if not (settings.only_compiles or plan.counts_lines):
            worker.prepare()  # It starts up while the first builds run.
        self._timer = Timer(worker, plan.device, plan.window, self._warn)
        self._processes = processes
        self._check_pools: dict[Device, CheckPool | None] = {}
        self._unfinished: list[Outcome] = []  # These are filled in while their generators run.
        may_time = settings.mode in ("tune", "compare_to") and not plan.counts_lines
        self._scheduler: Scheduler[Outcome] = Scheduler(
            self._show_wait,
            worker.restart,
            # On the CPU, the compilers would run on the very device that is being timed.
            waits_for_all_builds=plan.on_cpu and may_time,
        )

    @property
    def journals(self) -> list[Path]:
        """Return the files from which an interrupted run would resume."""
        return [journal.path for journal in self._journals if journal.path]

    @property
    def outcomes_so_far(self) -> dict[str, Outcome]:
        """Return the finished outcomes, and those of a comparison that have a result already."""
        partly_done = {
            outcome.generator: outcome
            for outcome in self._unfinished
            if outcome.failures or (outcome.comparison and outcome.comparison.compared_cases)
        }
        return partly_done | self._scheduler.finished

    def start(self, name: str) -> None:
        """Start this generator's builds and, where possible, those of all the other generators."""
        names = [name]
        if self._starts_all_at_once:
            generators = self._plan.subject.generators
            names = _starting_order([generators[selected] for selected in self._selection])
        for next_name in names:
            if next_name not in self._scheduler:
                self._scheduler.start(next_name, self._run(next_name))

    def outcome(self, name: str) -> Outcome:
        """Wait for a generator that was started to finish, and return its outcome."""
        return self._scheduler.finish(name)

    def generator_run(self, name: str, plan: Plan | None = None) -> GeneratorRun:
        """Return the object that builds, validates and times this generator's variants.

        Give `plan` to use an emulated device in place of the run's own.
        """
        plan = plan or self._plan
        generator = plan.subject.generators[name]
        cases = self._selection[name]
        worker = self._worker_for(plan)
        if plan.device not in self._check_pools:
            self._check_pools[plan.device] = self._new_check_pool(plan)
        pool = self._check_pools[plan.device]
        return GeneratorRun(plan, generator, cases, self._builder, worker, self._timer, self, pool)

    def status(self, text: str) -> None:
        """Show a generator's current step, followed by the state of the whole run."""
        self._progress.status(f"{text} ({self._run_status()})")

    def line(self, text: str) -> None:
        self._progress.line(text)

    def close(self) -> None:
        """Stop the worker processes and the compilers, and close the journals."""
        for pool in filter(None, self._check_pools.values()):
            pool.close()
        for worker in self._workers.values():
            worker.close()
        self._builder.close()
        for journal in self._journals:
            journal.close()

    def _run(self, name: str) -> Task[Outcome]:
        """Run one generator. Any error except an infrastructure error fails only its items."""
        try:
            outcome = yield from self._task_for_mode(name)
        except SourceError as error:
            outcome = self._report_source_error(name, error)
        except (TuneError, VariantError, OSError) as error:
            outcome = Outcome.failed(name, self._selection[name], str(error))
        except InfrastructureError:
            raise
        except Exception:
            traceback = format_exc()
            last_line = traceback.strip().splitlines()[-1]
            report = f"an unexpected error: {last_line}\n{traceback}"
            outcome = Outcome.failed(name, self._selection[name], report)
        if self._plan.device.is_emulated:
            mark_emulated(outcome, self.generator_run(name))
        if result := outcome.result:
            result["warnings"] = [*self._warnings, *result["warnings"]]
        if comparison := outcome.comparison:
            comparison.warnings = list(self._warnings)
            if comparison.is_changed:
                comparison.not_covered += self._plan.not_covered
            if comparison.unbuilt:
                self._shorten_repeated_error(outcome)
        self.line(f"{name}: {outcome.summary}")
        return outcome

    def _report_source_error(self, name: str, error: SourceError) -> Outcome:
        """Fail a generator's items. An error in a common file is shown for one generator only."""
        cases = self._selection[name]
        cause = first_line(error.cause)
        first = self._source_errors.setdefault(cause, name)
        if first != name:
            return Outcome.failed(name, cases, f"{error.HEADLINE}; see the error under {first}.")
        outcome = Outcome.failed(name, cases, str(error))
        outcome.summary = f"{error.HEADLINE}: {cause}"
        return outcome

    def _shorten_repeated_error(self, outcome: Outcome) -> None:
        """Refer to the first generator that met a comparison's build error, if it is another."""
        for case, report in outcome.failures.items():
            first = self._source_errors.setdefault(first_line(report), outcome.generator)
            headline, separator, _ = first_line(report).partition("does not build")
            if separator and first != outcome.generator:
                outcome.summary = f"{headline}{separator}; see the error under {first}"
                outcome.failures[case] = f"{outcome.summary}."

    def _task_for_mode(self, name: str) -> Task[Outcome]:
        run = self.generator_run(name)
        match self._plan.settings.mode:
            case "tune":
                return tune(run, partial(self._open_journal, name))
            case "validate_only":
                return validate(run)
            case "compile_only":
                return compile_only(run)
            case "compare_code":
                return compare_machine_code(run)
            case _:
                run_on = partial(self.generator_run, name)
                return compare_generator(run, run_on, self._unfinished.append)

    def _worker_for(self, plan: Plan) -> Worker:
        """Return the worker for the plan's device, and create it on first use."""
        if plan.device not in self._workers:
            self._workers[plan.device] = self._new_worker(plan)
        return self._workers[plan.device]

    def _new_worker(self, plan: Plan, *, keeps_spare: bool = True) -> Worker:
        driver = partial(self._build_driver, plan.subject.driver(plan.target))
        environment = library_path(plan.target.toolchain.library_path)
        if plan.counts_lines:
            environment["TUNE_EMULATOR_ONE_THREAD"] = "1"
            keeps_spare = False
        return Worker(
            plan.device, driver, plan.timeout, self._on_wait, environment, keeps_spare=keeps_spare
        )

    def _new_check_pool(self, plan: Plan) -> CheckPool | None:
        # An emulated kernel already uses every core, unless it counts lines.
        is_validation = plan.settings.mode == "validate_only" and not plan.device.is_emulated
        if not (is_validation or plan.counts_lines):
            return None
        is_thorough = plan.settings.is_thorough_on(plan.device.platform)
        return CheckPool(
            self._worker_for(plan),
            partial(self._new_worker, plan, keeps_spare=False),
            max_workers=min(_MAX_CHECK_WORKERS, max(1, cpu.usable_cores() // self._processes)),
            reserved_bytes=LONG_CALL_BYTES if is_thorough else 0,
        )

    def _build_driver(self, recipe: Recipe) -> Path:
        try:
            return self._builder.build(recipe, urgent=True).result().product
        except BuildError as error:
            raise TuneError(f"the driver does not build: {error}") from error

    def _open_journal(self, name: str, conditions: object) -> Journal:
        settings = self._plan.settings
        output = settings.output if self._resumable else None
        journal = Journal(output, name, conditions, settings.fresh)
        self._journals.append(journal)
        return journal

    def _warn(self, text: str) -> None:
        """Print a warning once, and record it for every generator that finishes afterwards."""
        if text not in self._warnings:
            self._warnings.append(text)
            self.line(f"warning: {text}")

    def _while_compiling(self) -> AbstractContextManager[None]:
        """Return a lock that keeps a compiler from running while any run times on the CPU."""
        if not self._plan.on_cpu:
            return nullcontext()
        return device_lock(self._plan.device, self._on_wait, shared=True)

    def _show_wait(self) -> None:
        if text := self._scheduler.describe_wait():
            self.status(text)

    def _run_status(self) -> str:
        """Describe how far the whole run has come.

        This gives no estimate of the time left. A generator's later builds and checks depend on
        what its earlier steps find, and one of them can take longer than all that came before.
        """
        parts = []
        # With one generator, its own step already says how far the run is.
        if len(self._selection) > 1:
            finished = len(self._scheduler.finished)
            parts.append(f"{finished} of {len(self._selection)} generators done")
            built, requested = self._builder.progress()
            if built < requested:
                parts.append(f"{built} of {requested} builds done")
        elapsed = timedelta(seconds=int(time.monotonic() - self._start_time))
        parts.append(f"{elapsed} elapsed")
        if slow_build := self._builder.straggler():
            name, seconds = slow_build
            parts.append(f"{name} has been compiling for {seconds:.0f} s")
        return ", ".join(parts)


def _starting_order(generators: Sequence[Generator]) -> list[str]:
    """Order generators so that the device gets work early and little is left at the end."""

    def rank(generator: Generator) -> tuple[bool, bool, bool, int]:
        # A counter-based kernel inlines its cipher, so its build grows with the counter.
        words = generator.code.counter_words if isinstance(generator.code, Template) else 0
        counter_bits = words * generator.word_bits
        # The longest builds start at once: mt19937's, and those with the largest counter. A
        # generator with limits has few configs, so little is left to do once it is built.
        return (
            not generator.blocks_at_compile_time,
            counter_bits < _LARGEST_COUNTER_BITS,
            bool(generator.limits),
            counter_bits,
        )

    return [generator.name for generator in sorted(generators, key=rank)]
