"""--compare-to for one generator: is the output the same, and is it slower?"""

from collections.abc import Sequence
from concurrent.futures import Future
from typing import Any

from ..model.config import Config
from ..model.errors import TuneError
from ..model.workload import Case, Workload
from ..run.generator_run import CandidateError, GeneratorRun
from ..run.outcome import Comparison, Outcome, TimedCase, first_line
from ..run.plan import Plan
from ..run.scheduler import Task, side_by_side
from ..subjects.candidates import Candidate
from ..timing.race import Samples, SamplingPass, Stage, speed
from ..validating.validate import validate
from .coverage import names_to_account_for

# A run has hundreds of intervals, so each must be surer than a tuning's.
CONFIDENCE = 0.999
# The batches of each process. On an H200 the ratios of single batches scatter by 1% to 2%.
_BATCHES = (6, 6, 6, 6, 8, 8, 12, 12, 16, 16, 24, 24)
# The host's clock also holds allocations and the system's calls, whose times vary far more.
_LIMIT_ON_HOST = 0.25
_SIDES = ("base", "change")

Sides = tuple[Candidate, Candidate]  # the base's, and the change's


class Compare:
    def __init__(self, generator_run: GeneratorRun) -> None:
        plan, name = generator_run.plan, generator_run.generator.name
        assert plan.base
        self._generator_run = generator_run
        self._plans = plan.of_base(), plan
        self._base, self._change = (x.subject.candidates(name, x.target) for x in self._plans)
        self._broken: set[Case] = set()  # that cannot even run
        self._found = Comparison(device=f"{plan.device.name} ({plan.device.arch})")
        self._outcome = Outcome(name, comparison=self._found)

    def run(self) -> Task[Outcome]:
        try:
            yield from self._compare()
            self._outcome.summary = self._summary()
        except TuneError as error:
            self._outcome.error(self._generator_run.cases, str(error))
            self._outcome.summary = first_line(error)
        return self._outcome

    def _compare(self) -> Task[None]:
        generator_run, base, change, found = (
            self._generator_run,
            self._base,
            self._change,
            self._found,
        )
        if self._plans[0].subject.lacks_generator(
            generator_run.generator, generator_run.plan.subject
        ):
            yield from self._check_new()
            return
        old, new = (
            config_of(*x, generator_run.generator.name)
            for x in zip(_SIDES, self._plans, strict=True)
        )
        found.configs = [str(old), str(new)]

        # Equal recipes give equal code, so there is nothing to build.
        stock = self._stock(new, new)
        asked = [[generator_run.builder.identify(x[side].recipe) for x in stock] for side in (0, 1)]
        identities = yield from self._both(list(zip(*asked, strict=True)))
        read = {name for pair in identities for identity in pair for name in identity.files}
        found.files_read = names_to_account_for(generator_run.plan, read)
        found.is_changed = any(x.hash != y.hash for x, y in identities)
        if not found.is_changed:
            return
        self._check_source()

        # Output is compared at one config. Each side is timed at its own.
        configs = generator_run.plan.named_configs(generator_run.generator)
        probe = (configs or [new])[0]
        compared = self._stock(probe, probe)
        compared += [(base.fixed(config), change.fixed(config)) for config in configs]
        in_use = self._stock(old, new)
        in_use += [(base.fixed(old), change.fixed(new))] if configs else []
        timed = list(dict.fromkeys(x for x in in_use if any(side.is_timed for side in x)))
        timed = [] if generator_run.plan.device.is_emulated else timed
        found.is_timed, driver = bool(timed), generator_run.build_driver()
        yield from self._both([generator_run.build(*sides) for sides in (*compared, *timed)])
        yield [driver]

        for sides in dict.fromkeys(compared):
            self._compare_outputs(sides)
        if allowed := [x for x in generator_run.cases if x.name in found.allowed]:
            for _, candidate in compared:
                self._check_allowed(candidate, allowed)
        for speeds in (yield from side_by_side([self._compare_speeds(x) for x in timed])):
            found.speeds += speeds

    def _stock(self, old: Config, new: Config) -> list[Sides]:
        """A built library with no headers has only the first interface. The verdict says so."""
        return list(zip(self._base.stock(old), self._change.stock(new), strict=False))

    def _check_new(self) -> Task[None]:
        """With nothing to compare it with, it gets every check."""
        generator_run, found = self._generator_run, self._found
        found.is_new = True
        found.not_covered.append(
            f"{generator_run.generator.name} is new, so it was checked and not compared"
        )
        checked = yield from validate(generator_run)
        found.files_read = names_to_account_for(generator_run.plan, generator_run.files_read())
        for case in (x for x in generator_run.cases if x.name in checked.failures):
            self._outcome.error([case], checked.failures[case.name])
        self._outcome.note(checked.known_issues)

    def _both(self, pairs: Sequence[Sequence[Future[Any]]]) -> Task[list[list[Any]]]:
        """The results for the base and the change. A failed build raises TuneError."""
        yield [future for pair in pairs for future in pair]
        errors: dict[str, BaseException] = {}
        for side, future in (x for pair in pairs for x in zip(_SIDES, pair, strict=True)):
            if error := future.exception():
                errors.setdefault(side, error)
        self._found.unbuilt = list(errors)
        if errors:
            raise TuneError("\n".join(f"the {k} does not build: {x}" for k, x in errors.items()))
        return [[future.result() for future in pair] for pair in pairs]

    def _check_source(self) -> None:
        """A fault that the base already had is not the change's."""
        name = self._generator_run.generator.name
        old, new = (x.subject.problems(x.subject.generators[name]) for x in self._plans)
        if added := [fault.text for fault in new if fault not in old]:
            self._outcome.error(self._generator_run.cases, "\n".join(added))

    def _compare_outputs(self, sides: Sides) -> None:
        generator_run, differences = self._generator_run, self._found.differences
        may_change = generator_run.plan.scope(
            generator_run.generator, generator_run.cases
        ).may_change
        cases = [
            x for x in generator_run.cases if x.name not in differences and x not in self._broken
        ]
        for case, found in generator_run.same(*sides, cases, "every kind"):
            if isinstance(found, CandidateError):
                self._broken.add(case)
                self._outcome.error([case], _blamed(found, sides))
                continue
            if found["verdict"] == "known":
                self._found.fixed_issues.append(case.name)
                known = self._plans[0].subject.with_release(found["seen"])
                self._outcome.note({case.name: [f"{known}. The change mends that"]})
                continue
            differences[case.name] = text = f"{sides[1].where}, {found['seen']}"
            if case in may_change and found["name"] != "bounds":
                self._found.allowed.append(case.name)
            else:
                self._outcome.fail([case], f"the output differs {text}")

    def _check_allowed(self, candidate: Candidate, cases: Sequence[Case]) -> None:
        verdict = self._generator_run.check(candidate, self._generator_run.plan.mix(cases).scored)
        for case, failure in verdict.failures.items():
            self._outcome.error([case], f"it may differ, but gives {failure.report}")
        self._outcome.note(verdict.known_issues)

    def _compare_speeds(self, sides: Sides) -> Task[list[TimedCase]]:
        generator_run, percent = self._generator_run, self._generator_run.plan.settings.fail_slower
        own = sides[1].generator.cases
        if not (cases := [x for x in generator_run.cases if x in own and x not in self._broken]):
            return []
        mix = generator_run.plan.mix(cases)
        workloads = mix.in_a_kernel if sides[1].is_drawn_in_kernel else mix.waited_for
        try:
            speeds = yield from race_sides(generator_run, sides, workloads, percent / 100)
        except CandidateError as error:
            self._outcome.error(cases, _blamed(error, sides))
            return []
        generator_run.timer.warn_of_other_processes()
        for timed in (x for x in speeds if x.is_too_slow):
            # Seeding belongs to the whole generator, and so to each of its items.
            slowed = [
                x for x in cases if x.name == timed.case or timed.wait in ("creation", "seed")
            ]
            self._outcome.fail(slowed, f"{timed.what}: {timed.in_words}")
        return speeds

    def _summary(self) -> str:
        found, total = self._found, len(self._generator_run.cases)
        if not found.is_changed:
            return "unchanged"
        if found.is_new:
            return f"it is new; {total - len(found.errors)} of {total} cases are valid"
        same = total - len({*found.differences, *(case.name for case in self._broken)})
        parts = [f"{same} of {total} cases give the same output"]
        if found.fixed_issues:
            parts[0] += f" ({len(found.fixed_issues)} of them but for a known finding)"
        if found.allowed:
            parts.append(f"{len(found.allowed)} may differ")
        if not found.is_timed:
            return "; ".join([*parts, "speed is not compared"])
        slower, faster = (sum(x.verdict == y for x in found.speeds) for y in ("slower", "faster"))
        parts.append(f"of {len(found.speeds)} times, {slower} slower and {faster} faster")
        if unclear := [x for x in found.speeds if x.is_unclear]:
            parts.append(f"{len(unclear)} too noisy to tell")
        return "; ".join(parts)


def config_of(side: str, plan: Plan, generator: str) -> Config:
    """What the base or the change ships for the plan's target."""
    try:
        return plan.current_config(plan.subject.generators[generator])
    except TuneError as error:
        raise TuneError(f"the {side} has a header that cannot be read: {error}") from error


def race_sides(
    generator_run: GeneratorRun, sides: Sides, workloads: Sequence[Workload], limit: float
) -> Task[list[TimedCase]]:
    """Times each workload until the limit lies outside its interval, or the looks are spent."""

    def judge(race: list[Samples], workload: Workload) -> TimedCase:
        return TimedCase(
            case=workload.case.name,
            ordering="" if sides[1].is_drawn_in_kernel else sides[1].ordering,
            is_of_device_api=sides[1].is_drawn_in_kernel,
            bytes=workload.size,
            wait=workload.wait,
            **speed(race[0], race[1], [workload], CONFIDENCE)._asdict(),
            limit=limit if workload.wait == "call" else max(limit, _LIMIT_ON_HOST),
            batches=len(race[0].batches(workload)),
        )

    def still_open(race: list[Samples]) -> list[Workload]:
        return [workload for workload in workloads if judge(race, workload).is_unclear]

    passes = [SamplingPass(batches, generator_run.timer.rounds) for batches in _BATCHES]
    stage = Stage("timing", passes, has_new_processes=True)
    slow = [workload for workload in workloads if workload.wait != "call"]
    race = yield from generator_run.race(sides, workloads, stage, still_open, slow)
    return [judge(race, workload) for workload in workloads]


def _blamed(error: CandidateError, sides: Sides) -> str:
    where = sides[1].where
    if error.culprit is None:
        return f"{error.status}: the two sides fail together {where}, and neither alone: {error}"
    return f"{error.status}: the {_SIDES[error.culprit is sides[1]]} fails {where}: {error}"
