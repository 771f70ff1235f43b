"""Writes results/schema.json from `model/result.py`: `python tools/make_schema.py [FILE]`."""

import json
import sys
from pathlib import Path
from typing import Any

import msgspec

from pytest_rocrand_tune.model.result import FORMAT, Result

PACKAGED_SCHEMA = Path(__file__).parents[1] / "src/pytest_rocrand_tune/results/schema.json"


def schema() -> dict[str, Any]:
    """Return the JSON Schema of a results file."""
    _, definitions = msgspec.json.schema_components([Result])
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        **definitions.pop("Result"),
        "title": f"pytest-rocrand-tune results, format {FORMAT}",
        "$defs": definitions,
    }


if __name__ == "__main__":
    path = Path(sys.argv[1]) if len(sys.argv) > 1 else PACKAGED_SCHEMA
    path.write_text(json.dumps(schema(), indent=1) + "\n")
