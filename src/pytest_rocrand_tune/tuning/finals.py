"""The finals: from the first pass to one choice that has passed every check."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..model.config import Config
from ..model.errors import TuneError
from ..model.score import is_notable, slowdown
from ..model.workload import Workload
from ..run.generator_run import CandidateError, CheckReport, StillOpen
from ..run.scheduler import Task
from ..subjects.candidates import Candidate
from ..timing.race import LEAST_PROCESSES, Samples, SamplingPass, Stage
from . import choice
from .choice import Decision, Race
from .first_pass import FirstPass

# Faults that no config shows when it is timed alone; more of them point to the device.
_MAX_PASSING_FAULTS = 3
# The batches of each process, in multiples of the first's. Those after four are for open answers.
_GROWTH = (1, 1, 1, 1, 2, 2, 4, 4)


@dataclass(frozen=True)
class Final:
    decision: Decision
    race: Race


class Finals:
    def __init__(self, first_pass: FirstPass) -> None:
        self._first_pass, self._generator_run = first_pass, first_pass.generator_run
        self._limits, self._candidate = first_pass.limits, first_pass.builds.candidate
        self._passing_faults = 0
        self._foreseen: set[Config] = set()
        self.verdicts: dict[Config, CheckReport] = {}
        self.passed_over: dict[Config, str] = {}  # valid configs, with what each would cost
        effort, rounds = self._generator_run.plan.effort, self._generator_run.timer.rounds
        self._semifinal = Stage("finals", [SamplingPass(effort.semifinal_batches, rounds)])
        passes = [SamplingPass(effort.final_batches * factor, rounds) for factor in _GROWTH]
        self._final = Stage("finals", passes, has_new_processes=True)

    @property
    def baseline(self) -> Config | None:
        """The first of the references that works."""
        return next(iter(self._first_pass.working_references), None)

    def run(self) -> Task[Final | None]:
        """None if no config is left. Whenever one drops out, the finals are held again."""
        baseline = self.baseline
        while self._first_pass.scores:
            if self.baseline != baseline:  # what was lost against the old one no longer counts
                baseline, self.passed_over = self.baseline, {}
            if self.baseline and not self.validate(self.baseline):
                continue
            if not (final := (yield from self._choose())):
                continue
            chosen = self._candidate(final.decision.chosen)
            fixed = self._generator_run.candidates.fixed(chosen.config)
            if chosen.config == self.baseline:
                return final
            self._build_for(chosen.config)
            if self.validate(chosen.config) and (yield from self._confirm(chosen, fixed)):
                return final
        return None

    def validate(self, config: Config, *, stop_at_failure: bool = True) -> bool:
        """Runs the battery on a config, unless it has had it, and rejects one that fails."""
        if config not in self.verdicts:
            candidate = self._candidate(config)
            self.verdicts[config] = self._generator_run.check(
                candidate, stop_at_failure=stop_at_failure
            )
        if failure := self.verdicts[config].first_failure:
            return self._first_pass.reject(config, failure.status, failure.reason)
        return True

    def _choose(self) -> Task[Final | None]:
        """None if a config dropped out, so that the next best must have its turn."""
        first_pass, effort = self._first_pass, self._generator_run.plan.effort
        finalists = choice.contenders(self._eligible_scores(), effort.semifinalists)
        if not all(map(first_pass.smoke_test, finalists)):
            return None
        references, passed_over = first_pass.working_references, len(self.passed_over)
        if len(finalists) > effort.finalists:
            if not (race := (yield from self._race([*finalists, *references], self._semifinal))):
                return None
            self._pass_over_clear_losers(race, references)
            ranked = choice.ranking(race, self._limits.mix)
            if not (
                finalists := [x for x in ranked if x in finalists and x not in self.passed_over]
            ):
                return None

        configs = list(dict.fromkeys([*finalists[: effort.finalists], *references]))

        def still_open(samples: list[Samples]) -> Sequence[Workload]:
            race = dict(zip(configs, samples, strict=True))
            is_open = len(samples[0].of(self._limits.mix.scored[0])) < self._least_rounds
            decision = choice.decide(race, references, self._limits)
            if not self._generator_run.plan.on_cpu:  # where the compilers would disturb the times
                self._build_for(decision.unproven or decision.chosen)
            is_open = is_open or decision.is_open
            return (
                [*self._limits.mix.scored, *self._limits.mix.regression_checks] if is_open else ()
            )

        if not (race := (yield from self._race(configs, self._final, still_open))):
            return None
        decision = choice.decide(race, references, self._limits)
        self.passed_over |= decision.passed_over
        if len(self.passed_over) > passed_over and self._has_better_prospect(decision.chosen, race):
            return None
        return Final(decision, race)

    @property
    def _least_rounds(self) -> int:
        return sum(
            sampling_pass.batches * sampling_pass.rounds
            for sampling_pass in self._final.passes[:LEAST_PROCESSES]
        )

    def _build_for(self, winner: Config) -> None:
        """Starts what a new winner needs, so that it is built while the device has other work."""
        if winner != self.baseline and winner not in self._foreseen:
            self._foreseen.add(winner)
            of_subject = self._generator_run.candidates
            patch_check = of_subject.patched(self._candidate(winner))
            patched = (pair.patched for pair in (patch_check.pairs if patch_check else ()))
            self._generator_run.build(of_subject.fixed(winner), *patched)

    def _eligible_scores(self) -> dict[Config, float]:
        """Of the configs that may still win. The baseline is always one."""
        first_pass = self._first_pass
        return {
            config: value
            for config, value in first_pass.scores.items()
            if config == self.baseline
            or (config not in self.passed_over and not first_pass.loss(first_pass.times[config]))
        }

    def _pass_over_clear_losers(self, race: Race, references: Sequence[Config]) -> None:
        """A semifinal has about half the noise of a first pass."""
        olds, noise = [race[x].times for x in references], self._generator_run.timer.noise
        for config, samples in race.items():
            if loss := self._limits.worst_loss(samples.times, olds, lambda size: noise(size) / 2):
                self.passed_over[config] = loss.text

    def _has_better_prospect(self, chosen: Config, race: Race) -> bool:
        """Whether a config outside the final did clearly better in the first pass."""
        bar = self._first_pass.scores[chosen] / choice.LEAST_GAIN
        return any(value < bar for x, value in self._eligible_scores().items() if x not in race)

    def _race(
        self, configs: Sequence[Config], stage: Stage, still_open: StillOpen | None = None
    ) -> Task[Race | None]:
        each = list(dict.fromkeys(configs))
        candidates, regression_sizes = (
            [self._candidate(x) for x in each],
            self._limits.mix.regression_checks,
        )
        samples = yield from self._race_or_reject(candidates, stage, still_open, regression_sizes)
        return dict(zip(each, samples, strict=True)) if samples else None

    def _race_or_reject(
        self,
        candidates: Sequence[Candidate],
        stage: Stage,
        still_open: StillOpen | None,
        regression_sizes: Sequence[Workload] = (),
    ) -> Task[list[Samples] | None]:
        try:
            workloads = [*self._limits.mix.scored, *regression_sizes]
            return (
                yield from self._generator_run.race(
                    candidates, workloads, stage, still_open, regression_sizes
                )
            )
        except CandidateError as error:
            if error.culprit:
                self._first_pass.reject(error.culprit.config, error.status, str(error))
                return None
            self._passing_faults += 1
            if self._passing_faults > _MAX_PASSING_FAULTS:
                raise TuneError(f"timing the finalists fails again and again: {error}") from None
            self._generator_run.warn(f"the finals were repeated after a passing fault: {error}")
            return None

    def _confirm(self, winner: Candidate, fixed: Candidate) -> Task[bool]:
        """Holds a new winner against a build with its blocks fixed, as a header has them."""
        generator_run, reject, config = self._generator_run, self._first_pass.reject, winner.config
        if winner == fixed:
            return True
        yield generator_run.build(fixed, urgent=True)
        when = "with its blocks fixed at compile time"
        for case, found in generator_run.same(winner, fixed, generator_run.cases, "one"):
            if isinstance(found, CandidateError):
                return reject(config, found.status, f"{when}, {found}")
            return reject(config, "invalid_output", f"{when}, {case.name} gives other output")

        scored = self._limits.mix.scored

        def still_open(samples: list[Samples]) -> Sequence[Workload]:
            change = choice.speedup(samples[0], samples[1], scored)
            return scored if is_notable(change.ratio) and not is_notable(change.high) else ()

        rivals = [winner, fixed, *([self._candidate(self.baseline)] if self.baseline else [])]
        if not (samples := (yield from self._race_or_reject(rivals, self._final, still_open))):
            return False
        if is_notable((change := choice.speedup(samples[0], samples[1], scored)).high):
            text = f"{when}, {config} is {slowdown(change.ratio):.1%} slower"
            if self.baseline and choice.speedup(samples[2], samples[1], scored).low <= 1:
                return reject(
                    config, "invalid_time", f"{text}, and no longer beats {self.baseline}"
                )
            generator_run.warn(f"{text}.")
        return True
