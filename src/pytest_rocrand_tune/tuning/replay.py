"""Replays a search over stored times, for --tune-replay. Nothing is measured or written."""

from collections.abc import Callable, Mapping, Sequence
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
from ..search.stored import StoredScores
from .choice import Limits
from .intervals import speed_ratio


def replayed_mix(settings: Settings, result: Result, cases: Sequence[Case]) -> Mix:
    """Return the stored sizes and weights, overridden by any that the user named."""
    mix, name = mix_of(result, cases), result["generator"]
    if not mix.cases:
        if settings.weight:
            raise TuneError(
                f"the results for {name} have no times for the selected cases, so --tune-weight "
                "cannot be applied."
            )
        return mix
    if missing := [size for size in settings.size if size not in mix.sizes]:
        raise TuneError(
            f"the results for {name} have no times at {size_name(missing[0])}, "
            f"only at {', '.join(map(size_name, mix.sizes))}."
        )
    if settings.poisson_lambda not in (None, mix.poisson_lambda):
        raise TuneError(
            f"the results for {name} are for a lambda of {mix.poisson_lambda:g}. "
            "Leave out --tune-lambda."
        )
    sizes = {size: mix.sizes[size] for size in settings.size or mix.sizes}
    return replace(mix, sizes=sizes).weighted(settings.weight)


def replay(
    settings: Settings, results: dict[str, Result], name: str, cases: Sequence[Case]
) -> Outcome:
    """Run the search strategy on one generator's stored times, and say what it would find."""
    if name not in results:
        raise TuneError(f"{settings.replay} has no results for {name}.")
    result = results[name]
    mix = replayed_mix(settings, result, cases)
    all_scores = StoredScores.from_result(result, mix).scores
    is_in_space = _space_filter(settings, result)
    stored = StoredScores(
        {config: all_scores[config] for config in filter(is_in_space, all_scores)}
    )
    if stored.optimum is None:
        raise TuneError(f"no stored config of {name} is valid and in the search space.")
    seed = derive_seed(settings.seed, name)
    visited = tuner.search(stored.space, stored, settings.strategy, settings.max_fevals, seed)
    if not any(visited.values()):
        raise TuneError(f"the search found no valid config of {name}. Raise --tune-max-fevals.")
    return Outcome(name, _summary(result, Limits(mix, settings.max_regression), stored, visited))


def _summary(
    result: Result, limits: Limits, stored: StoredScores, visited: Mapping[Config, float | None]
) -> str:
    """Describe the best visited config within the limits, and how close it is to the best."""
    mix = limits.mix
    times = {
        Config.from_dict(config_times["config"]): times_from(config_times, mix.scored)
        for config_times in all_times(result)
    }
    references = []
    if result.get("incumbent") and mix.cases:
        named = map(Config.from_dict, filter(None, [result["incumbent"], result.get("default")]))
        references = [config for config in named if config in times]
    reference_times = [times[config] for config in references]
    scores = {config: score for config, score in stored.scores.items() if score}
    losses = {}
    for config in scores:
        if loss := limits.worst_loss(times.get(config, {}), reference_times):
            losses[config] = loss
    ranked = sorted(filter(visited.get, scores), key=lambda config: (scores[config], config))
    best = next((config for config in ranked if config not in losses), None)

    effort = f"in {len(visited)} of {len(stored.scores)} evaluations"
    if best:
        optimum = min(score for config, score in scores.items() if config not in losses)
        behind = scores[best] / optimum - 1
        summary = f"replay finds {best}, {behind:.2%} behind the best stored config, {effort}."
    else:
        summary = f"replay keeps {references[0]}, {effort}."
    if best and references:
        gains = [
            f"{speed_ratio(reference_times[0], times[best], mix.at(size)):.3f} at {size_name(size)}"
            for size in mix.sizes
        ]
        summary += f" Speedup over {references[0]}: {', '.join(gains)}."
    if ranked[0] != best:
        summary += f" {ranked[0]} scores better, but {losses[ranked[0]].text}."
    return summary


def _space_filter(settings: Settings, result: Result) -> Callable[[Config], bool]:
    """Return a test for the configs that --tune-threads, --tune-blocks and --tune-param allow."""
    units = result.get("device", {}).get("compute_units")
    if not units and any(blocks.per_compute_unit for blocks in settings.blocks):
        raise TuneError(
            f"the results for {result['generator']} do not record the number of compute units. "
            "Give --tune-blocks as plain numbers."
        )
    blocks = {named.on(units or 0) for named in settings.blocks}
    allowed = {"threads": settings.threads, "blocks": blocks, **dict(settings.param)}

    def is_in_space(config: Config) -> bool:
        values = config.as_dict()
        return all(values[name] in allowed[name] for name in values if allowed.get(name))

    return is_in_space
