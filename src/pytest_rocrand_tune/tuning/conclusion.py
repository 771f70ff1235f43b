"""Records the outcome of one generator's search and finals in its result."""

from collections import Counter
from collections.abc import Iterator, Sequence

from ..model.config import Config
from ..model.result import Contender, Entry, Finalist, Gain, Result, SizeGain, WriteSpeed
from ..model.score import (
    gigabytes_per_second,
    is_notable,
    part_of,
    score_of_cases,
    slowdown,
    worst_case,
)
from ..model.workload import Mix, Workload, size_name
from ..options.settings import Settings
from ..results.times import stored_cases, stored_mix, stored_times
from ..run.outcome import Outcome, first_line
from . import intervals
from .finals import Final, Finals
from .first_pass import FirstPass

# A start-up cost must grow by this factor to get a warning, because allocation times vary widely.
_COST_WARNING_FACTOR = 1.5


def conclude(result: Result, first_pass: FirstPass, finals: Finals, final: Final | None) -> Outcome:
    """Fill in `result` from the search and the finals, and return the generator's outcome.

    On entry, `result` holds only the conditions of the run, the start-up costs and the verdict of
    the patch check.
    """
    name, entries, mix = result["generator"], first_pass.entries, first_pass.limits.mix
    result["incumbent"] = first_pass.references[0].as_dict() if first_pass.references else None
    result["validations"] = [report.validation for report in finals.check_reports.values()]
    result["configs"] = [entries[config] for config in sorted(entries)]
    result["workload"] = stored_mix(mix)
    times = dict(first_pass.times)
    if final:
        times |= {config: samples.times for config, samples in final.race.items()}
    result["times"] = [stored_times(config, times[config]) for config in sorted(times)]

    if not final:
        return _failed_outcome(result, mix, _describe_rejections(result["configs"]))
    chosen = final.decision.chosen
    effect = result.get("effect")
    if effect and effect["verdict"] == "failed":
        why = f"the patch check failed: {effect['reason']}"
        return _failed_outcome(result, mix, f"{chosen} won, but is not written, because {why}.")

    result["finalists"] = []
    for config in intervals.ranking(final.race, mix):
        cases = stored_cases(part_of(times[config], mix.largest))
        finalist = Finalist(config=config.as_dict(), score=score_of_cases(cases), cases=cases)
        result["finalists"].append(finalist)
        # The times of the finals are more precise than those of the first pass.
        entries[config].update({"score": finalist["score"], "cases": cases})
    _record_choice(result, mix, final, finals.baseline)
    result["decision"] = final.decision.text + _describe_best_over_limit(first_pass, finals, chosen)
    drawbacks = []
    if limit := first_pass.run.generator.broken_limit(chosen):
        drawbacks.append(f"{chosen} passed every check, but breaks a limit: {limit}")
    if finals.baseline and finals.baseline != chosen:
        drawbacks += _drawbacks(result, mix, chosen, finals.baseline)
    result["choice_warnings"] = [f"{name}: {drawback}." for drawback in drawbacks]
    result["warnings"] += result["choice_warnings"]
    result["write_speeds"] = [
        WriteSpeed(bytes=size, bytes_per_ms=first_pass.run.timer.write_speed(size))
        for size in sorted(mix.sizes)
    ]
    rate = gigabytes_per_second(entries[chosen]["score"])
    return Outcome(
        name,
        f"{chosen} at {rate:.4g} GB/s. {result['decision']}",
        result,
        known_issues=finals.check_reports[chosen].known_issues,
        samples={workload.case.name: final.race[chosen].of(workload) for workload in mix.largest},
    )


def _failed_outcome(result: Result, mix: Mix, reason: str) -> Outcome:
    """Fail every case. `chosen` stays None, so no version of `generate` writes a header value."""
    name = result["generator"]
    result["costs"] = []
    result["decision"] = reason
    outcome = Outcome.failed(name, mix.cases, f"{name}: {reason}")
    outcome.summary = first_line(reason)
    outcome.result = result
    return outcome


def _record_choice(result: Result, mix: Mix, final: Final, baseline: Config | None) -> None:
    """Record the recommended config and its gains over the baseline and the default config."""
    chosen, race = final.decision.chosen, final.race
    default = next((config for config in race if config.as_dict() == result["default"]), None)

    def gain(other: Config | None, workloads: Sequence[Workload]) -> Gain | None:
        return intervals.gain(race, other, chosen, workloads) if other else None

    result["chosen"] = chosen.as_dict()
    result["validated"] = True
    result["gain"] = gain(baseline, mix.largest)
    result["gain_over_default"] = gain(default, mix.largest)
    result["weighted_gain"] = gain(baseline, mix.scored)
    result["weighted_gain_over_default"] = gain(default, mix.scored)
    result["size_gains"] = []
    for size in sorted({*mix.sizes, *mix.regression_sizes}):
        if size_gain := gain(baseline, mix.at(size)):
            result["size_gains"].append(SizeGain(bytes=size, gain=size_gain))
    if rival := final.decision.unproven:
        unproven = intervals.gain(race, chosen, rival, mix.scored)
        result["unproven"] = Contender(config=rival.as_dict(), gain=unproven)


def _describe_best_over_limit(first_pass: FirstPass, finals: Finals, chosen: Config) -> str:
    """Return a sentence about the best config that only a slowdown limit kept from winning."""
    scores = first_pass.scores
    faster = [config for config in scores if scores[config] < scores[chosen]]
    for config in sorted(faster, key=scores.__getitem__):
        first_pass_loss = first_pass.loss(first_pass.times[config])
        if loss := finals.over_limit.get(config) or (first_pass_loss and first_pass_loss.text):
            lead = scores[chosen] / scores[config] - 1
            return f" {config} scores {lead:.1%} better, but {loss}, which is beyond the limit."
    return ""


def _drawbacks(result: Result, mix: Mix, chosen: Config, baseline: Config | None) -> Iterator[str]:
    """Describe each way in which the new config is worse enough to deserve a warning."""
    gains = {size_gain["bytes"]: size_gain["gain"] for size_gain in result["size_gains"]}
    weighted = result["weighted_gain"]
    assert weighted
    case, ratio = worst_case(weighted["cases"])
    # This can only be true if the user raised the limit above its default.
    if 100 * slowdown(ratio) > Settings.max_regression:
        size = min(mix.scored_sizes, key=lambda size: gains[size]["cases"][case])
        yield f"{chosen} slows {case} by {slowdown(ratio):.1%} at {size_name(size)}"
    for size, gain in gains.items():
        if is_notable(gain["ratio"]) and gain["high"] < 1:
            yield f"{chosen} slows calls of {size_name(size)} by {slowdown(gain['ratio']):.1%}"
    new, old = result["costs"]
    if new["first_value_ms"] > _COST_WARNING_FACTOR * old["first_value_ms"]:
        yield (
            f"{chosen} takes {new['first_value_ms']:.3g} ms from creation to the first value, "
            f"compared with {old['first_value_ms']:.3g} ms for {baseline}"
        )
    if new["state_bytes"] > _COST_WARNING_FACTOR * old["state_bytes"]:
        yield (
            f"{chosen} keeps a state of {new['state_bytes']:,} bytes, "
            f"compared with {old['state_bytes']:,} bytes for {baseline}"
        )


def _describe_rejections(entries: Sequence[Entry]) -> str:
    """Count the rejected configs by status, and give one example of each status."""
    counts = Counter(entry["status"] for entry in entries)
    tally = ", ".join(f"{count} {status}" for status, count in counts.most_common())
    examples = {entry["status"]: entry for entry in entries if "reason" in entry}
    lines = [f"{Config.from_dict(entry)}: {entry['reason']}" for entry in examples.values()]
    return "\n".join([f"no valid config among the {len(entries)} tried ({tally})", *lines])
