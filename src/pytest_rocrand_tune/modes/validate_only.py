"""--validate-only for one generator."""

from dataclasses import replace

from ..model.config import Config
from ..model.generator import Generator
from ..options.values import Blocks
from ..search.space import make_space
from ..worker.client import VariantError
from .checker import Checker
from .log import Log
from .outcome import Outcome, empty_outcome
from .plan import Plan, configs_of
from .record import blank_result
from .scheduler import Steps
from .variants import Variants


def validate_only(plan: Plan, variants: Variants, checker: Checker, log: Log) -> Steps[Outcome]:
    """In builds with the config fixed, as a header has it."""
    name, cases = variants.generator.name, checker.cases
    configs = _named_configs(plan, variants.generator)
    yield [variants.driver(), *(variants.build(config, fixed=True) for config in configs)]

    outcome, validations = empty_outcome(name, ""), []
    for config in configs:
        try:
            target = variants.target(config, fixed=True)
            verdict = checker.validate(target, stop_at_failure=False)
            validations.append(verdict.validation)
            failures = verdict.failures
            outcome["findings"] |= {case: x for case, x in verdict.findings.items() if x}
            if not failures:
                checker.screen(target)  # it alone makes the calls that are timed
        except VariantError as error:
            report = f"{error.status}: {name} at {config}: {error}"
            if error.status != "compile_error":
                report = checker.with_command(report, config)
            failures = {case.name: report for case in cases}
        for case, report in failures.items():
            outcome["failures"][case] = f"{outcome['failures'].get(case, '')}\n{report}".strip()

    passed = len(cases) - len(outcome["failures"])
    where = str(configs[0]) if len(configs) == 1 else f"all {len(configs)} configs"
    outcome["summary"] = f"{passed} of {len(cases)} cases are valid at {where}"
    outcome["result"] = blank_result(plan, variants, cases, log) | {
        "validations": validations,
        "decision": outcome["summary"],
    }
    return outcome


def _named_configs(plan: Plan, generator: Generator) -> list[Config]:
    """What the options leave open is the incumbent's."""
    settings, incumbent = plan.settings, plan.incumbent(generator)
    if not (settings.threads or settings.blocks or settings.param):
        return [incumbent]
    named = replace(
        settings,
        threads=settings.threads or (incumbent.threads,),
        blocks=settings.blocks or (Blocks(incumbent.blocks, per_compute_unit=False),),
    )
    return configs_of(make_space(generator, plan.device, named), generator)
