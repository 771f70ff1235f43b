"""A generator's result: the conditions of the run, its checks, its times and its choice."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from datetime import UTC, datetime
from importlib.metadata import version
from typing import cast

from ..model.config import Config
from ..model.result import (
    FORMAT,
    Contender,
    Entry,
    Finalist,
    Gain,
    KernelResources,
    Result,
    SizeGain,
)
from ..model.score import gigabytes_per_second, is_notable, part_of, score_of, slowdown, worst_case
from ..model.workload import Mix, Workload, size_name
from ..options.settings import Settings
from ..platforms.resources import parse_resources, worst_of
from ..results.store import declaration_of
from ..results.times import stored_cases, stored_mix, stored_times
from ..subjects.candidates import Candidate
from ..subjects.freshness import store_identity
from ..timing import choice
from .bench import Bench, Verdict
from .finals import Final, Finals
from .outcome import Outcome, first_line
from .search import FirstPass

# A cost must grow by this factor to get a warning: the time of an allocation varies widely.
_CLEARLY_COSTLIER = 1.5


def own_version() -> str:
    return version("pytest-rocrand-tune")


def blank_result(bench: Bench) -> Result:
    """The conditions of the run, with nothing measured or chosen."""
    plan, generator = bench.plan, bench.generator
    _, device, toolchain = plan.target
    result = Result(
        format=FORMAT,
        generator=generator.name,
        arch=device.arch,
        kernels=plan.subject.name,
        chosen=None,
        validated=False,
        complete=len(bench.cases) == len(generator.cases),
        default=plan.default(generator).as_dict(),
        warnings=list(bench.warnings),
        device={
            "name": device.name,
            "compute_units": device.compute_units,
            "wave_size": device.wave_size,
            "driver": device.driver,
        },
        compiler={
            "path": toolchain.compiler,
            "version": toolchain.version,
            "flags": list(toolchain.flags),
        },
        seed=plan.settings.seed,
        options=plan.settings.as_json() | {"size": max(plan.sizes), "timeout": plan.timeout},
        date=datetime.now(UTC).isoformat(timespec="seconds"),
        seconds={name: round(seconds, 3) for name, seconds in bench.seconds.items()},
        version=own_version(),
        configs=[],
        validations=[],
    )
    store_identity(result, plan.subject, plan.target, bench.files_read())
    if generator.declared_in or generator.quasi:
        result["declaration"] = declaration_of(generator)
    if plan.commit:
        result["commit"] = plan.commit
    return result


def record_verdict(outcome: Outcome, verdict: Verdict) -> None:
    """Adds it to the items and to the result, beside any other checks of the same config."""
    result = outcome.result
    assert result
    for case, failure in verdict.failures.items():
        outcome.fail([case], failure.report)
    outcome.note(verdict.findings)
    if verdict.digests:
        result["digests"] = verdict.digests
    new = verdict.validation
    if verdict.candidate.ordering == "default":
        old = result.setdefault("default_ordering", new)
    else:
        old = next((x for x in result["validations"] if x["config"] == new["config"]), new)
        result["validations"] += [new] if old is new and verdict.checks else []
    for name, checks in new["cases"].items() if old is not new else ():
        old["cases"].setdefault(name, []).extend(checks)


def resources_of(bench: Bench, built: Iterable[Candidate]) -> list[KernelResources]:
    """What the compiler reported for each variant of these candidates. Empty on the CPU."""
    found = []
    for values, candidate in sorted({x.compiled_in: x for x in built}.items()):
        if (build := bench.build(candidate)[0]).exception():
            continue
        kernels = parse_resources(build.result().output.read_text())
        # A library may hold several numbers of threads, and has kernels that only seed.
        own = [x for name, x in kernels.items() if f"Lj{candidate.config.threads}E" in name]
        if worst := worst_of(own or kernels.values()):
            found.append(cast("KernelResources", {"variant": dict(values), **asdict(worst)}))
    return found


def record_resources(result: Result, bench: Bench, tried: Iterable[Candidate]) -> None:
    """Also warns of a choice that spills."""
    if resources := resources_of(bench, tried):
        result["resources"] = resources
    for found in resources:
        chosen = result["chosen"]
        if chosen and found["spilled_bytes"] and found["variant"].items() <= chosen.items():
            result["warnings"].append(
                f"{result['generator']}: at {Config.from_dict(chosen)} a kernel spills "
                f"{found['spilled_bytes']} bytes of registers a thread, so its speed may change "
                "much with the compiler."
            )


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
    if limit := first_pass.bench.generator.broken_limit(chosen):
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
        findings=finals.verdicts[chosen].findings,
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
    gains = {size: gain(baseline, mix.at(size)) for size in sorted([*mix.sizes, *mix.guards])}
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
