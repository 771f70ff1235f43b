"""Converts times by workload to and from the form in which a result stores them."""

from collections import defaultdict
from collections.abc import Iterable

from ..model.config import Config
from ..model.result import CaseTime, ConfigTimes, Result, SizeTimes, SizeWeight, StoredMix
from ..model.workload import Case, Mix, Times, Workload


def stored_cases(times: Times) -> dict[str, CaseTime]:
    """Convert the times of one call size into a result's `cases`."""
    return {
        workload.case.name: CaseTime(ms=ms, bytes=workload.bytes) for workload, ms in times.items()
    }


def rounded_ms(ms: float) -> float:
    """Round a time as a result stores it, so that a run and a later reader decide alike."""
    return float(f"{ms:.6g}")


def rounded(times: Times) -> Times:
    return {workload: rounded_ms(ms) for workload, ms in times.items()}


def stored_times(config: Config, times: Times) -> ConfigTimes:
    """Convert a config's times at all sizes into an element of a result's `times`."""
    by_size: defaultdict[int, dict[str, float]] = defaultdict(dict)
    for workload, ms in rounded(times).items():
        by_size[workload.size][workload.case.name] = ms
    sizes = [SizeTimes(bytes=size, ms=by_size[size]) for size in sorted(by_size)]
    return ConfigTimes(config=config.as_dict(), sizes=sizes)


def times_from(stored: ConfigTimes, workloads: Iterable[Workload]) -> Times:
    """Return the stored times of `workloads`, leaving out those that were not timed."""
    by_size = {size["bytes"]: size["ms"] for size in stored["sizes"]}
    times = {}
    for workload in workloads:
        if ms := by_size.get(workload.size, {}).get(workload.case.name):
            times[workload] = ms
    return times


def stored_mix(mix: Mix) -> StoredMix:
    """Convert the timed sizes and their weights into a result's `workload`."""
    return StoredMix(
        sizes=[SizeWeight(bytes=size, weight=weight) for size, weight in mix.sizes.items()],
        weights=dict(mix.weights),
        poisson_lambda=mix.poisson_lambda,
        guards=list(mix.regression_sizes),
    )


def mix_of(result: Result, cases: Iterable[Case]) -> Mix:
    """Return the sizes and weights that a result timed, for those of `cases` that it has.

    A result without `workload` has a single size or, if it was imported, no cases at all.
    """
    timed_sizes = [size for config_times in all_times(result) for size in config_times["sizes"]]
    timed = {name for size in timed_sizes for name in size["ms"]}
    cases = tuple(case for case in cases if case.name in timed)
    if not (stored := result.get("workload")):
        return Mix(cases, {largest_size(result): 1.0})
    sizes = {size["bytes"]: size["weight"] for size in stored["sizes"]}
    return Mix(cases, sizes, stored["weights"], stored["poisson_lambda"], tuple(stored["guards"]))


def largest_size(result: Result) -> int:
    """Return the call size in bytes that a result's `configs` and `finalists` refer to."""
    sizes = [case["bytes"] for entry in result["configs"] for case in entry["cases"].values()]
    size_option = result.get("options", {}).get("size")
    return max(
        sizes, default=size_option if isinstance(size_option, int) and size_option > 0 else 2**27
    )


def all_times(result: Result) -> list[ConfigTimes]:
    """Return the times of every valid config, also for an older result without `times`."""
    if "times" in result:
        return result["times"]
    size = largest_size(result)
    valid = [entry for entry in result["configs"] if entry["status"] == "ok"]
    cases_by_config = {Config.from_dict(entry): entry["cases"] for entry in valid}
    for finalist in result.get("finalists", []):
        cases_by_config[Config.from_dict(finalist["config"])] = finalist["cases"]
    times = []
    for config, cases in cases_by_config.items():
        if cases:
            ms = {name: case["ms"] for name, case in cases.items()}
            times.append(ConfigTimes(config=config.as_dict(), sizes=[SizeTimes(bytes=size, ms=ms)]))
    return times
