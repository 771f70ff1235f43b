"""Searches over stored results. Nothing is measured, so nothing is filed."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..catalogue import Case
from ..config import Config
from ..errors import TuneError
from ..results.model import Result, score_of
from ..results.store import load_results
from ..settings import Settings
from ..space import Space
from ..validation.requests import derive_seed
from . import tuner
from .outcome import Outcome, empty_outcome, failed_outcome


@dataclass(frozen=True)
class Stored:
    """An evaluator that looks scores up."""

    scores: dict[Config, float | None]

    @classmethod
    def of(cls, result: Result, cases: Sequence[Case] = ()) -> "Stored":
        """Scored over `cases` where the result has times for each of them."""
        scores: dict[Config, float | None] = {}
        for entry in result["configs"]:
            times, score = entry.get("cases", {}), entry.get("score")
            if score and cases and all(case.name in times for case in cases):
                score = score_of({case.name: times[case.name] for case in cases})
            scores[Config.from_dict(entry)] = score
        return cls(scores)

    @property
    def optimum(self) -> float | None:
        return min(filter(None, self.scores.values()), default=None)

    @property
    def space(self) -> Space:
        values = [config.as_dict() for config in self.scores]
        if any(x.keys() != values[0].keys() for x in values):
            raise TuneError("the stored configs do not all have the same parameters.")
        axes = {name: tuple(sorted({x[name] for x in values})) for name in values[0]}
        return Space(
            axes.pop("threads"),
            axes.pop("blocks"),
            tuple(sorted(axes.items())),
            lambda config: None if config in self.scores else "it was not measured",
        )

    def build(self, config: Config) -> bool:
        return True

    def measure(self, config: Config) -> float | None:
        return self.scores[config]


def stored_results(source: str, arch: str | None) -> dict[str, Result]:
    """By generator, for `arch` or for the only architecture there is."""
    loaded = load_results(source)
    archs = sorted({result["arch"] for _, result in loaded})
    if arch not in archs and (arch or len(archs) > 1):
        raise TuneError(f"{source} holds results for {', '.join(archs)}; name one with --arch.")
    found: dict[str, Result] = {}
    for path, result in loaded:
        is_wanted = result["arch"] == (arch or archs[0])
        if is_wanted and found.setdefault(result["generator"], result) is not result:
            raise TuneError(f"{path} is a second result for {result['generator']}; keep one.")
    return found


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
