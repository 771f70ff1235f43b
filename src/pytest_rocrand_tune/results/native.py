"""Checks a parsed file against our own format: the shape of `Result`, and what it cannot say."""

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
    """Whether this is meant as a results file, valid or not."""
    keys = {"format", "generator", "arch", "kernels", "chosen", "configs"}
    return isinstance(data, dict) and len(keys & data.keys()) >= 2


def to_result(document: Document, generators: Registry) -> Result:
    data = document.data
    if not is_result(data):
        raise document.error([], "this is not a results file: it lacks `format` and `generator`.")
    # First, since a newer format may break any other rule.
    if type(version := data.get("format")) is int and version > FORMAT:
        raise document.error(
            ["format"],
            f"format {version} is newer than this version reads (format {FORMAT}). "
            "Upgrade pytest-rocrand-tune.",
        )
    if isinstance(entries := data.get("configs"), list):
        if len(entries) > MAX_CONFIGS:
            raise document.error(["configs"], f"more than the limit of {MAX_CONFIGS} configs.")
        data["configs"] = [_tidied(x) if type(x) is dict else x for x in entries]
    _check_strict_json(document, data, ())
    result = _check_shape(document)

    if "declaration" not in result:
        name = data["generator"]
        result["generator"] = generator_at(document, "generator", name, generators).name
    elif not NAME.fullmatch(result["generator"]) or "default" not in result:
        raise document.error(
            ["declaration"], "it needs a plain name in `generator`, and `default`."
        )
    result["arch"] = arch_at(document, "arch", data["arch"])
    for keys, values in _named_configs(result):
        check_values(document, keys, values)
    for index, entry in enumerate(result["configs"]):
        _check_entry(document, ("configs", index), entry)
    if result["chosen"]:
        _check_choice(document, Config.from_dict(result["chosen"]))
    return result


def _tidied(entry: dict[str, Any]) -> dict[str, Any]:
    """Another writer may leave out empty `cases`, and give null for what a config lacks."""
    entry.setdefault("cases", {})
    return {k: v for k, v in entry.items() if v is not None or k not in ("score", "reason")}


def _check_strict_json(document: Document, parent: Any, keys: tuple[Key, ...]) -> None:
    """Covers unknown keys too, since they are written again."""
    if len(keys) >= MAX_DEPTH:
        raise document.error(keys[:1], TOO_DEEP)
    if isinstance(parent, WithRepeatedKey):
        raise document.error((*keys, parent.key), "the key is there twice.")
    for key, value in parent.items() if isinstance(parent, dict) else enumerate(parent):
        if isinstance(value, float) and not math.isfinite(value):
            raise document.error((*keys, key), "not a finite number.")
        if isinstance(value, (dict, list)):
            _check_strict_json(document, value, (*keys, key))


def _check_shape(document: Document) -> Result:
    """The parsed data itself, since msgspec's copy lacks parameters and unknown keys."""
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
    for key in ("chosen", "incumbent", "default"):
        if (values := result.get(key)) is not None:
            yield (key,), cast(Values, values)
    plain: Any = result
    for key in ("gain", "gain_over_default", "weighted_gain", "weighted_gain_over_default"):
        if plain.get(key):
            yield (key, "baseline"), plain[key]["baseline"]
    for key in ("finalists", "validations", "times", "costs"):
        for index, item in enumerate(plain.get(key, [])):
            yield (key, index, "config"), item["config"]
    for index, size in enumerate(result.get("size_gains", [])):
        yield ("size_gains", index, "gain", "baseline"), size["gain"]["baseline"]
    if as_is := result.get("default_ordering"):
        yield ("default_ordering", "config"), as_is["config"]


def _check_entry(document: Document, keys: tuple[Key, ...], entry: Entry) -> None:
    check_values(document, keys, {k: v for k, v in entry.items() if k not in ENTRY_KEYS})
    if entry["status"] == "ok" and "score" not in entry:
        raise document.error(keys, "a config whose status is ok needs a score.")
    if entry["status"] != "ok" and ("score" in entry or "reason" not in entry):
        raise document.error(keys, "a config whose status is not ok has a reason and no score.")


def _check_choice(document: Document, chosen: Config) -> None:
    statuses = {e["status"] for e in document.data["configs"] if Config.from_dict(e) == chosen}
    if statuses and "ok" not in statuses:
        raise document.error(["chosen"], f"{chosen} is chosen, but its status is {min(statuses)}.")
