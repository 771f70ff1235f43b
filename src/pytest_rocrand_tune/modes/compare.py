"""--compare-to for one generator: is the output the same, and is it slower?"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from ..measure.gate import Race, compare_speeds, confirm
from ..measure.samples import Samples
from ..measure.timer import Timer
from ..model.candidate import Target
from ..model.comparison import Comparison, TimedCase
from ..model.errors import TuneError
from ..model.result import Check
from ..model.score import slowdown
from ..model.workload import Case, Workload, size_name
from ..worker.client import VariantError, Worker
from .as_users_run_it import faults_in_source
from .checker import Checker
from .log import Log
from .outcome import Outcome, add_failures, add_findings, empty_outcome
from .plan import Plan
from .scheduler import Steps
from .sides import Pairing, Side, Sides
from .validate_only import named_configs
from .variants import Variants


@dataclass(kw_only=True)
class Compare:
    plan: Plan
    variants: Variants
    worker: Worker
    timer: Timer
    log: Log
    cases: Sequence[Case]
    items: int  # of the whole run
    checker_for: Callable[[Sequence[Case]], Checker]

    def __post_init__(self) -> None:
        plan, base = self.plan, self.plan.base
        assert base
        self._changed_files = base.changed_files
        self._sides = Sides(
            Side("base", replace(plan, subject=base.subject), self.variants.of(base.subject)),
            Side("change", plan, self.variants),
        )
        self._outcome = empty_outcome(self.variants.generator.name, "")
        self._broken: set[Case] = set()  # that cannot even run
        self._comparison = self._outcome["comparison"] = Comparison(
            is_changed=True,
            changed_files=[],
            device=f"{plan.device.name} ({plan.device.arch})",
            configs=[],
            differences={},
            allowed=[],
            errors={},
            is_timed=plan.can_time,
            speeds=[],
            warnings=[],
        )

    def run(self) -> Steps[Outcome]:
        try:
            if (yield from self._has_changed()):
                yield from self._compare()
            self._outcome["summary"] = self._summary()
        except TuneError as error:
            self._error(self.cases, str(error))
            self._outcome["summary"] = str(error).partition("\n")[0]
        return self._outcome

    def _has_changed(self) -> Steps[bool]:
        sides, comparison = self._sides, self._comparison
        comparison["configs"] = [str(side.incumbent) for side in sides]
        asked = [side.variants.inputs_of_reference(sides.change.incumbent) for side in sides]
        yield asked
        sides.wait_for([asked])
        old, new = (inputs.result() for inputs in asked)
        comparison["changed_files"] = sorted(self._changed_files & {*old.files, *new.files})
        comparison["is_changed"] = old.key != new.key
        return comparison["is_changed"]

    def _compare(self) -> Steps[None]:
        sides, configs = self._sides, named_configs(self.plan, self.variants.generator)
        self._check_source()
        compared = sides.pairings([(config, config) for config in configs])
        timed = sides.as_shipped if self.plan.can_time else []
        builds = [sides.build(pairing) for pairing in (*compared, *timed)]
        yield [self.variants.driver(), *(build for pair in builds for build in pair)]
        sides.wait_for(builds)

        for pairing in compared:
            self._compare_outputs(pairing)
        if allowed := [x for x in self.cases if x.name in self._comparison["allowed"]]:
            for pairing in compared:
                self._run_battery(pairing, allowed)
        for pairing in timed:
            self._compare_speeds(pairing, comparisons=self.items * len(timed))
        self.worker.forget()

    def _check_source(self) -> None:
        """A value that the base already had is not the change's fault."""
        old, new = (faults_in_source(x.plan, x.variants.generator) for x in self._sides)
        before = {text.rpartition(" gives ")[2] for text in old}
        if broken := [text for text in new if text.rpartition(" gives ")[2] not in before]:
            self._error(self.cases, "\n".join(broken))

    def _compare_outputs(self, pairing: Pairing) -> None:
        differences = self._comparison["differences"]
        may_change = self.plan.scope(self.variants.generator).may_change
        base, change = self._sides.targets(pairing)
        for case in self.cases:
            if case.name in differences or case in self._broken:
                continue
            self.log.status(f"comparing {case.name} {pairing}")
            compare = partial(self._compare_case, case)
            try:
                found = compare(base, change)
            except VariantError as error:
                self._broken.add(case)
                self._error([case], self._sides.blame(pairing, error, compare))
                continue
            if not found:
                continue
            differences[case.name] = text = f"{pairing}, {found['seen']}"
            if case in may_change and found["name"] != "bounds":
                self._comparison["allowed"].append(case.name)
            else:
                self._fail([case], f"the output differs {text}")

    def _compare_case(self, case: Case, one: Target, other: Target | None = None) -> Check | None:
        """With no other, against itself."""
        timed, seed = self.plan.mix([case]).scored, self.plan.settings.seed
        return self.worker.compare_outputs(one, other or one, timed, seed)

    def _run_battery(self, pairing: Pairing, cases: Sequence[Case]) -> None:
        checker, target = self.checker_for(cases), self._sides.targets(pairing)[1]
        verdicts = [checker.validate(target, stop_at_failure=False)] if pairing.configs else []
        if pairing.ordering != "dynamic":
            as_is = pairing.configs is None
            verdicts.append(checker.check_reference(target, is_default_ordering=as_is))
        for verdict in verdicts:
            for case in cases:
                if report := verdict.failures.get(case.name):
                    self._error([case], f"it may differ, but gives {report}")
            add_findings(self._outcome, verdict.findings)

    def _compare_speeds(self, pairing: Pairing, comparisons: int) -> None:
        if not (cases := [case for case in self.cases if case not in self._broken]):
            return
        workloads, percent = self.plan.mix(cases).scored, self.plan.settings.fail_slower
        targets, limit = self._sides.targets(pairing), percent / 100
        ratios = comparisons * len(self.plan.sizes)
        race = partial(self._race, targets, 1)
        further_races = [partial(self._race_anew, targets, first) for first in (-1, 1) * 4]
        self.log.status(f"timing both sides {pairing}")
        try:
            speeds = compare_speeds(race, workloads, limit, ratios)
            speeds = confirm(speeds, further_races, limit, ratios)
        except VariantError as error:
            alone = partial(self.timer.race, workloads=workloads, batches=2)
            self._error(cases, self._sides.blame(pairing, error, lambda x: alone([x])))
            return
        self.timer.look_for_neighbours()
        for workload, speed in speeds.items():
            case, size = workload.case, workload.size
            timed = TimedCase(case=case.name, ordering=pairing.ordering, bytes=size, **speed)
            self._comparison["speeds"].append(timed)
            if speed["is_too_slow"]:
                least, most = (slowdown(speed[end]) for end in ("high", "low"))
                self._fail(
                    [case],
                    f"calls of {size_name(size)} are {slowdown(speed['ratio']):.1%} slower "
                    f"({least:.1%} to {most:.1%}) {pairing}; the limit is {percent:g}%",
                )

    def _race_anew(self, targets: Sequence[Target], first: int) -> Race:
        """In a new process. Whatever favours one side for a whole process, such as where its code
        was loaded, escapes the intervals; with the other side loaded first it favours that one.
        """
        self.worker.close()
        return partial(self._race, targets, first)

    def _race(
        self, targets: Sequence[Target], first: int, workloads: Sequence[Workload], batches: int
    ) -> tuple[Samples, Samples]:
        """Each side makes its generator first half of the time, since a place in memory matters."""
        halves = []
        for order in (first, -first):
            self.timer.forget()
            halves.append(self.timer.race(targets[::order], workloads, batches // 2)[::order])
        base, change = (Samples([*x.batches, *y.batches]) for x, y in zip(*halves, strict=True))
        return base, change

    def _error(self, cases: Sequence[Case], report: str) -> None:
        self._fail(cases, report)
        for case in cases:
            self._comparison["errors"].setdefault(case.name, report)

    def _fail(self, cases: Sequence[Case], report: str) -> None:
        add_failures(self._outcome, {case.name: report for case in cases})

    def _summary(self) -> str:
        comparison, total = self._comparison, len(self.cases)
        if not comparison["is_changed"]:
            return "unchanged"
        same = total - len({*comparison["differences"], *(case.name for case in self._broken)})
        parts = [f"{same} of {total} cases give the same output"]
        if comparison["allowed"]:
            parts.append(f"{len(comparison['allowed'])} may differ")
        if not comparison["is_timed"]:
            return "; ".join([*parts, "speed is not compared"])
        speeds = comparison["speeds"]
        for word in ("slower", "faster"):
            parts.append(f"{len({x['case'] for x in speeds if x['verdict'] == word})} {word}")
        if unclear := {x["case"] for x in speeds if x["is_unclear"]}:
            parts.append(f"{len(unclear)} too noisy to tell")
        return "; ".join(parts)
