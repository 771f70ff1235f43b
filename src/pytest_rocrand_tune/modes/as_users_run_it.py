"""What every mode that validates also checks: the subject as it is, and its headers' values."""

from ..model.config import Config
from ..model.generator import Generator
from ..worker.client import VariantError
from .checker import Checker
from .outcome import Outcome, add_failures, add_findings
from .plan import Plan
from .variants import Variants


def check_as_users_run_it(
    plan: Plan, variants: Variants, checker: Checker, config: Config, outcome: Outcome
) -> None:
    """Adds to `outcome` and its result. `config` is a valid one, for a subject with no ordering."""
    result, is_default_ordering = outcome["result"], plan.subject.has_default_ordering
    assert result
    try:
        target = variants.reference(config)
    except VariantError as error:
        report = f"{error.status}: {outcome['generator']} does not build as it is: {error}"
        fresh = [case.name for case in checker.cases if case.name not in outcome["failures"]]
        add_failures(outcome, dict.fromkeys(fresh, report))
        return
    verdict = checker.check_reference(target, is_default_ordering=is_default_ordering)
    add_failures(outcome, verdict.failures)
    add_findings(outcome, verdict.findings)
    result["digests"] = verdict.digests
    if is_default_ordering:
        result["default_ordering"] = verdict.validation
        return
    for validation in result["validations"]:
        if validation["config"] == verdict.validation["config"]:
            for case, checks in verdict.validation["cases"].items():
                validation["cases"].setdefault(case, []).extend(checks)


def faults_in_source(plan: Plan, generator: Generator) -> list[str]:
    """In its tables, and in its header's values for every architecture. It needs no device."""
    subject = plan.subject
    if plan.settings.ignore_limits:
        return subject.faults(generator)
    broken = subject.destination.broken_limits(generator, subject.default(generator))
    return [*subject.faults(generator), *broken]
