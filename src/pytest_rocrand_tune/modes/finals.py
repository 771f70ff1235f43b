"""From the first pass to one validated choice."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from ..measure import choice
from ..measure.samples import Samples, speedup
from ..measure.timer import Timer
from ..model.candidate import Candidate, Target
from ..model.config import Config
from ..model.errors import TuneError
from ..model.score import is_notable, slowdown
from ..model.workload import Mix, Workload
from ..options.settings import Effort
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
    mix: Mix
    effort: Effort
    max_regression: float | None
    build_for_winner: Callable[[Config], object]  # starts what is needed after the finals
    verdicts: dict[Candidate, Verdict] = field(default_factory=dict)
    passed_over: dict[Candidate, str] = field(default_factory=dict)  # valid, and with an objection
    _passing_faults: int = 0

    @property
    def baseline(self) -> Candidate | None:
        return self.first_pass.baseline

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
            if not (final := self._choose()):
                continue
            if self._needs_confirming(final.chosen):  # these builds go on beside its battery
                self.variants.build(final.chosen.config, fixed=True, urgent=True)
                self.build_for_winner(final.chosen.config)
            if self.validate(final.chosen) and (yield from self._confirm(final.chosen)):
                return final
        return None

    def _choose(self) -> Final | None:
        """None if a candidate dropped out, so that the next best must have its turn."""
        effort = self.effort
        finalists = choice.contenders(self._eligible_scores(), effort.semifinalists)
        if not all(map(self._passes_screen, finalists)):
            return None
        if len(finalists) > effort.finalists:
            if not (race := self._race(finalists, effort.semifinal_batches)):
                return None
            ranked = [x for x in choice.ranking(race) if x in finalists]
            if not (finalists := [x for x in ranked if x not in self.passed_over]):
                return None
        objections = len(self.passed_over)
        if not (race := self._race(finalists[: effort.finalists], effort.final_batches)):
            return None
        allowed = {x: samples for x, samples in race.items() if x not in self.passed_over}
        chosen, decision = choice.decide(allowed, self.baseline, self.mix)
        if len(self.passed_over) > objections and self._has_better_prospect(chosen, race):
            return None
        return Final(chosen, decision, race)

    def _eligible_scores(self) -> dict[Candidate, float]:
        first_pass = self.first_pass
        return {
            candidate: value
            for candidate, value in first_pass.scores.items()
            if candidate not in self.passed_over and first_pass.may_win(first_pass.times[candidate])
        }

    def _has_better_prospect(self, chosen: Candidate, race: choice.Race) -> bool:
        """Whether a candidate outside the final did clearly better in the first pass."""
        bar = self.first_pass.scores[chosen] / choice.LEAST_GAIN
        return any(value < bar for x, value in self._eligible_scores().items() if x not in race)

    def _passes_screen(self, candidate: Candidate) -> bool:
        try:
            self.first_pass.screen(candidate)
        except VariantError as error:
            self.first_pass.reject(candidate, error.status, str(error))
            return False
        return True

    def _race(self, rivals: Sequence[Candidate], batches: int) -> dict[Candidate, Samples] | None:
        """With the references. Also passes over each rival that the race shows to break a rule."""
        references = [x for x in self.first_pass.references if x in self.first_pass.scores]
        candidates = list(dict.fromkeys([*rivals, *references]))
        targets = [self.variants.target(candidate.config) for candidate in candidates]
        if not (samples := self._interleave(targets, batches, self.mix.guarding)):
            return None
        race = dict(zip(candidates, samples, strict=True))
        olds = [race[x] for x in references]
        for candidate in candidates if references else ():
            if found := choice.objection(race[candidate], olds, self.mix, self.max_regression):
                self.passed_over[candidate] = found
        return race

    def _interleave(
        self, targets: list[Target], batches: int, guards: Sequence[Workload] = ()
    ) -> list[Samples] | None:
        """Time the targets in turn. If that fails, reject the one that also fails alone."""
        try:
            with self.log.phase("finals"):
                return self.timer.race(targets, self.mix.scored, batches, guards, self.log.status)
        except VariantError as together:
            for target in targets:
                try:
                    self.timer.race([target], self.mix.scored, batches, guards)
                except VariantError as error:
                    candidate = self.variants.candidate(target.config)
                    self.first_pass.reject(candidate, error.status, str(error))
                    return None
            self._passing_faults += 1
            if self._passing_faults > _MAX_PASSING_FAULTS:
                raise TuneError(f"timing the finalists fails again and again: {together}") from None
            self.log.warn(f"the finals were repeated after a passing fault: {together}")
            return None

    def _needs_confirming(self, winner: Candidate) -> bool:
        return self.variants.shares_builds and winner != self.baseline

    def _confirm(self, winner: Candidate) -> Steps[bool]:
        """Hold a new winner against a build with its blocks fixed, as a header has them."""
        variants, config, baseline = self.variants, winner.config, self.baseline
        if not self._needs_confirming(winner):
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
