"""Searches over stored results. Nothing is measured, so nothing is filed."""

from collections.abc import Sequence

from ..checks.requests import derive_seed
from ..model.case import Case
from ..model.config import Config
from ..model.result import Result
from ..options.settings import Settings
from ..search import tuner
from ..search.stored import Stored
from .outcome import Outcome, empty_outcome, failed_outcome


def replay(
    settings: Settings, results: dict[str, Result], name: str, cases: Sequence[Case]
) -> Outcome:
    if name not in results:
        return failed_outcome(name, cases, f"{settings.replay} has no results for {name}.")
    units = results[name].get("device", {}).get("compute_units")
    if not units and any(blocks.per_compute_unit for blocks in settings.blocks):
        return failed_outcome(name, cases, f"the results for {name} lack the compute units.")
    blocks = {named.on(units or 0) for named in settings.blocks}

    def is_named(config: Config) -> bool:
        wanted = {"threads": settings.threads, "blocks": blocks, **dict(settings.param)}
        return all(not wanted.get(key) or x in wanted[key] for key, x in config.as_dict().items())

    everything = Stored.of(results[name], cases).scores
    stored = Stored({config: score for config, score in everything.items() if is_named(config)})
    if (optimum := stored.optimum) is None:
        return failed_outcome(name, cases, f"no stored config of {name} is valid and in the space.")
    seed = derive_seed(settings.seed, name)
    visited = tuner.search(stored.space, stored, settings.strategy, settings.max_fevals, seed)
    scores = {config: score for config, score in visited.items() if score}
    if not scores:
        return failed_outcome(name, cases, f"the search met no valid config of {name}.")
    best = min(scores, key=lambda config: (scores[config], config))
    return empty_outcome(
        name,
        f"replay finds {best}, {scores[best] / optimum - 1:.2%} behind the best stored config, "
        f"in {len(visited)} of {len(stored.scores)} evaluations",
    )
