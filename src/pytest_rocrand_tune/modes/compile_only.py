"""--compile-only for one generator."""

from ..build.failures import BuildError
from ..model.errors import TuneError
from .as_users_run_it import broken_header_values
from .outcome import Outcome, empty_outcome
from .plan import Plan, configs_of
from .scheduler import Steps
from .variants import Variants


def compile_only(plan: Plan, variants: Variants) -> Steps[Outcome]:
    """Every variant of the space, or of as many configs as --tune-max-fevals allows."""
    generator, arch = variants.generator, plan.device.arch
    space, references = plan.space(generator), plan.references(generator)
    configs = configs_of(space, generator)
    if plan.settings.max_fevals:
        configs = configs[: plan.settings.max_fevals]
    if broken := broken_header_values(plan, generator):
        raise TuneError("\n".join(broken))
    driver, own = variants.driver(), variants.build_own_source()
    if variants.shares_builds:
        yield variants.build_together(configs + references)
    builds = {variants.build(config): config for config in configs + references}
    builds |= {variants.build(config, fixed=True): config for config in references[-1:]}
    yield [driver, *builds, *([own] if own else [])]

    if isinstance(error := driver.exception(), BuildError):
        raise TuneError(f"the driver does not build: {error}")
    errors = []
    for build, config in builds.items():
        try:
            build.result()
        except BuildError as error:
            errors.append(f"{config}: {error}")
    if errors:
        raise TuneError(
            f"{len(errors)} of {len(builds)} variants of {generator.name} do not build for {arch}. "
            f"At {errors[0]}"
        )
    if own and (fault := own.exception()):
        raise TuneError(f"the library's own source for {generator.name} does not compile: {fault}")
    summary = f"{len(builds)} variants are compiled and linked for {arch}"
    return empty_outcome(generator.name, summary)
