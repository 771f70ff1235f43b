"""The first pass of tuning: builds, smoke-tests and times each config that is searched."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import cast

from ..checks.smoke_test import richest_case
from ..model.config import Config
from ..model.result import ConfigTimes, Entry, Status
from ..model.score import gigabytes_per_second, part_of, score, score_of_cases
from ..model.workload import Times, Workload
from ..results.times import stored_cases, stored_times, times_from
from ..run.generator_run import GeneratorRun
from ..run.scheduler import run_synchronously
from ..run.search_builds import SearchBuilds
from ..timing.race import Samples, SamplingPass, Stage
from ..worker.process import VariantError
from .choice import CONTENDER_MARGIN, Limits, Loss
from .journal import Journal

# A config gets no second round if its first is this much slower than the best, plus the timer's
# noise. That is more than an outlier in one round can cost a config that might win.
_EARLY_STOP_FACTOR = 1.04


@dataclass(kw_only=True)
class FirstPass:
    """Evaluates configs for Kernel Tuner, and records every config that was tried."""

    run: GeneratorRun
    builds: SearchBuilds
    journal: Journal
    limits: Limits
    references: Sequence[Config]  # the current config, and then the default if that differs
    expected_count: int  # how many configs the search will try, for the progress line

    def __post_init__(self) -> None:
        self.entries: dict[Config, Entry] = {}
        # A config is removed from `times` and `scores` when it is rejected.
        self.times: dict[Config, Times] = {}
        self.scores: dict[Config, float] = {}
        self._smoke_tested: set[Config] = set()
        self._workloads = self.limits.mix.scored
        self._best_score = math.inf  # among the configs that are within the limits
        effort = self.run.plan.effort
        rounds = (1, effort.first_rounds - 1, effort.contender_rounds)
        self._stage = Stage("timing", [SamplingPass(1, count) for count in rounds if count])
        for record in self.journal.records:
            if "entry" in record:
                self._remember(record["entry"], record["times"])

    @property
    def working_references(self) -> list[Config]:
        """Return the reference configs that have not been rejected."""
        return [config for config in self.references if config in self.scores]

    def loss(self, times: Times) -> Loss | None:
        """Return the worst limit that `times` break by more than the timer's noise, if any."""
        reference_times = [self.times[config] for config in self.working_references]
        return self.limits.worst_loss(times, reference_times, self.run.timer.noise)

    def build(self, config: Config) -> bool:
        """Wait for the config's build, and return True if it can run. Otherwise reject it."""
        try:
            self.run.runnable(self.builds.candidate(config))
        except VariantError as error:
            return self.reject(config, error.status, str(error))
        return True

    def measure(self, config: Config) -> float | None:
        """Return the config's score, or None if it is rejected. A config is timed only once."""
        if config not in self.entries:
            self._show_progress()
            self._measure(config)
        return self.scores.get(config)

    def smoke_test(self, config: Config, workloads: Sequence[Workload] = ()) -> bool:
        """Smoke-test `workloads`, or all of them. Reject the config and return False on failure."""
        if config in self._smoke_tested:
            return True
        candidate = replace(self.builds.candidate(config), suites=("screen",))
        report = self.run.check(candidate, workloads, stop_at_failure=True)
        if failure := report.first_failure:
            return self.reject(config, failure.status, failure.reason)
        if not workloads:
            self._smoke_tested.add(config)
        return True

    def reject(self, config: Config, status: Status, reason: str) -> bool:
        """Record why a config is rejected. Return False, so that a check can return the call."""
        cases = self.entries[config]["cases"] if config in self.entries else {}
        self._record(config, {"status": status, "reason": reason, "cases": cases})
        return False

    def _measure(self, config: Config) -> None:
        """Smoke-test and time a config, and record its entry.

        Only a reference or a config that can still win gets the full smoke test. The others get
        the one case that best shows threads sharing a stream, at the largest size.
        """
        largest = self.limits.mix.largest
        most_sensitive = richest_case(self.run.cases)
        short_test = [workload for workload in largest if workload.case == most_sensitive]
        if not self.smoke_test(config, () if config in self.references else short_test):
            return
        sensors = self.run.timer.settle()
        try:
            times = self._time(config)
        except VariantError as error:
            # If a kernel skips its work, wrong output is a clearer reason than an impossible time.
            if self.smoke_test(config):
                self.reject(config, error.status, str(error))
            return
        if self._can_win(times) and not self.smoke_test(config):
            return
        cases = stored_cases(part_of(times, largest))
        fields = {
            "status": "ok",
            "score": score_of_cases(cases),
            "cases": cases,
            "sensors": sensors,
        }
        self._record(config, fields, stored_times(config, times))

    def _time(self, config: Config) -> Times:
        """Time a config, and stop as soon as it is clear that it cannot win."""
        cutoff = _EARLY_STOP_FACTOR + self.run.timer.noise(min(self.limits.mix.sizes))

        def still_open(samples: list[Samples]) -> Sequence[Workload]:
            times = samples[0].times
            passes_done = len(samples[0].processes[0])
            if passes_done == 1:
                is_open = config in self.references or score(times) <= self._best_score * cutoff
            else:
                is_open = self._can_win(times)
            return self._workloads if is_open else ()

        candidate = self.builds.candidate(config)
        race = self.run.race([candidate], self._workloads, self._stage, still_open)
        return run_synchronously(race)[0].times

    def _can_win(self, times: Times) -> bool:
        """Return True if `times` are close to the best score and within the limits."""
        return score(times) <= self._best_score * CONTENDER_MARGIN and not self.loss(times)

    def _record(
        self, config: Config, fields: Mapping[str, object], times: ConfigTimes | None = None
    ) -> None:
        """Write a config's entry to the journal, and remember it. No `times` means rejected."""
        entry = cast("Entry", {**config.as_dict(), **fields})
        self.journal.add(times=times, entry=entry)
        self._remember(entry, times)

    def _remember(self, entry: Entry, stored: ConfigTimes | None) -> None:
        """Remember an entry, whether it is new or read from the journal."""
        config = Config.from_dict(entry)
        self.entries[config] = entry
        if stored is None:
            self.times.pop(config, None)
            self.scores.pop(config, None)
            return
        times = times_from(stored, self._workloads)
        self.times[config], self.scores[config] = times, score(times)
        if self.scores[config] < self._best_score and not self.loss(times):
            self._best_score = self.scores[config]

    def _show_progress(self) -> None:
        # There is no time estimate: the builds, finals and checks to come often take far longer.
        number = len(self.entries) + 1
        text = f"searching, config {number} of {max(self.expected_count, number)}"
        if self.scores:
            best = min(self.scores, key=self.scores.__getitem__)
            text += f" (best so far: {best}, {gigabytes_per_second(self.scores[best]):.4g} GB/s)"
        self.run.status(text)
