"""The finals: re-times the best configs of the search side by side, and validates the winner."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from ..model.config import Config
from ..model.errors import TuneError
from ..model.score import is_notable, slowdown
from ..model.workload import Workload
from ..run.generator_run import CandidateError, CheckReport, StillOpen
from ..run.scheduler import Task
from ..subjects.candidates import Candidate
from ..timing.race import MIN_PROCESSES, Samples, SamplingPass, Stage
from . import choice, intervals
from .choice import Card, Decision
from .first_pass import FirstPass
from .intervals import Race

# An error is transient if no config shows it when timed alone. More than this many point to a
# problem with the device.
_MAX_TRANSIENT_ERRORS = 3
# The number of batches in each process of a final, as a multiple of the first's. The processes
# after the fourth time only the workloads on which the decision is still open.
_BATCH_FACTORS = (1, 1, 1, 1, 2, 2, 4, 4)


@dataclass(frozen=True)
class Final:
    """The decision of the last round of timing, and the samples that it rests on."""

    decision: Decision
    race: Race


class Finals:
    """Turns the results of the first pass into one config that has passed every check."""

    def __init__(self, first_pass: FirstPass) -> None:
        self.first_pass = first_pass
        self.check_reports: dict[Config, CheckReport] = {}
        self.over_limit: dict[Config, str] = {}  # valid configs, each with what it slows too much
        self._run = first_pass.run
        self._limits = first_pass.limits
        self._candidate = first_pass.builds.candidate
        self._transient_errors = 0
        self._prebuilt: set[Config] = set()
        effort, rounds = self._run.plan.effort, self._run.timer.rounds
        self._semifinal = Stage("finals", [SamplingPass(effort.semifinal_batches, rounds)])
        passes = [SamplingPass(effort.final_batches * factor, rounds) for factor in _BATCH_FACTORS]
        self._final = Stage("finals", passes, has_new_processes=True)

    @property
    def baseline(self) -> Config | None:
        """Return the config to beat: the current config or, if that is rejected, the default."""
        return next(iter(self.first_pass.working_references), None)

    def run(self) -> Task[Final | None]:
        """Choose and validate a winner. Return None if every config is rejected.

        Whenever a config drops out, the finals are repeated without it.
        """
        baseline = self.baseline
        while self.first_pass.scores:
            if self.baseline != baseline:
                baseline = self.baseline
                self.over_limit = {}  # Slowdowns against the old baseline no longer count.
            if self.baseline and not self.validate(self.baseline):
                continue
            final = yield from self._choose()
            if not final:
                continue
            winner = self._candidate(final.decision.chosen)
            fixed = self._run.candidates.fixed(winner.config)
            if winner.config == self.baseline:
                return final
            self._prebuild(winner.config)
            if self.validate(winner.config) and (yield from self._confirm(winner, fixed)):
                return final
        return None

    def validate(self, config: Config, *, stop_at_failure: bool = True) -> bool:
        """Run the test battery once on a config. Reject it and return False if it fails."""
        if config not in self.check_reports:
            candidate = self._candidate(config)
            self.check_reports[config] = self._run.check(candidate, stop_at_failure=stop_at_failure)
        if failure := self.check_reports[config].first_failure:
            return self.first_pass.reject(config, failure.status, failure.reason)
        return True

    def _choose(self) -> Task[Final | None]:
        """Time the best configs and decide. Return None if that must be repeated with others."""
        effort = self._run.plan.effort
        finalists = choice.contenders(self._eligible_scores(), effort.semifinalists)
        if not all(map(self.first_pass.smoke_test, finalists)):
            return None
        references = self.first_pass.working_references
        over_limit_before = len(self.over_limit)
        if len(finalists) > effort.finalists:
            finalists = yield from self._run_semifinal(finalists, references)
            if not finalists:
                return None

        race = yield from self._run_final(finalists[: effort.finalists], references)
        if not race:
            return None
        decision = self._decide(race, references)
        self.over_limit |= decision.over_limit
        has_freed_a_place = len(self.over_limit) > over_limit_before
        if has_freed_a_place and self._has_better_prospect(decision.chosen, race):
            return None
        return Final(decision, race)

    def _run_semifinal(
        self, contenders: Sequence[Config], references: Sequence[Config]
    ) -> Task[list[Config]]:
        """Return the contenders within the limits, fastest first, or none if timing failed."""
        race = yield from self._race([*contenders, *references], self._semifinal)
        if not race:
            return []
        reference_times = [race[config].times for config in references]

        def noise(size: int) -> float:
            return self._run.timer.noise(size) / 2  # A semifinal has more rounds than a first pass.

        for config, samples in race.items():
            if loss := self._limits.worst_loss(samples.times, reference_times, noise):
                self.over_limit[config] = loss.text
        return [
            config
            for config in intervals.ranking(race, self._limits.mix)
            if config in contenders and config not in self.over_limit
        ]

    def _run_final(
        self, finalists: Sequence[Config], references: Sequence[Config]
    ) -> Task[Race | None]:
        """Time the finalists in one new process after another, until the decision is settled."""
        mix = self._limits.mix
        configs = list(dict.fromkeys([*finalists, *references]))
        required_passes = self._final.passes[:MIN_PROCESSES]
        required_rounds = sum(batches * rounds for batches, rounds in required_passes)

        def still_open(samples: list[Samples]) -> Sequence[Workload]:
            race = dict(zip(configs, samples, strict=True))
            decision = self._decide(race, references)
            if not self._run.plan.on_cpu:  # On the CPU, compilers would disturb the timing.
                self._prebuild(decision.unproven or decision.chosen)
            rounds_done = len(samples[0].of(mix.scored[0]))
            workloads = [*mix.scored, *mix.regression_checks]
            if rounds_done < required_rounds:
                return workloads
            return [workload for workload in workloads if workload in decision.open_workloads]

        return (yield from self._race(configs, self._final, still_open))

    def _decide(self, race: Race, references: Sequence[Config]) -> Decision:
        return choice.decide([Card.from_race(race, references, self._limits)], self.baseline)

    def _prebuild(self, winner: Config) -> None:
        """Start the builds that a likely winner needs, while the device still has other work."""
        if winner == self.baseline or winner in self._prebuilt:
            return
        self._prebuilt.add(winner)
        patch_check = self._run.candidates.patched(self._candidate(winner))
        patched = [pair.patched for pair in patch_check.pairs] if patch_check else []
        self._run.build(self._run.candidates.fixed(winner), *patched)

    def _eligible_scores(self) -> dict[Config, float]:
        """Return the first-pass scores of the baseline and of its rivals within the limits."""
        first_pass, baseline = self.first_pass, self.baseline
        worst = first_pass.scores[baseline] * choice.CONTENDER_MARGIN if baseline else math.inf
        return {
            config: score
            for config, score in first_pass.scores.items()
            if config == baseline
            or (
                score <= worst
                and config not in self.over_limit
                and not first_pass.loss(first_pass.times[config])
            )
        }

    def _has_better_prospect(self, chosen: Config, race: Race) -> bool:
        """Return True if a config outside the final clearly beat `chosen` in the first pass."""
        threshold = self.first_pass.scores[chosen] / choice.MIN_GAIN
        scores = self._eligible_scores()
        return any(scores[config] < threshold for config in scores if config not in race)

    def _race(
        self, configs: Sequence[Config], stage: Stage, still_open: StillOpen | None = None
    ) -> Task[Race | None]:
        """Time configs side by side, also at the regression-check sizes. Return None on failure."""
        distinct = list(dict.fromkeys(configs))
        candidates = [self._candidate(config) for config in distinct]
        regression_checks = self._limits.mix.regression_checks
        samples = yield from self._race_or_reject(candidates, stage, still_open, regression_checks)
        return dict(zip(distinct, samples, strict=True)) if samples else None

    def _race_or_reject(
        self,
        candidates: Sequence[Candidate],
        stage: Stage,
        still_open: StillOpen | None,
        regression_checks: Sequence[Workload] = (),
    ) -> Task[list[Samples] | None]:
        """Time candidates side by side. On an error, reject any one at fault and return None."""
        workloads = [*self._limits.mix.scored, *regression_checks]
        race = self._run.race(candidates, workloads, stage, still_open, regression_checks)
        try:
            return (yield from race)
        except CandidateError as error:
            if error.culprit:
                self.first_pass.reject(error.culprit.config, error.status, str(error))
                return None
            self._transient_errors += 1
            if self._transient_errors > _MAX_TRANSIENT_ERRORS:
                raise TuneError(
                    f"timing the finalists failed {self._transient_errors} times, although each "
                    f"runs alone. Check the device. The last error was: {error}"
                ) from None
            self._run.warn(f"the finals were repeated after a transient error: {error}")
            return None

    def _confirm(self, winner: Candidate, fixed: Candidate) -> Task[bool]:
        """Check a new winner's output and speed in a build with a compile-time block count.

        That is how rocRAND builds it from a header. Reject the config and return False if the
        output differs, or if it no longer beats the baseline.
        """
        if winner == fixed:
            return True
        config, reject = winner.config, self.first_pass.reject
        yield self._run.build(fixed, urgent=True)
        when = "with the block count fixed at compile time"
        for case, difference in self._run.same(winner, fixed, self._run.cases, "one"):
            if isinstance(difference, CandidateError):
                return reject(config, difference.status, f"{when}, {difference}")
            return reject(config, "invalid_output", f"{when}, {case.name} gives different output")

        scored = self._limits.mix.scored

        def still_open(samples: list[Samples]) -> Sequence[Workload]:
            change = intervals.speedup(samples[0], samples[1], scored)
            may_be_slower = is_notable(change.ratio) and not is_notable(change.high)
            return scored if may_be_slower else ()

        candidates = [winner, fixed]
        if self.baseline:
            candidates.append(self._candidate(self.baseline))
        samples = yield from self._race_or_reject(candidates, self._final, still_open)
        if not samples:
            return False
        shared_samples, fixed_samples = samples[:2]
        change = intervals.speedup(shared_samples, fixed_samples, scored)
        if is_notable(change.high):
            text = f"{when}, {config} is {slowdown(change.ratio):.1%} slower"
            if self.baseline and intervals.speedup(samples[2], fixed_samples, scored).low <= 1:
                reason = f"{text}, and no longer beats {self.baseline}"
                return reject(config, "invalid_time", reason)
            self._run.warn(f"{text}.")
        return True
