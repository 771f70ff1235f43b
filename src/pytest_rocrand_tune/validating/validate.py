"""--validate-only for one generator: is its output right, at the named configs and as shipped?"""

from collections.abc import Sequence
from dataclasses import replace

from ..run.generator_run import CheckReport, GeneratorRun
from ..run.outcome import Outcome
from ..run.record import blank_result, record_verdict
from ..run.scheduler import Task
from ..subjects.candidates import Candidate


def validate(generator_run: GeneratorRun) -> Task[Outcome]:
    plan, generator, cases = generator_run.plan, generator_run.generator, generator_run.cases
    configs = plan.named_configs(generator)
    fixed = [generator_run.candidates.fixed(config) for config in configs]
    stock = generator_run.candidates.stock((configs or [generator.default])[0])
    yield [generator_run.build_driver(), *generator_run.build(*stock, *fixed)]

    outcome, verdicts = Outcome(generator.name), []
    if problems := plan.subject.problems(generator):
        outcome.fail(cases, "\n".join(fault.text for fault in problems))
    for candidate in fixed:
        verdicts.append(verdict := generator_run.check(candidate))
        # The screen alone makes the calls that are timed.
        smoke_tested = replace(candidate, suites=("screen",))
        if not verdict.failures and (
            failure := generator_run.check(smoke_tested, stop_at_failure=True).first_failure
        ):
            outcome.fail(cases, failure.report)
    verdicts += check_stock(generator_run, stock)

    outcome.result = result = blank_result(generator_run)
    for verdict in verdicts:
        record_verdict(outcome, verdict)
    where = [f"at all {len(configs)} configs"] if configs[1:] else [f"at {x}" for x in configs]
    if places := [x.where for x in stock if x.suites and (x.ordering or x not in fixed)]:
        where.append(_joined(places))
    passed = len(cases) - len(outcome.failures)
    outcome.summary = f"{passed} of {len(cases)} cases are valid {' and '.join(where)}"
    result["decision"] = outcome.summary
    return outcome


def check_stock(generator_run: GeneratorRun, stock: Sequence[Candidate]) -> list[CheckReport]:
    """The other interfaces stand on the first, so they would only repeat a case that it fails."""
    verdicts = [generator_run.check(candidate) for candidate in stock[:1]]
    if left := [
        case for case in generator_run.cases if not any(case in x.failures for x in verdicts)
    ]:
        verdicts += [generator_run.check(x, generator_run.plan.mix(left).scored) for x in stock[1:]]
    return verdicts


def _joined(places: list[str]) -> str:
    """Gives "through the A, the B and the C" for three places that each say "through"."""
    first, *others = places
    named = [first, *(place.removeprefix("through ") for place in others)]
    return f"{', '.join(named[:-1])} and {named[-1]}" if others else first
