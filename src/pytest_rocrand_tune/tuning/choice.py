"""The choice, as pure functions over times."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import special

from ..config import Config
from ..results.model import CaseTime, Gain

CONFIDENCE = 0.99
# Two runs on one card can disagree by about this much, which no interval within a run shows.
LEAST_GAIN = 1.003
# How far behind the best a config may be and stay in. A first pass is good to about 0.5%.
CONTENDER_MARGIN = 1.03
SLOWDOWN_WARNING_PERCENT = 2.0


@dataclass(frozen=True)
class Samples:
    """One config's milliseconds from an interleaved measurement."""

    cases: tuple[str, ...]
    ms: NDArray[np.float64]  # by batch, case and round

    def of_case(self, case: str) -> list[float]:
        return [float(ms) for ms in self.ms[:, self.cases.index(case)].ravel()]

    @property
    def medians(self) -> NDArray[np.float64]:
        return np.asarray(np.median(self.ms, axis=(0, 2)))

    @property
    def log_scores(self) -> NDArray[np.float64]:
        """For each batch, up to a constant."""
        return np.asarray(np.log(np.median(self.ms, axis=2)).mean(axis=1))


def time_fault(samples: Sequence[float], size: int, bytes_per_ms: float) -> str | None:
    """Why these cannot be the times of a launch that wrote `size` bytes, if they cannot."""
    if impossible := [ms for ms in samples if not 0 < ms < math.inf]:
        return f"a launch was timed at {impossible[0]:g} ms"
    if (rate := size / float(np.median(samples))) > bytes_per_ms:
        return (
            f"the time implies {rate / 1e6:.0f} GB/s, and this device cannot write more than "
            f"{bytes_per_ms / 1e6:.0f} GB/s"
        )
    return None


def clock_is_stuck(times: Sequence[Mapping[str, CaseTime]]) -> bool:
    """Two single times can agree by chance, since device clocks tick coarsely; more cannot."""
    return (len(times) - 1) * len(times[0] if times else ()) >= 2 and all(
        other == times[0] for other in times
    )


def contenders(scores: Mapping[Config, float], most: int) -> list[Config]:
    ranked = sorted(scores, key=lambda config: (scores[config], config))[:most]
    return [config for config in ranked if scores[config] <= scores[ranked[0]] * CONTENDER_MARGIN]


def gain(baseline: Config, samples: Mapping[Config, Samples], config: Config) -> Gain:
    """From batch-by-batch differences, so that a drift which both configs met cancels."""
    old, new = samples[baseline], samples[config]
    ratio, low, high = speedup(old, new)
    return Gain(
        baseline=baseline.as_dict(),
        ratio=ratio,
        low=low,
        high=high,
        confidence=CONFIDENCE,
        cases=dict(zip(new.cases, (old.medians / new.medians).tolist(), strict=True)),
    )


def speedup(old: Samples, new: Samples) -> tuple[float, float, float]:
    """The old time over the new, and the ends of its confidence interval."""
    differences = old.log_scores - new.log_scores
    batches = len(differences)
    quantile = float(special.stdtrit(batches - 1, (1 + CONFIDENCE) / 2))
    mean, reach = differences.mean(), quantile * differences.std(ddof=1) / math.sqrt(batches)
    return math.exp(mean), math.exp(mean - reach), math.exp(mean + reach)


def worst_slowdown(ratios: Mapping[str, float]) -> tuple[str, float]:
    """The case that loses most, and by what percentage; negative if every case gains."""
    case = min(ratios, key=lambda name: ratios[name])
    return case, 100 * (1 / ratios[case] - 1)


def ranking(samples: Mapping[Config, Samples]) -> list[Config]:
    return sorted(samples, key=lambda config: (samples[config].log_scores.mean(), config))


def decide(
    samples: Mapping[Config, Samples], baseline: Config | None, max_regression: float | None
) -> tuple[Config, str]:
    """The config to use, and why. The baseline stays unless it is beaten beyond noise."""
    ranked = ranking(samples)
    if baseline is None:
        return ranked[0], "It is the fastest finalist; there is no incumbent to compare it with."
    objections = []
    for config in ranked[: ranked.index(baseline)]:
        found = gain(baseline, samples, config)
        case, slowdown = worst_slowdown(found["cases"])
        if found["low"] <= LEAST_GAIN:
            objections.append(f"the gain of {config}, {found['ratio']:.4f}, is within noise")
        elif max_regression is not None and slowdown > max_regression:
            objections.append(f"{config} slows {case} by {slowdown:.1f}% (--tune-max-regression)")
        else:
            return config, f"It beats {baseline} by a factor of {found['ratio']:.3f}."
    return baseline, f"{baseline} stays: {next(iter(objections), 'no finalist is faster')}."
