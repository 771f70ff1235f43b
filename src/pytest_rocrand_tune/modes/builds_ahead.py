"""Which builds a run starts before it measures anything, and in which order."""

from collections.abc import Sequence
from concurrent.futures import Future

from ..build.builder import Build
from ..build.variant import Variant
from ..checks.calls import derive_seed
from ..model.generator import Generator
from ..search import tuner
from ..search.space import Space
from .plan import Plan, configs_of
from .variants import Variants


def starting_order(generators: Sequence[Generator]) -> list[str]:
    """So that the device gets work early, and no long build holds up the end of the run."""
    slowest = [x for x in generators if x.blocks_at_compile_time]
    slow = [x for x in generators if x.word_bits == 64]
    # A generator with limits has few configs, so little is left to do once it is built.
    quick = sorted((x for x in generators if x not in slowest + slow), key=lambda x: bool(x.limits))
    return list(dict.fromkeys(x.name for x in (*slowest, *quick[:2], *slow, *quick[2:])))


def build_ahead(plan: Plan, variants: Variants, space: Space) -> list[Future[Build]]:
    """No more builds than the search may measure configs, and those of the references."""
    settings, generator = plan.settings, variants.generator
    configs = configs_of(space, generator)
    budget = tuner.budget(len(configs), settings.strategy, settings.max_fevals)
    distinct = {Variant.of(generator, x, fixed=not variants.shares_builds) for x in configs}
    if len(distinct) > budget:
        seed = derive_seed(settings.seed, generator.name)
        configs = tuner.foresee(space, settings.strategy, settings.max_fevals, seed)
    configs = [*plan.references(generator), *configs]
    if variants.shares_builds:
        return variants.build_together(configs)
    return [variants.build(config) for config in configs]  # each is long enough alone
