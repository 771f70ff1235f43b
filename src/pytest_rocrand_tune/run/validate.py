"""--validate-only for one generator: is its output right, at the named configs and as shipped?"""

from collections.abc import Sequence
from dataclasses import replace

from ..subjects.candidates import Candidate
from .bench import Bench, Verdict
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
    verdicts += check_shipped(bench, shipped)

    outcome.result = result = blank_result(bench)
    for verdict in verdicts:
        record_verdict(outcome, verdict)
    where = [f"at all {len(configs)} configs"] if configs[1:] else [f"at {x}" for x in configs]
    if places := [x.where for x in shipped if x.suites and (x.ordering or x not in fixed)]:
        where.append(_joined(places))
    passed = len(cases) - len(outcome.failures)
    outcome.summary = f"{passed} of {len(cases)} cases are valid {' and '.join(where)}"
    result["decision"] = outcome.summary
    return outcome


def check_shipped(bench: Bench, shipped: Sequence[Candidate]) -> list[Verdict]:
    """The other interfaces stand on the first, so they would only repeat a case that it fails."""
    verdicts = [bench.check(candidate) for candidate in shipped[:1]]
    if left := [case for case in bench.cases if not any(case in x.failures for x in verdicts)]:
        verdicts += [bench.check(x, bench.plan.mix(left).scored) for x in shipped[1:]]
    return verdicts


def _joined(places: list[str]) -> str:
    """Gives "through the A, the B and the C" for three places that each say "through"."""
    first, *others = places
    named = [first, *(place.removeprefix("through ") for place in others)]
    return f"{', '.join(named[:-1])} and {named[-1]}" if others else first
