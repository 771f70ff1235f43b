"""The pre-screen, for generators such as mt19937 that need a long build for every config.

Short builds that hold only two cases are timed first. Only the most promising configs are then
built in full and searched.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from ..model.config import Config
from ..model.score import score
from ..model.workload import Case, Times
from ..run.generator_run import GeneratorRun
from ..run.scheduler import run_synchronously
from ..subjects.candidates import Candidate
from ..timing.race import SamplingPass, Stage
from ..worker.process import VariantError
from .choice import Limits
from .journal import Journal

# The stage's name is a key of `seconds` in a stored result.
_STAGE = Stage("scouting", [SamplingPass(batches=1, rounds=5)])
# The first case is limited by memory bandwidth, and the second by arithmetic.
_PREFERRED_CASES = (Case("uint32", "uniform"), Case("float", "normal"))
_SHORTLIST_LENGTH = 2


def needs_prescreen(run: GeneratorRun) -> bool:
    """Return True if every config needs its own build and the user left the search as preset.

    Two cases can misjudge a config, so a search that the user customised times every config in
    full.
    """
    settings = run.plan.settings
    parameters = run.plan.named_parameters(run.generator)
    has_custom_space = settings.threads or settings.blocks or parameters or settings.max_fevals
    has_custom_workload = settings.size or settings.weight
    is_preset = not (has_custom_space or has_custom_workload) and settings.strategy == "exhaustive"
    return run.generator.blocks_at_compile_time and is_preset and settings.effort != "full"


def prescreen_cases(cases: Sequence[Case]) -> tuple[Case, ...]:
    """Pick two of the selected cases to time, using the preferred ones where possible."""
    preferred_first = sorted(cases, key=lambda case: case not in _PREFERRED_CASES)
    return tuple(preferred_first[: len(_PREFERRED_CASES)])


def shortlist(
    run: GeneratorRun,
    candidates: Mapping[Config, Candidate],
    references: Sequence[Config],
    limits: Limits,
    journal: Journal,
) -> list[Config]:
    """Return the fastest configs that beat the current config within the limits.

    Configs that fail here fill any places left, so that the search can try them in a full build.
    """
    if journalled := journal.read("shortlist"):
        return [Config.from_dict(values) for values in journalled[0]]
    limits = replace(limits, mix=replace(limits.mix, cases=prescreen_cases(run.cases)))
    times: dict[Config, Times] = {}
    failed = []
    for number, (config, candidate) in enumerate(candidates.items(), start=1):
        run.status(f"pre-screening config {number} of {len(candidates)}")
        try:
            run.worker.reset()
            (samples,) = run_synchronously(run.race([candidate], limits.mix.scored, _STAGE))
            times[config] = samples.times
        except VariantError:
            failed.append(config)

    ranked = sorted(times, key=lambda config: score(times[config]))
    if references and references[0] in times:
        current = references[0]
        faster = ranked[: ranked.index(current)]
        ranked = [
            config
            for config in faster
            if not limits.worst_loss(times[config], [times[current]], run.timer.noise)
        ]
    promising = (ranked + failed)[:_SHORTLIST_LENGTH]
    journal.add(shortlist=[config.as_dict() for config in promising])
    return promising
