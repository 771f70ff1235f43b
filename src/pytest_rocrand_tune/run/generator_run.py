"""The three verbs of which every mode is made: `check`, `same` and `race`."""

import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial

from ..build.builder import Build, Builder
from ..build.diagnostics import BuildError
from ..checks.calls import Calls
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
from .plan import Plan
from .scheduler import Task

# A slow workload, such as seeding or the largest guard size, takes as long as all the others. So it
# is timed in this many batches of a look, which is enough to see a loss of 2% at a guard size.
_BATCHES_OF_THE_SLOW = 2

# Given the samples so far, the workloads that are still worth timing.
StillOpen = Callable[[list[Samples]], Sequence[Workload]]


class Progress:
    """What a run tells the user while it goes on. This one tells nothing."""

    def status(self, text: str) -> None:
        """Shows what is going on now; the next status replaces it."""

    def line(self, text: str) -> None:
        """Shows something that stays on the screen."""


@dataclass(frozen=True)
class Failure:
    """Why a candidate failed one case."""

    status: Status
    reason: str  # in a line, for a result's entry
    report: str  # in full, for the item


@dataclass
class CheckReport:
    """What `check` found, by case."""

    candidate: Candidate
    checks: dict[Case, list[Check]] = field(default_factory=dict)
    failures: dict[Case, Failure] = field(default_factory=dict)
    digests: dict[str, str] = field(default_factory=dict)

    @property
    def first_failure(self) -> Failure | None:
        return next(iter(self.failures.values()), None)

    @property
    def known_issues(self) -> dict[str, list[str]]:
        """The known faults that the checks met."""
        each = self.checks.items()
        return {case.name: [x["seen"] for x in xs if x["verdict"] == "known"] for case, xs in each}

    @property
    def validation(self) -> Validation:
        cases = {case.name: list(checks) for case, checks in self.checks.items()}
        return Validation(config=self.candidate.config.as_dict(), cases=cases)


class CandidateError(VariantError):
    """Candidates failed when they ran together. The culprit, if any, also fails alone."""

    def __init__(self, error: VariantError, culprit: Candidate | None) -> None:
        super().__init__(error.status, str(error))
        self.culprit = culprit


@dataclass
class GeneratorRun:
    """One generator's place in a run. The builder, the worker and the timer are shared."""

    plan: Plan
    generator: Generator
    cases: Sequence[Case]  # that are selected
    builder: Builder
    worker: Worker
    timer: Timer
    progress: Progress

    def __post_init__(self) -> None:
        self.candidates = self.plan.subject.candidates(self.generator.name, self.plan.target)
        self.warnings: list[str] = []
        self.seconds: defaultdict[str, float] = defaultdict(float)
        self._builds: set[Future[Build]] = set()

    def build(self, *candidates: Candidate, urgent: bool = False) -> list[Future[Build]]:
        """Starts their builds, which a mode then yields."""
        builds = [self.builder.build(x.recipe, urgent=urgent) for x in candidates]
        self._builds.update(builds)
        return builds

    def build_driver(self, target: Target | None = None) -> Future[Build]:
        driver = self.plan.subject.driver(target or self.plan.target)
        self._builds.add(build := self.builder.build(driver, urgent=True))
        return build

    def files_read(self) -> set[str]:
        """By the builds that are finished."""
        built = (x.result() for x in self._builds if x.done() and not x.exception())
        return {name for build in built for name in build.identity.files}

    def runnable(self, candidate: Candidate) -> Runnable:
        """Waits for the build. A candidate that cannot run raises VariantError."""
        config = candidate.config
        if not 0 < config.threads * config.blocks <= MAX_TOTAL_THREADS:
            reason = f"threads x blocks must be from 1 to {MAX_TOTAL_THREADS}"
            raise VariantError("launch_error", reason)
        folders, remote = candidate.target.toolchain.library_path, None
        try:
            library = self.build(candidate, urgent=True)[0].result().product
            if self._is_remote(candidate):
                driver = self.build_driver(candidate.target).result().product
                remote = RemoteRuntime(driver, tuple(library_path(folders).items()))
        except BuildError as error:
            raise VariantError("compile_error", str(error)) from error
        return Runnable(candidate.generator, config, self.plan.device.platform, library, remote)

    def check(
        self,
        candidate: Candidate,
        timed: Sequence[Workload] = (),
        *,
        stop_at_failure: bool = False,
    ) -> CheckReport:
        """Is the output right? It runs the candidate's suites on the cases of `timed`, or all."""
        scope, verdict = self.plan.scope(self.generator, self.cases), CheckReport(candidate)
        scope = replace(scope, timed=tuple(timed) or scope.timed)
        try:
            target = self.runnable(candidate)
        except VariantError as error:
            report = f"{error.status}: {self.generator.name} {candidate.where}: {error}"
            verdict.failures = dict.fromkeys(scope.cases, Failure(error.status, str(error), report))
            return verdict
        self.worker.reset()
        for done, case in enumerate(scope.cases):
            if scope.cases[1:]:
                self.status(f"checking {candidate.where}, case {done + 1} of {len(scope.cases)}")
            item = f"{self.generator.name}-{case.name} {candidate.where}"
            try:
                with self.phase("screen" if candidate.suites == ("screen",) else "battery"):
                    checks, digest = self.worker.call(Service.check)(
                        target, candidate.suites, case, scope
                    )
            except VariantError as error:
                report = f"{error.status}: {item}: {error}"
                failure = Failure(error.status, f"{case.name}: {error}", report)
            else:
                for check in (x for x in checks if x["verdict"] == "known"):
                    check["seen"] = self.plan.subject.with_release(check["seen"])
                verdict.checks[case] = checks
                verdict.digests |= {case.name: digest} if digest else {}
                if not (failed := [check for check in checks if check["verdict"] == "fail"]):
                    continue
                self._distrust_after(failed)
                failure = _wrong_output(case, f"{item}, seed {scope.seed}", failed)
            command = self.plan.repeat_command(self.generator, self.cases, candidate.config)
            verdict.failures[case] = replace(
                failure, report=f"{failure.report}\n  repeat:   {command}"
            )
            if stop_at_failure:
                break
        self.worker.reset()
        return verdict

    def same(
        self, model: Candidate, other: Candidate, cases: Iterable[Case], calls: Calls
    ) -> Iterator[tuple[Case, Check | CandidateError]]:
        """Are the bytes equal? It gives each case in which they are not, with the first cause."""
        scope = self.plan.scope(self.generator, self.cases)

        def compare(case: Case, *pair: Candidate) -> Check | None:
            first, second = self.runnable(pair[0]), self.runnable(pair[-1])
            return self.worker.call(Service.same, steps=2)(first, second, case, calls, scope)

        self.worker.reset()
        for case in cases:
            self.status(f"comparing {case.name} {other.where}")
            try:
                if found := compare(case, model, other):
                    self._distrust_after([found])
                    yield case, found
            except VariantError as error:
                yield case, self._blame(error, [other, model], partial(compare, case))
        self.worker.reset()

    def race(
        self,
        candidates: Sequence[Candidate],
        workloads: Sequence[Workload],
        stage: Stage,
        still_open: StillOpen | None = None,
        slow: Collection[Workload] = (),
    ) -> Task[list[Samples]]:
        """Which is faster? It times them in turn, look by look, while any workload is open.

        Those of the workloads that are `slow` get one round, in only a few batches of each look.
        A failure raises JointError.
        """
        samples = [Samples([[]]) for _ in candidates]
        for number, sampling_pass in enumerate(stage.passes):
            if number and stage.has_new_processes and candidates[1:]:
                for each in samples:
                    each.processes.append([])
            time_pass = partial(self._time_pass, sampling_pass, workloads, slow, number)
            timed = yield from self._in_turns(candidates, stage, number, time_pass)
            for each, batches in zip(samples, timed, strict=True):
                each.processes[-1] += batches
            if still_open and not (workloads := still_open(samples)):
                break
        return samples

    def status(self, text: str) -> None:
        self.progress.status(f"[{self.generator.name}] {text}")

    def say(self, text: str) -> None:
        self.progress.line(f"{self.generator.name}: {text}")

    def warn(self, text: str) -> None:
        self.warnings.append(f"{self.generator.name}: {text}")

    @contextmanager
    def phase(self, name: str) -> Iterator[None]:
        start = time.perf_counter()
        try:
            yield
        finally:
            self.seconds[name] += time.perf_counter() - start

    def _in_turns(
        self,
        candidates: Sequence[Candidate],
        stage: Stage,
        number: int,
        time_pass: Callable[..., list[list[Rounds]]],
    ) -> Task[list[list[Rounds]]]:
        """One look. Candidates on two runtimes each get the device alone, in a new process.

        Of two processes that hold a GPU at once, one runs equal code up to 5% slower than the
        other. It is the same one each time, so no interval would show that.
        """
        places = [self._is_remote(x) for x in candidates]
        timed: dict[int, list[Rounds]] = {}
        for is_remote in sorted(set(places), reverse=bool(number % 2)):
            if stage.has_new_processes:
                if candidates[1:] and (number or any(places)):
                    yield "a new process elsewhere" if is_remote else "a new process"
                self.status(f"timing {len(candidates)} candidates, process {number + 1}")
            rivals = {k: x for k, x in enumerate(candidates) if places[k] == is_remote}
            try:
                with self.phase(stage.name):
                    timed.update(zip(rivals, time_pass(*rivals.values()), strict=True))
            except VariantError as error:
                raise self._blame(error, list(rivals.values()), time_pass) from error
        return [timed[k] for k in sorted(timed)]

    def _is_remote(self, candidate: Candidate) -> bool:
        return candidate.target.toolchain.library_path != self.plan.target.toolchain.library_path

    def _time_pass(
        self,
        sampling_pass: SamplingPass,
        workloads: Sequence[Workload],
        slow: Collection[Workload],
        number: int,
        *candidates: Candidate,
    ) -> list[list[Rounds]]:
        """A place in memory matters, so the candidates take turns at being made first."""
        targets, timed = [self.runnable(x) for x in candidates], []
        quick, rest = [x for x in workloads if x not in slow], [x for x in workloads if x in slow]
        is_slow_to_seed = self.plan.on_cpu or self.generator.deviations.seeds_slowly
        with self.worker.on_runtime(targets[0].remote):
            if sampling_pass.batches > 1:
                self.timer.wake()
            for batch in range(sampling_pass.batches):
                if sampling_pass.batches > 1 and not (batch and is_slow_to_seed):
                    self.worker.reset()
                self.timer.settle()
                order = -1 if (number + batch) % 2 else 1
                rounds = self.timer.time(targets[::order], quick, sampling_pass.rounds)
                if rest and batch < _BATCHES_OF_THE_SLOW:
                    more = self.timer.time(targets[::order], rest, 1)
                    rounds = [x | y for x, y in zip(rounds, more, strict=True)]
                timed.append(rounds[::order])
        return [list(batches) for batches in zip(*timed, strict=True)]

    def _blame(
        self,
        error: VariantError,
        suspects: Sequence[Candidate],
        alone: Callable[[Candidate], object],
    ) -> CandidateError:
        if not suspects[1:]:
            return CandidateError(error, suspects[0])
        for suspect in suspects:
            try:
                self.worker.reset()
                alone(suspect)
            except VariantError as own:
                return CandidateError(own, suspect)
        self.worker.reset()
        return CandidateError(error, None)

    def _distrust_after(self, failed: Sequence[Check]) -> None:
        """A kernel that wrote outside its buffer may have damaged anything in the process."""
        if any(check["name"] in ("bounds", "long_call") for check in failed):
            self.worker.restart()


def _wrong_output(case: Case, item: str, failed: Sequence[Check]) -> Failure:
    found = ", and ".join(f"the {x['name']} check ({x['seen']})" for x in failed)
    lines = [f"wrong output ({', '.join(check['name'] for check in failed)}): {item}"]
    for check in failed:
        lines += [
            f"  check:    {check['name']}",
            f"  seen:     {check['seen']}",
            f"  expected: {check['expected']}",
        ]
    return Failure("invalid_output", f"{case.name} failed {found}", "\n".join(lines))
