"""A launch configuration: threads per block, blocks, and any parameters the user added."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from .errors import TuneError

# A header returns its values as `unsigned int`.
MAX_VALUE = 2**32 - 1

# The keys that stand beside the parameters in a results file's entry for a config.
ENTRY_KEYS = frozenset({"status", "reason", "score", "cases", "sensors"})


@dataclass(frozen=True, order=True)
class Config:
    threads: int
    blocks: int
    parameters: tuple[tuple[str, int], ...] = ()  # sorted by name

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> "Config":
        """The config in `{"threads": …, "blocks": …, NAME: …}`, or in a results entry."""
        added = sorted(values.keys() - ENTRY_KEYS - {"threads", "blocks"})
        return cls(values["threads"], values["blocks"], tuple((n, values[n]) for n in added))

    def as_dict(self) -> dict[str, int]:
        return {"threads": self.threads, "blocks": self.blocks, **dict(self.parameters)}

    def __str__(self) -> str:
        added = "".join(f" {name}={value}" for name, value in self.parameters)
        return f"{self.threads} x {self.blocks}{added}"


def check_parameter_name(name: str) -> str:
    """A parameter becomes a macro and part of a function's name, so it must be an identifier."""
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,63}", name):
        raise TuneError(
            f"{name[:80]!r} cannot name a parameter: use up to 64 letters, digits and "
            "underscores, starting with a letter."
        )
    if name.lower() in {
        "threads",
        "blocks",
        "tune_threads",
        "tune_blocks",
        "tune_cases",
        *ENTRY_KEYS,
    }:
        raise TuneError(f"{name!r} cannot name a parameter: the name is reserved.")
    return name
