"""Records the outcome of one generator's search and finals in its result."""

from collections import Counter
from collections.abc import Iterator, Sequence

from ..model.config import Config
from ..model.result import (
    Contender,
    Entry,
    Finalist,
    Gain,
    Result,
    SizeGain,
)
from ..model.score import gigabytes_per_second, is_notable, part_of, score_of, slowdown, worst_case
from ..model.workload import Mix, Workload, size_name
from ..options.settings import Settings
from ..results.times import stored_cases, stored_mix, stored_times
from ..run.outcome import Outcome, first_line
from . import choice
from .finals import Final, Finals
from .first_pass import FirstPass

# A cost must grow by this factor to get a warning: the time of an allocation varies widely.
_CLEARLY_COSTLIER = 1.5


def conclude(result: Result, first_pass: FirstPass, finals: Finals, final: Final | None) -> Outcome:
    """Fills in `result`, which so far holds only the conditions, the costs and the effect."""
    name, entries, mix = result["generator"], first_pass.entries, first_pass.limits.mix
    result["incumbent"] = next((x.as_dict() for x in first_pass.references), None)
    result["validations"] = [verdict.validation for verdict in finals.verdicts.values()]
    result["configs"] = [entries[config] for config in sorted(entries)]
    result["workload"] = stored_mix(mix)
    times = first_pass.times | ({x: final.race[x].times for x in final.race} if final else {})
    result["times"] = [stored_times(config, times[config]) for config in sorted(times)]
    effect = result.get("effect")
    if not final or (effect and effect["verdict"] == "failed"):
        # With no choice in the result, no version of `generate` can put the value in a header.
        result["costs"], result["decision"] = [], _why_nothing(result["configs"])
        if final and effect:
            why = f"is not written, since its patch fails: {effect['reason']}"
            result["decision"] = f"{final.decision.chosen} won, but {why}."
        outcome = Outcome.failed(name, mix.cases, f"{name}: {result['decision']}")
        outcome.summary, outcome.result = first_line(result["decision"]), result
        return outcome

    chosen = final.decision.chosen
    result["finalists"] = []
    for config in choice.ranking(final.race, mix):
        cases = stored_cases(part_of(times[config], mix.largest))
        result["finalists"].append(
            Finalist(config=config.as_dict(), score=score_of(cases), cases=cases)
        )
        entries[config].update({"score": score_of(cases), "cases": cases})  # the better figures
    _enter_choice(result, mix, final, finals.baseline)
    result["decision"] = final.decision.text + _best_passed_over(first_pass, finals, chosen)
    if limit := first_pass.generator_run.generator.broken_limit(chosen):
        result["warnings"].append(f"{name}: {chosen} passed, but breaks a limit: {limit}.")
    if finals.baseline not in (None, chosen):
        result["warnings"] += [
            f"{name}: {x}." for x in _costs(result, mix, chosen, finals.baseline)
        ]
    rate = gigabytes_per_second(entries[chosen]["score"])
    return Outcome(
        name,
        f"{chosen} at {rate:.4g} GB/s. {result['decision']}",
        result,
        known_issues=finals.verdicts[chosen].known_issues,
        samples={x.case.name: final.race[chosen].of(x) for x in mix.largest},
    )


def _enter_choice(result: Result, mix: Mix, final: Final, baseline: Config | None) -> None:
    chosen, race = final.decision.chosen, final.race
    default = next((x for x in race if x.as_dict() == result["default"]), None)

    def gain(other: Config | None, workloads: Sequence[Workload]) -> Gain | None:
        return choice.gain(race, other, chosen, workloads) if other else None

    result["chosen"], result["validated"] = chosen.as_dict(), True
    result["gain"] = gain(baseline, mix.largest)
    result["gain_over_default"] = gain(default, mix.largest)
    result["weighted_gain"] = gain(baseline, mix.scored)
    result["weighted_gain_over_default"] = gain(default, mix.scored)
    gains = {
        size: gain(baseline, mix.at(size)) for size in sorted([*mix.sizes, *mix.regression_sizes])
    }
    result["size_gains"] = [SizeGain(bytes=size, gain=x) for size, x in gains.items() if x]
    if rival := final.decision.unproven:
        unproven = choice.gain(race, chosen, rival, mix.scored)
        result["unproven"] = Contender(config=rival.as_dict(), gain=unproven)


def _best_passed_over(first_pass: FirstPass, finals: Finals, chosen: Config) -> str:
    """A sentence on the best config that would have won but for a limit, if there is one."""
    scores = first_pass.scores
    for config in sorted((x for x in scores if scores[x] < scores[chosen]), key=scores.__getitem__):
        loss = first_pass.loss(first_pass.times[config])
        if cost := finals.passed_over.get(config) or (loss and loss.text):
            return f" {config} scores {scores[chosen] / scores[config] - 1:.1%} better, but {cost}."
    return ""


def _costs(result: Result, mix: Mix, chosen: Config, baseline: Config | None) -> Iterator[str]:
    """What a new choice costs, as far as that is worth a warning."""
    gains = {x["bytes"]: x["gain"] for x in result["size_gains"]}
    weighted = result["weighted_gain"]
    assert weighted
    case, ratio = worst_case(weighted["cases"])
    if 100 * slowdown(ratio) > Settings.max_regression:  # only if the user raised the limit
        size = min(mix.counted_sizes, key=lambda size: gains[size]["cases"][case])
        yield f"{chosen} slows {case} by {slowdown(ratio):.1%} at {size_name(size)}"
    for size, gain in gains.items():
        if is_notable(gain["ratio"]) and gain["high"] < 1:
            yield f"{chosen} slows calls of {size_name(size)} by {slowdown(gain['ratio']):.1%}"
    new, old = result["costs"]
    if new["first_value_ms"] > _CLEARLY_COSTLIER * old["first_value_ms"]:
        times = f"{new['first_value_ms']:.3g} ms, and {baseline} {old['first_value_ms']:.3g} ms"
        yield f"from creation to the first value, {chosen} takes {times}"
    if new["state_bytes"] > _CLEARLY_COSTLIER * old["state_bytes"]:
        sizes_held = f"{new['state_bytes']:,} bytes, and {baseline} {old['state_bytes']:,}"
        yield f"{chosen} keeps a state of {sizes_held}"


def _why_nothing(entries: Sequence[Entry]) -> str:
    counts = Counter(entry["status"] for entry in entries)
    tally = ", ".join(f"{count} {status}" for status, count in counts.most_common())
    examples = {entry["status"]: entry for entry in entries if "reason" in entry}
    lines = [f"{Config.from_dict(entry)}: {entry['reason']}" for entry in examples.values()]
    return "\n".join([f"no valid config among the {len(entries)} tried ({tally})", *lines])
