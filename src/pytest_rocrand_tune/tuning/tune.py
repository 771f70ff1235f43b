"""--tune for one generator: builds, a search, finals, and a result."""

from collections import Counter
from typing import cast

from ..config import Config
from ..errors import TuneError
from ..results.model import Finalist, Result, gigabytes_per_second, score_of
from ..space import Space
from ..validation.requests import derive_seed
from ..worker.client import VariantError
from . import choice, tuner, verdicts
from .bench import Bench, own_version
from .field import Field
from .finals import Final, Finals
from .journal import Journal
from .outcome import Outcome, Steps, empty_outcome

# Options that decide nothing about a time.
_HARMLESS = ("output", "existing", "in_place", "fresh", "rocrand_src", "kernels", "arch", "device")


def candidates(bench: Bench, space: Space) -> list[Config]:
    if configs := tuner.configs(space):
        return configs
    raise TuneError(
        f"the search space of {bench.generator.name} is empty: {space.why_empty()}. Change "
        "--tune-threads or --tune-blocks, or let validation judge with --tune-ignore-limits."
    )


def references(bench: Bench) -> list[Config]:
    """The incumbent, then the default."""
    plan, generator = bench.plan, bench.generator
    if plan.settings.exclude_default_config:
        return []
    return list(dict.fromkeys([plan.incumbent(generator), plan.default(generator)]))


def conditions(bench: Bench) -> object:
    """All that a time depends on."""
    plan = bench.plan
    options = {k: x for k, x in plan.settings.as_json().items() if k not in _HARMLESS}
    machine = (plan.sources.digest, plan.toolchain, plan.device, own_version())
    return machine, options, bench.cases, references(bench)


def tune(bench: Bench, journal: Journal) -> Steps[Outcome]:
    if finished := journal.read("outcome"):
        outcome = cast("Outcome", finished[-1])
        bench.rig.progress.line(f"{bench.generator.name}: resumed, with nothing left to measure")
    else:
        outcome = yield from _tune(bench, journal)
        journal.add("outcome", outcome)
    outcome["journal"] = str(journal.path) if journal.path else None
    return outcome


def _tune(bench: Bench, journal: Journal) -> Steps[Outcome]:
    plan, settings, generator = bench.plan, bench.plan.settings, bench.generator
    space = plan.space(generator)
    configs, fixed_points = candidates(bench, space), references(bench)
    budget = tuner.budget(len(configs), settings.strategy, settings.max_fevals)

    def builds_ahead() -> list[Config]:
        """A build for each config is wasted on a search that will visit only a few."""
        return fixed_points + (configs if bench.shares_builds or 2 * budget > len(configs) else [])

    probe = (fixed_points or configs)[-1]
    yield [
        bench.rig.builder.driver(),
        bench.build(probe, fixed=True),
        *bench.builds(builds_ahead()),
    ]
    if bench.shares_builds and _needs_blocks_at_compile_time(bench, probe):
        bench.shares_builds = False
        text = "its source uses the number of blocks at compile time, so every config is built."
        bench.warnings.append(f"{generator.name}: {text}")
        yield bench.builds(builds_ahead())

    field = Field(bench, journal, budget + len(set(fixed_points) - set(configs)))
    if field.entries:
        bench.rig.progress.line(f"{generator.name}: resumed after {len(field.entries)} configs")
    bench.rig.look_for_neighbours()
    seed = derive_seed(settings.seed, generator.name)
    tuner.search(space, field, settings.strategy, settings.max_fevals, seed)
    for config in fixed_points:
        field.measure(config)
    bench.rig.look_for_neighbours()
    if choice.clock_is_stuck([field.entries[config]["cases"] for config in field.scores]):
        for config in field.scores:
            field.reject(config, "invalid_time", "every config reports one identical time")

    finals = Finals(bench, field, fixed_points)
    failures = _check_incumbent(bench, field, finals, fixed_points[0]) if fixed_points else {}
    final = yield from finals.run()
    return _conclude(bench, field, finals, final, failures)


def _needs_blocks_at_compile_time(bench: Bench, config: Config) -> bool:
    """Whether a shared build differs from a fixed one that at least agrees with itself."""

    def agrees_with_fixed(*, fixed: bool) -> bool:
        try:
            pair = bench.target(config, fixed=True), bench.target(config, fixed=fixed)
            return bench.rig.worker.first_difference(*pair, bench.cases) is None
        except VariantError:
            return False

    return not agrees_with_fixed(fixed=False) and agrees_with_fixed(fixed=True)


def _check_incumbent(bench: Bench, field: Field, finals: Finals, config: Config) -> dict[str, str]:
    """The cases in which its output is wrong, which fail the run whatever is chosen."""
    name, screened = bench.generator.name, field.entries[config]
    if screened["status"] in ("ok", "invalid_output"):
        finals.validate(config, stop_at_failure=False)
    entry = field.entries[config]
    battery = finals.verdicts[config].validation["cases"] if config in finals.verdicts else {}
    # A crash in one case must not hide wrong output in another.
    if screened["status"] == "invalid_output" or any(map(verdicts.failed, battery.values())):
        repeat = verdicts.repeat_command(bench.plan, bench.generator, bench.cases, config)
        by_screen = {x.name: f"{entry['reason']}\n  repeat:   {repeat}" for x in bench.cases}
        failures = finals.verdicts[config].failures or by_screen
        return {case: f"the incumbent gives {report}" for case, report in failures.items()}
    if entry["status"] != "ok":
        reason = entry["reason"].partition("\n")[0]
        instead = f" The comparison is with {finals.baseline}." if finals.baseline else ""
        bench.warnings.append(f"{name}: the incumbent, {config}, cannot run: {reason}.{instead}")
    return {}


def _conclude(
    bench: Bench, field: Field, finals: Finals, final: Final | None, failures: dict[str, str]
) -> Outcome:
    name = bench.generator.name
    result = bench.blank_result()
    result["incumbent"] = next((config.as_dict() for config in references(bench)), None)
    result["validations"] = [verdict.validation for verdict in finals.verdicts.values()]
    if final:
        _enter_choice(bench, result, field, finals, final)
        rate = gigabytes_per_second(field.scores[final.chosen])
        outcome = empty_outcome(name, f"{final.chosen} at {rate:.4g} GB/s. {final.decision}")
        samples = final.samples[final.chosen]
        outcome["samples"] = {case: samples.of_case(case) for case in samples.cases}
        outcome["findings"] = finals.verdicts[final.chosen].findings
    else:
        result["decision"] = _why_nothing(field)
        outcome = empty_outcome(name, result["decision"].partition("\n")[0])
        outcome["failures"] = {case.name: f"{name}: {result['decision']}" for case in bench.cases}
    result["configs"] = [field.entries[config] for config in sorted(field.entries)]
    outcome["result"] = result
    outcome["failures"] |= failures
    return outcome


def _enter_choice(bench: Bench, result: Result, field: Field, finals: Finals, final: Final) -> None:
    generator, chosen, samples = bench.generator, final.chosen, final.samples
    result |= {"chosen": chosen.as_dict(), "validated": True, "decision": final.decision}
    result["finalists"] = []
    for config in choice.ranking(samples):
        cases = bench.case_times(samples[config].medians)
        score = score_of(cases)
        result["finalists"].append(Finalist(config=config.as_dict(), score=score, cases=cases))
        field.entries[config].update({"score": score, "cases": cases})  # the better figures

    default = bench.plan.default(generator)
    result["gain"] = choice.gain(finals.baseline, samples, chosen) if finals.baseline else None
    result["gain_over_default"] = (
        choice.gain(default, samples, chosen) if default in samples else None
    )
    if result["gain"]:
        case, slowdown = choice.worst_slowdown(result["gain"]["cases"])
        if slowdown > choice.SLOWDOWN_WARNING_PERCENT:
            result["warnings"].append(
                f"{generator.name}: {chosen} slows {case} by {slowdown:.1f}%."
            )
    if limit := generator.broken_limit(chosen):
        result["warnings"].append(
            f"{generator.name}: {chosen} passed, but breaks a limit: {limit}."
        )


def _why_nothing(field: Field) -> str:
    rejected = {config: x for config, x in field.entries.items() if x["status"] != "ok"}
    counts = Counter(entry["status"] for entry in rejected.values())
    tally = ", ".join(f"{count} {status}" for status, count in counts.most_common())
    lines = [f"no valid config among the {len(field.entries)} tried ({tally})"]
    examples = {entry["status"]: (config, entry) for config, entry in sorted(rejected.items())}
    return "\n".join(
        lines + [f"{config}: {entry['reason']}" for config, entry in examples.values()]
    )
