"""The field of candidates: each is built, screened and timed once, at Kernel Tuner's request."""

import statistics
import time
from typing import cast

from ..config import Config
from ..results.model import Entry, Status, gigabytes_per_second, score_of
from ..worker.client import VariantError
from .bench import Bench
from .choice import CONTENDER_MARGIN
from .journal import Journal


class Field:
    def __init__(self, bench: Bench, journal: Journal, expected: int) -> None:
        self._bench, self._journal, self._expected = bench, journal, expected
        self.entries: dict[Config, Entry] = {
            Config.from_dict(entry): entry for entry in journal.read("entry")
        }
        self._resumed, self._started = len(self.entries), time.monotonic()

    @property
    def scores(self) -> dict[Config, float]:
        """Of the configs that are still in."""
        return {config: x["score"] for config, x in self.entries.items() if x["status"] == "ok"}

    def build(self, config: Config) -> bool:
        try:
            self._bench.target(config)
        except VariantError as error:
            self.reject(config, error.status, str(error))
            return False
        return True

    def measure(self, config: Config) -> float | None:
        if config not in self.entries:
            self._show_progress()
            try:
                self._record(config, self._measure(config))
            except VariantError as error:
                self.reject(config, error.status, str(error))
        return self.entries[config].get("score")

    def reject(self, config: Config, status: Status, reason: str) -> None:
        cases = self.entries[config]["cases"] if config in self.entries else {}
        self._record(config, {"status": status, "reason": reason, "cases": cases})

    def _measure(self, config: Config) -> dict[str, object]:
        bench, effort = self._bench, self._bench.plan.effort
        target = bench.target(config)
        bench.screen(target)  # which is also the warm-up
        reading = bench.rig.settle()
        with bench.phase("timing"):
            (times,) = bench.time([target], effort.first_rounds)
            cases = bench.case_times(map(statistics.median, times.values()))
            best = min(self.scores.values(), default=float("inf"))
            if effort.contender_rounds and score_of(cases) <= best * CONTENDER_MARGIN:
                (more,) = bench.time([target], effort.contender_rounds)
                cases = bench.case_times(statistics.median(times[x] + more[x]) for x in times)
        return {"status": "ok", "score": score_of(cases), "cases": cases, "sensors": reading}

    def _record(self, config: Config, findings: dict[str, object]) -> None:
        self.entries[config] = cast("Entry", config.as_dict() | findings)
        self._journal.add("entry", self.entries[config])

    def _show_progress(self) -> None:
        done, scores = len(self.entries), self.scores
        text = f"config {done + 1} of {max(self._expected, done + 1)}"
        if scores:
            best = min(scores, key=lambda config: scores[config])
            text += f", best {best} at {gigabytes_per_second(scores[best]):.4g} GB/s"
        if measured := done - self._resumed:
            left = (time.monotonic() - self._started) / measured * max(1, self._expected - done)
            text += f", {left:.0f} s left"
        self._bench.status(text)
