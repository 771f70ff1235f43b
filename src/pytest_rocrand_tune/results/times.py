"""Times by workload, to and from a result's keys."""

from collections import defaultdict
from collections.abc import Iterable

from ..model.config import Config
from ..model.result import CaseTime, ConfigTimes, Result, SizeTimes, SizeWeight, StoredMix
from ..model.workload import Case, Mix, Times, Workload


def stored_cases(times: Times) -> dict[str, CaseTime]:
    """The times of one size, as a result stores them."""
    return {x.case.name: CaseTime(ms=ms, bytes=x.bytes) for x, ms in times.items()}


def stored_times(config: Config, times: Times) -> ConfigTimes:
    by_size: defaultdict[int, dict[str, float]] = defaultdict(dict)
    for workload, ms in times.items():
        by_size[workload.size][workload.case.name] = float(f"{ms:.6g}")
    sizes = [SizeTimes(bytes=size, ms=by_size[size]) for size in sorted(by_size)]
    return ConfigTimes(config=config.as_dict(), sizes=sizes)


def times_from(stored: ConfigTimes, workloads: Iterable[Workload]) -> Times:
    """The stored times of those of `workloads` that were timed."""
    by_size = {size["bytes"]: size["ms"] for size in stored["sizes"]}
    return {x: ms for x in workloads if (ms := by_size.get(x.size, {}).get(x.case.name))}


def stored_mix(mix: Mix) -> StoredMix:
    return StoredMix(
        sizes=[SizeWeight(bytes=size, weight=weight) for size, weight in mix.sizes.items()],
        weights=dict(mix.weights),
        poisson_lambda=mix.poisson_lambda,
        guards=list(mix.regression_sizes),
    )


def mix_of(result: Result, cases: Iterable[Case]) -> Mix:
    """What was timed of `cases`. A result with no `workload` has one size, or no case at all."""
    timed = {name for x in all_times(result) for size in x["sizes"] for name in size["ms"]}
    cases = tuple(case for case in cases if case.name in timed)
    if not (stored := result.get("workload")):
        return Mix(cases, {largest_size(result): 1.0})
    sizes = {size["bytes"]: size["weight"] for size in stored["sizes"]}
    return Mix(cases, sizes, stored["weights"], stored["poisson_lambda"], tuple(stored["guards"]))


def largest_size(result: Result) -> int:
    """The size that a result's plain keys are about."""
    sizes = [case["bytes"] for entry in result["configs"] for case in entry["cases"].values()]
    given = result.get("options", {}).get("size")
    return max(sizes, default=given if isinstance(given, int) and given > 0 else 2**27)


def all_times(result: Result) -> list[ConfigTimes]:
    """The times of every valid config, also from a result that has only the plain keys."""
    if "times" in result:
        return result["times"]
    size = largest_size(result)
    valid = (x for x in result["configs"] if x["status"] == "ok")
    cases = {Config.from_dict(entry): entry["cases"] for entry in valid}
    cases |= {Config.from_dict(x["config"]): x["cases"] for x in result.get("finalists", [])}
    return [
        ConfigTimes(
            config=config.as_dict(),
            sizes=[SizeTimes(bytes=size, ms={name: x["ms"] for name, x in times.items()})],
        )
        for config, times in cases.items()
        if times
    ]
