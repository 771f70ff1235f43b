"""Converts the Kernel Tuner caches that rocRAND's own tuner writes into results."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from statistics import median
from typing import Any, cast

from ..model.config import Config
from ..model.errors import TuneError, excerpt
from ..model.generator import Generator, Registry
from ..model.result import FORMAT, ConfigSamples, Entry, Result, Status
from ..model.score import GIB
from .document import MAX_CONFIGS, Document, arch_at, check_values, generator_at, parse
from .plausible import (
    are_identical,
    implausibly_fast,
    why_impossible,
    why_no_gpu_launches,
)

_LAUNCH_PARAMETERS = {"block_size_x": "threads", "grid_size": "blocks"}
_FILE_NAME = re.compile(r"(?:(\w+)_)?(gfx[0-9a-f]+|sm_[0-9]+)", re.IGNORECASE)
_FAILED_TIME = 1e20  # how Kernel Tuner marks a failure where it must store a number
_DEFAULT_BYTES = 2**27  # the upstream tuner's --size
_IDENTICAL = "every config has one identical time"
_STATUS_OF_FAILURE: dict[str, Status] = {
    "CompilationFailedConfig": "compile_error",
    "InvalidConfig": "outside_limits",
}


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


def import_cache(document: Document, generators: Registry, *, interrupted: bool = False) -> Result:
    """Convert a cache into a result, from which `stored_cards.with_recommendation` can choose.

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
    stored_by_config = {
        Config.from_dict(entry): stored
        for entry, stored in zip(entries, data["cache"].values(), strict=True)
        if "score" in entry
    }
    _reject_implausible(
        result, {config: _time(stored) for config, stored in stored_by_config.items()}
    )
    result["warnings"] = list(_warnings(document, arch, entries, interrupted))
    result["upstream_samples"] = [
        ConfigSamples(config=config.as_dict(), ms=samples)
        for config, stored in stored_by_config.items()
        if (samples := _samples(stored))
    ]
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


def _reject_implausible(result: Result, times: Mapping[Config, float]) -> None:
    """Mark the entries whose times cannot be real as invalid."""
    reasons = implausibly_fast(times)
    if are_identical(list(times.values())):
        reasons = dict.fromkeys(times, _IDENTICAL)
        result["decision"] = f"In the upstream tuner's cache {_IDENTICAL}, so nothing was measured."
    for entry in result["configs"]:
        if "score" in entry and (reason := reasons.get(Config.from_dict(entry))):
            del entry["score"]
            entry["status"] = "invalid_time"
            entry["reason"] = reason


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
    elif reason := why_impossible(_time(stored), size):
        entry["status"], entry["reason"] = "invalid_time", reason
    else:
        entry["score"] = _time(stored) * GIB / size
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


def _time(stored: dict[str, Any]) -> float:
    """Return the median of an entry's samples. Its `time` is their mean, which one stall spoils."""
    return float(median(_samples(stored) or [stored["time"]]))


def _samples(stored: dict[str, Any]) -> list[float]:
    """Return an entry's samples if there are at least two and all are valid."""
    samples = stored.get("times")
    has_samples = isinstance(samples, list) and len(samples) > 1 and all(map(_is_time, samples))
    return stored["times"] if has_samples else []


def _launch_bytes(data: dict[str, Any]) -> int:
    """Return the number of bytes that each timed launch wrote."""
    # Some versions of the upstream tuner store a placeholder such as 10 in place of the size.
    size = data.get("problem_size")
    return size if isinstance(size, int) and 2**10 <= size <= 2**40 else _DEFAULT_BYTES
