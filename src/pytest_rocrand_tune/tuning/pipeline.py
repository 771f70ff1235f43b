"""Tunes one generator for --tune. Start reading at `tune`, which lists the steps."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from ..checks.calls import derive_seed
from ..model.result import Cost, Effect
from ..model.workload import Times
from ..run.generator_run import CheckReport, GeneratorRun
from ..run.outcome import Outcome, first_line
from ..run.preflight import require_support
from ..run.record import blank_result, own_version, record_checks, record_resources
from ..run.scheduler import Task
from ..search import tuner
from .choice import Limits
from .conclusion import conclude
from .finals import Final, Finals
from .first_pass import FirstPass
from .journal import Journal
from .patch_check import check_patch
from .prescreen import shortlist
from .variants import (
    Variants,
    build_variants,
    rebuild_if_sharing_is_unsafe,
)

# These options do not affect a time, or affect it only through the builds and the device, which
# are conditions themselves. An interrupted run can resume with other values for them.
_OPTIONS_IGNORED_ON_RESUME = (
    *("output", "existing", "in_place", "fresh"),
    *("rocrand_src", "kernels", "arch", "device"),
)


def tune(run: GeneratorRun, open_journal: Callable[[object], Journal]) -> Task[Outcome]:
    """Find, validate and record the best launch config of one generator.

    Configs are compared by the weighted geometric mean of their times (`model.score.score`). Each
    `yield from` lets other generators use the device while this one waits for a compiler.

    No header is written here. At session finish, `tuning.choice.decide` is applied to what the
    items reported, and `tuning.publish.publish` writes the headers and the patch from its answer.
    """
    variants = yield from build_variants(run)
    journal = open_journal(_conditions(run, variants))
    if finished := journal.read("outcome"):
        run.say("resumed; the interrupted run had already finished this generator")
        return Outcome.from_json(finished[-1])
    limits = _regression_limits(run)

    if variants.prescreen_candidates:
        yield from _prescreen(run, variants, limits, journal)
    else:
        yield from rebuild_if_sharing_is_unsafe(run, variants)
    yield from require_support(run, run.candidates.patch_adapters())
    first_pass = _search_with_kernel_tuner(run, variants, limits, journal)

    finals = Finals(first_pass)
    failures = _validate_current_config(finals, first_pass)
    _validate_single_config(finals, first_pass, variants)
    final = yield from finals.run()  # chooses by weighted geometric mean, and validates the winner
    costs = _measure_startup_costs(run, variants, finals, final)
    effect = yield from _check_winners_patch(run, variants, final)

    outcome = yield from _record(run, variants, finals, final, costs, effect, failures)
    outcome.journal = str(journal.path) if journal.path else None
    journal.add(outcome=outcome.as_json())
    return outcome


def _conditions(run: GeneratorRun, variants: Variants) -> object:
    """Return everything that a time or a check depends on, to identify the journal."""
    plan = run.plan
    options = {
        name: value
        for name, value in plan.settings.as_json().items()
        if name not in _OPTIONS_IGNORED_ON_RESUME
    }
    return variants.identities, plan.device, own_version(), options, run.cases, variants.references


def _regression_limits(run: GeneratorRun) -> Limits:
    """Return the limits on slowdowns, without sizes that do not fit in the device's memory."""
    mix = run.plan.mix(run.cases)
    fitting_sizes = tuple(filter(run.timer.fits, mix.regression_sizes))
    return Limits(replace(mix, regression_sizes=fitting_sizes), run.plan.settings.max_regression)


def _prescreen(
    run: GeneratorRun, variants: Variants, limits: Limits, journal: Journal
) -> Task[None]:
    """Narrow the search space to the pre-screen's shortlist, and build those configs in full."""
    promising = shortlist(run, variants.prescreen_candidates, variants.references, limits, journal)
    variants.space = variants.space.only(promising)
    variants.configs = tuner.configs(variants.space)
    candidates = map(variants.builds.candidate, variants.references + variants.configs)
    yield run.build(*candidates, urgent=True)


def _search_with_kernel_tuner(
    run: GeneratorRun, variants: Variants, limits: Limits, journal: Journal
) -> FirstPass:
    """Time the reference configs, and then the configs that Kernel Tuner's strategy asks for."""
    settings = run.plan.settings
    budget = tuner.budget(len(variants.configs), settings.strategy, settings.max_fevals)
    outside_space = set(variants.references) - set(variants.configs)
    first_pass = FirstPass(
        run=run,
        builds=variants.builds,
        journal=journal,
        limits=limits,
        references=variants.references,
        expected_count=budget + len(outside_space),
    )
    if resumed := len(first_pass.entries):
        run.say(f"resumed after {resumed} {'config' if resumed == 1 else 'configs'}")

    run.timer.warn_of_other_processes()
    for config in variants.references:
        first_pass.measure(config)
    if variants.configs:  # The pre-screen may have left none.
        seed = derive_seed(settings.seed, run.generator.name)
        tuner.search(variants.space, first_pass, settings.strategy, settings.max_fevals, seed)
    run.timer.warn_of_other_processes()

    if _is_clock_stuck(list(first_pass.times.values())):
        reason = "every config reports one identical time, so the device's timer is not working"
        for config in list(first_pass.scores):
            first_pass.reject(config, "invalid_time", reason)
    return first_pass


def _is_clock_stuck(times_of_configs: Sequence[Times]) -> bool:
    """Return True if all configs have identical times, more often than chance can explain."""
    if not times_of_configs:
        return False
    first, *others = times_of_configs
    # Device clocks tick coarsely, so one pair of equal times can be a coincidence.
    compared_pairs = len(others) * len(first)
    return compared_pairs >= 2 and all(times == first for times in others)


def _validate_current_config(finals: Finals, first_pass: FirstPass) -> dict[str, str]:
    """Validate the config in use today, and return a report for each case with wrong output.

    Wrong output fails the run whichever config is recommended. A current config that merely cannot
    run gets a warning.
    """
    if not first_pass.references:
        return {}
    run, current = first_pass.run, first_pass.references[0]
    smoke_test_status = first_pass.entries[current]["status"]
    if smoke_test_status in ("ok", "invalid_output"):
        finals.validate(current, stop_at_failure=False)
    entry = first_pass.entries[current]
    check_report = finals.check_reports.get(current)
    failures = check_report.failures if check_report else {}

    # Look at every case, so that a crash in one does not hide wrong output in another.
    statuses = {smoke_test_status, *(failure.status for failure in failures.values())}
    if "invalid_output" in statuses:
        reports = {case: failure.report for case, failure in failures.items()}
        if not reports:  # Only the smoke test saw the wrong output.
            command = run.plan.repeat_command(run.generator, run.cases, current)
            reports = dict.fromkeys(run.cases, f"{entry['reason']}\n  repeat:   {command}")
        return {case.name: f"the current config gives {report}" for case, report in reports.items()}
    if entry["status"] != "ok":
        warning = f"the current config, {current}, cannot run: {first_line(entry['reason'])}."
        if finals.baseline:
            warning += f" Gains are measured against {finals.baseline} instead."
        run.warn(warning)
    return {}


def _validate_single_config(finals: Finals, first_pass: FirstPass, variants: Variants) -> None:
    """Validate the config of a search space that has only one, whether or not it wins.

    `generate` may pick such a config for several cards even though it loses on this one.
    """
    if len(variants.configs) == 1 and variants.configs[0] in first_pass.scores:
        finals.validate(variants.configs[0])


def _measure_startup_costs(
    run: GeneratorRun, variants: Variants, finals: Finals, final: Final | None
) -> list[Cost]:
    """Measure the start-up time and state size of the winner and, if it differs, the baseline."""
    if not final:
        return []
    winner = final.decision.chosen
    configs = dict.fromkeys([winner, finals.baseline or winner])
    run.status("measuring start-up time and state size")
    with run.phase("costs"):
        candidates = [variants.builds.candidate(config) for config in configs]
        return [run.timer.cost(run.runnable(candidate)) for candidate in candidates]


def _check_winners_patch(
    run: GeneratorRun, variants: Variants, final: Final | None
) -> Task[Effect | None]:
    """Run the patch check. Return None if there is no winner or the subject reads no header."""
    if not final:
        return None
    patch_check = run.candidates.patched(variants.builds.candidate(final.decision.chosen))
    if not patch_check:
        return None
    return (yield from check_patch(run, patch_check))


def _record(
    run: GeneratorRun,
    variants: Variants,
    finals: Finals,
    final: Final | None,
    costs: list[Cost],
    effect: Effect | None,
    current_config_failures: dict[str, str],
) -> Task[Outcome]:
    """Check the default ordering's output, and put everything into one outcome."""
    first_pass, candidate_for = finals.first_pass, variants.builds.candidate
    yield run.build(*variants.stock, *map(candidate_for, first_pass.entries))
    tried = {candidate_for(config) for config in first_pass.entries}
    stock_reports = _check_stock(run, variants, finals)

    result = blank_result(run)
    result["costs"] = costs
    if effect:
        result["effect"] = effect
    outcome = conclude(result, first_pass, finals, final)
    outcome.failures |= current_config_failures
    for report in stock_reports:
        record_checks(outcome, report)
    record_resources(result, run, tried)
    result["warnings"] += [problem.text for problem in run.plan.subject.problems(run.generator)]
    return outcome


def _check_stock(run: GeneratorRun, variants: Variants, finals: Finals) -> list[CheckReport]:
    """Check the stock generator, without repeating what the checks of the configs have shown."""
    is_trial_valid = variants.trial_config in finals.first_pass.scores
    passed = [report.candidate for report in finals.check_reports.values() if not report.failures]
    reports = []
    for candidate in variants.stock:
        if candidate.ordering and candidate in passed:  # mt19937 has one build for both orderings.
            suites = tuple(suite for suite in candidate.suites if suite != "battery")
            reports.append(run.check(replace(candidate, suites=suites)))
        # A stock candidate without an ordering runs the trial config, and would repeat its failure.
        elif candidate.ordering or is_trial_valid:
            reports.append(run.check(candidate))
    return reports
