"""--validate-only for one generator."""

from ..model.config import Config
from ..model.generator import Generator
from ..options.values import Blocks
from ..worker.client import VariantError
from .as_users_run_it import check_as_users_run_it, faults_in_source
from .checker import Checker
from .log import Log
from .outcome import Outcome, add_failures, add_findings, empty_outcome
from .plan import Plan, configs_of
from .record import blank_result
from .scheduler import Steps
from .variants import Variants


def validate_only(plan: Plan, variants: Variants, checker: Checker, log: Log) -> Steps[Outcome]:
    """In builds with the config fixed, as a header has it."""
    name, cases = variants.generator.name, checker.cases
    configs = named_configs(plan, variants.generator)
    probe = (configs or [variants.generator.default])[0]
    builds = [variants.driver(), variants.build_reference(probe)]
    yield builds + [variants.build(config, fixed=True) for config in configs]

    outcome, validations = empty_outcome(name, ""), []
    if broken := faults_in_source(plan, variants.generator):
        add_failures(outcome, {case.name: "\n".join(broken) for case in cases})
    for config in configs:
        try:
            target = variants.target(config, fixed=True)
            verdict = checker.validate(target, stop_at_failure=False)
            validations.append(verdict.validation)
            failures = verdict.failures
            add_findings(outcome, verdict.findings)
            if not failures:
                checker.screen(target)  # it alone makes the calls that are timed
        except VariantError as error:
            report = f"{error.status}: {name} at {config}: {error}"
            if error.status != "compile_error":
                report = checker.with_command(report, config)
            failures = {case.name: report for case in cases}
        add_failures(outcome, failures)

    outcome["result"] = result = blank_result(plan, variants, cases, log)
    result["validations"] = validations
    check_as_users_run_it(plan, variants, checker, probe, outcome)
    passed = len(cases) - len(outcome["failures"])
    where = [f"at all {len(configs)} configs"] if configs[1:] else [f"at {x}" for x in configs]
    if plan.subject.has_default_ordering:
        where.append("under the default ordering")
    summary = f"{passed} of {len(cases)} cases are valid {' and '.join(where)}"
    result["decision"] = outcome["summary"] = summary
    return outcome


def named_configs(plan: Plan, generator: Generator) -> list[Config]:
    """What the options leave open is the incumbent's."""
    if generator.quasi:
        return []
    settings, incumbent = plan.settings, plan.incumbent(generator)
    if not (settings.threads or settings.blocks or settings.param):
        return [incumbent]
    space = plan.space(
        generator,
        threads=settings.threads or (incumbent.threads,),
        blocks=settings.blocks or (Blocks(incumbent.blocks, per_compute_unit=False),),
    )
    return configs_of(space, generator)
