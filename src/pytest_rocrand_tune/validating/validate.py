"""Runs --validate-only for one generator: checks its output at the named configs and as stock."""

from collections.abc import Sequence
from dataclasses import replace

from ..model.config import Config
from ..run.generator_run import CheckReport, GeneratorRun
from ..run.outcome import Outcome
from ..run.preflight import Unsupported, await_builds
from ..run.record import blank_result, record_checks
from ..run.scheduler import Task
from ..subjects.candidates import Candidate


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
    reports = [_check_config(run, candidate, outcome) for candidate in fixed]
    reports += check_stock(run, stock)

    outcome.result = blank_result(run)
    for report in reports:
        record_checks(outcome, report)
    outcome.summary = _summary(run, outcome, fixed, stock, unsupported)
    for check in unsupported:
        outcome.fail(cases, check.report(plan.subject.release))
    outcome.result["decision"] = outcome.summary
    return outcome


def check_stock(run: GeneratorRun, stock: Sequence[Candidate]) -> list[CheckReport]:
    """Check the stock candidates.

    The other interfaces are built on the first, so they skip the cases that it fails.
    """
    if not stock:
        return []
    first, *others = stock
    reports = [run.check(first)]
    if passed := [case for case in run.cases if case not in reports[0].failures]:
        workloads = run.plan.mix(passed).scored
        reports += [run.check(candidate, workloads) for candidate in others]
    return reports


def _candidates(
    run: GeneratorRun, configs: Sequence[Config]
) -> tuple[list[Candidate], list[Candidate]]:
    """Return the candidates at these configs, and the stock ones, as far as they are supported."""
    candidates = run.candidates
    fixed = [candidates.fixed(config) for config in configs] if candidates.takes_configs else []
    return fixed, candidates.stock(configs[0] if configs else run.generator.default)


def _check_config(run: GeneratorRun, candidate: Candidate, outcome: Outcome) -> CheckReport:
    """Run the battery and then the smoke test, which alone makes the calls that tuning times."""
    report = run.check(candidate)
    if not report.failures:
        smoke_test = replace(candidate, suites=("screen",))
        if failure := run.check(smoke_test, stop_at_failure=True).first_failure:
            outcome.fail(run.cases, failure.report)
    return report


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
