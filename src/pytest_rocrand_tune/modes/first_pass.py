"""The first pass: each candidate is built, screened and timed once, at Kernel Tuner's request."""

import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import cast

from ..measure import choice
from ..measure.journal import Journal
from ..measure.samples import medians
from ..measure.timer import Timer
from ..model.candidate import Candidate, Target
from ..model.config import Config
from ..model.result import ConfigTimes, Entry, Status
from ..model.score import gigabytes_per_second, part_of, score, score_of, slowdown, worst_case
from ..model.workload import Mix, Rounds, Times
from ..options.settings import Effort
from ..results.times import stored_cases, stored_times, times_from
from ..worker.client import VariantError
from .checker import Checker
from .log import Log
from .variants import Variants

# With the timer's noise, more than an outlier in one round can put a contender behind.
_HOPELESS = 1.04


@dataclass(kw_only=True)
class FirstPass:
    variants: Variants
    checker: Checker
    timer: Timer
    journal: Journal
    log: Log
    mix: Mix
    effort: Effort
    references: Sequence[Candidate]  # the incumbent and the default
    max_regression: float | None
    expected: int  # how many candidates there will be

    def __post_init__(self) -> None:
        self.entries: dict[Candidate, Entry] = {}
        self.times: dict[Candidate, Times] = {}  # these two of the candidates that are still in
        self.scores: dict[Candidate, float] = {}
        self._screened: set[Candidate] = set()
        self._workloads = self.mix.scored
        self._best = math.inf  # among those that may win
        for record in self.journal.records:
            if "entry" in record:
                self._enter(record["entry"], record["times"])
        self._resumed, self._started = len(self.entries), time.monotonic()

    @property
    def baseline(self) -> Candidate | None:
        """The first of the references that works."""
        return next((x for x in self.references if x in self.scores), None)

    def may_win(self, times: Times) -> bool:
        """Whether these times keep, within their noise, to the rules that bind a choice."""
        if (baseline := self.baseline) is None:
            return True
        old, limit = self.times[baseline], self.max_regression
        _, worst = worst_case(choice.case_ratios(old, times, self._workloads))
        if limit is not None and 100 * slowdown(worst) > limit:
            return False
        return choice.may_replace(old, times, self.mix, self.timer.noise)

    def build(self, config: Config) -> bool:
        try:
            self.variants.target(config)
        except VariantError as error:
            self.reject(self.variants.candidate(config), error.status, str(error))
            return False
        return True

    def measure(self, config: Config) -> float | None:
        candidate = self.variants.candidate(config)
        if candidate not in self.entries:
            self._show_progress()
            try:
                self._measure(candidate)
            except VariantError as error:
                self.reject(candidate, error.status, str(error))
        return self.scores.get(candidate)

    def screen(self, candidate: Candidate) -> None:
        """In full, and once."""
        if candidate not in self._screened:
            self.checker.screen(self.variants.target(candidate.config))
            self._screened.add(candidate)

    def reject(self, candidate: Candidate, status: Status, reason: str) -> None:
        cases = self.entries[candidate]["cases"] if candidate in self.entries else {}
        self._record(candidate, {"status": status, "reason": reason, "cases": cases})

    def _measure(self, candidate: Candidate) -> None:
        """Only a candidate that can still win is screened in full, and gets every round."""
        target, effort = self.variants.target(candidate.config), self.effort
        if candidate in self.references:
            self.screen(candidate)
        else:
            self.checker.screen(target, in_full=False)
        reading = self.timer.settle()
        try:
            rounds = self._time(target, 1)
        except VariantError:
            self.screen(candidate)  # a kernel that skips its work is better told by its output
            raise
        if candidate in self.references or self._is_near(
            rounds, _HOPELESS + self.timer.noise(min(self.mix.sizes))
        ):
            rounds = self._time(target, effort.first_rounds - 1, rounds)
            if self._is_near(rounds, choice.CONTENDER_MARGIN) and self.may_win(medians(rounds)):
                self.screen(candidate)
                rounds = self._time(target, effort.contender_rounds, rounds)
        times = medians(rounds)
        cases = stored_cases(part_of(times, self.mix.largest))
        findings = {"status": "ok", "score": score_of(cases), "cases": cases, "sensors": reading}
        self._record(candidate, findings, stored_times(candidate.config, times))

    def _time(self, target: Target, count: int, earlier: Rounds | None = None) -> Rounds:
        if earlier and not count:
            return earlier
        with self.log.phase("timing"):
            (rounds,) = self.timer.time([target], self._workloads, count)
        return {x: (earlier[x] if earlier else []) + rounds[x] for x in self._workloads}

    def _is_near(self, rounds: Rounds, margin: float) -> bool:
        return score(medians(rounds)) <= self._best * margin

    def _record(
        self, candidate: Candidate, findings: Mapping[str, object], times: ConfigTimes | None = None
    ) -> None:
        entry = cast("Entry", {**candidate.config.as_dict(), **findings})
        self.journal.add(times=times, entry=entry)
        self._enter(entry, times)

    def _enter(self, entry: Entry, stored: ConfigTimes | None) -> None:
        candidate = self.variants.candidate(Config.from_dict(entry))
        self.entries[candidate] = entry
        if stored is None:
            self.times.pop(candidate, None)
            self.scores.pop(candidate, None)
            return
        times = times_from(stored, self._workloads)
        self.times[candidate], self.scores[candidate] = times, score(times)
        if self.scores[candidate] < self._best and self.may_win(times):
            self._best = self.scores[candidate]

    def _show_progress(self) -> None:
        done, scores = len(self.entries), self.scores
        text = f"config {done + 1} of {max(self.expected, done + 1)}"
        if scores:
            best = min(scores.items(), key=lambda pair: pair[1])
            text += f", best {best[0]} at {gigabytes_per_second(best[1]):.4g} GB/s"
        if measured := done - self._resumed:
            left = (time.monotonic() - self._started) / measured * max(1, self.expected - done)
            text += f", {left:.0f} s left"
        self.log.status(text)
