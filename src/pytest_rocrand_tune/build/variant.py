"""A variant: one generator with the compile-time part of a config."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..model.config import Config
from ..model.generator import Generator


@dataclass(frozen=True)
class Variant:
    generator: Generator
    threads: int
    blocks: int | None  # None: given at run time, so that many configs share the build
    parameters: tuple[tuple[str, int], ...]

    @classmethod
    def of(cls, generator: Generator, config: Config, *, fixed: bool) -> "Variant":
        return cls(generator, config.threads, config.blocks if fixed else None, config.parameters)

    def source(self, declaration: Sequence[str]) -> str:
        """`declaration` is the subject's lines that name the class `Generator`."""
        macros = [("TUNE_THREADS", self.threads), *self.parameters]
        if self.blocks:
            macros.append(("TUNE_BLOCKS", self.blocks))
        lines = [f"#define {name} {value:d}" for name, value in macros]
        return "\n".join([*lines, *declaration, '#include "platform/variant.hpp"', ""])
