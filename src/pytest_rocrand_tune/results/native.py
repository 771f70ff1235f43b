"""Checks a parsed file against our own format: `schema.json`, and what a schema cannot say."""

import json
import math
from functools import cache
from importlib.resources import files
from typing import Any, cast

from ..model.config import ENTRY_KEYS, Config
from ..model.generator import Registry
from ..model.result import FORMAT, Result
from ..model.text import excerpt
from .document import MAX_CONFIGS, Document, Key, WithRepeatedKey
from .fields import arch_at, check_values, generator_at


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
    if isinstance(data.get("configs"), list) and len(data["configs"]) > MAX_CONFIGS:
        raise document.error(["configs"], f"more than the limit of {MAX_CONFIGS} configs.")
    _check_strict_json(document, data, ())
    if error := next(_validator().iter_errors(data), None):
        # The message starts with the whole offending value, which can be most of the file.
        message = error.message.replace(repr(error.instance), excerpt(repr(error.instance), 40))
        raise document.error(error.absolute_path, f"{excerpt(message, 200)}.")

    data["generator"] = generator_at(document, "generator", data["generator"], generators).name
    data["arch"] = arch_at(document, "arch", data["arch"])
    for key in ("chosen", "incumbent", "default"):
        check_values(document, [key], data.get(key) or {})
    for index, entry in enumerate(data["configs"]):
        _check_entry(document, ("configs", index), entry)
    if data["chosen"]:
        _check_choice(document, Config.from_dict(data["chosen"]))
    return cast(Result, data)


def _check_strict_json(document: Document, value: Any, keys: tuple[Key, ...]) -> None:
    if isinstance(value, float) and not math.isfinite(value):
        raise document.error(keys, "not a finite number.")
    if isinstance(value, WithRepeatedKey):
        raise document.error((*keys, value.key), "the key is there twice.")
    if isinstance(value, dict | list):
        for key, member in value.items() if isinstance(value, dict) else enumerate(value):
            _check_strict_json(document, member, (*keys, key))


def _check_entry(document: Document, keys: tuple[Key, ...], entry: dict[str, Any]) -> None:
    check_values(document, keys, {k: v for k, v in entry.items() if k not in ENTRY_KEYS})
    entry.setdefault("cases", {})
    for key in ("score", "reason"):
        if entry.get(key) is None:
            entry.pop(key, None)
    if entry["status"] == "ok" and "score" not in entry:
        raise document.error(keys, "a config whose status is ok needs a score.")
    if entry["status"] != "ok" and ("score" in entry or "reason" not in entry):
        raise document.error(keys, "a config whose status is not ok has a reason and no score.")


def _check_choice(document: Document, chosen: Config) -> None:
    statuses = {e["status"] for e in document.data["configs"] if Config.from_dict(e) == chosen}
    if statuses and "ok" not in statuses:
        status = excerpt(min(statuses), 40)
        raise document.error(["chosen"], f"{chosen} is chosen, but its status is {status}.")


def schema() -> dict[str, Any]:
    return cast(dict[str, Any], json.loads((files(__package__) / "schema.json").read_bytes()))


@cache
def _validator() -> Any:
    import jsonschema  # takes 0.1 s, which writing a result should not pay

    source = schema()

    def inline(node: Any) -> Any:
        # jsonschema looks a reference up again for every value, which doubles the time.
        if not isinstance(node, dict):
            return node
        if "$ref" in node:
            node = {**inline(source["$defs"][node["$ref"].rpartition("/")[2]]), **node}
        return {key: inline(value) for key, value in node.items() if key != "$ref"}

    return jsonschema.Draft202012Validator(inline(source))
