"""--tune for one generator: builds, a search, finals, and a result."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import replace
from functools import partial
from typing import cast

from ..build.builder import Build
from ..checks.calls import derive_seed
from ..measure.journal import Journal
from ..measure.plausibility import clock_is_stuck
from ..measure.timer import Timer
from ..model.candidate import Target
from ..model.config import Config
from ..model.generator import Generator
from ..model.workload import Case, Mix
from ..search import tuner
from ..worker.client import VariantError
from . import verdicts
from .as_users_run_it import check_as_users_run_it, faults_in_source
from .builds_ahead import build_ahead
from .checker import Checker
from .conclusion import conclude
from .finals import Finals
from .first_pass import FirstPass
from .log import Log
from .outcome import Outcome
from .plan import Plan, configs_of
from .proof import Proof
from .record import blank_result, own_version
from .scheduler import Steps
from .scouting import needs_scouting, scouted_mix, shortlist
from .variants import Variants

# Options that decide nothing about a time.
_HARMLESS = ("output", "existing", "in_place", "fresh", "rocrand_src", "kernels", "arch", "device")


def tune(
    plan: Plan,
    variants: Variants,
    checker: Checker,
    timer: Timer,
    log: Log,
    open_journal: Callable[[object], Journal],
) -> Steps[Outcome]:
    settings, generator = plan.settings, variants.generator
    space, references = plan.space(generator), plan.references(generator)
    mix, configs = plan.mix(checker.cases), configs_of(space, generator)
    probe = (references or configs)[-1]
    is_scouted = needs_scouting(plan, generator)
    # With no incumbent to check, the subject is not run as it is.
    build_probe = variants.build_reference if references else partial(variants.build, fixed=True)
    builds = [variants.driver(), build_probe(probe)]
    if is_scouted:
        for config in references:
            variants.build(config)  # these long builds go on meanwhile, like that of the probe
        # The scouts queue behind the other generators' builds, which keep the device busy sooner.
        yield builds[:1]
        builds[1:] = variants.build_together(references[:1] + configs, scouted_mix(mix).cases)
    else:
        builds += build_ahead(plan, variants, space)
    yield builds

    journal = open_journal(_conditions(plan, generator, checker.cases, builds))
    if finished := journal.read("outcome"):
        log.line("resumed, with nothing left to measure")
        return cast("Outcome", finished[-1])
    if is_scouted:
        space = space.only(_scout(configs, references, variants, timer, mix, journal, log))
        configs = tuner.configs(space)
        yield [variants.build(config, urgent=True) for config in references + configs]
    elif variants.shares_builds and _needs_blocks_at_compile_time(
        variants, checker, probe, has_reference=bool(references)
    ):
        variants.shares_builds = False
        log.warn("its source uses the number of blocks at compile time, so every config is built.")
        yield build_ahead(plan, variants, space)

    mix = replace(mix, guards=tuple(filter(timer.fits, mix.guards)))
    budget = tuner.budget(len(configs), settings.strategy, settings.max_fevals)
    first_pass = FirstPass(
        variants=variants,
        checker=checker,
        timer=timer,
        journal=journal,
        log=log,
        mix=mix,
        effort=plan.effort,
        references=[variants.candidate(config) for config in references],
        max_regression=settings.max_regression,
        expected=budget + len(set(references) - set(configs)),
    )
    if done := len(first_pass.entries):
        log.line(f"resumed after {done} config{'s' if done > 1 else ''}")
    timer.look_for_neighbours()
    for config in references:
        first_pass.measure(config)
    seed = derive_seed(settings.seed, generator.name)
    if configs:  # scouting may have found none that can win
        tuner.search(space, first_pass, settings.strategy, settings.max_fevals, seed)
    timer.look_for_neighbours()
    if clock_is_stuck(list(first_pass.times.values())):
        for candidate in list(first_pass.scores):
            first_pass.reject(candidate, "invalid_time", "every config reports one identical time")

    proof = Proof(plan, variants, checker, log)
    finals = Finals(
        variants=variants,
        checker=checker,
        timer=timer,
        first_pass=first_pass,
        log=log,
        mix=mix,
        effort=plan.effort,
        max_regression=settings.max_regression,
        build_for_winner=proof.start,
    )
    failures = _check_incumbent(finals, first_pass, checker, log) if references else {}
    final = yield from finals.run()
    costs, effect = [], None
    if final:
        with log.phase("costs"):
            compared = dict.fromkeys([final.chosen, finals.baseline or final.chosen])
            costs = [timer.cost(variants.target(candidate.config)) for candidate in compared]
        effect = yield from proof.run(final.chosen.config)
    result = blank_result(plan, variants, checker.cases, log) | {"costs": costs}
    if effect:
        result["effect"] = effect
    outcome = conclude(result, mix, first_pass, finals, final)
    outcome["failures"] |= failures
    result["warnings"] += faults_in_source(plan, generator)
    if references:
        yield [variants.build_reference(probe)]
        if plan.subject.has_default_ordering or variants.candidate(probe) in first_pass.scores:
            check_as_users_run_it(plan, variants, checker, probe, outcome)
    outcome["journal"] = str(journal.path) if journal.path else None
    journal.add(outcome=outcome)
    return outcome


def _scout(
    configs: Sequence[Config],
    references: Sequence[Config],
    variants: Variants,
    timer: Timer,
    mix: Mix,
    journal: Journal,
    log: Log,
) -> list[Config]:
    if not (stored := journal.read("shortlist")):
        log.status(f"scouting {len(configs)} configs")
        baseline, everyone = (
            next(iter(references), None),
            dict.fromkeys([*references[:1], *configs]),
        )
        with log.phase("scouting"):
            found = shortlist(list(everyone), baseline, variants, timer, scouted_mix(mix))
        stored = [[config.as_dict() for config in found]]
        journal.add(shortlist=stored[0])
    return [Config.from_dict(values) for values in stored[0]]


def _conditions(
    plan: Plan, generator: Generator, cases: Sequence[Case], builds: Sequence[Future[Build]]
) -> object:
    """All that a time depends on. A library's name is a hash of all that went into it."""
    options = {k: x for k, x in plan.settings.as_json().items() if k not in _HARMLESS}
    libraries = [None if x.exception() else x.result().library.name for x in builds]
    return libraries, plan.device, own_version(), options, cases, plan.references(generator)


def _needs_blocks_at_compile_time(
    variants: Variants, checker: Checker, config: Config, *, has_reference: bool
) -> bool:
    """Whether a shared build differs from a fixed one that at least agrees with itself."""
    shared, fixed = (partial(variants.target, config, fixed=x) for x in (False, True))

    def agree(one: Callable[[], Target], other: Callable[[], Target]) -> bool:
        try:
            return checker.first_difference(one(), other()) is None
        except VariantError:
            return False

    # The reference has its blocks fixed too, and usually saves a build.
    if has_reference and agree(partial(variants.reference, config), shared):
        return False
    return not agree(fixed, shared) and agree(fixed, fixed)


def _check_incumbent(
    finals: Finals, first_pass: FirstPass, checker: Checker, log: Log
) -> dict[str, str]:
    """The cases in which its output is wrong, which fail the run whatever is chosen."""
    incumbent, entries = first_pass.references[0], first_pass.entries
    screened = entries[incumbent]
    if screened["status"] in ("ok", "invalid_output"):
        finals.validate(incumbent, stop_at_failure=False)
    entry, verdict = entries[incumbent], finals.verdicts.get(incumbent)
    battery = verdict.validation["cases"].values() if verdict else ()
    # A crash in one case must not hide wrong output in another.
    if verdict and (screened["status"] == "invalid_output" or any(map(verdicts.failed, battery))):
        by_screen = checker.with_command(entry["reason"], incumbent.config)
        failures = verdict.failures or {case.name: by_screen for case in checker.cases}
        return {case: f"the incumbent gives {report}" for case, report in failures.items()}
    if entry["status"] != "ok":
        reason = entry["reason"].partition("\n")[0]
        instead = f" The comparison is with {finals.baseline}." if finals.baseline else ""
        log.warn(f"the incumbent, {incumbent}, cannot run: {reason}.{instead}")
    return {}
