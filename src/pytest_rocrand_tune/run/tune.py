"""--tune for one generator: builds, a search, finals, the proof of the patch, and a result."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import replace

from ..build.builder import Build
from ..build.recipe import Identity
from ..checks.calls import derive_seed
from ..model.config import Config
from ..model.result import Effect
from ..model.score import score
from ..model.workload import Case, Times
from ..search import tuner
from ..search.space import Space
from ..subjects.candidates import Candidate, Pair, Proof
from ..timing.choice import Limits
from ..timing.race import Look, Stage
from ..worker.process import VariantError
from .bench import Bench, JointError
from .finals import Finals
from .journal import Journal
from .outcome import Outcome, first_line
from .record import blank_result, conclude, own_version, record_resources, record_verdict
from .scheduler import Steps, at_once
from .search import FirstPass, SearchBuilds
from .validate import check_shipped

# Options that decide nothing about a time, or only through the builds and the device.
_NOT_CONDITIONS = (
    *("output", "existing", "in_place", "fresh"),
    *("rocrand_src", "kernels", "arch", "device"),
)
_SCOUTING = Stage("scouting", [Look(batches=1, rounds=5)])
_SCOUTED_CASES = (Case("uint32", "uniform"), Case("float", "normal"))  # memory, and arithmetic
_SHORTLIST = 2


def tune(bench: Bench, open_journal: Callable[[object], Journal]) -> Steps[Outcome]:
    plan, generator, settings = bench.plan, bench.generator, bench.plan.settings
    space, references = plan.space(generator), plan.references(generator)
    configs, builds = plan.configs(space, generator), SearchBuilds(bench)
    probe = (references or configs)[-1]
    # With no incumbent to check, the subject is not run as it is shipped.
    shipped = bench.candidates.shipped(probe) if references else []
    whole = shipped[0] if shipped else bench.candidates.fixed(probe)

    # Build. The scouts queue behind other generators' builds, which keep the device busy sooner.
    started, scouts = [bench.build_driver(), *bench.build(whole)], {}
    if _needs_scouting(bench):
        builds.start(references)
        yield started[:1]
        scouts = bench.candidates.tunable(references[:1] + configs, _scouted(bench.cases))
        started[1:] = bench.build(*scouts.values())
    else:
        started += builds.start(references + _foreseen(bench, space, configs))
    of_shipped = [bench.builder.identify(candidate.recipe) for candidate in shipped[1:]]
    yield [*started, *of_shipped]
    bench.build(*shipped)  # the other interfaces are checked last

    journal = open_journal(_conditions(bench, started, of_shipped))
    if finished := journal.read("outcome"):
        bench.say("resumed, with nothing left to measure")
        return Outcome.from_json(finished[-1])
    mix = plan.mix(bench.cases)
    mix = replace(mix, guards=tuple(filter(bench.timer.fits, mix.guards)))
    limits = Limits(mix, settings.max_regression)
    if scouts:
        space = space.only(_shortlist(bench, scouts, references, limits, journal))
        configs = tuner.configs(space)
        yield bench.build(*map(builds.candidate, references + configs), urgent=True)
    elif _needs_fixed_blocks(bench, builds.candidate(probe), whole):
        bench.warn(
            "its source uses the number of blocks at compile time, so every config is built."
        )
        builds = SearchBuilds(bench, are_shared=False)
        yield builds.start(references + _foreseen(bench, space, configs, are_shared=False))

    # Search.
    budget = tuner.budget(len(configs), settings.strategy, settings.max_fevals)
    first_pass = FirstPass(
        bench=bench,
        builds=builds,
        journal=journal,
        limits=limits,
        references=references,
        expected=budget + len(set(references) - set(configs)),
    )
    if done := len(first_pass.entries):
        bench.say(f"resumed after {done} config{'s' if done > 1 else ''}")
    bench.timer.look_for_neighbours()
    for config in references:
        first_pass.measure(config)
    if configs:  # scouting may have found none that can win
        seed = derive_seed(settings.seed, generator.name)
        tuner.search(space, first_pass, settings.strategy, settings.max_fevals, seed)
    bench.timer.look_for_neighbours()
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
        with bench.phase("costs"):
            compared = dict.fromkeys([chosen, builds.candidate(finals.baseline or chosen.config)])
            costs = [bench.timer.cost(bench.runnable(candidate)) for candidate in compared]
        if proof := bench.candidates.patched(chosen):
            effect = yield from prove(bench, proof)

    # Record, with the checks of what users run.
    yield bench.build(*shipped, *map(builds.candidate, first_pass.entries))
    tried = {builds.candidate(x) for x in first_pass.entries}
    is_rejected = probe not in first_pass.scores
    verdicts = check_shipped(bench, [x for x in shipped if x.ordering or not is_rejected])
    result = blank_result(bench) | {"costs": costs}
    if effect:
        result["effect"] = effect
    outcome = conclude(result, first_pass, finals, final)
    outcome.failures |= wrong
    for verdict in verdicts:
        record_verdict(outcome, verdict)
    record_resources(result, bench, tried)
    result["warnings"] += [fault.text for fault in plan.subject.faults(generator)]
    outcome.journal = str(journal.path) if journal.path else None
    journal.add(outcome=outcome.as_json())
    return outcome


def prove(bench: Bench, proof: Proof) -> Steps[Effect]:
    """Runs the subject's own generator from a patched copy, to see a choice take effect."""
    if len(bench.cases) < len(bench.generator.cases):
        reason = "only some cases were selected, so there is no patch"
        return Effect(verdict="not_tried", reason=reason)
    yield bench.build(*(x for pair in proof.pairs for x in (pair.model, pair.patched)), urgent=True)
    with bench.phase("proof"):
        fault = next(filter(None, (_fault_of(bench, proof, x) for x in proof.pairs)), None)
    effect = Effect(verdict="failed", reason=fault) if fault else proof.effect
    return effect | {"reason": effect["reason"] + proof.remark}


def _fault_of(bench: Bench, proof: Proof, pair: Pair) -> str | None:
    where = f"under the {pair.patched.ordering} ordering"
    for case, found in bench.same(pair.model, pair.patched, proof.cases, "one"):
        if isinstance(found, JointError) and found.status == "compile_error":
            tree = "the patched tree" if found.culprit == pair.patched else "the tree as it is"
            return f"{tree} does not build: {first_line(found)}"
        if isinstance(found, JointError):
            return f"{where}, {first_line(found)}"
        if any(bench.same(pair.patched, pair.patched, [case], "one")):
            return (
                f"{where}, {case.name} reports success, but its output is unwritten or differs "
                f"from run to run. {proof.when_unwritten}"
            )
        return f"{where}, {case.name} does not give {pair.wanted}"
    return None


def _foreseen(
    bench: Bench, space: Space, configs: list[Config], *, are_shared: bool = True
) -> list[Config]:
    """The configs to build ahead, in no more builds than the search may measure configs."""
    settings, tunable = bench.plan.settings, bench.candidates.tunable(configs).values()
    variants = len({x.compiled_in for x in tunable}) if are_shared else len(configs)
    if variants <= tuner.budget(len(configs), settings.strategy, settings.max_fevals):
        return configs
    seed = derive_seed(settings.seed, bench.generator.name)
    return tuner.foresee(space, settings.strategy, settings.max_fevals, seed)


def _conditions(
    bench: Bench, builds: Sequence[Future[Build]], unbuilt: Sequence[Future[Identity]]
) -> object:
    """All that a time or a check depends on."""
    plan = bench.plan
    options = {k: x for k, x in plan.settings.as_json().items() if k not in _NOT_CONDITIONS}
    recipes = [str(x.exception() or x.result().identity.hash) for x in builds]
    recipes += (str(x.exception() or x.result().hash) for x in unbuilt)
    references = plan.references(bench.generator)
    return recipes, plan.device, own_version(), options, bench.cases, references


def _needs_scouting(bench: Bench) -> bool:
    """Where every config needs a long build, short builds of two cases find the few worth one.

    Two cases can misjudge a config, so a search that the user shaped measures all in full.
    """
    settings = bench.plan.settings
    names_space = settings.threads or settings.blocks or settings.param or settings.max_fevals
    names_workload = settings.size or settings.weight
    is_preset = not (names_space or names_workload) and settings.strategy == "exhaustive"
    return bench.generator.blocks_at_compile_time and is_preset and settings.effort != "full"


def _scouted(cases: Sequence[Case]) -> tuple[Case, ...]:
    return tuple(sorted(cases, key=lambda case: case not in _SCOUTED_CASES)[:2])


def _shortlist(
    bench: Bench,
    scouts: dict[Config, Candidate],
    references: Sequence[Config],
    limits: Limits,
    journal: Journal,
) -> list[Config]:
    """The best that beat the incumbent. One that cannot be scouted is left to the first pass."""
    if stored := journal.read("shortlist"):
        return [Config.from_dict(values) for values in stored[0]]
    bench.status(f"scouting {len(scouts)} configs")
    limits = replace(limits, mix=replace(limits.mix, cases=_scouted(bench.cases)))
    times, unknown = {}, []
    for config, scout in scouts.items():
        try:
            bench.worker.forget()
            times[config] = at_once(bench.race([scout], limits.mix.scored, _SCOUTING))[0].times
        except VariantError:
            unknown.append(config)
    ranked = sorted(times, key=lambda config: score(times[config]))
    if references and (old := times.get(references[0])):
        faster = ranked[: ranked.index(references[0])]
        ranked = [x for x in faster if not limits.worst_loss(times[x], [old], bench.timer.noise)]
    found = (ranked + unknown)[:_SHORTLIST]
    journal.add(shortlist=[config.as_dict() for config in found])
    return found


def _needs_fixed_blocks(bench: Bench, shared: Candidate, at_hand: Candidate) -> bool:
    """Whether a shared build differs from a fixed one that at least agrees with itself.

    `at_hand` has its blocks fixed too, and usually saves a build.
    """

    def agree(model: Candidate, other: Candidate) -> bool:
        return not any(bench.same(model, other, bench.cases, "one"))

    fixed = bench.candidates.fixed(shared.config)
    if shared == fixed or agree(at_hand, shared):
        return False
    return not agree(fixed, shared) and agree(fixed, fixed)


def _is_clock_stuck(times: Sequence[Times]) -> bool:
    """Two single times can agree by chance, since device clocks tick coarsely; more cannot."""
    is_enough = (len(times) - 1) * len(times[0] if times else ()) >= 2
    return is_enough and all(other == times[0] for other in times)


def _check_incumbent(finals: Finals, first_pass: FirstPass) -> dict[str, str]:
    """The cases in which its output is wrong, which fail the run whatever is chosen."""
    bench, incumbent = first_pass.bench, first_pass.references[0]
    screened = first_pass.entries[incumbent]
    if screened["status"] in ("ok", "invalid_output"):
        finals.validate(incumbent, stop_at_failure=False)
    entry, verdict = first_pass.entries[incumbent], finals.verdicts.get(incumbent)
    failures = verdict.failures if verdict else {}
    # A crash in one case must not hide wrong output in another.
    if "invalid_output" in (screened["status"], *(x.status for x in failures.values())):
        command = bench.plan.repeat_command(bench.generator, bench.cases, incumbent)
        by_screen = dict.fromkeys(bench.cases, f"{entry['reason']}\n  repeat:   {command}")
        reports = {case: failure.report for case, failure in failures.items()} or by_screen
        return {case.name: f"the incumbent gives {report}" for case, report in reports.items()}
    if entry["status"] != "ok":
        instead = f" The comparison is with {finals.baseline}." if finals.baseline else ""
        bench.warn(
            f"the incumbent, {incumbent}, cannot run: {first_line(entry['reason'])}.{instead}"
        )
    return {}
