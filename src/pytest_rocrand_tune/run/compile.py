"""--compile-only for one generator: does it build for each target, and what do its kernels need?"""

from dataclasses import replace

from ..build.compilation import BuildError
from ..model.errors import TuneError
from .bench import Bench
from .outcome import Outcome, first_line
from .record import resources_of
from .scheduler import Steps
from .search import SearchBuilds


def compile_only(bench: Bench) -> Steps[Outcome]:
    """A target that fails does not keep the others from being built."""
    plan, generator = bench.plan, bench.generator
    if faults := plan.subject.faults(generator):
        raise TuneError("\n".join(fault.text for fault in faults))
    outcome, summaries = Outcome(generator.name), []
    for target in plan.targets:
        try:
            summary = yield from _build(
                replace(bench, plan=replace(plan, targets=(target,))), outcome
            )
        except TuneError as error:
            outcome.fail(generator.cases, str(error))
            summary = first_line(error)
        summaries.append(summary)
    outcome.summary = "; ".join(summaries)
    return outcome


def _build(bench: Bench, outcome: Outcome) -> Steps[str]:
    """Every variant of the space, or of as many configs as --tune-max-fevals allows."""
    plan, generator, target = bench.plan, bench.generator, bench.plan.target
    driver, search = bench.build_driver(), SearchBuilds(bench)
    own = {x.name: bench.builder.build(x) for x in bench.candidates.own_sources()}
    if generator.quasi:
        configs, whole = [], bench.candidates.shipped(generator.default)
    else:
        references = plan.references(generator)
        configs = plan.configs(plan.space(generator), generator)[: plan.settings.max_fevals]
        configs, whole = configs + references, [bench.candidates.fixed(x) for x in references[-1:]]
    yield search.start(configs)
    tunable = [search.candidate(config) for config in configs]
    builds = dict(zip(bench.build(*tunable, *whole), [*tunable, *whole], strict=True))
    yield [driver, *builds, *own.values()]

    if isinstance(error := driver.exception(), BuildError):
        raise TuneError(f"the driver does not build for {target.name}: {error}")
    if errors := [
        f"{x.config}: {build.exception()}" for build, x in builds.items() if build.exception()
    ]:
        raise TuneError(
            f"{len(errors)} of {len(builds)} variants of {generator.name} do not build for "
            f"{target.name}. At {errors[0]}"
        )
    for name, build in own.items():
        if fault := build.exception():
            raise TuneError(f"{name} does not compile: {fault}")
    outcome.resources[target.name] = resources_of(bench, tunable)
    if how_far := target.toolchain.stops_early:
        return f"{len(builds)} variants are compiled for {target.name} {how_far}"
    return f"{len(builds)} variants are compiled and linked for {target.name}"
