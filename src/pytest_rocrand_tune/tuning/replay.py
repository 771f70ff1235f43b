"""Searches over stored results. Nothing is measured, so nothing is filed."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from ..checks.calls import derive_seed
from ..model.config import Config
from ..model.errors import TuneError
from ..model.result import Result
from ..model.workload import Case, Mix, size_name
from ..options.settings import Settings
from ..results.times import all_times, mix_of, times_from
from ..run.outcome import Outcome
from ..search import tuner
from ..search.stored import Stored
from .choice import Limits, size_ratio


def replayed_mix(settings: Settings, result: Result, cases: Sequence[Case]) -> Mix:
    """The stored sizes and weights, with those that the user names in their place."""
    mix, name = mix_of(result, cases), result["generator"]
    if not mix.cases:
        if settings.weight:
            raise TuneError(f"the results for {name} have no times of these cases to weigh.")
        return mix
    if missing := [size for size in settings.size if size not in mix.sizes]:
        raise TuneError(
            f"the results for {name} have no times at {size_name(missing[0])}, "
            f"only at {', '.join(map(size_name, mix.sizes))}."
        )
    if settings.poisson_lambda not in (None, mix.poisson_lambda):
        raise TuneError(f"the results for {name} are for a lambda of {mix.poisson_lambda:g}.")
    sizes = {size: mix.sizes[size] for size in settings.size or mix.sizes}
    return replace(mix, sizes=sizes).weighted(settings.weight)


def replay(
    settings: Settings, results: dict[str, Result], name: str, cases: Sequence[Case]
) -> Outcome:
    if name not in results:
        raise TuneError(f"{settings.replay} has no results for {name}.")
    result, mix = results[name], replayed_mix(settings, results[name], cases)
    everything, is_named = Stored.of(result, mix).scores, _named_by(settings, result)
    stored = Stored({config: value for config, value in everything.items() if is_named(config)})
    if stored.optimum is None:
        raise TuneError(f"no stored config of {name} is valid and in the space.")
    seed = derive_seed(settings.seed, name)
    visited = tuner.search(stored.space, stored, settings.strategy, settings.max_fevals, seed)
    if not any(visited.values()):
        raise TuneError(f"the search met no valid config of {name}.")

    times = {Config.from_dict(x["config"]): times_from(x, mix.scored) for x in all_times(result)}
    named = (Config.from_dict(x) for x in (result.get("incumbent"), result.get("default")) if x)
    references = [x for x in named if x in times] if result.get("incumbent") and mix.cases else []
    limits, olds = Limits(mix, settings.max_regression), [times[x] for x in references]
    scores = {config: value for config, value in stored.scores.items() if value}
    losses = {x: loss for x in scores if (loss := limits.worst_loss(times.get(x, {}), olds))}
    ranked = sorted((x for x in scores if visited.get(x)), key=lambda x: (scores[x], x))

    effort = f"in {len(visited)} of {len(stored.scores)} evaluations"
    if best := next((config for config in ranked if config not in losses), None):
        behind = scores[best] / min(scores[x] for x in scores if x not in losses) - 1
        summary = f"replay finds {best}, {behind:.2%} behind the best stored config, {effort}"
    else:
        summary = f"replay keeps {references[0]}, {effort}"
    if best and olds:
        gains = (
            f"{size_ratio(olds[0], times[best], mix.at(x)):.3f} at {size_name(x)}"
            for x in mix.sizes
        )
        summary += f"; gain over {references[0]}: {', '.join(gains)}"
    if ranked[0] != best:
        summary += f"; {ranked[0]} scores better, but {losses[ranked[0]].text}"
    return Outcome(name, summary)


def _named_by(settings: Settings, result: Result) -> Callable[[Config], bool]:
    units = result.get("device", {}).get("compute_units")
    if not units and any(blocks.per_compute_unit for blocks in settings.blocks):
        raise TuneError(f"the results for {result['generator']} lack the compute units.")
    blocks = {named.on(units or 0) for named in settings.blocks}
    wanted = {"threads": settings.threads, "blocks": blocks, **dict(settings.param)}
    return lambda config: all(
        not wanted.get(key) or value in wanted[key] for key, value in config.as_dict().items()
    )
