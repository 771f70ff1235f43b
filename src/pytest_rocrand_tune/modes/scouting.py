"""Where every config needs a long build, short builds of two cases find the few worth one."""

from collections.abc import Sequence
from dataclasses import replace

from ..measure import choice
from ..measure.samples import medians
from ..measure.timer import Timer
from ..model.config import Config
from ..model.generator import Generator
from ..model.score import score
from ..model.workload import Case, Mix
from ..worker.client import VariantError
from .plan import Plan
from .variants import Variants

_SHORTLIST = 2
# One that is bound by memory and one by arithmetic.
_TYPICAL = (Case("uint32", "uniform"), Case("float", "normal"))


def needs_scouting(plan: Plan, generator: Generator) -> bool:
    """Two cases can misjudge a config, so a search that the user shaped measures all in full."""
    settings = plan.settings
    names_space = settings.threads or settings.blocks or settings.param or settings.max_fevals
    names_workload = settings.size or settings.weight
    is_preset = not (names_space or names_workload) and settings.strategy == "exhaustive"
    return generator.blocks_at_compile_time and is_preset and settings.effort != "full"


def scouted_mix(mix: Mix) -> Mix:
    typical_first = sorted(mix.cases, key=lambda case: case not in _TYPICAL)
    return replace(mix, cases=tuple(typical_first[:2]))


def shortlist(
    configs: Sequence[Config],
    baseline: Config | None,
    variants: Variants,
    timer: Timer,
    mix: Mix,
) -> list[Config]:
    """`mix` is the scouted one. A config that cannot be scouted is left to the first pass."""
    times, unknown = {}, []
    for config in configs:
        try:
            timer.forget()
            target = variants.target(config, cases=mix.cases)
            (rounds,) = timer.time([target], mix.scored, rounds=5)
            times[config] = medians(rounds)
        except VariantError:
            unknown.append(config)
    ranked = sorted(times, key=lambda config: score(times[config]))
    if baseline in times:
        faster = ranked[: ranked.index(baseline)]
        ranked = [
            x for x in faster if choice.may_replace(times[baseline], times[x], mix, timer.noise)
        ]
    return (ranked + unknown)[:_SHORTLIST]
