"""All the generators of a run, and what they share: the builder, the worker and the timer."""

import functools
import math
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from pathlib import Path
from traceback import format_exc

from .build.builder import Builder, parallel_builds
from .build.compilation import BuildError
from .build.recipe import Recipe
from .comparing.amd_code import compare_with_amd, mark_emulated
from .comparing.machine_code import compare_code
from .model.errors import InfrastructureError, TuneError
from .model.generator import Generator
from .model.workload import Case
from .platforms.device import Device, device_lock
from .platforms.toolchain import library_path
from .run.generator_run import GeneratorRun, Progress
from .run.outcome import Outcome
from .run.plan import Plan
from .run.scheduler import Scheduler, Task
from .timing.timer import Timer
from .tuning.journal import Journal
from .tuning.pipeline import tune
from .validating.compile import compile_only
from .validating.validate import validate
from .worker.client import Worker
from .worker.process import VariantError

_SHARE_OF_FIRST_TURN = 0.75  # in a generator's time on the device: the search and the finals
_EMULATED = (
    "This run was emulated. It shows nothing of the compiler's back end, of races, of a GPU's "
    "rounding or of speed."
)


class Harness(Progress):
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
        """One of several `processes` cannot work ahead: it does not know what it will be given."""
        self._plan, self._selection, self._progress = plan, selection, progress
        self._works_ahead, self._resumable = processes == 1, resumable
        self._started = time.monotonic()
        self._warnings: list[str] = []
        self._journals: list[Journal] = []
        settings, jobs = plan.settings, parallel_builds(processes)
        self._builder = Builder(jobs, self._while_compiling, settings.build_timeout)
        self._on_wait = functools.cache(on_wait)  # each holder is named once
        self._workers: dict[Device, Worker] = {}
        self._worker = self._worker_for(plan)
        if not settings.only_compiles:
            self._worker.prepare()  # so that it is ready when the first builds are
        if settings.mode == "tune":
            self._warnings += plan.device.caveats
        if plan.device.is_emulated:
            self._warnings.append(_EMULATED)
        self._timer = Timer(self._worker, plan.device, plan.window, self._warn)
        self._scheduler: Scheduler[Outcome] = Scheduler(
            partial(self.status, "building"),
            self._worker.restart,
            # The compilers would run on the very device that is timed.
            waits_for_all=plan.on_cpu and settings.mode in ("tune", "compare_to"),
            # Winners need builds, which should not all be left to the end.
            sharers=4 if settings.mode == "tune" else math.inf,
        )

    @property
    def journals(self) -> list[Path]:
        return [journal.path for journal in self._journals if journal.path]

    def start(self, wanted: str) -> None:
        """Starts its builds, and those of all the others if it can work ahead."""
        generators = self._plan.subject.generators
        ahead = _starting_order([generators[name] for name in self._selection])
        for name in ahead if self._works_ahead else [wanted]:
            if name not in self._scheduler:
                self._scheduler.start(name, self._run(name))

    def outcome(self, wanted: str) -> Outcome:
        """Of a generator that was started."""
        return self._scheduler.finish(wanted)

    def generator_run(self, name: str, plan: Plan | None = None) -> GeneratorRun:
        """`plan` is for an emulated device beside the run's own."""
        plan = plan or self._plan
        generator, cases = plan.subject.generators[name], self._selection[name]
        worker = self._worker_for(plan)
        return GeneratorRun(plan, generator, cases, self._builder, worker, self._timer, self)

    def status(self, text: str) -> None:
        self._progress.status(f"[{self._overall()}] {text}")

    def line(self, text: str) -> None:
        self._progress.line(text)

    def close(self) -> None:
        for worker in self._workers.values():
            worker.close()
        self._builder.close()
        for journal in self._journals:
            journal.close()

    def _run(self, name: str) -> Task[Outcome]:
        try:
            outcome = yield from self._steps(name)
        except (TuneError, VariantError, OSError) as error:
            outcome = Outcome.failed(name, self._selection[name], str(error))
        except InfrastructureError:
            raise
        except Exception:
            trace = format_exc()
            report = f"an unexpected error: {trace.strip().splitlines()[-1]}\n{trace}"
            outcome = Outcome.failed(name, self._selection[name], report)
        if self._plan.device.is_emulated:
            mark_emulated(outcome, self.generator_run(name))
        if result := outcome.result:
            result["warnings"] = [*self._warnings, *result["warnings"]]
        if comparison := outcome.comparison:
            comparison.warnings = list(self._warnings)
            comparison.not_covered += self._plan.not_covered if comparison.is_changed else ()
        self.line(f"{name}: {outcome.summary}")
        return outcome

    def _steps(self, name: str) -> Task[Outcome]:
        generator_run = self.generator_run(name)
        match self._plan.settings.mode:
            case "tune":
                return tune(generator_run, partial(self._open_journal, name))
            case "validate_only":
                return validate(generator_run)
            case "compile_only":
                return compile_only(generator_run)
            case "compare_code":
                return compare_code(generator_run, self._plan.targets)
            case _:
                return compare_with_amd(generator_run, partial(self.generator_run, name))

    def _worker_for(self, plan: Plan) -> Worker:
        if plan.device not in self._workers:
            driver = partial(self._driver, plan.subject.driver(plan.target))
            environment = library_path(plan.target.toolchain.library_path)
            worker = Worker(plan.device, driver, plan.timeout, self._on_wait, environment)
            self._workers[plan.device] = worker
        return self._workers[plan.device]

    def _driver(self, recipe: Recipe) -> Path:
        try:
            return self._builder.build(recipe, urgent=True).result().product
        except BuildError as error:
            raise TuneError(f"the driver does not build: {error}") from error

    def _open_journal(self, name: str, conditions: object) -> Journal:
        settings = self._plan.settings
        output = settings.output if self._resumable else None
        self._journals.append(Journal(output, name, conditions, settings.fresh))
        return self._journals[-1]

    def _warn(self, text: str) -> None:
        """Said once, and recorded in the results of every generator that finishes after it."""
        if text not in self._warnings:
            self._warnings.append(text)
            self.line(f"warning: {text}")

    def _while_compiling(self) -> AbstractContextManager[None]:
        if not self._plan.on_cpu:
            return nullcontext()
        return device_lock(self._plan.device, self._on_wait, shared=True)

    def _overall(self) -> str:
        """How far the whole run is, with the time left by the slower of its two measures."""
        built, builds = self._builder.progress()
        done, elapsed = len(self._scheduler.finished), time.monotonic() - self._started
        begun = len(self._scheduler.begun - self._scheduler.finished.keys())
        shares = [(done + _SHARE_OF_FIRST_TURN * begun) / len(self._selection)]
        parts = [f"{done}/{len(self._selection)} generators"]
        if begun:
            parts.append(f"{begun} more begun")
        if built < builds:
            shares.append(built / builds)
            parts.append(f"{built}/{builds} builds")
        if known := [share for share in shares if share > 0]:
            left = elapsed * (1 / min(known) - 1)
            parts.append(
                f"about {left / 60:.0f} min left" if left > 90 else f"about {left:.0f} s left"
            )
        if straggler := self._builder.straggler():
            parts.append(f"slow build: {straggler[0]}, {straggler[1]:.0f} s so far")
        return ", ".join(parts)


def _starting_order(generators: Sequence[Generator]) -> list[str]:
    """So that the device gets work early, and no long build holds up the end of the run."""
    slowest = [x for x in generators if x.blocks_at_compile_time]
    slow = [x for x in generators if x.word_bits == 64]
    # A generator with limits has few configs, so little is left to do once it is built.
    quick = sorted((x for x in generators if x not in slowest + slow), key=lambda x: bool(x.limits))
    return list(dict.fromkeys(x.name for x in (*slowest, *quick[:2], *slow, *quick[2:])))
