"""The search: Kernel Tuner names configs, and each is built, screened and timed once."""

import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import cast

from ..checks.smoke_test import richest_case
from ..model.config import Config
from ..model.result import ConfigTimes, Entry, Status
from ..model.score import gigabytes_per_second, part_of, score, score_of
from ..model.workload import Times, Workload
from ..results.times import stored_cases, stored_times, times_from
from ..run.generator_run import GeneratorRun
from ..run.scheduler import run_synchronously
from ..run.search_builds import SearchBuilds
from ..timing.race import Samples, SamplingPass, Stage
from ..worker.process import VariantError
from .choice import CONTENDER_MARGIN, Limits, Loss
from .journal import Journal

# With the timer's noise, more than an outlier in one round can put a contender behind.
_HOPELESS = 1.04


@dataclass(kw_only=True)
class FirstPass:
    """Kernel Tuner's evaluator, and the record of every config that was tried."""

    generator_run: GeneratorRun
    builds: SearchBuilds
    journal: Journal
    limits: Limits
    references: Sequence[Config]  # the incumbent and the default
    expected: int  # how many configs there will be

    def __post_init__(self) -> None:
        self.entries: dict[Config, Entry] = {}
        self.times: dict[Config, Times] = {}  # these two of the configs that are still in
        self.scores: dict[Config, float] = {}
        self._smoke_tested: set[Config] = set()
        self._workloads = self.limits.mix.scored
        self._best = math.inf  # among those that may win
        effort = self.generator_run.plan.effort
        rounds = (1, effort.first_rounds - 1, effort.contender_rounds)
        self._stage = Stage("timing", [SamplingPass(1, count) for count in rounds if count])
        for record in self.journal.records:
            if "entry" in record:
                self._enter(record["entry"], record["times"])
        self._resumed, self._started = len(self.entries), time.monotonic()

    @property
    def working_references(self) -> list[Config]:
        return [config for config in self.references if config in self.scores]

    def loss(self, times: Times) -> Loss | None:
        """What these times break, beyond their noise, of the limits that bind a choice."""
        olds = [self.times[config] for config in self.working_references]
        return self.limits.worst_loss(times, olds, self.generator_run.timer.noise)

    def build(self, config: Config) -> bool:
        try:
            self.generator_run.runnable(self.builds.candidate(config))
        except VariantError as error:
            return self.reject(config, error.status, str(error))
        return True

    def measure(self, config: Config) -> float | None:
        if config not in self.entries:
            self._show_progress()
            self._measure(config)
        return self.scores.get(config)

    def smoke_test(self, config: Config, timed: Sequence[Workload] = ()) -> bool:
        """Runs the screen on these calls, or all, and rejects a config that fails it."""
        if config in self._smoke_tested:
            return True
        candidate = replace(self.builds.candidate(config), suites=("screen",))
        if failure := self.generator_run.check(
            candidate, timed, stop_at_failure=True
        ).first_failure:
            return self.reject(config, failure.status, failure.reason)
        if not timed:
            self._smoke_tested.add(config)
        return True

    def reject(self, config: Config, status: Status, reason: str) -> bool:
        """Always False, so that a caller can return it."""
        cases = self.entries[config]["cases"] if config in self.entries else {}
        self._record(config, {"status": status, "reason": reason, "cases": cases})
        return False

    def _measure(self, config: Config) -> None:
        """Only a config that can still win gets every round, and the whole screen."""
        generator_run, is_reference = self.generator_run, config in self.references
        # At first only the case in which shared streams show best, at the largest size.
        largest = self.limits.mix.largest
        richest = [x for x in largest if x.case == richest_case(generator_run.cases)]
        if not self.smoke_test(config, () if is_reference else richest):
            return
        reading, hopeless = (
            generator_run.timer.settle(),
            _HOPELESS + generator_run.timer.noise(min(self.limits.mix.sizes)),
        )

        def still_open(race: list[Samples]) -> Sequence[Workload]:
            if len(race[0].processes[0]) == 1:
                is_open = is_reference or score(race[0].times) <= self._best * hopeless
            else:
                is_open = self._contends(race[0].times)
            return self._workloads if is_open else ()

        try:
            race = generator_run.race(
                [self.builds.candidate(config)], self._workloads, self._stage, still_open
            )
            times = run_synchronously(race)[0].times
        except VariantError as error:
            if self.smoke_test(config):  # a kernel that skips its work is better told by its output
                self.reject(config, error.status, str(error))
            return
        if self._contends(times) and not self.smoke_test(config):
            return
        cases = stored_cases(part_of(times, largest))
        known_issues = {
            "status": "ok",
            "score": score_of(cases),
            "cases": cases,
            "sensors": reading,
        }
        self._record(config, known_issues, stored_times(config, times))

    def _contends(self, times: Times) -> bool:
        return score(times) <= self._best * CONTENDER_MARGIN and not self.loss(times)

    def _record(
        self, config: Config, known_issues: Mapping[str, object], times: ConfigTimes | None = None
    ) -> None:
        entry = cast("Entry", {**config.as_dict(), **known_issues})
        self.journal.add(times=times, entry=entry)
        self._enter(entry, times)

    def _enter(self, entry: Entry, stored: ConfigTimes | None) -> None:
        config = Config.from_dict(entry)
        self.entries[config] = entry
        if stored is None:
            self.times.pop(config, None)
            self.scores.pop(config, None)
            return
        times = times_from(stored, self._workloads)
        self.times[config], self.scores[config] = times, score(times)
        if self.scores[config] < self._best and not self.loss(times):
            self._best = self.scores[config]

    def _show_progress(self) -> None:
        done, scores = len(self.entries), self.scores
        text = f"config {done + 1} of {max(self.expected, done + 1)}"
        if scores:
            best = min(scores.items(), key=lambda pair: pair[1])
            text += f", best {best[0]} at {gigabytes_per_second(best[1]):.4g} GB/s"
        if measured := done - self._resumed:
            left = (time.monotonic() - self._started) / measured * max(1, self.expected - done)
            text += f", {left:.0f} s left"
        self.generator_run.status(text)
