"""A candidate: what runs."""

from dataclasses import dataclass
from pathlib import Path

from .arch import Platform
from .config import Config
from .generator import Generator


@dataclass(frozen=True)
class Candidate:
    subject: str
    generator: Generator
    config: Config

    def __str__(self) -> str:
        return str(self.config)


@dataclass(frozen=True)
class Target(Candidate):
    """A candidate, and the library that runs it."""

    platform: Platform
    library: Path
