"""--compile-only for one generator."""

from ..build.builder import Builder
from ..build.failures import BuildError
from ..model.config import Config
from ..model.errors import TuneError
from ..model.generator import Generator
from .as_users_run_it import faults_in_source
from .outcome import Outcome, add_failures, empty_outcome
from .plan import Plan, configs_of
from .resources import resources_of
from .scheduler import Steps
from .variants import Variants


def compile_only(plan: Plan, builder: Builder, generator: Generator) -> Steps[Outcome]:
    """A target that fails does not keep the others from being built."""
    outcome, summaries = empty_outcome(generator.name, ""), []
    outcome["resources"] = {}
    if broken := faults_in_source(plan, generator):
        raise TuneError("\n".join(broken))
    for target, (device, toolchain) in plan.targets.items():
        variants = Variants(builder.using(toolchain), plan.subject, generator, device.platform)
        try:
            configs, count = yield from _build(plan.for_target(target), variants, target)
        except TuneError as error:
            add_failures(outcome, {case.name: str(error) for case in generator.cases})
            summaries.append(str(error).partition("\n")[0])
            continue
        outcome["resources"][target] = resources_of(variants, configs)
        done = f"for {target} {toolchain.stops_early}"
        if not toolchain.stops_early:
            done = f"and linked for {target}"
        summaries.append(f"{count} variants are compiled {done}")
    outcome["summary"] = "; ".join(summaries)
    return outcome


def _build(plan: Plan, variants: Variants, target: str) -> Steps[tuple[list[Config], int]]:
    """Every variant of the space, or of as many configs as --tune-max-fevals allows."""
    generator = variants.generator
    references = [] if generator.quasi else plan.references(generator)
    space = [] if generator.quasi else configs_of(plan.space(generator), generator)
    configs = space[: plan.settings.max_fevals] + references
    driver, own = variants.driver(), variants.build_own_source()
    if variants.shares_builds:
        yield variants.build_together(configs)
    builds = {variants.build(config): config for config in configs}
    builds |= {variants.build(config, fixed=True): config for config in references[-1:]}
    if generator.quasi:
        builds[variants.build_reference(generator.default)] = generator.default
    yield [driver, *builds, *([own] if own else [])]

    if isinstance(error := driver.exception(), BuildError):
        raise TuneError(f"the driver does not build for {target}: {error}")
    errors = []
    for build, config in builds.items():
        try:
            build.result()
        except BuildError as error:
            errors.append(f"{config}: {error}")
    if errors:
        raise TuneError(
            f"{len(errors)} of {len(builds)} variants of {generator.name} do not build for "
            f"{target}. At {errors[0]}"
        )
    if own and (fault := own.exception()):
        raise TuneError(f"the library's own source for {generator.name} does not compile: {fault}")
    return configs, len(builds)
