"""What the items and the hooks share."""

from typing import Protocol

import pytest

from ..model.generator import Registry
from ..modes.outcome import Outcome

MODULE_ID = "rocrand_tune"


class Engine(Protocol):
    generators: Registry

    def outcome(self, generator: str) -> Outcome: ...


ENGINE = pytest.StashKey[Engine]()


def split_id(node_id: str) -> tuple[str, str]:
    """The generator and the case of one of our items."""
    generator, _, case = node_id.rpartition("[")[2].removesuffix("]").partition("-")
    return generator, case
