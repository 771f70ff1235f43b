"""The two sides of --compare-to, and the builds of theirs that are held against each other."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any

from ..build.builder import Build
from ..build.failures import BuildError
from ..model.candidate import Target
from ..model.config import Config
from ..model.errors import TuneError
from ..worker.client import VariantError
from .plan import Plan
from .variants import Variants


@dataclass(frozen=True)
class Side:
    name: str  # "base" or "change"
    plan: Plan
    variants: Variants

    @property
    def incumbent(self) -> Config:
        try:
            return self.plan.incumbent(self.variants.generator)
        except TuneError as error:
            raise TuneError(f"the {self.name} has a header that cannot be read: {error}") from error


@dataclass(frozen=True)
class Pairing:
    """A config for each side, or none for the subject as it is."""

    ordering: str  # empty for a subject that has only one
    configs: tuple[Config, Config] | None = None

    def __str__(self) -> str:
        words = [f"under the {self.ordering} ordering"] if self.ordering else []
        return " ".join([*words, *([f"at {self.configs[1]}"] if self.configs else [])])


@dataclass(frozen=True)
class Sides:
    base: Side
    change: Side

    def __iter__(self) -> Iterator[Side]:
        return iter((self.base, self.change))

    def pairings(self, configs: Sequence[tuple[Config, Config]]) -> list[Pairing]:
        if not self.change.plan.subject.has_default_ordering:
            return [Pairing("", pair) for pair in configs]
        return [Pairing("default"), *(Pairing("dynamic", pair) for pair in configs)]

    @property
    def as_shipped(self) -> list[Pairing]:
        generators = [side.variants.generator for side in self]
        if all(x.runs_only_as_is or x.quasi for x in generators):
            return self.pairings([])
        return self.pairings([(self.base.incumbent, self.change.incumbent)])

    def build(self, pairing: Pairing) -> list[Future[Build]]:
        """The base's build, and the change's."""
        if pairing.configs is None:
            return [side.variants.build_reference(side.incumbent) for side in self]
        return [x.variants.build(c, fixed=True) for x, c in zip(self, pairing.configs, strict=True)]

    def wait_for(self, pairs: Sequence[Sequence[Future[Any]]]) -> None:
        """Each has the base's build and the change's. A failed one raises TuneError."""
        errors: dict[str, BuildError] = {}
        for side, build in (x for pair in pairs for x in zip(self, pair, strict=True)):
            try:
                build.result()
            except BuildError as error:
                errors.setdefault(side.name, error)
        if errors:
            raise TuneError("\n".join(f"the {k} does not build: {x}" for k, x in errors.items()))

    def targets(self, pairing: Pairing) -> list[Target]:
        if pairing.configs is None:
            return [side.variants.reference(side.incumbent) for side in self]
        return [
            x.variants.target(c, fixed=True) for x, c in zip(self, pairing.configs, strict=True)
        ]

    def blame(
        self, pairing: Pairing, error: VariantError, alone: Callable[[Target], object]
    ) -> str:
        """Whose fault it is that they failed together."""
        sides = list(zip(self, self.targets(pairing), strict=True))
        for side, target in reversed(sides):
            try:
                alone(target)
            except VariantError as own:
                return f"{own.status}: the {side.name} fails {pairing}: {own}"
        return f"{error.status}: the two sides fail together {pairing}, and neither alone: {error}"
