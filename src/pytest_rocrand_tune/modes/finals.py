"""From the first pass to one validated choice."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from ..measure import choice
from ..measure.samples import Samples, case_ratios, speedup
from ..measure.timer import Timer
from ..model.candidate import Candidate, Target
from ..model.errors import TuneError
from ..model.score import is_notable, slowdown, worst_case
from ..model.workload import Workload
from ..options.effort import Effort
from ..worker.client import VariantError
from .checker import Checker, Verdict
from .first_pass import FirstPass
from .log import Log
from .scheduler import Steps
from .variants import Variants

# Faults that no config shows when it is timed alone; more of them point to the device.
_MAX_PASSING_FAULTS = 3


@dataclass(frozen=True)
class Final:
    chosen: Candidate
    decision: str
    race: dict[Candidate, Samples]


@dataclass(kw_only=True)
class Finals:
    variants: Variants
    checker: Checker
    timer: Timer
    first_pass: FirstPass
    log: Log
    workloads: Sequence[Workload]
    effort: Effort
    references: Sequence[Candidate]  # the incumbent and the default
    max_regression: float | None
    verdicts: dict[Candidate, Verdict] = field(default_factory=dict)
    _passing_faults: int = 0

    @property
    def baseline(self) -> Candidate | None:
        """The first of the references that works."""
        return next((x for x in self.references if x in self.first_pass.scores), None)

    def validate(self, candidate: Candidate, *, stop_at_failure: bool = True) -> bool:
        """Run the full battery once, and reject a candidate that fails it."""
        if candidate not in self.verdicts:
            target = self.variants.target(candidate.config)
            verdict = self.checker.validate(target, stop_at_failure=stop_at_failure)
            self.verdicts[candidate] = verdict
        if rejection := self.verdicts[candidate].rejection:
            self.first_pass.reject(candidate, *rejection)
        return rejection is None

    def run(self) -> Steps[Final | None]:
        """None if no candidate is left."""
        while self.first_pass.scores:
            if self.baseline and not self.validate(self.baseline):
                continue
            # The battery costs less than a race, so try the favourite first.
            if not self.validate(choice.contenders(self._eligible_scores(), 1)[0]):
                continue
            final = self._choose()
            if final and self.validate(final.chosen) and (yield from self._confirm(final.chosen)):
                return final
        return None

    def _choose(self) -> Final | None:
        """None if a candidate was rejected on the way."""
        effort = self.effort
        finalists = choice.contenders(self._eligible_scores(), effort.semifinalists)
        if len(finalists) > effort.finalists:
            if not (semifinal := self._race(finalists, effort.semifinal_batches)):
                return None
            finalists = choice.ranking(semifinal)[: effort.finalists]
        finalists += [x for x in self.references if x in self.first_pass.scores]
        if not (race := self._race(list(dict.fromkeys(finalists)), effort.final_batches)):
            return None
        return Final(*choice.decide(race, self.baseline, self.max_regression), race)

    def _eligible_scores(self) -> dict[Candidate, float]:
        scores, baseline, limit = self.first_pass.scores, self.baseline, self.max_regression
        if limit is None or baseline is None:
            return scores

        def percent_slower(candidate: Candidate) -> float:
            ratios = case_ratios(self.first_pass.times(baseline), self.first_pass.times(candidate))
            return 100 * slowdown(worst_case(ratios)[1])

        return {x: value for x, value in scores.items() if percent_slower(x) <= limit}

    def _race(self, candidates: list[Candidate], batches: int) -> dict[Candidate, Samples] | None:
        targets = [self.variants.target(candidate.config) for candidate in candidates]
        samples = self._interleave(targets, batches)
        return dict(zip(candidates, samples, strict=True)) if samples else None

    def _interleave(self, targets: list[Target], batches: int) -> list[Samples] | None:
        """Time the targets in turn. If that fails, reject the one that also fails alone."""
        try:
            with self.log.phase("finals"):
                return self.timer.race(targets, self.workloads, batches, self.log.status)
        except VariantError as together:
            for target in targets:
                try:
                    self.timer.race([target], self.workloads, batches)
                except VariantError as error:
                    candidate = self.variants.candidate(target.config)
                    self.first_pass.reject(candidate, error.status, str(error))
                    return None
            self._passing_faults += 1
            if self._passing_faults > _MAX_PASSING_FAULTS:
                raise TuneError(f"timing the finalists fails again and again: {together}") from None
            self.log.warn(f"the finals were repeated after a passing fault: {together}")
            return None

    def _confirm(self, winner: Candidate) -> Steps[bool]:
        """Hold a new winner against a build with its blocks fixed, as a header has them."""
        variants, config, baseline = self.variants, winner.config, self.baseline
        if not variants.shares_builds or winner == baseline:
            return True
        yield [variants.build(config, fixed=True, urgent=True)]
        self.log.status(f"confirming {config} in a build of its own")
        try:
            shared, fixed = variants.target(config), variants.target(config, fixed=True)
            if case := self.checker.first_difference(shared, fixed):
                raise VariantError("invalid_output", f"{case.name} gives other output")
        except VariantError as error:
            reason = f"with its blocks fixed at compile time, {error}"
            self.first_pass.reject(winner, error.status, reason)
            return False
        targets = [shared, fixed, *([variants.target(baseline.config)] if baseline else [])]
        if not (samples := self._interleave(targets, self.effort.final_batches // 2)):
            return False
        change = speedup(samples[0], samples[1])
        if not is_notable(change.high):
            return True
        loss = f"{slowdown(change.ratio):.1%}"
        text = f"with its blocks fixed at compile time, {config} is {loss} slower"
        if baseline and speedup(samples[2], samples[1]).ratio <= choice.LEAST_GAIN:
            self.first_pass.reject(
                winner, "invalid_time", f"{text}, and no longer beats {baseline}"
            )
            return False
        self.log.warn(f"{text}.")
        return True
