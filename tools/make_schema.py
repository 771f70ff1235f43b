"""Writes results/schema.json from `model/result.py`: `python tools/make_schema.py [FILE]`."""

import json
import sys
from pathlib import Path
from typing import Any

import msgspec

from pytest_rocrand_tune.model.result import FORMAT, Result

SHIPPED = Path(__file__).parents[1] / "src/pytest_rocrand_tune/results/schema.json"


def schema() -> dict[str, Any]:
    _, parts = msgspec.json.schema_components([Result])
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        **parts.pop("Result"),
        "title": f"pytest-rocrand-tune results, format {FORMAT}",
        "$defs": parts,
    }


if __name__ == "__main__":
    path = Path(sys.argv[1]) if sys.argv[1:] else SHIPPED
    path.write_text(json.dumps(schema(), indent=1) + "\n")
