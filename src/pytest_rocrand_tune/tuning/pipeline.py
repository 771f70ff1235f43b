"""--tune for one generator: builds, a search, finals, the proof of the patch, and a result."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import replace

from ..build.builder import Build
from ..build.recipe import BuildIdentity
from ..checks.calls import derive_seed
from ..model.config import Config
from ..model.result import Effect
from ..model.score import score
from ..model.workload import Case, Times
from ..run.generator_run import CandidateError, GeneratorRun
from ..run.outcome import Outcome, first_line
from ..run.record import blank_result, own_version, record_resources, record_verdict
from ..run.scheduler import Task, run_synchronously
from ..run.search_builds import SearchBuilds
from ..search import tuner
from ..search.space import Space
from ..subjects.candidates import Candidate, Pair, PatchCheck
from ..timing.race import SamplingPass, Stage
from ..validating.validate import check_stock
from ..worker.process import VariantError
from .choice import Limits
from .conclusion import conclude
from .finals import Finals
from .first_pass import FirstPass
from .journal import Journal

# Options that decide nothing about a time, or only through the builds and the device.
_NOT_CONDITIONS = (
    *("output", "existing", "in_place", "fresh"),
    *("rocrand_src", "kernels", "arch", "device"),
)
_SCOUTING = Stage("scouting", [SamplingPass(batches=1, rounds=5)])
_SCOUTED_CASES = (Case("uint32", "uniform"), Case("float", "normal"))  # memory, and arithmetic
_SHORTLIST = 2


def tune(generator_run: GeneratorRun, open_journal: Callable[[object], Journal]) -> Task[Outcome]:
    plan, generator, settings = (
        generator_run.plan,
        generator_run.generator,
        generator_run.plan.settings,
    )
    space, references = plan.space(generator), plan.references(generator)
    configs, builds = plan.configs(space, generator), SearchBuilds(generator_run)
    probe = (references or configs)[-1]
    # With no incumbent to check, the subject is not run as it is shipped.
    stock = generator_run.candidates.stock(probe) if references else []
    whole = stock[0] if stock else generator_run.candidates.fixed(probe)

    # Build. The scouts queue behind other generators' builds, which keep the device busy sooner.
    started, scouts = [generator_run.build_driver(), *generator_run.build(whole)], {}
    if _needs_scouting(generator_run):
        builds.start(references)
        yield started[:1]
        scouts = generator_run.candidates.tunable(
            references[:1] + configs, _scouted(generator_run.cases)
        )
        started[1:] = generator_run.build(*scouts.values())
    else:
        started += builds.start(references + _foreseen(generator_run, space, configs))
    stock_identities = [generator_run.builder.identify(candidate.recipe) for candidate in stock[1:]]
    yield [*started, *stock_identities]
    generator_run.build(*stock)  # the other interfaces are checked last

    journal = open_journal(_conditions(generator_run, started, stock_identities))
    if finished := journal.read("outcome"):
        generator_run.say("resumed, with nothing left to measure")
        return Outcome.from_json(finished[-1])
    mix = plan.mix(generator_run.cases)
    mix = replace(
        mix, regression_sizes=tuple(filter(generator_run.timer.fits, mix.regression_sizes))
    )
    limits = Limits(mix, settings.max_regression)
    if scouts:
        space = space.only(_shortlist(generator_run, scouts, references, limits, journal))
        configs = tuner.configs(space)
        yield generator_run.build(*map(builds.candidate, references + configs), urgent=True)
    elif _needs_fixed_blocks(generator_run, builds.candidate(probe), whole):
        generator_run.warn(
            "its source uses the number of blocks at compile time, so every config is built."
        )
        builds = SearchBuilds(generator_run, are_shared=False)
        yield builds.start(references + _foreseen(generator_run, space, configs, are_shared=False))

    # Search.
    budget = tuner.budget(len(configs), settings.strategy, settings.max_fevals)
    first_pass = FirstPass(
        generator_run=generator_run,
        builds=builds,
        journal=journal,
        limits=limits,
        references=references,
        expected=budget + len(set(references) - set(configs)),
    )
    if done := len(first_pass.entries):
        generator_run.say(f"resumed after {done} config{'s' if done > 1 else ''}")
    generator_run.timer.warn_of_other_processes()
    for config in references:
        first_pass.measure(config)
    if configs:  # scouting may have found none that can win
        seed = derive_seed(settings.seed, generator.name)
        tuner.search(space, first_pass, settings.strategy, settings.max_fevals, seed)
    generator_run.timer.warn_of_other_processes()
    if _is_clock_stuck(list(first_pass.times.values())):
        for config in list(first_pass.scores):
            first_pass.reject(config, "invalid_time", "every config reports one identical time")

    # Decide, and prove the patch.
    finals = Finals(first_pass)
    wrong = _check_incumbent(finals, first_pass) if references else {}
    if len(configs) == 1 and configs[0] in first_pass.scores:
        finals.validate(configs[0])  # even if it loses here, it may be the choice for several cards
    costs, effect = [], None
    if final := (yield from finals.run()):
        chosen = builds.candidate(final.decision.chosen)
        with generator_run.phase("costs"):
            compared = dict.fromkeys([chosen, builds.candidate(finals.baseline or chosen.config)])
            costs = [
                generator_run.timer.cost(generator_run.runnable(candidate))
                for candidate in compared
            ]
        if patch_check := generator_run.candidates.patched(chosen):
            effect = yield from check_patch(generator_run, patch_check)

    # Record, with the checks of what users run.
    yield generator_run.build(*stock, *map(builds.candidate, first_pass.entries))
    tried = {builds.candidate(x) for x in first_pass.entries}
    is_rejected = probe not in first_pass.scores
    verdicts = check_stock(generator_run, [x for x in stock if x.ordering or not is_rejected])
    result = blank_result(generator_run) | {"costs": costs}
    if effect:
        result["effect"] = effect
    outcome = conclude(result, first_pass, finals, final)
    outcome.failures |= wrong
    for verdict in verdicts:
        record_verdict(outcome, verdict)
    record_resources(result, generator_run, tried)
    result["warnings"] += [fault.text for fault in plan.subject.problems(generator)]
    outcome.journal = str(journal.path) if journal.path else None
    journal.add(outcome=outcome.as_json())
    return outcome


def check_patch(generator_run: GeneratorRun, patch_check: PatchCheck) -> Task[Effect]:
    """Runs the subject's own generator from a patched copy, to see a choice take effect."""
    if len(generator_run.cases) < len(generator_run.generator.cases):
        reason = "only some cases were selected, so there is no patch"
        return Effect(verdict="not_tried", reason=reason)
    yield generator_run.build(
        *(x for pair in patch_check.pairs for x in (pair.model, pair.patched)), urgent=True
    )
    with generator_run.phase("proof"):
        fault = next(
            filter(None, (_fault_of(generator_run, patch_check, x) for x in patch_check.pairs)),
            None,
        )
    effect = Effect(verdict="failed", reason=fault) if fault else patch_check.effect
    return effect | {"reason": effect["reason"] + patch_check.remark}


def _fault_of(generator_run: GeneratorRun, patch_check: PatchCheck, pair: Pair) -> str | None:
    where = f"under the {pair.patched.ordering} ordering"
    for case, found in generator_run.same(pair.model, pair.patched, patch_check.cases, "one"):
        if isinstance(found, CandidateError) and found.status == "compile_error":
            tree = "the patched tree" if found.culprit == pair.patched else "the tree as it is"
            return f"{tree} does not build: {first_line(found)}"
        if isinstance(found, CandidateError):
            return f"{where}, {first_line(found)}"
        if any(generator_run.same(pair.patched, pair.patched, [case], "one")):
            return (
                f"{where}, {case.name} reports success, but its output is unwritten or differs "
                f"from run to run. {patch_check.when_unwritten}"
            )
        return f"{where}, {case.name} does not give {pair.wanted}"
    return None


def _foreseen(
    generator_run: GeneratorRun, space: Space, configs: list[Config], *, are_shared: bool = True
) -> list[Config]:
    """The configs to build ahead, in no more builds than the search may measure configs."""
    settings, tunable = (
        generator_run.plan.settings,
        generator_run.candidates.tunable(configs).values(),
    )
    variants = len({x.compiled_in for x in tunable}) if are_shared else len(configs)
    if variants <= tuner.budget(len(configs), settings.strategy, settings.max_fevals):
        return configs
    seed = derive_seed(settings.seed, generator_run.generator.name)
    return tuner.foresee(space, settings.strategy, settings.max_fevals, seed)


def _conditions(
    generator_run: GeneratorRun,
    builds: Sequence[Future[Build]],
    unbuilt: Sequence[Future[BuildIdentity]],
) -> object:
    """All that a time or a check depends on."""
    plan = generator_run.plan
    options = {k: x for k, x in plan.settings.as_json().items() if k not in _NOT_CONDITIONS}
    recipes = [str(x.exception() or x.result().identity.hash) for x in builds]
    recipes += (str(x.exception() or x.result().hash) for x in unbuilt)
    references = plan.references(generator_run.generator)
    return recipes, plan.device, own_version(), options, generator_run.cases, references


def _needs_scouting(generator_run: GeneratorRun) -> bool:
    """Where every config needs a long build, short builds of two cases find the few worth one.

    Two cases can misjudge a config, so a search that the user shaped measures all in full.
    """
    settings = generator_run.plan.settings
    names_space = settings.threads or settings.blocks or settings.param or settings.max_fevals
    names_workload = settings.size or settings.weight
    is_preset = not (names_space or names_workload) and settings.strategy == "exhaustive"
    return (
        generator_run.generator.blocks_at_compile_time and is_preset and settings.effort != "full"
    )


def _scouted(cases: Sequence[Case]) -> tuple[Case, ...]:
    return tuple(sorted(cases, key=lambda case: case not in _SCOUTED_CASES)[:2])


def _shortlist(
    generator_run: GeneratorRun,
    scouts: dict[Config, Candidate],
    references: Sequence[Config],
    limits: Limits,
    journal: Journal,
) -> list[Config]:
    """The best that beat the incumbent. One that cannot be scouted is left to the first pass."""
    if stored := journal.read("shortlist"):
        return [Config.from_dict(values) for values in stored[0]]
    generator_run.status(f"scouting {len(scouts)} configs")
    limits = replace(limits, mix=replace(limits.mix, cases=_scouted(generator_run.cases)))
    times, unknown = {}, []
    for config, scout in scouts.items():
        try:
            generator_run.worker.reset()
            times[config] = run_synchronously(
                generator_run.race([scout], limits.mix.scored, _SCOUTING)
            )[0].times
        except VariantError:
            unknown.append(config)
    ranked = sorted(times, key=lambda config: score(times[config]))
    if references and (old := times.get(references[0])):
        faster = ranked[: ranked.index(references[0])]
        ranked = [
            x for x in faster if not limits.worst_loss(times[x], [old], generator_run.timer.noise)
        ]
    found = (ranked + unknown)[:_SHORTLIST]
    journal.add(shortlist=[config.as_dict() for config in found])
    return found


def _needs_fixed_blocks(generator_run: GeneratorRun, shared: Candidate, at_hand: Candidate) -> bool:
    """Whether a shared build differs from a fixed one that at least agrees with itself.

    `at_hand` has its blocks fixed too, and usually saves a build.
    """

    def agree(model: Candidate, other: Candidate) -> bool:
        return not any(generator_run.same(model, other, generator_run.cases, "one"))

    fixed = generator_run.candidates.fixed(shared.config)
    if shared == fixed or agree(at_hand, shared):
        return False
    return not agree(fixed, shared) and agree(fixed, fixed)


def _is_clock_stuck(times: Sequence[Times]) -> bool:
    """Two single times can agree by chance, since device clocks tick coarsely; more cannot."""
    is_enough = (len(times) - 1) * len(times[0] if times else ()) >= 2
    return is_enough and all(other == times[0] for other in times)


def _check_incumbent(finals: Finals, first_pass: FirstPass) -> dict[str, str]:
    """The cases in which its output is wrong, which fail the run whatever is chosen."""
    generator_run, current_config = first_pass.generator_run, first_pass.references[0]
    smoke_tested = first_pass.entries[current_config]
    if smoke_tested["status"] in ("ok", "invalid_output"):
        finals.validate(current_config, stop_at_failure=False)
    entry, verdict = first_pass.entries[current_config], finals.verdicts.get(current_config)
    failures = verdict.failures if verdict else {}
    # A crash in one case must not hide wrong output in another.
    if "invalid_output" in (smoke_tested["status"], *(x.status for x in failures.values())):
        command = generator_run.plan.repeat_command(
            generator_run.generator, generator_run.cases, current_config
        )
        by_screen = dict.fromkeys(generator_run.cases, f"{entry['reason']}\n  repeat:   {command}")
        reports = {case: failure.report for case, failure in failures.items()} or by_screen
        return {case.name: f"the incumbent gives {report}" for case, report in reports.items()}
    if entry["status"] != "ok":
        instead = f" The comparison is with {finals.baseline}." if finals.baseline else ""
        generator_run.warn(
            f"the incumbent, {current_config}, cannot run: {first_line(entry['reason'])}.{instead}"
        )
    return {}
