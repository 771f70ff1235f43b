"""Writes results/schema.json from `model/result.py`: `python tools/make_schema.py [FILE]`."""

import ast
import inspect
import itertools
import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from pytest_rocrand_tune.model import result
from pytest_rocrand_tune.model.result import FORMAT, Result

PACKAGED_SCHEMA = Path(__file__).parents[1] / "src/pytest_rocrand_tune/results/schema.json"


def key_descriptions() -> Iterator[tuple[str, str, str]]:
    """Yield the class, the name and the docstring of each key. Python discards such docstrings."""
    for node in ast.parse(inspect.getsource(result)).body:
        if isinstance(node, ast.ClassDef):
            for key, following in itertools.pairwise(node.body):
                if isinstance(key, ast.AnnAssign) and isinstance(following, ast.Expr):
                    yield node.name, key.target.id, " ".join(following.value.value.split())


def schema() -> dict[str, Any]:
    """Return the JSON Schema of a results file."""
    _, definitions = msgspec.json.schema_components([Result])
    for class_name, key, description in key_descriptions():
        definitions[class_name]["properties"][key]["description"] = description
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        **definitions.pop("Result"),
        "title": f"pytest-rocrand-tune results, format {FORMAT}",
        "$defs": definitions,
    }


if __name__ == "__main__":
    path = Path(sys.argv[1]) if len(sys.argv) > 1 else PACKAGED_SCHEMA
    path.write_text(json.dumps(schema(), indent=1) + "\n")
