"""A change of one architecture's launch config between the two sides of a comparison."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ConfigChange:
    """The old and the new config of one architecture, and what applications notice of it."""

    arch: str
    old: str
    new: str
    effect: str  # This is a clause, such as "the dynamic ordering's sequence changes".
    changes_sequence: bool  # It is also True if that cannot be ruled out.

    def __str__(self) -> str:
        return f"{self.arch}: {self.old} → {self.new}; {self.effect}"
