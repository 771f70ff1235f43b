"""All the generators of a run, and what they share: the builder, the worker and the timer."""

import functools
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from pathlib import Path
from traceback import format_exc

from ..build.builder import Builder, parallel_builds
from ..measure.journal import Journal
from ..measure.timer import Timer
from ..model.errors import MachineFault, TuneError
from ..model.generator import Generator
from ..model.workload import Case
from ..platforms.device import device_lock
from ..worker.client import VariantError, Worker
from .builds_ahead import starting_order
from .checker import Checker
from .compare import Compare
from .compile_only import compile_only
from .log import Log, Progress
from .outcome import Outcome, failed_outcome
from .plan import Plan
from .resources import with_resources
from .scheduler import Scheduler, Steps
from .tune import tune
from .validate_only import validate_only
from .variants import Variants, driver_library
from .verdicts import repeat_command

_SHARE_OF_FIRST_TURN = 0.75  # in a generator's time on the device: the search and the finals


class Harness:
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
        self._builder = Builder(
            plan.toolchain,
            plan.subject.snapshot,
            parallel_builds(processes),
            self._while_compiling,
            plan.settings.build_timeout,
        )
        self._on_wait = functools.cache(on_wait)  # each holder is named once
        driver = partial(driver_library, self._builder)
        self._worker = Worker(plan.device, driver, plan.timeout, self._on_wait)
        if plan.settings.mode != "compile_only" and not plan.on_cpu:
            self._worker.start()  # so that it is ready when the first builds are
        is_timed = plan.settings.mode in ("tune", "compare_to") and plan.can_time
        if plan.settings.mode == "tune":
            self._warnings += plan.device.caveats
        self._timer = Timer(self._worker, plan.device, plan.window, self._warn)
        self._scheduler: Scheduler[Outcome] = Scheduler(
            partial(self.status, "building"),
            # The compilers would run on the very device that is timed.
            waits_for_all=plan.on_cpu and is_timed,
            # The last winner's build would leave the GPU idle.
            begins_all_first=plan.settings.mode == "tune" and not plan.on_cpu,
        )

    @property
    def journals(self) -> list[Path]:
        return [journal.path for journal in self._journals if journal.path]

    def outcome(self, wanted: str) -> Outcome:
        generators = self._plan.subject.generators
        ahead = starting_order([generators[name] for name in self._selection])
        for name in ahead if self._works_ahead else [wanted]:
            if name not in self._scheduler:
                self._scheduler.start(name, self._run(name))
        return self._scheduler.finish(wanted)

    def status(self, text: str) -> None:
        self._progress.status(f"[{self._overall()}] {text}")

    def line(self, text: str) -> None:
        self._progress.line(text)

    def close(self) -> None:
        self._worker.close()
        self._builder.close()
        for journal in self._journals:
            journal.close()

    def _run(self, name: str) -> Steps[Outcome]:
        try:
            outcome = yield from self._steps(name)
        except (TuneError, VariantError, OSError) as error:
            outcome = failed_outcome(name, self._selection[name], str(error))
        except MachineFault:
            raise
        except Exception:
            trace = format_exc()
            report = f"an unexpected error: {trace.strip().splitlines()[-1]}\n{trace}"
            outcome = failed_outcome(name, self._selection[name], report)
        if result := outcome["result"]:
            result["warnings"] = [*self._warnings, *result["warnings"]]
        if comparison := outcome.get("comparison"):
            comparison["warnings"] = list(self._warnings)
        self.line(f"{name}: {outcome['summary']}")
        return outcome

    def _steps(self, name: str) -> Steps[Outcome]:
        plan, cases, log = self._plan, self._selection[name], Log(name, self)
        generator, settings = plan.subject.generators[name], plan.settings
        variants = Variants(self._builder, plan.subject, generator, plan.device.platform)
        if settings.mode == "compile_only":
            return compile_only(plan, self._builder, generator)
        if settings.mode == "compare_to":
            return Compare(
                plan=plan,
                variants=variants,
                worker=self._worker,
                timer=self._timer,
                log=log,
                cases=cases,
                items=sum(map(len, self._selection.values())),
                checker_for=partial(self._checker, generator, log),
            ).run()
        checker = self._checker(generator, log, cases)
        if settings.mode == "validate_only":
            return validate_only(plan, variants, checker, log)
        open_journal = partial(self._open_journal, name)
        return with_resources(
            tune(plan, variants, checker, self._timer, log, open_journal), variants
        )

    def _checker(self, generator: Generator, log: Log, cases: Sequence[Case]) -> Checker:
        plan = self._plan
        repeat = partial(repeat_command, plan, generator, cases)
        return Checker(self._worker, plan.mix(cases).scored, plan.scope(generator), log, repeat)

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
