"""The choice among imported times. The header's value stays unless it is clearly beaten."""

import math
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ..model.config import Config

_CONFIDENCE = 0.99


@dataclass(frozen=True)
class Timing:
    ms: float
    samples: Sequence[float]  # empty unless the cache has at least two


def agrees(config: Mapping[str, int], header: Mapping[str, int]) -> bool:
    """In every value that both have. A header's names are in lower case."""
    return all(header.get(name.lower(), value) == value for name, value in config.items())


def choose(timings: Mapping[Config, Timing], incumbent: Config | None) -> tuple[Config, str]:
    """The config to use, and why."""
    ranked = sorted(timings, key=lambda config: (timings[config].ms, config))
    if incumbent is None or incumbent not in timings:
        return ranked[0], f"The fastest of {len(ranked)} usable configs in the upstream cache."
    faster = [config for config in ranked if timings[config].ms < timings[incumbent].ms]
    for config in faster:
        if not _is_within_noise(timings[incumbent].samples, timings[config].samples):
            ratio = timings[incumbent].ms / timings[config].ms
            return config, f"In the upstream cache it beats {incumbent} by a factor of {ratio:.3f}."
    if faster:
        return incumbent, f"{incumbent} stays: the gain of {faster[0]} is within noise."
    return incumbent, f"{incumbent} stays: no config in the upstream cache is faster."


def _is_within_noise(old: Sequence[float], new: Sequence[float]) -> bool:
    """Whether Welch's interval for the gain reaches zero. The samples were not interleaved."""
    if not (old and new):
        return False
    from scipy import special  # slow to import, and most caches hold one sample a config

    gain = statistics.fmean(old) - statistics.fmean(new)
    shares = [(statistics.variance(x) / len(x), len(x) - 1) for x in (old, new)]
    variance = sum(share for share, _ in shares)
    if variance == 0:
        return gain <= 0
    freedom = 1 / sum((share / variance) ** 2 / degrees for share, degrees in shares)
    return gain <= float(special.stdtrit(freedom, (1 + _CONFIDENCE) / 2)) * math.sqrt(variance)
