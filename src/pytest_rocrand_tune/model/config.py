"""The launch config: threads per block, blocks, and any parameters that the user adds."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from .errors import TuneError

# A header returns its values as `unsigned int`.
MAX_VALUE = 2**32 - 1

# A config's entry in a results file has these keys. Every other key is a parameter.
ENTRY_KEYS = frozenset({"status", "reason", "score", "cases", "sensors"})
_RESERVED_NAMES = ENTRY_KEYS | {"threads", "blocks", "tune_threads", "tune_blocks", "tune_cases"}


@dataclass(frozen=True, order=True)
class Config:
    """One point of the search space."""

    threads: int
    blocks: int
    parameters: tuple[tuple[str, int], ...] = ()  # These are (name, value) pairs, sorted by name.

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> "Config":
        """Read a config from the output of `as_dict`, or from an entry of a results file."""
        names = sorted(values.keys() - ENTRY_KEYS - {"threads", "blocks"})
        parameters = tuple((name, values[name]) for name in names)
        return cls(values["threads"], values["blocks"], parameters)

    def as_dict(self) -> dict[str, int]:
        return {"threads": self.threads, "blocks": self.blocks, **dict(self.parameters)}

    def __str__(self) -> str:
        parameters = "".join(f" {name}={value}" for name, value in self.parameters)
        return f"{self.threads} x {self.blocks}{parameters}"


def check_parameter_name(name: str) -> str:
    """Return `name` if it can name a parameter, and raise `TuneError` otherwise.

    A parameter becomes a macro and part of a function's name, so it must be an identifier.
    """
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,63}", name):
        raise TuneError(
            f"{name[:80]!r} cannot name a parameter: use up to 64 letters, digits and "
            "underscores, starting with a letter."
        )
    if name.lower() in _RESERVED_NAMES:
        raise TuneError(f"{name!r} cannot name a parameter: the name is reserved.")
    return name
