"""The build step of tuning: starts the builds that one generator's search will need."""

from dataclasses import dataclass

from ..checks.calls import derive_seed
from ..model.config import Config
from ..run.generator_run import GeneratorRun
from ..run.preflight import require_support
from ..run.scheduler import Task
from ..run.search_builds import SearchBuilds
from ..search import tuner
from ..search.space import Space
from ..subjects.candidates import Candidate
from .prescreen import needs_prescreen, prescreen_cases


@dataclass(kw_only=True)
class Variants:
    """The configs that one generator's search may try, and the builds that run them."""

    space: Space
    configs: list[Config]  # the members of `space`
    references: list[Config]  # the current config, and then the default if that differs
    builds: SearchBuilds
    stock: list[Candidate]  # the unmodified generator, under the default ordering
    trial_config: Config  # the config at which a shared build is compared with a fixed one
    fixed_candidate: Candidate  # a build with a compile-time block count, which is needed anyway
    prescreen_candidates: dict[Config, Candidate]  # empty if there is no pre-screen
    identities: list[str]  # the hash, or the error, of each build that identifies the journal


def build_variants(run: GeneratorRun) -> Task[Variants]:
    """Start the builds, and wait for those that the first measurements need."""
    plan, generator = run.plan, run.generator
    space = plan.space(generator)
    references = plan.references(generator)
    configs = plan.configs(space, generator)
    builds = SearchBuilds(run)
    trial_config = (references or configs)[-1]
    # Without a current config (--exclude-default-config), the stock generator is not checked.
    stock = run.candidates.stock(trial_config) if references else []
    fixed_candidate = stock[0] if stock else run.candidates.fixed(trial_config)

    driver_build = run.build_driver()
    fixed_builds = run.build(fixed_candidate)
    for adapter in run.candidates.patch_adapters():
        run.builder.build(adapter.recipe)
    prescreen_candidates = {}
    if needs_prescreen(run):
        builds.start(references)
        # Waiting here queues the pre-screen's builds behind those of the other generators, which
        # give the device work sooner.
        yield [driver_build]
        cases = prescreen_cases(run.cases)
        prescreen_candidates = run.candidates.tunable(references[:1] + configs, cases)
        awaited = [driver_build, *run.build(*prescreen_candidates.values())]
    else:
        ahead = _configs_to_build_ahead(run, space, configs)
        awaited = [driver_build, *fixed_builds, *builds.start(references + ahead)]
    yield awaited
    if any(build.exception() for build in awaited):
        # A config may be the cause, but so may rocRAND's source or an adapter of ours.
        yield from require_support(run, run.candidates.adapters())

    identities = [str(build.exception() or build.result().identity.hash) for build in awaited]
    return Variants(
        space=space,
        configs=configs,
        references=references,
        builds=builds,
        stock=stock,
        trial_config=trial_config,
        fixed_candidate=fixed_candidate,
        prescreen_candidates=prescreen_candidates,
        identities=identities,
    )


def rebuild_if_sharing_is_unsafe(run: GeneratorRun, variants: Variants) -> Task[None]:
    """Give each config its own build if the source needs the block count at compile time.

    Configs that differ only in their block count normally share a build, which takes that count as
    a run-time argument.
    """
    shared = variants.builds.candidate(variants.trial_config)
    if _needs_fixed_blocks(run, shared, variants.fixed_candidate):
        run.warn("its source uses the number of blocks at compile time, so every config is built.")
        variants.builds = SearchBuilds(run, are_shared=False)
        ahead = _configs_to_build_ahead(run, variants.space, variants.configs, are_shared=False)
        yield variants.builds.start(variants.references + ahead)


def _configs_to_build_ahead(
    run: GeneratorRun, space: Space, configs: list[Config], *, are_shared: bool = True
) -> list[Config]:
    """Return the configs to build before the search, in no more builds than its budget.

    If the whole space needs more builds, return only the configs that the search is sure to visit.
    """
    settings = run.plan.settings
    candidates = run.candidates.tunable(configs).values()
    shared_variants = {candidate.compiled_in for candidate in candidates}
    variant_count = len(shared_variants) if are_shared else len(configs)
    if variant_count <= tuner.budget(len(configs), settings.strategy, settings.max_fevals):
        return configs
    seed = derive_seed(settings.seed, run.generator.name)
    return tuner.predict_visits(space, settings.strategy, settings.max_fevals, seed)


def _needs_fixed_blocks(run: GeneratorRun, shared: Candidate, already_built: Candidate) -> bool:
    """Return True if the output depends on a compile-time block count.

    `already_built` has a compile-time block count too, so trying it first usually saves a build.
    """

    def give_same_output(model: Candidate, other: Candidate) -> bool:
        return not any(run.same(model, other, run.cases, "one"))

    fixed = run.candidates.fixed(shared.config)
    if shared == fixed or give_same_output(already_built, shared):
        return False
    # A build that cannot reproduce its own output says nothing about the block count.
    return not give_same_output(fixed, shared) and give_same_output(fixed, fixed)
