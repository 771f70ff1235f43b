"""The first pass: each candidate is built, screened and timed once, at Kernel Tuner's request."""

import math
import time
from collections.abc import Sequence
from typing import cast

from ..measure.choice import CONTENDER_MARGIN
from ..measure.journal import Journal
from ..measure.samples import medians
from ..measure.timer import Timer
from ..model.candidate import Candidate, Target
from ..model.config import Config
from ..model.result import Entry, Status
from ..model.score import gigabytes_per_second, score
from ..model.workload import Times, Workload
from ..options.effort import Effort
from ..worker.client import VariantError
from .checker import Checker
from .log import Log
from .record import stored_cases
from .variants import Variants


class FirstPass:
    def __init__(
        self,
        variants: Variants,
        checker: Checker,
        timer: Timer,
        workloads: Sequence[Workload],
        effort: Effort,
        journal: Journal,
        log: Log,
        expected: int,
    ) -> None:
        self._variants, self._checker, self._timer = variants, checker, timer
        self._workloads, self._effort = workloads, effort
        self._journal, self._log, self._expected = journal, log, expected
        self.entries: dict[Candidate, Entry] = {
            variants.candidate(Config.from_dict(entry)): entry for entry in journal.read("entry")
        }
        self._resumed, self._started = len(self.entries), time.monotonic()

    @property
    def scores(self) -> dict[Candidate, float]:
        """Of the candidates that are still in."""
        return {key: x["score"] for key, x in self.entries.items() if x["status"] == "ok"}

    def times(self, candidate: Candidate) -> Times:
        cases = self.entries[candidate]["cases"]
        return {workload: cases[workload.case.name]["ms"] for workload in self._workloads}

    def build(self, config: Config) -> bool:
        try:
            self._variants.target(config)
        except VariantError as error:
            self.reject(self._variants.candidate(config), error.status, str(error))
            return False
        return True

    def measure(self, config: Config) -> float | None:
        candidate = self._variants.candidate(config)
        if candidate not in self.entries:
            self._show_progress()
            try:
                self._record(candidate, self._measure(self._variants.target(config)))
            except VariantError as error:
                self.reject(candidate, error.status, str(error))
        return self.entries[candidate].get("score")

    def reject(self, candidate: Candidate, status: Status, reason: str) -> None:
        cases = self.entries[candidate]["cases"] if candidate in self.entries else {}
        self._record(candidate, {"status": status, "reason": reason, "cases": cases})

    def _measure(self, target: Target) -> dict[str, object]:
        timer, effort = self._timer, self._effort
        self._checker.screen(target)  # which is also the warm-up
        reading = timer.settle()
        with self._log.phase("timing"):
            (rounds,) = timer.time([target], self._workloads, effort.first_rounds)
            best = min(self.scores.values(), default=math.inf)
            if effort.contender_rounds and score(medians(rounds)) <= best * CONTENDER_MARGIN:
                (more,) = timer.time([target], self._workloads, effort.contender_rounds)
                rounds = {workload: ms + more[workload] for workload, ms in rounds.items()}
        times = medians(rounds)
        cases = stored_cases(times)
        return {"status": "ok", "score": score(times), "cases": cases, "sensors": reading}

    def _record(self, candidate: Candidate, findings: dict[str, object]) -> None:
        self.entries[candidate] = cast("Entry", candidate.config.as_dict() | findings)
        self._journal.add("entry", self.entries[candidate])

    def _show_progress(self) -> None:
        done, scores = len(self.entries), self.scores
        text = f"config {done + 1} of {max(self._expected, done + 1)}"
        if scores:
            best = min(scores, key=lambda candidate: scores[candidate])
            text += f", best {best} at {gigabytes_per_second(scores[best]):.4g} GB/s"
        if measured := done - self._resumed:
            left = (time.monotonic() - self._started) / measured * max(1, self._expected - done)
            text += f", {left:.0f} s left"
        self._log.status(text)
