"""The operations from which every mode is made: `check`, `same` and `race`."""

import copy
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TypeVar

from ..build.builder import Build, Builder
from ..build.diagnostics import BuildError
from ..checks.calls import Calls, Scope
from ..device.library import RemoteRuntime, Runnable
from ..model.generator import Generator
from ..model.result import Check, Status, Validation
from ..model.workload import Case, Rounds, Workload
from ..platforms.toolchain import library_path
from ..search.space import MAX_TOTAL_THREADS
from ..subjects.candidates import Candidate, Target
from ..timing.race import Samples, SamplingPass, Stage
from ..timing.timer import Timer
from ..worker.client import Worker
from ..worker.process import VariantError
from ..worker.service import Service
from .check_pool import CheckPool
from .plan import Plan
from .scheduler import CheckJobs, Restart, Task

T = TypeVar("T")

# A slow workload, such as seeding or the largest regression-check size, takes as long as all the
# others together. It is timed in only this many batches of a pass, which can show a loss of 2%.
_BATCHES_FOR_SLOW_WORKLOADS = 2
# A kernel that fails one of these checks has written outside its buffer.
_OUT_OF_BOUNDS_CHECKS = ("bounds", "long_call")

# This takes the samples so far, and returns the workloads that are still worth timing.
StillOpen = Callable[[list[Samples]], Sequence[Workload]]


class Progress:
    """Receives what a run tells the user while it goes on. This base class shows nothing."""

    def status(self, text: str) -> None:
        """Show the current step. The next status replaces it."""

    def line(self, text: str) -> None:
        """Show a line that stays on the screen."""


@dataclass(frozen=True)
class Failure:
    """The reason why a candidate failed one case."""

    status: Status
    reason: str  # This is one line, for the config's entry in a result.
    report: str  # This is the full text, for the pytest item.


@dataclass
class CheckReport:
    """The results of `GeneratorRun.check` for one candidate, by case."""

    candidate: Candidate
    checks: dict[Case, list[Check]] = field(default_factory=dict)
    failures: dict[Case, Failure] = field(default_factory=dict)
    digests: dict[str, str] = field(default_factory=dict)

    @property
    def first_failure(self) -> Failure | None:
        return next(iter(self.failures.values()), None)

    @property
    def known_issues(self) -> dict[str, list[str]]:
        """The known issues that the checks met, by the name of the case."""
        return {
            case.name: [check["seen"] for check in checks if check["verdict"] == "known"]
            for case, checks in self.checks.items()
        }

    @property
    def validation(self) -> Validation:
        """The checks in the form in which a result stores them."""
        cases = {case.name: list(checks) for case, checks in self.checks.items()}
        return Validation(config=self.candidate.config.as_dict(), cases=cases)


class CandidateError(VariantError):
    """Candidates failed when they ran together. The culprit, if there is one, also fails alone."""

    def __init__(self, error: VariantError, culprit: Candidate | None) -> None:
        super().__init__(error.status, str(error))
        self.culprit = culprit


@dataclass
class GeneratorRun:
    """Builds, validates and times the variants of one generator.

    The builder, the workers and the timer are shared with the other generators.
    """

    plan: Plan
    generator: Generator
    cases: Sequence[Case]  # These are the cases of the selected items.
    builder: Builder
    worker: Worker
    timer: Timer
    progress: Progress
    check_pool: CheckPool | None = None  # Without one, checks run in turn on `worker`.

    def __post_init__(self) -> None:
        self.candidates = self.plan.subject.candidates(self.generator.name, self.plan.target)
        self.warnings: list[str] = []
        self.seconds: defaultdict[str, float] = defaultdict(float)
        self._builds: set[Future[Build]] = set()

    def build(self, *candidates: Candidate, urgent: bool = False) -> list[Future[Build]]:
        """Start the candidates' builds, and return them for a task to wait on."""
        builds = [self.builder.build(candidate.recipe, urgent=urgent) for candidate in candidates]
        self._builds.update(builds)
        return builds

    def build_driver(self, target: Target | None = None) -> Future[Build]:
        """Start the build of the driver, which provides memory, streams and timers."""
        recipe = self.plan.subject.driver(target or self.plan.target)
        build = self.builder.build(recipe, urgent=True)
        self._builds.add(build)
        return build

    def files_read(self) -> set[str]:
        """Return the files that this generator's finished builds have read."""
        finished = [build for build in self._builds if build.done() and not build.exception()]
        return {name for build in finished for name in build.result().identity.files}

    def runnable(self, candidate: Candidate) -> Runnable:
        """Wait for the candidate's build. Raise VariantError if it cannot run."""
        config = candidate.config
        if not 0 < config.threads * config.blocks <= MAX_TOTAL_THREADS:
            reason = f"threads x blocks must be from 1 to {MAX_TOTAL_THREADS}"
            raise VariantError("launch_error", reason)
        remote = None
        try:
            (build,) = self.build(candidate, urgent=True)
            library = build.result().product
            if self._is_remote(candidate):
                driver = self.build_driver(candidate.target).result().product
                environment = library_path(candidate.target.toolchain.library_path)
                remote = RemoteRuntime(driver, tuple(environment.items()))
        except BuildError as error:
            raise VariantError("compile_error", str(error)) from error
        return Runnable(candidate.generator, config, self.plan.device.platform, library, remote)

    def in_parallel(self, *jobs: Callable[["GeneratorRun"], T]) -> Task[list[T]]:
        """Run jobs beside each other and beside other generators' jobs, and return their results.

        Each job gets a copy of this run with a worker to itself. It may check and compare
        candidates whose builds have finished, but it must not time them.
        """
        if not (self.check_pool and jobs):
            return [job(self) for job in jobs]
        waiting = CheckJobs()

        def run_on(worker: Worker, index: int, job: Callable[[GeneratorRun], T]) -> T:
            run = copy.copy(self)
            run.worker = worker
            run.progress = _JobProgress(waiting, index)
            return job(run)

        for index, job in enumerate(jobs):
            waiting.append(self.check_pool.submit(partial(run_on, index=index, job=job)))
        yield waiting
        return [future.result() for future in waiting]

    def check(
        self,
        candidate: Candidate,
        timed: Sequence[Workload] = (),
        *,
        stop_at_failure: bool = False,
    ) -> CheckReport:
        """Run the candidate's suites of checks on the cases of `timed`, or on all selected ones."""
        scope = self.plan.scope(self.generator, self.cases)
        scope = replace(scope, timed=tuple(timed) or scope.timed)
        report = CheckReport(candidate)
        try:
            target = self.runnable(candidate)
        except VariantError as error:
            text = f"{error.status}: {self.generator.name} {candidate.where}: {error}"
            report.failures = dict.fromkeys(scope.cases, Failure(error.status, str(error), text))
            return report
        self.worker.reset()
        for number, case in enumerate(scope.cases, start=1):
            if len(scope.cases) > 1:
                self.status(f"checking {candidate.where}, case {number} of {len(scope.cases)}")
            if failure := self._check_case(report, target, case, scope):
                command = self.plan.repeat_command(self.generator, self.cases, candidate.config)
                text = f"{failure.report}\n  repeat:   {command}"
                report.failures[case] = replace(failure, report=text)
                if stop_at_failure:
                    break
        self.worker.reset()
        return report

    def same(
        self, model: Candidate, other: Candidate, cases: Iterable[Case], calls: Calls
    ) -> Iterator[tuple[Case, Check | CandidateError]]:
        """Yield each case in which two candidates' bytes differ, with the first cause."""
        scope = self.plan.scope(self.generator, self.cases)

        def compare(case: Case, first: Candidate, second: Candidate | None = None) -> Check | None:
            sides = self.runnable(first), self.runnable(second or first)
            return self.worker.call(Service.same, steps=2)(*sides, case, calls, scope)

        self.worker.reset()
        for case in cases:
            self.status(f"comparing {case.name} {other.where}")
            try:
                if difference := compare(case, model, other):
                    self._restart_if_memory_is_damaged([difference])
                    yield case, difference
            except VariantError as error:
                yield case, self._find_culprit(error, [other, model], partial(compare, case))
        self.worker.reset()

    def race(
        self,
        candidates: Sequence[Candidate],
        workloads: Sequence[Workload],
        stage: Stage,
        still_open: StillOpen | None = None,
        slow: Collection[Workload] = (),
    ) -> Task[list[Samples]]:
        """Time the candidates in alternation, pass by pass, for as long as any workload is open.

        The workloads in `slow` get one round in only a few batches of each pass. A failure raises
        CandidateError.
        """
        samples = [Samples([[]]) for _ in candidates]
        for number, sampling_pass in enumerate(stage.passes):
            if number and stage.has_new_processes and len(candidates) > 1:
                for of_candidate in samples:
                    of_candidate.processes.append([])
            time_pass = partial(self._time_pass, sampling_pass, workloads, slow, number)
            timed = yield from self._time_on_each_runtime(candidates, stage, number, time_pass)
            for of_candidate, batches in zip(samples, timed, strict=True):
                of_candidate.processes[-1] += batches
            if still_open:
                workloads = still_open(samples)
                if not workloads:
                    break
        return samples

    def status(self, text: str) -> None:
        """Show this generator's current step."""
        self.progress.status(f"[{self.generator.name}] {text}")

    def say(self, text: str) -> None:
        """Show a line about this generator that stays on the screen."""
        self.progress.line(f"{self.generator.name}: {text}")

    def warn(self, text: str) -> None:
        """Record a warning for this generator's result."""
        self.warnings.append(f"{self.generator.name}: {text}")

    @contextmanager
    def phase(self, name: str) -> Iterator[None]:
        """Add the time spent in this context to `seconds`, except for waits for the device."""
        start = time.perf_counter() - self.worker.seconds_waited
        try:
            yield
        finally:
            self.seconds[name] += time.perf_counter() - self.worker.seconds_waited - start

    def _check_case(
        self, report: CheckReport, target: Runnable, case: Case, scope: Scope
    ) -> Failure | None:
        """Add one case's checks to the report, and return the failure if there is one."""
        candidate = report.candidate
        item = f"{self.generator.name}-{case.name} {candidate.where}"
        # These names are keys of `seconds` in a stored result.
        phase = "screen" if candidate.suites == ("screen",) else "battery"
        try:
            with self.phase(phase):
                check = self.worker.call(Service.check)
                checks, digest = check(target, candidate.suites, case, scope)
        except VariantError as error:
            return Failure(
                error.status, f"{case.name}: {error}", f"{error.status}: {item}: {error}"
            )
        for result in checks:
            if result["verdict"] == "known":
                result["seen"] = self.plan.subject.with_release(result["seen"])
        report.checks[case] = checks
        if digest:
            report.digests[case.name] = digest
        failed = [result for result in checks if result["verdict"] == "fail"]
        if not failed:
            return None
        self._restart_if_memory_is_damaged(failed)
        return _wrong_output(case, f"{item}, seed {scope.seed}", failed)

    def _time_on_each_runtime(
        self,
        candidates: Sequence[Candidate],
        stage: Stage,
        number: int,
        time_pass: Callable[..., list[list[Rounds]]],
    ) -> Task[list[list[Rounds]]]:
        """Run one sampling pass. Candidates on different HIP runtimes get the device in turn.

        If two processes hold a GPU at once, one of them runs equal code up to 5% slower than the
        other. It is the same one each time, so no confidence interval would show the bias.
        """
        remote_flags = [self._is_remote(candidate) for candidate in candidates]
        timed: dict[int, list[Rounds]] = {}
        for is_remote in sorted(set(remote_flags), reverse=bool(number % 2)):
            if stage.has_new_processes:
                if len(candidates) > 1 and (number or any(remote_flags)):
                    yield Restart.REMOTE_RUNTIME if is_remote else Restart.OWN_RUNTIME
                self.status(f"timing {len(candidates)} candidates, process {number + 1}")
            indices = [index for index, flag in enumerate(remote_flags) if flag == is_remote]
            group = [candidates[index] for index in indices]
            try:
                with self.phase(stage.name):
                    timed.update(zip(indices, time_pass(*group), strict=True))
            except VariantError as error:
                raise self._find_culprit(error, group, time_pass) from error
        return [timed[index] for index in sorted(timed)]

    def _is_remote(self, candidate: Candidate) -> bool:
        """Return True if the candidate needs another HIP runtime than the run's own."""
        return candidate.target.toolchain.library_path != self.plan.target.toolchain.library_path

    def _time_pass(
        self,
        sampling_pass: SamplingPass,
        workloads: Sequence[Workload],
        slow: Collection[Workload],
        number: int,
        *candidates: Candidate,
    ) -> list[list[Rounds]]:
        """Time the batches of one sampling pass, and return them by candidate."""
        targets = [self.runnable(candidate) for candidate in candidates]
        quick_workloads = [workload for workload in workloads if workload not in slow]
        slow_workloads = [workload for workload in workloads if workload in slow]
        is_slow_to_seed = self.plan.on_cpu or self.generator.deviations.seeds_slowly
        has_several_batches = sampling_pass.batches > 1
        batches = []
        with self.worker.on_runtime(targets[0].remote):
            if has_several_batches:
                self.timer.wake()
            for batch in range(sampling_pass.batches):
                if has_several_batches and not (batch and is_slow_to_seed):
                    self.worker.reset()
                self.timer.settle()
                # Alternate the allocation order, because buffer addresses bias the timing.
                step = -1 if (number + batch) % 2 else 1
                rounds = self.timer.time(targets[::step], quick_workloads, sampling_pass.rounds)
                if slow_workloads and batch < _BATCHES_FOR_SLOW_WORKLOADS:
                    slow_rounds = self.timer.time(targets[::step], slow_workloads, 1)
                    rounds = [quick | rest for quick, rest in zip(rounds, slow_rounds, strict=True)]
                batches.append(rounds[::step])
        return [list(of_candidate) for of_candidate in zip(*batches, strict=True)]

    def _find_culprit(
        self,
        error: VariantError,
        suspects: Sequence[Candidate],
        run_alone: Callable[[Candidate], object],
    ) -> CandidateError:
        """Run each of the candidates that failed together by itself, to see which one fails."""
        if len(suspects) == 1:
            return CandidateError(error, suspects[0])
        for suspect in suspects:
            try:
                self.worker.reset()
                run_alone(suspect)
            except VariantError as own_error:
                return CandidateError(own_error, suspect)
        self.worker.reset()
        return CandidateError(error, None)

    def _restart_if_memory_is_damaged(self, failed: Sequence[Check]) -> None:
        """Replace the worker after a write out of bounds, which may have damaged anything in it."""
        if any(check["name"] in _OUT_OF_BOUNDS_CHECKS for check in failed):
            self.worker.restart()


class _JobProgress(Progress):
    """Keeps the status of a job that runs in another thread, for the main thread to show."""

    def __init__(self, jobs: CheckJobs, index: int) -> None:
        self._jobs, self._index = jobs, index

    def status(self, text: str) -> None:
        self._jobs.steps[self._index] = text


def _wrong_output(case: Case, item: str, failed: Sequence[Check]) -> Failure:
    """Describe the checks that one case has failed."""
    reasons = ", and ".join(f"the {check['name']} check ({check['seen']})" for check in failed)
    lines = [f"wrong output ({', '.join(check['name'] for check in failed)}): {item}"]
    for check in failed:
        lines += [
            f"  check:    {check['name']}",
            f"  seen:     {check['seen']}",
            f"  expected: {check['expected']}",
        ]
    return Failure("invalid_output", f"{case.name} failed {reasons}", "\n".join(lines))
