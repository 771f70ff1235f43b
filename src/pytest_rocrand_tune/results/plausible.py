"""Whether a stored time can have been measured, and whether a stored choice can be used."""

from collections.abc import Mapping, Sequence
from itertools import accumulate

from ..model.config import Config
from ..model.errors import excerpt
from ..model.result import Result

_MAX_THREADS = 1024  # per block, on every GPU that rocRAND supports
_MAX_BLOCKS = 2**31 - 1
_MAX_TOTAL_THREADS = 2**32 - 1  # HIP counts a launch's threads in 32 bits
# Several times what the fastest memory gives, so that a newer card or a cache stays below it.
_MAX_GB_PER_SECOND = 50_000
# On an H100 and an H200, no generator's fastest config leads the next by more than a tenth.
_MAX_LEAD = 5
_THREADS_TO_FILL_A_GPU = 2**16  # up to about here, twice the threads can give twice the speed


def why_no_gpu_launches(config: Config) -> str | None:
    if config.threads > _MAX_THREADS:
        return f"threads must be at most {_MAX_THREADS}"
    if config.blocks > _MAX_BLOCKS or config.threads * config.blocks > _MAX_TOTAL_THREADS:
        return "a launch must have fewer than 2^31 blocks and 2^32 threads"
    return None


def why_impossible(ms: float, size: int) -> str | None:
    """Why writing `size` bytes cannot have taken this time."""
    rate = size / ms / 1e6
    if rate > _MAX_GB_PER_SECOND:
        return f"{ms:g} ms implies {rate:,.0f} GB/s, which no GPU's memory allows"
    return None


def far_ahead(times: Mapping[Config, float]) -> dict[Config, str]:
    """The configs that are too far ahead of all others to have done the same work, each with why.

    They must be fewer than the others, and their lead more than their added threads can explain.
    """
    ranked = sorted(times, key=lambda config: (times[config], config))
    totals = [config.threads * config.blocks for config in ranked]
    most_behind = list(accumulate(reversed(totals), max))[::-1]  # from each place to the last
    for count in reversed(range(1, (len(ranked) + 1) // 2)):
        explained = max(1, min(totals[count - 1], _THREADS_TO_FILL_A_GPU) / most_behind[count])
        if (behind := times[ranked[count]]) > _MAX_LEAD * explained * times[ranked[count - 1]]:
            return {
                config: f"{times[config]:g} ms is {behind / times[config]:.0f} times as fast as "
                f"the best of the other {len(ranked) - count} configs, like an empty kernel"
                for config in ranked[:count]
            }
    return {}


def are_identical(times: Sequence[float]) -> bool:
    """Two times can agree by chance, since device clocks tick coarsely; more cannot."""
    return len(times) > 2 and len(set(times)) == 1


def valid_configs(result: Result) -> set[Config]:
    return {Config.from_dict(entry) for entry in result["configs"] if entry["status"] == "ok"}


def why_not_measured(result: Result, chosen: Config) -> str | None:
    if reason := why_no_gpu_launches(chosen):
        return f"no GPU can launch {chosen}: {reason}"
    if chosen not in valid_configs(result):
        return f"{chosen} is chosen, but it is not among the valid configs that were measured"
    return None


def is_usable(result: Result) -> bool:
    """Whether a header may take this result's choice."""
    return result["chosen"] is not None and result.get("complete", True)


def why_unusable(result: Result) -> str:
    if result["chosen"] is None:
        return excerpt(result.get("decision", "No config could be chosen."), 300)
    return "Only some of its cases were selected, and one config must serve them all."


def agrees(config: Mapping[str, int], header: Mapping[str, int]) -> bool:
    """Whether they are alike in every value that both have. A header's names are lower case."""
    return all(header.get(name.lower(), value) == value for name, value in config.items())
