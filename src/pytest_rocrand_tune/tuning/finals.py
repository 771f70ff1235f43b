"""From a field of scores to one validated choice."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..config import Config
from ..errors import TuneError
from ..validation.requests import Target
from ..worker.client import VariantError
from . import choice
from .bench import Bench, Verdict
from .choice import Samples
from .field import Field
from .outcome import Steps

# Faults that no config shows when it is timed alone; more of them point to the device.
_MAX_PASSING_FAULTS = 3


@dataclass(frozen=True)
class Final:
    chosen: Config
    decision: str
    samples: dict[Config, Samples]


class Finals:
    def __init__(self, bench: Bench, field: Field, references: Sequence[Config]) -> None:
        """`references` are the incumbent and the default: the first that works is the baseline."""
        self._bench, self._field, self._references = bench, field, references
        self.verdicts: dict[Config, Verdict] = {}
        self._passing_faults = 0

    @property
    def baseline(self) -> Config | None:
        return next((x for x in self._references if x in self._field.scores), None)

    def validate(self, config: Config, *, stop_at_failure: bool = True) -> bool:
        """Run the full battery once, and reject a config that fails it."""
        if config not in self.verdicts:
            target = self._bench.target(config)
            self.verdicts[config] = self._bench.validate(target, stop_at_failure=stop_at_failure)
        if rejection := self.verdicts[config].rejection:
            self._field.reject(config, *rejection)
        return rejection is None

    def run(self) -> Steps[Final | None]:
        """None if no config is left."""
        while self._field.scores:
            if self.baseline and not self.validate(self.baseline):
                continue
            # The battery costs less than a contest, so try the favourite first.
            if not self.validate(choice.contenders(self._eligible_scores(), 1)[0]):
                continue
            final = self._contest()
            if final and self.validate(final.chosen) and (yield from self._confirm(final)):
                return final
        return None

    def _contest(self) -> Final | None:
        """None if a config was rejected on the way."""
        bench, effort = self._bench, self._bench.plan.effort
        finalists = choice.contenders(self._eligible_scores(), effort.semifinalists)
        if len(finalists) > effort.finalists:
            if not (semifinal := self._race(finalists, effort.semifinal_batches)):
                return None
            finalists = choice.ranking(semifinal)[: effort.finalists]
        finalists += [x for x in self._references if x in self._field.scores]
        if not (samples := self._race(list(dict.fromkeys(finalists)), effort.final_batches)):
            return None
        limit = bench.plan.settings.max_regression
        return Final(*choice.decide(samples, self.baseline, limit), samples)

    def _eligible_scores(self) -> dict[Config, float]:
        entries, baseline = self._field.entries, self.baseline
        limit = self._bench.plan.settings.max_regression
        if limit is None or baseline is None:
            return self._field.scores

        def slowdown(config: Config) -> float:
            old, new = entries[baseline]["cases"], entries[config]["cases"]
            return choice.worst_slowdown({x: old[x]["ms"] / new[x]["ms"] for x in old})[1]

        scores = self._field.scores
        return {config: x for config, x in scores.items() if slowdown(config) <= limit}

    def _race(self, configs: list[Config], batches: int) -> dict[Config, Samples] | None:
        targets = [self._bench.target(config) for config in configs]
        samples = self._interleave(targets, batches)
        return dict(zip(configs, samples, strict=True)) if samples else None

    def _interleave(self, targets: list[Target], batches: int) -> list[Samples] | None:
        """Time the targets in turn. If that fails, reject the one that also fails alone."""
        bench = self._bench
        try:
            with bench.phase("finals"):
                return measure(bench, targets, batches)
        except VariantError as together:
            for target in targets:
                try:
                    measure(bench, [target], batches)
                except VariantError as error:
                    self._field.reject(target.config, error.status, str(error))
                    return None
            self._passing_faults += 1
            if self._passing_faults > _MAX_PASSING_FAULTS:
                raise TuneError(f"timing the finalists fails again and again: {together}") from None
            bench.warnings.append(f"The finals were repeated after a passing fault: {together}")
            return None

    def _confirm(self, final: Final) -> Steps[bool]:
        """Hold a new winner against the build that rocRAND will make of it."""
        bench, config, baseline = self._bench, final.chosen, self.baseline
        if not bench.shares_builds or config == baseline:
            return True
        yield [bench.build(config, fixed=True, urgent=True)]
        bench.status(f"confirming {config} in a build of its own")
        try:
            shared, fixed = bench.target(config), bench.target(config, fixed=True)
            if case := bench.rig.worker.first_difference(shared, fixed, bench.cases):
                raise VariantError("invalid_output", f"{case.name} gives other output")
        except VariantError as error:
            self._field.reject(
                config, error.status, f"with its blocks fixed at compile time, {error}"
            )
            return False
        targets = [shared, fixed, *([bench.target(baseline)] if baseline else [])]
        if not (samples := self._interleave(targets, bench.plan.effort.final_batches // 2)):
            return False
        ratio, _, at_best = choice.speedup(samples[0], samples[1])
        if at_best * (1 + choice.SLOWDOWN_WARNING_PERCENT / 100) >= 1:
            return True
        text = f"with its blocks fixed at compile time, {config} is {1 / ratio - 1:.1%} slower"
        if baseline and choice.speedup(samples[2], samples[1])[0] <= choice.LEAST_GAIN:
            self._field.reject(config, "invalid_time", f"{text}, and no longer beats {baseline}")
            return False
        bench.warnings.append(f"{bench.generator.name}: {text}.")
        return True


def measure(bench: Bench, targets: Sequence[Target], batches: int) -> list[Samples]:
    """Interleaved times. On a GPU each batch has generators of its own, in other memory."""
    worker, on_cpu = bench.rig.worker, bench.plan.on_cpu
    bench.rig.wake()
    ms = []
    for batch in range(batches):
        bench.status(f"timing {len(targets)} finalists, batch {batch + 1} of {batches}")
        if not on_cpu:
            worker.forget()
        bench.rig.settle()
        ms.append([list(x.values()) for x in bench.time(targets, rounds=1 if on_cpu else 3)])
    names = tuple(case.name for case in bench.cases)
    return [Samples(names, of_target) for of_target in np.array(ms).swapaxes(0, 1)]
