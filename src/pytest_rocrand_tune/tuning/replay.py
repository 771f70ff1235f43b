"""Replays a search over stored times, for --tune-replay. Nothing is measured or written."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

from ..checks.calls import derive_seed
from ..model.config import Config
from ..model.errors import TuneError
from ..model.result import Result
from ..model.workload import Case, Mix, size_name
from ..options.settings import Settings
from ..results.times import mix_of
from ..run.outcome import Outcome
from ..search import tuner
from ..search.stored import StoredScores
from .choice import Card, Decision, decide
from .intervals import speed_ratio
from .stored_cards import card_of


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
    # As during tuning, the regression-check sizes apply unless the user named the sizes.
    binds = not (settings.size or result.get("options", {}).get("sizes"))
    return replace(mix, sizes=sizes, regression_sizes_bind=binds).weighted(settings.weight)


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
    return Outcome(name, _summary(card_of(result, settings.max_regression, mix), stored, visited))


def _summary(card: Card, stored: StoredScores, visited: Collection[Config]) -> str:
    """Describe what a run would choose from the visited configs, and how near the best that is."""
    references = card.references(None)

    def decide_among(configs: Collection[Config]) -> Decision:
        timed = card.times.keys() & {*configs, *references}
        times = {config: card.times[config] for config in timed}
        # A replay asks how good the search is, so it takes the stored times as exact.
        return decide([replace(card, times=times, recommended=None, min_gain=1)], None)

    decision = decide_among(visited)
    chosen = decision.chosen
    effort = f"in {len(visited)} of {len(stored.scores)} evaluations"
    if chosen in visited:
        behind = card.ratio(chosen, decide_among(stored.scores).chosen) - 1
        summary = f"replay finds {chosen}, {behind:.2%} behind the best stored config, {effort}."
        if references:
            old, new, mix = card.times[references[0]], card.times[chosen], card.limits.mix
            gains = [
                f"{speed_ratio(old, new, mix.at(size)):.3f} at {size_name(size)}"
                for size in mix.sizes
            ]
            summary += f" Speedup over {references[0]}: {', '.join(gains)}."
    else:
        summary = f"replay keeps {chosen}, {effort}."
    if decision.over_limit:
        fastest, loss = next(iter(decision.over_limit.items()))
        summary += f" {fastest} scores better, but {loss}."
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
