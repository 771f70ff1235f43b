"""--validate-only for one generator: is its output right, at the named configs and as shipped?"""

from dataclasses import replace

from .bench import Bench
from .outcome import Outcome
from .record import blank_result, record_verdict
from .scheduler import Steps


def validate(bench: Bench) -> Steps[Outcome]:
    plan, generator, cases = bench.plan, bench.generator, bench.cases
    configs = plan.named_configs(generator)
    fixed = [bench.candidates.fixed(config) for config in configs]
    shipped = bench.candidates.shipped((configs or [generator.default])[0])
    yield [bench.build_driver(), *bench.build(*shipped, *fixed)]

    outcome, verdicts = Outcome(generator.name), []
    if faults := plan.subject.faults(generator):
        outcome.fail(cases, "\n".join(fault.text for fault in faults))
    for candidate in fixed:
        verdicts.append(verdict := bench.check(candidate))
        # The screen alone makes the calls that are timed.
        screened = replace(candidate, suites=("screen",))
        if not verdict.failures and (
            failure := bench.check(screened, stop_at_failure=True).first_failure
        ):
            outcome.fail(cases, failure.report)
    verdicts += [bench.check(candidate) for candidate in shipped]

    outcome.result = result = blank_result(bench)
    for verdict in verdicts:
        record_verdict(outcome, verdict)
    where = [f"at all {len(configs)} configs"] if configs[1:] else [f"at {x}" for x in configs]
    where += [candidate.where for candidate in shipped if candidate not in fixed]
    passed = len(cases) - len(outcome.failures)
    outcome.summary = f"{passed} of {len(cases)} cases are valid {' and '.join(where)}"
    result["decision"] = outcome.summary
    return outcome
