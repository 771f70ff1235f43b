"""What the finals found, as a result and as an outcome for the items."""

from collections import Counter
from collections.abc import Mapping, Sequence

from ..measure import choice
from ..model.candidate import Candidate
from ..model.case import Case
from ..model.config import Config
from ..model.result import Entry, Finalist, Result
from ..model.score import gigabytes_per_second, is_notable, score, slowdown, worst_case
from .finals import Final, Finals
from .outcome import Outcome, empty_outcome, failed_outcome
from .record import stored_cases


def conclude(
    result: Result,
    cases: Sequence[Case],
    entries: Mapping[Candidate, Entry],
    finals: Finals,
    final: Final | None,
) -> Outcome:
    """Fills in `result`, which so far holds only the conditions."""
    name = result["generator"]
    result["incumbent"] = next((x.config.as_dict() for x in finals.references), None)
    result["validations"] = [verdict.validation for verdict in finals.verdicts.values()]
    result["configs"] = [entries[x] for x in sorted(entries, key=lambda x: x.config)]
    if final:
        _enter_finalists(result, entries, final.race)
        _enter_choice(result, final, finals.baseline)
        samples = final.race[final.chosen]
        rate = gigabytes_per_second(score(samples.times))
        outcome = empty_outcome(name, f"{final.chosen} at {rate:.4g} GB/s. {final.decision}")
        outcome["samples"] = {x.case.name: samples.of(x) for x in samples.times}
        outcome["findings"] = finals.verdicts[final.chosen].findings
    else:
        result["decision"] = _why_nothing(result["configs"])
        outcome = failed_outcome(name, cases, f"{name}: {result['decision']}")
        outcome["summary"] = result["decision"].partition("\n")[0]
    outcome["result"] = result
    return outcome


def _enter_finalists(result: Result, entries: Mapping[Candidate, Entry], race: choice.Race) -> None:
    result["finalists"] = []
    for candidate in choice.ranking(race):
        times, config = race[candidate].times, candidate.config.as_dict()
        cases = stored_cases(times)
        result["finalists"].append(Finalist(config=config, score=score(times), cases=cases))
        entries[candidate].update({"score": score(times), "cases": cases})  # the better figures


def _enter_choice(result: Result, final: Final, baseline: Candidate | None) -> None:
    chosen, race, name = final.chosen, final.race, result["generator"]
    result |= {"chosen": chosen.config.as_dict(), "validated": True, "decision": final.decision}
    default = next((x for x in race if x.config.as_dict() == result["default"]), None)
    result["gain"] = choice.gain(race, baseline, chosen) if baseline else None
    result["gain_over_default"] = choice.gain(race, default, chosen) if default else None
    if result["gain"]:
        case, ratio = worst_case(result["gain"]["cases"])
        if is_notable(ratio):
            result["warnings"].append(f"{name}: {chosen} slows {case} by {slowdown(ratio):.1%}.")
    if limit := chosen.generator.broken_limit(chosen.config):
        result["warnings"].append(f"{name}: {chosen} passed, but breaks a limit: {limit}.")


def _why_nothing(entries: Sequence[Entry]) -> str:
    counts = Counter(entry["status"] for entry in entries)
    tally = ", ".join(f"{count} {status}" for status, count in counts.most_common())
    examples = {entry["status"]: entry for entry in entries}
    lines = [f"{Config.from_dict(entry)}: {entry['reason']}" for entry in examples.values()]
    return "\n".join([f"no valid config among the {len(entries)} tried ({tally})", *lines])
