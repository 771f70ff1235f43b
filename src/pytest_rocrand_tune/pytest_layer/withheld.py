"""Says what to do when a selection names a generator that this run does not have."""

import re
from collections.abc import Collection, Mapping

import pytest

from ..model.errors import TuneError
from ..model.generator import Registry
from ..model.workload import CASES
from .state import MODULE_ID

_WORD = re.compile(r"[\w-]+")


def check_selection(
    config: pytest.Config, generators: Registry, withheld: Mapping[str, str]
) -> list[str]:
    """Notes for the header. A selection that can only be empty raises TuneError instead."""
    named = [x.partition("[")[2] for x in config.args if x.startswith(f"{MODULE_ID}::")]
    available = [MODULE_ID, "test_generator", *(case.name for case in CASES)]
    available += [name for x in generators.values() for name in (x.name, *x.aliases)]
    notes = []
    for text in (config.option.keyword, config.option.markexpr, " or ".join(named)):
        words = _WORD.findall(text.lower())
        wanted = [x for x in words[: words.index("not") if "not" in words else None] if x != "or"]
        reasons = [_reason(word.partition("-")[0], available, withheld) for word in wanted]
        found = list(dict.fromkeys(filter(None, reasons)))
        if found and ("or" not in words or (all(reasons) and "not" not in words)):
            raise TuneError(found[0])
        notes += [f"note: {reason}" for reason in found]
    return notes


def _reason(word: str, available: Collection[str], withheld: Mapping[str, str]) -> str | None:
    if len(word) < 3 or word == "and" or any(word in name for name in available):
        return None
    names = [name for name in withheld if word in name]
    return f"{', '.join(names)}: {withheld[names[0]]}" if names else None
