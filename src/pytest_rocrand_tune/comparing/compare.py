"""Compares one generator with its base on one device (--compare-to)."""

from collections.abc import Collection, Sequence
from concurrent.futures import Future
from dataclasses import replace
from typing import Any

from ..build.builder import Build
from ..device.line_counts import Regions, regions_emitted
from ..model import formatting as text
from ..model.config import Config
from ..model.errors import TuneError
from ..model.workload import Case
from ..run.generator_run import GeneratorRun
from ..run.outcome import Comparison, Outcome, Reach, Side, SpeedVerdict, first_line
from ..run.plan import Plan
from ..run.preflight import SourceError, find_unsupported
from ..run.scheduler import Task, side_by_side
from ..subjects.candidates import Candidates
from ..validating.validate import validate
from .coverage import users_files
from .lines import CompiledLines
from .outputs import OutputComparison, Pair, Records
from .records import with_counters
from .sameness import has_equal_code, has_equal_public_headers, hash_of_tokens
from .speed import compare_speeds


class _BuildFailure(TuneError):
    """A build of the base or of the change has failed."""


class Compare:
    """Builds one generator from the base and from the change, and compares them on one device.

    The steps are `build`, `compare_outputs` and `compare_speeds`, and each updates `outcome`. An
    error, such as a failed build, fails every selected case and ends the comparison.
    """

    def __init__(
        self,
        run: GeneratorRun,
        counted_files: Collection[str] | None = None,
        *,
        only_kernels: bool = False,
    ) -> None:
        """If `counted_files` is given, only the changed lines of those files are accounted for.

        `only_kernels` leaves out the work that only a change of host code calls for.
        """
        self._only_kernels = only_kernels
        self._run = run
        self._counted_files = counted_files
        plan = run.plan
        self._name = run.generator.name
        self._base_plan = plan.for_base()
        self._base = self._candidates_of(self._base_plan)
        self._change = self._candidates_of(plan)
        self.comparison = Comparison(
            device=f"{plan.device.name} ({plan.device.arch})",
            has_gpu=not (plan.on_cpu or plan.device.is_emulated),
            is_new=self._base_plan.subject.lacks_generator(run.generator, plan.subject),
        )
        self.outcome = Outcome(self._name, comparison=self.comparison)
        self.has_new_code = False  # whether any of the builds differs from the base's
        self._has_stopped = False
        self._lines: dict[Side, CompiledLines] = {}
        self._pairs_to_run: list[Pair] = []
        self._pairs_to_time: list[Pair] = []
        self._broken: set[Case] = set()

    def build(self) -> Task[None]:
        """Build both sides if their input differs, and find out which builds differ too."""
        return self._step(self._build_what_is_supported())

    def compare_outputs(self, cases: Sequence[Case]) -> Task[None]:
        """Run these cases on the builds that differ."""
        self._run = replace(self._run, cases=cases)
        is_new = self.comparison.is_new
        return self._step(self._validate_new_generator() if is_new else self._compare_outputs())

    def compare_speeds(self) -> Task[None]:
        """Time the builds that differ. This may ask the scheduler for a new worker process."""
        return self._step(self._compare_speeds())

    def _candidates_of(self, plan: Plan) -> Candidates:
        """Return one side's candidates, with coverage counters if they are never timed."""
        target = (
            with_counters(plan.target, self._counted_files) if plan.counts_lines else plan.target
        )
        return plan.subject.candidates(self._name, target)

    def _step(self, task: Task[None]) -> Task[None]:
        if self._has_stopped:
            return
        try:
            yield from task
            self.outcome.summary = self._summary()
        except TuneError as error:
            self._has_stopped = True
            self.outcome.error(self._run.cases, str(error))
            self.outcome.summary = first_line(error)

    def _build_what_is_supported(self) -> Task[None]:
        """Build the sides. If an adapter of ours does not build, go on without its check."""
        if self.comparison.is_new:
            self.has_new_code = True
            return
        try:
            yield from self._build()
        except _BuildFailure:
            if not (yield from self._drop_unsupported_checks()):
                raise
            yield from self._build()

    def _drop_unsupported_checks(self) -> Task[bool]:
        """Return True if the failed builds were adapters of ours that the sides can do without."""
        run = self._run
        sides = {
            Side.BASE: (self._base, self._base_plan.subject),
            Side.CHANGE: (self._change, run.plan.subject),
        }
        clauses: dict[str, str] = {}
        for side in self.comparison.unbuilt:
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
        self.comparison.not_covered += clauses.values()
        return True

    def _build(self) -> Task[None]:
        run, comparison = self._run, self.comparison
        base_config = config_of(Side.BASE, self._base_plan, self._name)
        change_config = config_of(Side.CHANGE, run.plan, self._name)
        comparison.configs = [str(base_config), str(change_config)]

        yield from self._detect_change(change_config)
        self._check_source()  # It also checks files that no build reads.
        if not comparison.is_changed:
            return

        output_pairs = self._output_pairs(change_config)
        timed_pairs = self._timed_pairs(base_config, change_config)
        pairs = list(dict.fromkeys([*output_pairs, *timed_pairs]))
        builds = yield from self._wait_for([run.build(*pair) for pair in pairs])
        built = dict(zip(pairs, builds, strict=True))
        files = set(comparison.files_read)
        if self._counted_files is not None:
            files.intersection_update(self._counted_files)
        for index, side in enumerate(Side):
            recipes = [pair[index].recipe for pair in pairs]
            self._lines[side] = yield from CompiledLines.find(run, recipes, side, files)

        # The library of a built side only loads it. And a new config runs even if no code differs.
        can_be_equal = run.plan.has_source and base_config == change_config
        differing = [pair for pair in pairs if not (can_be_equal and has_equal_code(*built[pair]))]
        self.has_new_code = bool(differing)
        self._pairs_to_time = [pair for pair in timed_pairs if pair in differing]
        self._pairs_to_run = [
            pair
            for pair in output_pairs
            if pair in differing or self._has_public_lines(built[pair])
        ]
        if self._pairs_to_run or self._pairs_to_time:
            run.build_driver()
        for side, lines in self._lines.items():
            comparison.add_lines(side, lines.without_running(is_code_equal=not differing))

    def _detect_change(self, config: Config) -> Task[None]:
        """Record which files the builds read, and whether the tokens of any build differ.

        Equal tokens give equal code, so an unchanged generator need not be built.
        """
        plan, identify = self._run.plan, self._run.builder.identify
        pairs = self._stock_pairs(config, config)
        of_base = [identify(base.recipe) for base, _ in pairs]
        of_change = [identify(change.recipe) for _, change in pairs]
        identities = yield from self._wait_for(list(zip(of_base, of_change, strict=True)))
        essential = [(base.essential, change.essential) for base, change in identities]
        files = {name for base, change in essential for name in (*base.files, *change.files)}
        self.comparison.files_read = users_files(plan, files)

        def differ(pairs: Sequence[Sequence[Any]]) -> bool:
            return any(hash_of_tokens(old, plan) != hash_of_tokens(new, plan) for old, new in pairs)

        is_changed = differ(essential)
        if not is_changed and differ(identities):
            is_changed = yield from self._shared_objects_differ()
        self.comparison.is_changed = is_changed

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
        return not all(has_equal_code(base, change) for base, change in objects)

    def _has_public_lines(self, builds: Sequence[Build]) -> bool:
        """Return True if a pair of builds holds changed code that applications compile themselves.

        Such a line has to run, since equal code for our calls says nothing about other calls.
        """
        if not self._run.plan.counts_lines:
            return False
        for side, build, candidates in zip(Side, builds, (self._base, self._change), strict=True):
            lines = self._lines[side].public()
            clang = candidates.target.toolchain.clang_of_stub_runtime
            if lines.need_running and lines.any_within(regions_emitted(build.product, clang)):
                return True
        return False

    def _compare_outputs(self) -> Task[None]:
        run, comparison = self._run, self.comparison
        if not comparison.is_changed:
            return
        if self._pairs_to_run:
            yield [run.build_driver()]
            outputs = OutputComparison(run, self.outcome, only_kernels=self._only_kernels)
            self._rate_lines((yield from outputs.compare(self._pairs_to_run)))
            self._broken = outputs.broken
        places = comparison.compared_on if self._pairs_to_run else comparison.same_code_on
        places.append(device_label(run.plan))
        comparison.compared_cases = [case.name for case in run.cases]

    def _rate_lines(self, records: Sequence[Records]) -> None:
        """Enter how far each changed line got in the builds that ran."""
        for index, side in enumerate(Side):
            of_side = [pair[index] for pair in records]
            reasons = [record.why_no_regions for record in of_side if record.why_no_regions]
            if not records:
                reasons = [f"the builds for {device_label(self._run.plan)} have no line counters"]
            regions: list[Regions] = [record.regions for record in of_side]
            otherwise = Reach.UNKNOWN if reasons else Reach.NOT_RUN
            self.comparison.add_lines(side, self._lines[side].reach(otherwise, regions))
            self.comparison.why_no_line_data += reasons

    def _compare_speeds(self) -> Task[None]:
        run = self._run
        cases = [case for case in run.cases if case not in self._broken]
        self.comparison.is_timed = bool(self._pairs_to_time)
        if self._pairs_to_time:
            yield [run.build_driver()]
        races = [compare_speeds(run, pair, cases, self.outcome) for pair in self._pairs_to_time]
        for speeds in (yield from side_by_side(races)):
            self.comparison.speeds += speeds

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
        pairs = list(zip(of_base, of_change, strict=False))
        # The first pair runs the library's kernels, and the others add only the public headers.
        return (
            pairs[:1] if self._only_kernels and has_equal_public_headers(self._run.plan) else pairs
        )

    def _validate_new_generator(self) -> Task[None]:
        """Run every check on a generator that the base lacks, since it cannot be compared."""
        run, comparison = self._run, self.comparison
        comparison.not_covered.append(f"{self._name} is new, so it was validated but not compared")
        validated = yield from validate(run)
        comparison.files_read = users_files(run.plan, run.files_read())
        for case in run.cases:
            if case.name in validated.failures:
                self.outcome.error([case], validated.failures[case.name])
        self.outcome.note(validated.known_issues)
        recipes = [candidate.recipe for candidate in run.candidates.stock(run.generator.default)]
        lines = yield from CompiledLines.find(run, recipes, Side.CHANGE, comparison.files_read)
        comparison.add_lines(Side.CHANGE, lines.reach(Reach.UNKNOWN))
        comparison.why_no_line_data.append("the validation of a new generator counts no lines")

    def _wait_for(self, pairs: Sequence[Sequence[Future[Any]]]) -> Task[list[list[Any]]]:
        """Return the results of (base, change) pairs of compiler jobs, or raise TuneError."""
        yield [future for pair in pairs for future in pair]
        errors: dict[Side, BaseException] = {}
        for pair in pairs:
            for side, future in zip(Side, pair, strict=True):
                if error := future.exception():
                    errors.setdefault(side, error)
        self.comparison.unbuilt = list(errors)
        if errors:
            reports = [f"the {side} does not build: {error}" for side, error in errors.items()]
            raise _BuildFailure("\n".join(reports))
        return [[future.result() for future in pair] for pair in pairs]

    def _check_source(self) -> None:
        """Fail on the problems in the change's source that the base does not have."""
        if added := self._run.plan.subject.added_problems(self._base_plan.subject, self._name):
            self.comparison.is_changed = True
            self.outcome.error(self._run.cases, "\n".join(problem.text for problem in added))

    def _summary(self) -> str:
        """Return the generator's result in one line."""
        comparison = self.comparison
        total = len(self._run.cases)
        if not comparison.is_changed:
            return "unchanged"
        if comparison.is_new:
            return f"new generator; {total - len(comparison.errors)} of {total} cases are valid"
        if self._run.plan.device.is_emulated or not (comparison.compared_on or comparison.is_timed):
            return self.output_summary
        return f"{self.output_summary}; {self._speed_summary()}"

    @property
    def output_summary(self) -> str:
        """Return the result of `compare_outputs` in one clause."""
        comparison = self.comparison
        total = len(self._run.cases)
        if not comparison.compared_on:
            return "the compiled code is the same" if comparison.same_code_on else "not compared"
        differing = {*comparison.differences, *comparison.fixed_issues}
        if differing:
            summary = f"output differs in {len(differing)} of {total} cases"
        else:
            summary = f"output is identical in {total - len(self._broken)} of {total} cases"
        if comparison.fixed_issues:
            summary += f", {len(comparison.fixed_issues)} because of a bug fix"
        if comparison.allowed:
            summary += f", {len(comparison.allowed)} allowed by --tune-allow-change"
        for change in comparison.breaking_changes:
            summary += f"; {change.headline}"
        if self._broken:
            summary += f"; {len(self._broken)} could not run"
        return summary

    def _speed_summary(self) -> str:
        speeds = self.comparison.speeds
        if not self.comparison.is_timed:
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


def device_label(plan: Plan) -> str:
    """Return what a report calls the plan's device."""
    if plan.device.is_emulated:
        return f"emulated {plan.target.name}"
    return "CPU" if plan.on_cpu else plan.device.arch
