"""Checks that stored times are physically possible, and that a stored config can be used."""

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
    """Explain why no GPU can launch `config`, or return None."""
    if config.threads > _MAX_THREADS:
        return f"threads must be at most {_MAX_THREADS}"
    if config.blocks > _MAX_BLOCKS or config.threads * config.blocks > _MAX_TOTAL_THREADS:
        return "a launch must have fewer than 2^31 blocks and 2^32 threads"
    return None


def why_impossible(ms: float, size: int) -> str | None:
    """Explain why writing `size` bytes cannot have taken `ms` milliseconds, or return None."""
    rate = size / ms / 1e6
    if rate > _MAX_GB_PER_SECOND:
        return f"{ms:g} ms implies {rate:,.0f} GB/s, which no GPU's memory allows"
    return None


def implausibly_fast(times: Mapping[Config, float]) -> dict[Config, str]:
    """Return the configs that are too fast to have done the same work as the others, with reasons.

    They must be a minority, and their lead must be more than their extra threads can explain.
    """
    ranked = sorted(times, key=lambda config: (times[config], config))
    total_threads = [config.threads * config.blocks for config in ranked]
    # Element i is the largest launch among the configs from rank i to the last.
    largest_from = list(accumulate(reversed(total_threads), max))[::-1]
    for leaders in reversed(range(1, (len(ranked) + 1) // 2)):
        slowest_leader_ms = times[ranked[leaders - 1]]
        best_other_ms = times[ranked[leaders]]
        useful_threads = min(total_threads[leaders - 1], _THREADS_TO_FILL_A_GPU)
        explained_lead = max(1, useful_threads / largest_from[leaders])
        if best_other_ms > _MAX_LEAD * explained_lead * slowest_leader_ms:
            return {
                config: f"{times[config]:g} ms is {best_other_ms / times[config]:.0f} times as "
                f"fast as the best of the other {len(ranked) - leaders} configs, which suggests "
                "an empty kernel"
                for config in ranked[:leaders]
            }
    return {}


def are_identical(times: Sequence[float]) -> bool:
    """Return True if three or more times are all equal. A coarse clock can explain only two."""
    return len(times) > 2 and len(set(times)) == 1


def valid_configs(result: Result) -> set[Config]:
    return {Config.from_dict(entry) for entry in result["configs"] if entry["status"] == "ok"}


def why_not_measured(result: Result, chosen: Config) -> str | None:
    """Explain why `chosen` cannot have been measured in this result, or return None."""
    if reason := why_no_gpu_launches(chosen):
        return f"no GPU can launch {chosen}: {reason}"
    if chosen not in valid_configs(result):
        return f"{chosen} is chosen, but it is not among the valid configs that were measured"
    return None


def is_imported(result: Result) -> bool:
    """Return True if the result was converted from a cache of the upstream tuner."""
    return "upstream_samples" in result


def is_usable(result: Result) -> bool:
    """Return True if the result recommends a config and covers all of the generator's cases."""
    return result["chosen"] is not None and result.get("complete", True)


def why_unusable(result: Result) -> str:
    """Explain why `is_usable` is False for this result."""
    if result["chosen"] is None:
        headline, _, _ = result.get("decision", "No config could be chosen.").partition("\n")
        return excerpt(headline, 300)
    return "Only some of its cases were selected, and one config must serve them all."


def matches_header(config: Mapping[str, int], header: Mapping[str, int]) -> bool:
    """Return True if a config and a header agree in every value that both of them have.

    A header's names are in lower case.
    """
    return all(header.get(name.lower(), value) == value for name, value in config.items())
