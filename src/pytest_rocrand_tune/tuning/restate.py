"""Restates a stored result for a config other than the one that its run recommended."""

from collections.abc import Sequence

from ..model.config import Config
from ..model.result import Gain, Overruled, Result, SizeGain
from ..model.workload import Workload
from ..results.times import all_times
from .choice import Card, Decision
from .intervals import case_ratios, speed_ratio
from .stored_cards import has_validated


def restated(result: Result, card: Card, decision: Decision, explanation: Sequence[str]) -> Result:
    """Return the result as it reads under `decision`. The argument is not changed."""
    chosen, baseline = decision.chosen, decision.baseline
    if chosen == card.recommended:
        return result
    new = without_recommendation(result, decision.text, explanation)
    new["chosen"] = chosen.as_dict()
    new["validated"] = has_validated(result, chosen)
    if not baseline:
        return new
    new["incumbent"] = baseline.as_dict()
    if not all_times(result):  # An imported result has no cases to give gains for.
        return new

    mix = card.limits.mix
    new["gain"] = _gain(card, baseline, chosen, mix.largest)
    new["weighted_gain"] = _gain(card, baseline, chosen, mix.scored)
    new["gain_over_default"] = _gain(card, card.default, chosen, mix.largest)
    new["weighted_gain_over_default"] = _gain(card, card.default, chosen, mix.scored)
    for size in sorted({*mix.sizes, *mix.regression_sizes}):
        if size_gain := _gain(card, baseline, chosen, mix.at(size)):
            new["size_gains"].append(SizeGain(bytes=size, gain=size_gain))
    return new


def without_recommendation(result: Result, reason: str, explanation: Sequence[str] = ()) -> Result:
    """Return a copy without what holds only for the run's own config, which `overruled` names."""
    assert result["chosen"]
    new = result.copy()
    own_gain = result.get("weighted_gain", result.get("gain"))
    new["overruled"] = Overruled(
        config=result["chosen"], gain=own_gain, explanation=list(explanation)
    )
    new["chosen"] = None
    new["validated"] = False
    new["decision"] = reason
    new["gain"] = new["gain_over_default"] = None
    new["weighted_gain"] = new["weighted_gain_over_default"] = None
    new["size_gains"] = []
    new["warnings"] = _warnings_apart_from_choice(result)
    new.pop("unproven", None)
    # A tree that ignores one tuned value is assumed to ignore another, so that no gain is claimed.
    if "effect" in new and new["effect"]["verdict"] != "cannot":
        del new["effect"]
    return new


def _warnings_apart_from_choice(result: Result) -> list[str]:
    """Return the warnings that hold whichever config is written."""
    warnings = result.get("warnings", [])
    about_choice = result.get("choice_warnings")
    if about_choice is None:  # Older results do not list them, but each one names the config.
        mention = f" {Config.from_dict(result['chosen'] or {})} "
        about_choice = [warning for warning in warnings if mention in warning]
    return [warning for warning in warnings if warning not in about_choice]


def _gain(
    card: Card, baseline: Config | None, config: Config, workloads: Sequence[Workload]
) -> Gain | None:
    """Return a gain from stored times, which give no interval, or None if a time is missing."""
    if baseline is None or not card.times.keys() >= {baseline, config}:
        return None
    old, new = card.times[baseline], card.times[config]
    if not all(workload in old and workload in new for workload in workloads):
        return None
    ratio = speed_ratio(old, new, workloads)
    cases = case_ratios(old, new, workloads)
    return Gain(
        baseline=baseline.as_dict(), ratio=ratio, low=ratio, high=ratio, confidence=0, cases=cases
    )
