"""--validate-only and --compile-only for one generator."""

from dataclasses import replace

from ..build.builder import BuildError
from ..config import Config
from ..errors import TuneError
from ..values import Blocks
from ..worker.client import VariantError
from . import verdicts
from .bench import Bench
from .outcome import Outcome, Steps, empty_outcome
from .tune import candidates, references


def validate_only(bench: Bench) -> Steps[Outcome]:
    """In builds with the config fixed, as rocRAND makes them."""
    plan, generator = bench.plan, bench.generator
    configs = _named_configs(bench)
    yield [bench.rig.builder.driver(), *(bench.build(config, fixed=True) for config in configs)]

    outcome, validations = empty_outcome(generator.name, ""), []
    for config in configs:
        failures: dict[str, str] = {}
        try:
            target = bench.target(config, fixed=True)
            verdict = bench.validate(target, stop_at_failure=False)
            validations.append(verdict.validation)
            failures = verdict.failures
            outcome["findings"] |= {case: x for case, x in verdict.findings.items() if x}
            if not failures:
                bench.screen(target)  # it alone makes the calls that are timed
        except VariantError as error:
            report = f"{error.status}: {generator.name} at {config}: {error}"
            if error.status != "compile_error":
                repeat = verdicts.repeat_command(plan, generator, bench.cases, config)
                report += f"\n  repeat:   {repeat}"
            failures = {case.name: report for case in bench.cases}
        for case, report in failures.items():
            outcome["failures"][case] = f"{outcome['failures'].get(case, '')}\n{report}".strip()

    passed = len(bench.cases) - len(outcome["failures"])
    where = str(configs[0]) if len(configs) == 1 else f"all {len(configs)} configs"
    outcome["summary"] = f"{passed} of {len(bench.cases)} cases are valid at {where}"
    outcome["result"] = bench.blank_result() | {
        "validations": validations,
        "decision": outcome["summary"],
    }
    return outcome


def _named_configs(bench: Bench) -> list[Config]:
    """What the options leave open is the incumbent's."""
    plan, settings = bench.plan, bench.plan.settings
    incumbent = plan.incumbent(bench.generator)
    if not (settings.threads or settings.blocks or settings.param):
        return [incumbent]
    named = replace(
        settings,
        threads=settings.threads or (incumbent.threads,),
        blocks=settings.blocks or (Blocks(incumbent.blocks, per_compute_unit=False),),
    )
    return candidates(bench, replace(plan, settings=named).space(bench.generator))


def compile_only(bench: Bench) -> Steps[Outcome]:
    """Every build that --tune would start with."""
    configs, fixed_points = candidates(bench, bench.plan.space(bench.generator)), references(bench)
    builds = {bench.build(config): config for config in configs + fixed_points}
    builds |= {bench.build(config, fixed=True): config for config in fixed_points[-1:]}
    driver = bench.rig.builder.driver()
    yield [driver, *builds]

    if isinstance(error := driver.exception(), BuildError):
        raise TuneError(f"the driver does not build: {error}")
    errors = []
    for build, config in builds.items():
        try:
            build.result()
        except BuildError as error:
            errors.append(f"{config}: {error}")
    name, arch = bench.generator.name, bench.plan.device.arch
    if errors:
        raise TuneError(
            f"{len(errors)} of {len(builds)} variants of {name} do not build for {arch}. "
            f"At {errors[0]}"
        )
    return empty_outcome(name, f"{len(builds)} variants are compiled and linked for {arch}")
