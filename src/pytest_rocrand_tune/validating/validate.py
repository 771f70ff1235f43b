"""Runs --validate-only for one generator: checks its output at the named configs and as stock."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from ..model.config import Config
from ..run.generator_run import CheckReport, Failure, GeneratorRun
from ..run.outcome import Outcome
from ..run.preflight import Unsupported, await_builds
from ..run.record import blank_result, record_checks
from ..run.scheduler import Task
from ..subjects.candidates import Candidate
from .conditions import check_under_conditions, suites_of_conditions


def validate(run: GeneratorRun) -> Task[Outcome]:
    """Check one generator through every interface. A check that cannot run fails the items."""
    plan, generator, cases = run.plan, run.generator, run.cases
    configs = plan.named_configs(generator)
    driver = run.build_driver()
    fixed, stock = _candidates(run, configs)
    recipes = [candidate.recipe for candidate in (*stock, *fixed)]
    unsupported = yield from await_builds(run.builder, run.candidates, recipes)
    fixed, stock = _candidates(run, configs)
    yield [driver, *run.build(*stock, *fixed)]

    outcome = Outcome(generator.name)
    if problems := plan.subject.problems(generator):
        outcome.fail(cases, "\n".join(problem.text for problem in problems))
    reports, smoke_test_failures = yield from _check_all(run, fixed, stock)
    for failure in smoke_test_failures:
        outcome.fail(cases, failure.report)

    outcome.result = blank_result(run)
    for report in reports:
        record_checks(outcome, report)
    outcome.summary = _summary(run, outcome, fixed, stock, unsupported)
    for check in unsupported:
        outcome.fail(cases, check.report(plan.subject.release))
    outcome.result["decision"] = outcome.summary
    return outcome


def _check_all(
    run: GeneratorRun, fixed: Sequence[Candidate], stock: Sequence[Candidate]
) -> Task[tuple[list[CheckReport], list[Failure]]]:
    """Return the candidates' reports, and the failures that only the smoke test finds."""
    check = GeneratorRun.check
    first_round = [partial(check, candidate=candidate) for candidate in (*fixed, *stock[:1])]
    reports = yield from run.in_parallel(*first_round)

    # The smoke test alone makes the very calls that tuning times.
    smoke_tests = [
        partial(
            check, candidate=replace(report.candidate, suites=("screen",)), stop_at_failure=True
        )
        for report in reports[: len(fixed)]
        if not report.failures
    ]
    # The other interfaces are built on the first, so they skip the cases that it fails.
    other_interfaces = []
    if stock and (passed := [case for case in run.cases if case not in reports[-1].failures]):
        timed = run.plan.mix(passed).scored
        other_interfaces = [partial(check, candidate=other, timed=timed) for other in stock[1:]]
    # These suites mix the cases, so a bug of one case would make all the others fail too.
    under_conditions = [
        partial(check_under_conditions, candidate=candidate)
        for candidate in dict.fromkeys([*stock, *fixed])
        if suites_of_conditions(candidate) and not any(report.failures for report in reports)
    ]
    second_round = yield from run.in_parallel(*smoke_tests, *under_conditions, *other_interfaces)

    failures = (report.first_failure for report in second_round[: len(smoke_tests)])
    return reports + second_round[len(smoke_tests) :], list(filter(None, failures))


def _candidates(
    run: GeneratorRun, configs: Sequence[Config]
) -> tuple[list[Candidate], list[Candidate]]:
    """Return the candidates at these configs, and the stock ones, as far as they are supported."""
    candidates = run.candidates
    fixed = [candidates.fixed(config) for config in configs] if candidates.takes_configs else []
    return fixed, candidates.stock(configs[0] if configs else run.generator.default)


def _summary(
    run: GeneratorRun,
    outcome: Outcome,
    fixed: Sequence[Candidate],
    stock: Sequence[Candidate],
    unsupported: Sequence[Unsupported],
) -> str:
    """Say how many cases are valid, where they were checked, and which checks could not run."""
    places = []
    if fixed:
        places.append(f"at all {len(fixed)} configs" if len(fixed) > 1 else f"at {fixed[0].config}")
    checked = [one for one in stock if one.suites and (one.ordering or one not in fixed)]
    if interfaces := [one.interface for one in checked if one.interface]:
        *others, last = interfaces
        listed = f"{', '.join(others)} and {last}" if others else last
        places.append(f"under the default ordering, through {listed}")
    else:
        places += (one.where for one in checked)
    total = len(run.cases)
    valid = f"{total - len(outcome.failures)} of {total} cases are valid {' and '.join(places)}"
    if not unsupported:
        return valid
    clauses = [check.headline(run.plan.subject.release) for check in unsupported]
    return "; ".join(["the validation is incomplete", *clauses, *([valid] if places else [])])
