"""Checks a parsed results file against `Result`, and against rules that its types cannot state."""

import math
from collections.abc import Iterator
from typing import Any, cast

import msgspec

from ..model.config import ENTRY_KEYS, Config
from ..model.errors import excerpt
from ..model.generator import NAME, Registry
from ..model.result import FORMAT, Entry, Result, Values
from .document import (
    MAX_CONFIGS,
    MAX_DEPTH,
    TOO_DEEP,
    Document,
    Key,
    WithRepeatedKey,
    arch_at,
    check_values,
    generator_at,
)


def is_result(data: Any) -> bool:
    """Return True if `data` looks like a results file, whether or not it is a valid one."""
    keys = {"format", "generator", "arch", "kernels", "chosen", "configs"}
    return isinstance(data, dict) and len(keys & data.keys()) >= 2


def to_result(document: Document, generators: Registry) -> Result:
    """Return a document as a result, or raise a TuneError that names the file and the key."""
    data = document.data
    if not is_result(data):
        raise document.error([], "this is not a results file: it lacks `format` and `generator`.")
    # Check the version first, since a newer format may break any other rule.
    version = data.get("format")
    if type(version) is int and version > FORMAT:
        raise document.error(
            ["format"],
            f"format {version} is newer than this version reads (format {FORMAT}). "
            "Upgrade pytest-rocrand-tune.",
        )
    if isinstance(entries := data.get("configs"), list):
        if len(entries) > MAX_CONFIGS:
            raise document.error(["configs"], f"more than the limit of {MAX_CONFIGS} configs.")
        data["configs"] = [
            _normalized_entry(entry) if type(entry) is dict else entry for entry in entries
        ]
    _check_strict_json(document, data, ())
    result = _check_shape(document)

    if "declaration" not in result:
        name = data["generator"]
        result["generator"] = generator_at(document, "generator", name, generators).name
    elif not NAME.fullmatch(result["generator"]) or "default" not in result:
        raise document.error(
            ["declaration"],
            "a declared generator needs a plain name in `generator`, and a `default` config.",
        )
    result["arch"] = arch_at(document, "arch", data["arch"])
    for keys, values in _named_configs(result):
        check_values(document, keys, values)
    for index, entry in enumerate(result["configs"]):
        _check_entry(document, ("configs", index), entry)
    if result["chosen"]:
        _check_choice(document, Config.from_dict(result["chosen"]))
    return result


def _normalized_entry(entry: dict[str, Any]) -> dict[str, Any]:
    """Accept an entry from another tool, which may omit `cases` or use null for a missing key."""
    entry.setdefault("cases", {})
    return {
        key: value
        for key, value in entry.items()
        if value is not None or key not in ("score", "reason")
    }


def _check_strict_json(document: Document, parent: Any, keys: tuple[Key, ...]) -> None:
    """Refuse repeated keys, numbers that are not finite, and deep nesting.

    Unknown keys are checked too, since they are kept when a result is written again.
    """
    if len(keys) >= MAX_DEPTH:
        raise document.error(keys[:1], TOO_DEEP)
    if isinstance(parent, WithRepeatedKey):
        raise document.error((*keys, parent.key), "the key appears twice.")
    for key, value in parent.items() if isinstance(parent, dict) else enumerate(parent):
        if isinstance(value, float) and not math.isfinite(value):
            raise document.error((*keys, key), "not a finite number.")
        if isinstance(value, (dict, list)):
            _check_strict_json(document, value, (*keys, key))


def _check_shape(document: Document) -> Result:
    """Check the types, and return the parsed data itself.

    msgspec's converted copy would lack the user's parameters and any unknown keys.
    """
    try:
        msgspec.convert(document.data, Result)
    except msgspec.ValidationError as error:
        message, _, where = str(error).partition(" - at `$.")
        keys = [where.rstrip("`")] if where else []
        raise document.error(keys, f"{excerpt(message)}.") from error
    except UnicodeEncodeError as error:
        raise document.error([], f"{error.object[:40]!r} is not valid Unicode.") from error
    return cast(Result, document.data)


def _named_configs(result: Result) -> Iterator[tuple[tuple[Key, ...], Values]]:
    """Yield each config that a result names outside `configs`, with the keys that lead to it."""
    for key in ("chosen", "incumbent", "default"):
        if (values := result.get(key)) is not None:
            yield (key,), cast(Values, values)
    untyped: Any = result
    for key in ("gain", "gain_over_default", "weighted_gain", "weighted_gain_over_default"):
        if untyped.get(key):
            yield (key, "baseline"), untyped[key]["baseline"]
    for key in ("finalists", "validations", "times", "costs", "upstream_samples"):
        for index, item in enumerate(untyped.get(key, [])):
            yield (key, index, "config"), item["config"]
    for index, size in enumerate(result.get("size_gains", [])):
        yield ("size_gains", index, "gain", "baseline"), size["gain"]["baseline"]
    if overruled := result.get("overruled"):
        yield ("overruled", "config"), overruled["config"]
    if stock_validation := result.get("default_ordering"):
        yield ("default_ordering", "config"), stock_validation["config"]


def _check_entry(document: Document, keys: tuple[Key, ...], entry: Entry) -> None:
    """Check the values of one tried config, and that it has either a score or a reason."""
    check_values(
        document, keys, {key: value for key, value in entry.items() if key not in ENTRY_KEYS}
    )
    if entry["status"] == "ok" and "score" not in entry:
        raise document.error(keys, "a config whose status is ok needs a score.")
    if entry["status"] != "ok" and ("score" in entry or "reason" not in entry):
        raise document.error(
            keys, "a config whose status is not ok must have a reason and no score."
        )


def _check_choice(document: Document, chosen: Config) -> None:
    """Refuse a result that recommends a config which it also lists as rejected."""
    statuses = {
        entry["status"] for entry in document.data["configs"] if Config.from_dict(entry) == chosen
    }
    if statuses and "ok" not in statuses:
        raise document.error(["chosen"], f"{chosen} is chosen, but its status is {min(statuses)}.")
