"""What the finals found, as a result and as an outcome for the items."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from ..measure import choice
from ..model.candidate import Candidate
from ..model.config import Config
from ..model.result import Entry, Finalist, Gain, Result, SizeGain
from ..model.score import gigabytes_per_second, is_notable, score, score_of, slowdown, worst_case
from ..model.workload import Mix, Workload, size_name
from ..results.times import stored_cases, stored_mix, stored_times
from .finals import Final, Finals
from .first_pass import FirstPass
from .outcome import Outcome, empty_outcome, failed_outcome

# A cost must grow by this factor to get a warning: the time of an allocation varies widely.
_CLEARLY_COSTLIER = 1.5


def conclude(
    result: Result, mix: Mix, first_pass: FirstPass, finals: Finals, final: Final | None
) -> Outcome:
    """Fills in `result`, which so far holds only the conditions, the costs and the effect."""
    name, entries = result["generator"], first_pass.entries
    result["incumbent"] = next((x.config.as_dict() for x in first_pass.references), None)
    result["validations"] = [verdict.validation for verdict in finals.verdicts.values()]
    result["configs"] = [entries[x] for x in sorted(entries, key=lambda x: x.config)]
    result["workload"] = stored_mix(mix)
    times = first_pass.times | ({x: final.race[x].times for x in final.race} if final else {})
    ordered = sorted(times, key=lambda x: x.config)
    result["times"] = [stored_times(x.config, times[x]) for x in ordered]
    effect = result.get("effect")
    if final and effect and effect["verdict"] == "failed":
        # With no choice in the result, no version of `generate` can put the value in a header.
        result["costs"] = []
        result["decision"] = (
            f"{final.chosen} won, but is not written, since its patch fails: {effect['reason']}."
        )
        outcome = _without_choice(result, mix)
    elif final:
        _enter_finalists(result, mix, entries, final.race)
        _enter_choice(result, mix, final, finals.baseline)
        result["decision"] = final.decision + _passed_over(
            finals.passed_over, final.chosen, first_pass.scores
        )
        result["warnings"] += [
            f"{name}: {x}." for x in _warnings(result, mix, final, finals.baseline)
        ]
        samples = final.race[final.chosen].over(mix.largest)
        rate = gigabytes_per_second(score(samples.times))
        outcome = empty_outcome(name, f"{final.chosen} at {rate:.4g} GB/s. {result['decision']}")
        outcome["samples"] = {x.case.name: samples.of(x) for x in mix.largest}
        outcome["findings"] = finals.verdicts[final.chosen].findings
    else:
        result["decision"] = _why_nothing(result["configs"])
        outcome = _without_choice(result, mix)
    outcome["result"] = result
    return outcome


def _without_choice(result: Result, mix: Mix) -> Outcome:
    name, decision = result["generator"], result["decision"]
    outcome = failed_outcome(name, mix.cases, f"{name}: {decision}")
    outcome["summary"] = decision.partition("\n")[0]
    return outcome


def _enter_finalists(
    result: Result, mix: Mix, entries: Mapping[Candidate, Entry], race: choice.Race
) -> None:
    result["finalists"] = []
    for candidate in choice.ranking(race):
        cases, config = stored_cases(race[candidate].over(mix.largest).times), candidate.config
        value = score_of(cases)
        result["finalists"].append(Finalist(config=config.as_dict(), score=value, cases=cases))
        entries[candidate].update({"score": value, "cases": cases})  # the better figures


def _enter_choice(result: Result, mix: Mix, final: Final, baseline: Candidate | None) -> None:
    chosen, race = final.chosen, final.race
    default = next((x for x in race if x.config.as_dict() == result["default"]), None)

    def gain(other: Candidate | None, workloads: Sequence[Workload]) -> Gain | None:
        return choice.gain(race, other, chosen, workloads) if other else None

    result["chosen"], result["validated"] = chosen.config.as_dict(), True
    result["gain"] = gain(baseline, mix.largest)
    result["gain_over_default"] = gain(default, mix.largest)
    result["weighted_gain"] = gain(baseline, mix.scored)
    result["weighted_gain_over_default"] = gain(default, mix.scored)
    gains = {size: gain(baseline, mix.at(size)) for size in sorted([*mix.sizes, *mix.guards])}
    result["size_gains"] = [SizeGain(bytes=size, gain=x) for size, x in gains.items() if x]


def _passed_over(
    objections: Mapping[Candidate, str], chosen: Candidate, scores: Mapping[Candidate, float]
) -> str:
    """The best candidate that would have won but for a rule, if there is one."""
    faster = [x for x in objections if scores.get(x, math.inf) < scores[chosen]]
    if not faster:
        return ""
    best = min(faster, key=lambda candidate: scores[candidate])
    return f" {best} has a better score, but {objections[best]}."


def _warnings(result: Result, mix: Mix, final: Final, baseline: Candidate | None) -> Iterator[str]:
    chosen = final.chosen
    if limit := chosen.generator.broken_limit(chosen.config):
        yield f"{chosen} passed, but breaks a limit: {limit}"
    if not (baseline and baseline != chosen and (gain := result["weighted_gain"])):
        return
    case, ratio = worst_case(gain["cases"])
    if is_notable(ratio):
        gains = {x["bytes"]: x["gain"]["cases"][case] for x in result["size_gains"]}
        size = min(mix.counted_sizes, key=lambda size: gains[size])
        yield f"{chosen} slows {case} by {slowdown(ratio):.1%} at {size_name(size)}"
    sizes = [*mix.sizes, *mix.guards]
    for size, ratio in choice.losses(final.race[baseline], final.race[chosen], mix, sizes).items():
        if is_notable(ratio):
            yield f"{chosen} slows calls of {size_name(size)} by {slowdown(ratio):.1%}"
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
    examples = {entry["status"]: entry for entry in entries}
    lines = [f"{Config.from_dict(entry)}: {entry['reason']}" for entry in examples.values()]
    return "\n".join([f"no valid config among the {len(entries)} tried ({tally})", *lines])
