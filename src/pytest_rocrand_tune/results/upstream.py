"""Converts the Kernel Tuner caches that rocRAND's own tuner writes into results."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, stdev
from typing import Any, cast

from ..model.config import Config
from ..model.errors import TuneError, excerpt
from ..model.generator import Generator, Registry
from ..model.result import FORMAT, Entry, Result, Status
from ..model.score import GIB
from .document import MAX_CONFIGS, Document, arch_at, check_values, generator_at, parse
from .plausible import (
    are_identical,
    implausibly_fast,
    matches_header,
    why_impossible,
    why_no_gpu_launches,
)

# Returns the values that today's header has for a generator and an architecture. The keys are in
# lower case.
HeaderValues = Callable[[Generator, str], Mapping[str, int]]

_LAUNCH_PARAMETERS = {"block_size_x": "threads", "grid_size": "blocks"}
_FILE_NAME = re.compile(r"(?:(\w+)_)?(gfx[0-9a-f]+|sm_[0-9]+)", re.IGNORECASE)
_FAILED_TIME = 1e20  # how Kernel Tuner marks a failure where it must store a number
_DEFAULT_BYTES = 2**27  # the upstream tuner's --size
_CONFIDENCE = 0.99
_IDENTICAL = "every config has one identical time"
_STATUS_OF_FAILURE: dict[str, Status] = {
    "CompilationFailedConfig": "compile_error",
    "InvalidConfig": "outside_limits",
}


@dataclass(frozen=True)
class Timing:
    """The time of one config in a cache."""

    ms: float
    samples: Sequence[float]  # empty unless the cache has at least two


def is_cache(data: Any) -> bool:
    """Return True if `data` looks like a Kernel Tuner cache."""
    keys = {"tune_params_keys", "tune_params", "kernel_name", "algo_name"}
    return isinstance(data, dict) and "cache" in data and bool(keys & data.keys())


def close_interrupted(path: Path, text: str) -> Document | None:
    """Recover the complete entries of a cache whose tuner was killed while writing it.

    Return None if the text is damaged in any other way.
    """
    opening = re.search(r'"cache"\s*:\s*\{', text)
    if not opening:
        return None
    # Entries are flat objects, so the last closing brace ends the last complete one.
    complete_part = text[: max(text.rfind("}") + 1, opening.end())]
    for closing in ("}}", "}"):
        try:
            document = parse(path, complete_part + closing)
        except TuneError:
            continue
        return document if is_cache(document.data) else None
    return None


def import_cache(
    document: Document,
    generators: Registry,
    header_values: HeaderValues | None,
    *,
    interrupted: bool = False,
) -> Result:
    """Convert a cache into a result, and choose a config from its plausible times.

    The result is marked as not validated, since the upstream tuner does not check the output.
    """
    data = document.data
    if not isinstance(data["cache"], dict):
        raise document.error(["cache"], "expected an object with one entry for each config.")
    if len(data["cache"]) > MAX_CONFIGS:
        raise document.error(["cache"], f"more than the limit of {MAX_CONFIGS} configs.")
    generator, arch = _identity(document, generators)
    names = _parameter_names(document)
    entries = [_entry(document, key, names, generator) for key in data["cache"]]
    result: Result = {
        "format": FORMAT,
        "generator": generator.name,
        "arch": arch,
        "kernels": "rocrand",
        "chosen": None,
        "configs": entries,
        "validated": False,
        "decision": f"None of the {len(entries)} configs in the upstream tuner's cache is usable.",
    }
    timings = {
        Config.from_dict(entry): _timing(stored)
        for entry, stored in zip(entries, data["cache"].values(), strict=True)
        if "score" in entry
    }
    timings = _reject_implausible(result, timings)
    result["warnings"] = list(_warnings(document, arch, entries, interrupted))
    if timings:
        header = header_values(generator, arch) if header_values else {}
        matching = [
            config for config in timings if header and matches_header(config.as_dict(), header)
        ]
        current = matching[0] if len(matching) == 1 else None
        chosen, result["decision"] = _choose(timings, current)
        result["chosen"] = chosen.as_dict()
        result["incumbent"] = current.as_dict() if current else None
    card = data.get("device_name")
    if isinstance(card, str) and card.strip():
        result["device"] = {"name": card, "compute_units": None, "wave_size": None, "driver": ""}
    return result


def _parameter_names(document: Document) -> list[str]:
    """Return the cache's names of the tuned parameters, starting with the launch sizes."""
    names = document.data.get("tune_params_keys", list(_LAUNCH_PARAMETERS))
    if not (isinstance(names, list) and all(isinstance(name, str) for name in names)):
        raise document.error(["tune_params_keys"], "expected a list of names.")
    if {"threads", "blocks"} & set(names):
        raise document.error(["tune_params_keys"], "expected block_size_x and grid_size.")
    return list(dict.fromkeys([*_LAUNCH_PARAMETERS, *names]))


def _reject_implausible(result: Result, timings: dict[Config, Timing]) -> dict[Config, Timing]:
    """Mark the entries whose times cannot be real as invalid, and return the other timings."""
    times = {config: timing.ms for config, timing in timings.items()}
    reasons = implausibly_fast(times)
    if are_identical(list(times.values())):
        reasons = dict.fromkeys(times, _IDENTICAL)
        result["decision"] = f"In the upstream tuner's cache {_IDENTICAL}, so nothing was measured."
    for entry in result["configs"]:
        if "score" in entry and (reason := reasons.get(Config.from_dict(entry))):
            del entry["score"]
            entry["status"] = "invalid_time"
            entry["reason"] = reason
    return {config: timing for config, timing in timings.items() if config not in reasons}


def _warnings(
    document: Document, arch: str, entries: list[Entry], interrupted: bool
) -> Iterator[str]:
    """Yield what the user should know about a cache before trusting its fastest config."""
    if interrupted:
        yield f"The upstream run was interrupted; its {len(entries)} complete entries were read."
    _, named_arch = _in_file_name(document)
    if named_arch and named_arch.lower() != arch:
        yield f"The file is named for {named_arch}, but holds times for {arch}."
    # Kernel Tuner 1.4 and later store a list.
    objective = document.data.get("objective") or "time"
    objectives = (
        [str(name) for name in objective] if isinstance(objective, list) else [str(objective)]
    )
    if objectives != ["time"]:
        yield (
            f"The cache was tuned for {excerpt(' and '.join(objectives), 60)}. Only its times are "
            "used here, and that search may have missed the fastest config."
        )
    for status, what in (
        ("outside_limits", "outside the generator's limits"),
        ("invalid_time", "with an implausible time"),
    ):
        if rejected := [entry for entry in entries if entry["status"] == status]:
            count = "1 config" if len(rejected) == 1 else f"{len(rejected)} configs"
            example = f"{Config.from_dict(rejected[0])}: {rejected[0]['reason']}"
            yield f"Rejected {count} {what}, such as {example}."


def _in_file_name(document: Document) -> tuple[str | None, str | None]:
    """Return the generator and the architecture in the file's name, where it has them."""
    match = _FILE_NAME.search(document.path.name)
    return (match[1], match[2]) if match else (None, None)


def _identity(document: Document, generators: Registry) -> tuple[Generator, str]:
    """Return a cache's generator and architecture.

    Only a finished run stores both in the file. For an unfinished one, the file's name is used.
    """
    data = document.data
    named_generator, named_arch = _in_file_name(document)
    kernel = str(data.get("kernel_name") or "").removesuffix("_wrapper")
    name, arch = data.get("algo_name") or kernel or named_generator, data.get("arch_name")
    if not name or not (arch or named_arch):
        raise document.error(
            [],
            "the cache does not say its generator and architecture. "
            "Name the file <generator>_<arch>_cache.json.",
        )
    key = "algo_name" if data.get("algo_name") else "kernel_name"
    generator = generator_at(document, key, name, generators)
    return generator, arch_at(document, "arch_name", arch or named_arch)


def _entry(document: Document, key: str, names: list[str], generator: Generator) -> Entry:
    """Convert one entry of the cache, and reject it if it failed or cannot be valid."""
    stored = document.data["cache"][key]
    if not isinstance(stored, dict):
        raise document.error(["cache", key], "expected an object.")
    if missing := next((name for name in names if name not in stored), None):
        raise document.error(["cache", key], f"{excerpt(missing, 40)} is missing.")
    values = {_LAUNCH_PARAMETERS.get(name, name): stored.get(name) for name in names}
    check_values(document, ["cache", key], values)
    if isinstance(stored.get("time"), str):
        with suppress(ValueError):  # A quoted number is a time, and not a failure's name.
            stored["time"] = float(stored["time"])
    entry: dict[str, Any] = {**values, "status": "ok", "cases": {}}
    config = Config.from_dict(values)
    size = _launch_bytes(document.data)
    if failure := _failure(stored):
        entry["status"], entry["reason"] = failure
    elif reason := why_no_gpu_launches(config) or generator.broken_limit(config):
        entry["status"], entry["reason"] = "outside_limits", reason
    elif reason := why_impossible(stored["time"], size):
        entry["status"], entry["reason"] = "invalid_time", reason
    else:
        entry["score"] = stored["time"] * GIB / size
    return cast(Entry, entry)


def _failure(stored: dict[str, Any]) -> tuple[Status, str] | None:
    """Return the status and reason of a failed entry, or None for one with a valid time.

    Kernel Tuner 1.4 and later store a failure in `__error__`, and earlier versions in `time`.
    """
    time = stored.get("time")
    marker = stored.get("__error__") or (time if isinstance(time, str) else None)
    if marker:
        reason = f"the upstream tuner recorded {excerpt(str(marker), 80)}"
        return _STATUS_OF_FAILURE.get(str(marker), "launch_error"), reason
    if not _is_time(time):
        return "invalid_time", f"the upstream tuner recorded a time of {excerpt(str(time), 40)}"
    return None


def _is_time(value: Any) -> bool:
    return type(value) in (int, float) and 0 < value < _FAILED_TIME


def _timing(stored: dict[str, Any]) -> Timing:
    """Return an entry's time, with its samples if there are at least two and all are valid."""
    samples = stored.get("times")
    has_samples = isinstance(samples, list) and len(samples) > 1 and all(map(_is_time, samples))
    return Timing(stored["time"], stored["times"] if has_samples else ())


def _launch_bytes(data: dict[str, Any]) -> int:
    """Return the number of bytes that each timed launch wrote."""
    # Some versions of the upstream tuner store a placeholder such as 10 in place of the size.
    size = data.get("problem_size")
    return size if isinstance(size, int) and 2**10 <= size <= 2**40 else _DEFAULT_BYTES


def _choose(timings: Mapping[Config, Timing], current: Config | None) -> tuple[Config, str]:
    """Return the config to use, and why. The header's value is kept unless it is clearly beaten."""
    ranked = sorted(timings, key=lambda config: (timings[config].ms, config))
    if current is None or current not in timings:
        return ranked[0], f"The fastest of {len(ranked)} usable configs in the upstream cache."
    faster = [config for config in ranked if timings[config].ms < timings[current].ms]
    for config in faster:
        if not _is_within_noise(timings[current].samples, timings[config].samples):
            ratio = timings[current].ms / timings[config].ms
            return config, f"In the upstream cache it is {ratio:.3f} times as fast as {current}."
    if faster:
        return current, f"Keeping {current}: the gain of {faster[0]} is within noise."
    return current, f"Keeping {current}: no config in the upstream cache is faster."


def _is_within_noise(old: Sequence[float], new: Sequence[float]) -> bool:
    """Return True if Welch's interval for the gain reaches zero, or False without samples.

    The test is unpaired, since the upstream tuner does not interleave its samples.
    """
    if not (old and new):
        return False
    if len(set(old)) == len(set(new)) == 1:  # there is no noise to estimate
        return old[0] <= new[0]
    from scipy import stats  # slow to import, and most caches hold one sample a config

    moments = [moment for side in (old, new) for moment in (fmean(side), stdev(side), len(side))]
    test = stats.ttest_ind_from_stats(*moments, equal_var=False, alternative="greater")
    return bool(test.pvalue >= (1 - _CONFIDENCE) / 2)
