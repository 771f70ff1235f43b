"""Compares the output and the speed of one generator with its base (--compare-to)."""

from collections.abc import Sequence
from concurrent.futures import Future
from typing import Any

from ..model import formatting as text
from ..model.config import Config
from ..model.errors import TuneError
from ..model.workload import Case, Workload
from ..run.generator_run import CandidateError, GeneratorRun
from ..run.outcome import Comparison, Outcome, Side, SpeedVerdict, TimedCase, first_line
from ..run.plan import Plan
from ..run.preflight import SourceError, find_unsupported
from ..run.scheduler import Task, side_by_side
from ..subjects.candidates import Candidate
from ..timing.race import Samples, SamplingPass, Stage, speed
from ..validating.validate import validate
from .conditions import compare_conditions
from .coverage import users_files

# A comparison has hundreds of intervals, so each needs more confidence than one in a tuning.
CONFIDENCE = 0.999
# The number of batches in each sampling pass, which gets a process of its own. On an H200 the
# ratios of single batches scatter by 1% to 2%.
_BATCHES = (6, 6, 6, 6, 8, 8, 12, 12, 16, 16, 24, 24)
# The slowdown allowed for times from the host's clock. They include allocations and system calls,
# which vary far more than a kernel does.
_LIMIT_ON_HOST = 0.25

Pair = tuple[Candidate, Candidate]  # the base's candidate, then the change's


class _BuildFailure(TuneError):
    """A build of the base or of the change has failed."""


class Compare:
    """Builds one generator from the base and from the change, and compares them on one device."""

    def __init__(self, run: GeneratorRun) -> None:
        plan = run.plan
        assert plan.base
        self._run = run
        self._name = run.generator.name
        self._base_plan = plan.for_base()
        self._base = self._base_plan.subject.candidates(self._name, self._base_plan.target)
        self._change = plan.subject.candidates(self._name, plan.target)
        self._broken: set[Case] = set()  # the cases that one side cannot even run
        self._comparison = Comparison(
            device=f"{plan.device.name} ({plan.device.arch})",
            has_gpu=not (plan.on_cpu or plan.device.is_emulated),
        )
        self._outcome = Outcome(self._name, comparison=self._comparison)

    def run(self) -> Task[Outcome]:
        """Run the comparison. An error, such as a failed build, fails every selected case."""
        run = self._run
        try:
            if self._base_plan.subject.lacks_generator(run.generator, run.plan.subject):
                yield from self._validate_new_generator()
            else:
                yield from self._compare_what_is_supported()
            self._outcome.summary = self._summary()
        except TuneError as error:
            self._outcome.error(run.cases, str(error))
            self._outcome.summary = first_line(error)
        return self._outcome

    def _compare_what_is_supported(self) -> Task[None]:
        """Compare the sides. If an adapter of ours does not build, do so without its check."""
        try:
            yield from self._compare()
        except _BuildFailure:
            if not (yield from self._drop_unsupported_checks()):
                raise
            yield from self._compare()

    def _drop_unsupported_checks(self) -> Task[bool]:
        """Return True if the failed builds were adapters of ours that the sides can do without."""
        run = self._run
        sides = {
            Side.BASE: (self._base, self._base_plan.subject),
            Side.CHANGE: (self._change, run.plan.subject),
        }
        clauses: dict[str, str] = {}
        for side in self._comparison.unbuilt:
            candidates, subject = sides[side]
            try:
                checks = yield from find_unsupported(run.builder, candidates, candidates.adapters())
            except SourceError:
                return False
            for check in checks:
                is_new = side is Side.CHANGE and check.adapter.check not in self._base.unsupported
                if check.adapter.is_public and is_new:
                    return False  # The change breaks applications that build against the base.
                clauses[check.adapter.check] = check.headline(f"the {side} ({subject.release})")
        self._base.unsupported.update(clauses)
        self._change.unsupported.update(clauses)
        if not clauses or not self._stock_pairs(run.generator.default, run.generator.default):
            return False
        self._comparison.not_covered += clauses.values()
        return True

    def _compare(self) -> Task[None]:
        run, comparison = self._run, self._comparison
        base_config = config_of(Side.BASE, self._base_plan, self._name)
        change_config = config_of(Side.CHANGE, run.plan, self._name)
        comparison.configs = [str(base_config), str(change_config)]

        yield from self._detect_change(change_config)
        self._check_source()  # It also judges files that no build reads.
        if not comparison.is_changed:
            return

        output_pairs = self._output_pairs(change_config)
        timed_pairs = self._timed_pairs(base_config, change_config)
        comparison.is_timed = bool(timed_pairs)
        driver = run.build_driver()
        yield from self._wait_for([run.build(*pair) for pair in (*output_pairs, *timed_pairs)])
        yield [driver]

        for pair in dict.fromkeys(output_pairs):
            self._compare_outputs(pair)
        for pair in dict.fromkeys(output_pairs):
            compare_conditions(run, pair, self._outcome)
        comparison.compared_cases = [case.name for case in run.cases]
        comparison.compared_on = [_device_label(run.plan)]
        if allowed := [case for case in run.cases if case.name in comparison.allowed]:
            for _, candidate in output_pairs:
                self._validate_allowed(candidate, allowed)

        races = [self._compare_speeds(pair) for pair in timed_pairs]
        for speeds in (yield from side_by_side(races)):
            comparison.speeds += speeds

    def _detect_change(self, config: Config) -> Task[None]:
        """Record which files the builds read, and whether any build's input differs.

        Identical input gives identical code, so an unchanged generator need not be built.
        """
        identify = self._run.builder.identify
        pairs = self._stock_pairs(config, config)
        of_base = [identify(base.recipe) for base, _ in pairs]
        of_change = [identify(change.recipe) for _, change in pairs]
        identities = yield from self._wait_for(list(zip(of_base, of_change, strict=True)))
        essential = [(base.essential, change.essential) for base, change in identities]
        files = {name for base, change in essential for name in (*base.files, *change.files)}
        self._comparison.files_read = users_files(self._run.plan, files)
        is_changed = any(base.hash != change.hash for base, change in essential)
        if not is_changed and any(base.hash != change.hash for base, change in identities):
            is_changed = yield from self._shared_objects_differ()
        self._comparison.is_changed = is_changed

    def _shared_objects_differ(self) -> Task[bool]:
        """Return True if an edit of another generator's files changes code that this one links.

        rocrand.cpp includes every generator's header, but rarely takes any code from one.
        """
        of_base, of_change = (
            [recipe for recipe in candidates.library_sources() if recipe.is_shared]
            for candidates in (self._base, self._change)
        )
        pairs = zip(of_base, of_change, strict=True)
        builds = [
            [self._run.builder.build(recipe, urgent=True) for recipe in pair] for pair in pairs
        ]
        objects = yield from self._wait_for(builds)
        return any(base.code_digest != change.code_digest for base, change in objects)

    def _output_pairs(self, change_config: Config) -> list[Pair]:
        """Return the pairs whose output is compared. Both sides of a pair use the same config."""
        named = self._run.plan.named_configs(self._run.generator)
        config = named[0] if named else change_config
        pairs = self._stock_pairs(config, config)
        if self._change.takes_configs:
            pairs += [(self._base.fixed(config), self._change.fixed(config)) for config in named]
        return pairs

    def _timed_pairs(self, base_config: Config, change_config: Config) -> list[Pair]:
        """Return the pairs to time. Each side uses the config from its own header."""
        plan = self._run.plan
        if plan.device.is_emulated:
            return []
        pairs = self._stock_pairs(base_config, change_config)
        if plan.named_configs(self._run.generator) and self._change.takes_configs:
            pairs.append((self._base.fixed(base_config), self._change.fixed(change_config)))
        timed = [(base, change) for base, change in pairs if base.is_timed or change.is_timed]
        return list(dict.fromkeys(timed))

    def _stock_pairs(self, base_config: Config, change_config: Config) -> list[Pair]:
        """Return a pair of unmodified builds for each public interface that both sides have.

        A built library without headers has only the C API. The plan reports that as not covered.
        """
        of_base = self._base.stock(base_config)
        of_change = self._change.stock(change_config)
        return list(zip(of_base, of_change, strict=False))

    def _validate_new_generator(self) -> Task[None]:
        """Run every check on a generator that the base lacks, since it cannot be compared."""
        run, comparison = self._run, self._comparison
        comparison.is_new = True
        comparison.not_covered.append(f"{self._name} is new, so it was validated but not compared")
        validated = yield from validate(run)
        comparison.files_read = users_files(run.plan, run.files_read())
        for case in run.cases:
            if case.name in validated.failures:
                self._outcome.error([case], validated.failures[case.name])
        self._outcome.note(validated.known_issues)

    def _wait_for(self, pairs: Sequence[Sequence[Future[Any]]]) -> Task[list[list[Any]]]:
        """Return the results of (base, change) pairs of compiler jobs, or raise TuneError."""
        yield [future for pair in pairs for future in pair]
        errors: dict[Side, BaseException] = {}
        for pair in pairs:
            for side, future in zip(Side, pair, strict=True):
                if error := future.exception():
                    errors.setdefault(side, error)
        self._comparison.unbuilt = list(errors)
        if errors:
            reports = [f"the {side} does not build: {error}" for side, error in errors.items()]
            raise _BuildFailure("\n".join(reports))
        return [[future.result() for future in pair] for pair in pairs]

    def _check_source(self) -> None:
        """Fail on the problems in the change's source that the base does not have."""
        if added := self._run.plan.subject.added_problems(self._base_plan.subject, self._name):
            self._comparison.is_changed = True
            self._outcome.error(self._run.cases, "\n".join(problem.text for problem in added))

    def _compare_outputs(self, pair: Pair) -> None:
        """Record the first difference of each case that has not differed or failed so far."""
        run, comparison = self._run, self._comparison
        _, change = pair
        may_change = run.plan.scope(run.generator, run.cases).may_change
        cases = [
            case
            for case in run.cases
            if case.name not in comparison.differences and case not in self._broken
        ]
        for case, mismatch in run.same(*pair, cases, "every kind"):
            if isinstance(mismatch, CandidateError):
                self._broken.add(case)
                self._outcome.error([case], _describe_error(mismatch, pair))
            elif mismatch["verdict"] == "known":
                issue = self._base_plan.subject.with_release(mismatch["seen"])
                message = f"{issue}. The change fixes this"
                comparison.fixed_issues[case.name] = message
                self._outcome.note({case.name: [message]})
            else:
                difference = f"{change.where}, {mismatch['seen']}"
                comparison.differences[case.name] = difference
                # A write outside the buffer is never allowed.
                if case in may_change and mismatch["name"] != "bounds":
                    comparison.allowed.append(case.name)
                else:
                    self._outcome.fail([case], f"the output differs {difference}")

    def _validate_allowed(self, candidate: Candidate, cases: Sequence[Case]) -> None:
        """Check that the cases which are allowed to differ still give valid output."""
        report = self._run.check(candidate, self._run.plan.mix(cases).scored)
        for case, failure in report.failures.items():
            self._outcome.error(
                [case], f"this case is allowed to differ, but it fails validation: {failure.report}"
            )
        self._outcome.note(report.known_issues)

    def _compare_speeds(self, pair: Pair) -> Task[list[TimedCase]]:
        """Time a pair, and fail the cases that are slower than the limit."""
        run = self._run
        _, change = pair
        runnable = set(change.generator.cases) - self._broken
        cases = [case for case in run.cases if case in runnable]
        if not cases:
            return []
        mix = run.plan.mix(cases)
        workloads = (
            mix.device_api_workloads if change.is_drawn_in_kernel else mix.host_api_workloads
        )
        limit = run.plan.settings.fail_slower / 100
        try:
            speeds = yield from race_sides(run, pair, workloads, limit)
        except CandidateError as error:
            self._outcome.error(cases, _describe_error(error, pair))
            return []
        run.timer.warn_of_other_processes()
        for timed in speeds:
            if timed.is_too_slow:
                # Creation and seeding belong to the whole generator, so they fail all its cases.
                fails_all = timed.wait in ("creation", "seed")
                slowed = [case for case in cases if fails_all or case.name == timed.case]
                self._outcome.fail(slowed, f"{timed.title}: {timed.description}")
        return speeds

    def _summary(self) -> str:
        """Return the generator's result in one line."""
        comparison = self._comparison
        total = len(self._run.cases)
        if not comparison.is_changed:
            return "unchanged"
        if comparison.is_new:
            return f"new generator; {total - len(comparison.errors)} of {total} cases are valid"
        return f"{self._output_summary(total)}; {self._speed_summary()}"

    def _output_summary(self, total: int) -> str:
        comparison = self._comparison
        differing = {*comparison.differences, *comparison.fixed_issues}
        if differing:
            summary = f"output differs in {len(differing)} of {total} cases"
        else:
            summary = f"output is identical in {total - len(self._broken)} of {total} cases"
        if comparison.fixed_issues:
            summary += f", {len(comparison.fixed_issues)} because of a bug fix"
        if comparison.allowed:
            summary += f", {len(comparison.allowed)} allowed by --tune-allow-change"
        if self._broken:
            summary += f"; {len(self._broken)} could not run"
        return summary

    def _speed_summary(self) -> str:
        speeds = self._comparison.speeds
        if not self._comparison.is_timed:
            return "speed not measured"
        verdicts = [timed.verdict for timed in speeds]
        summary = (
            f"of {text.count(len(speeds), 'timing')}, {verdicts.count(SpeedVerdict.SLOWER)} slower "
            f"and {verdicts.count(SpeedVerdict.FASTER)} faster"
        )
        if unclear := sum(timed.is_unclear for timed in speeds):
            summary += f"; {unclear} too noisy to tell"
        return summary


def config_of(side: Side, plan: Plan, generator: str) -> Config:
    """Return the config that one side's header has for the plan's target."""
    try:
        return plan.current_config(plan.subject.generators[generator])
    except TuneError as error:
        raise TuneError(f"the {side} has a header that cannot be read: {error}") from error


def race_sides(
    run: GeneratorRun, pair: Pair, workloads: Sequence[Workload], limit: float
) -> Task[list[TimedCase]]:
    """Time each workload until its interval excludes the limit, or the sampling passes run out."""
    _, change = pair

    def evaluate(samples: list[Samples], workload: Workload) -> TimedCase:
        of_base, of_change = samples
        return TimedCase(
            case=workload.case.name,
            ordering="" if change.is_drawn_in_kernel else change.ordering,
            is_of_device_api=change.is_drawn_in_kernel,
            bytes=workload.size,
            wait=workload.wait,
            **speed(of_base, of_change, [workload], CONFIDENCE)._asdict(),
            limit=limit if workload.wait == "call" else max(limit, _LIMIT_ON_HOST),
            batches=len(of_base.batches(workload)),
        )

    def undecided(samples: list[Samples]) -> list[Workload]:
        return [workload for workload in workloads if evaluate(samples, workload).is_unclear]

    passes = [SamplingPass(batches, run.timer.rounds) for batches in _BATCHES]
    stage = Stage("timing", passes, has_new_processes=True)
    timed_on_host = [workload for workload in workloads if workload.wait != "call"]
    samples = yield from run.race(pair, workloads, stage, undecided, timed_on_host)
    return [evaluate(samples, workload) for workload in workloads]


def _device_label(plan: Plan) -> str:
    if plan.device.is_emulated:
        return f"emulated {plan.target.name}"
    return "CPU" if plan.on_cpu else plan.device.arch


def _describe_error(error: CandidateError, pair: Pair) -> str:
    """Return a report that names the side which crashed, hung or returned an error."""
    _, change = pair
    if error.culprit is None:
        return (
            f"{error.status}: the base and the change fail when run together {change.where}, "
            f"but neither fails alone: {error}"
        )
    side = Side.CHANGE if error.culprit is change else Side.BASE
    return f"{error.status}: the {side} fails {change.where}: {error}"
