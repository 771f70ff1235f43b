"""A variant: one generator with the compile-time part of a config."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..model.config import Config
from ..model.generator import Generator
from ..model.workload import Case


@dataclass(frozen=True)
class Variant:
    generator: Generator
    threads: tuple[int, ...]  # several, where the subject can put them in one library
    blocks: int | None  # None: given at run time, so that many configs share the build
    parameters: tuple[tuple[str, int], ...]
    cases: tuple[Case, ...] = ()  # if not all are built
    as_is: bool = False  # as the subject's users run it, under the default ordering

    @classmethod
    def of(
        cls, generator: Generator, config: Config, *, fixed: bool, cases: tuple[Case, ...] = ()
    ) -> "Variant":
        blocks = config.blocks if fixed else None
        return cls(generator, (config.threads,), blocks, config.parameters, cases)

    def __str__(self) -> str:
        blocks = f" x {self.blocks}" if self.blocks else " threads"
        added = "".join(f" {name}={value}" for name, value in self.parameters)
        where = "as it is" if self.as_is else f"at {','.join(map(str, self.threads))}{blocks}"
        return f"{self.generator.name} {where}{added}"

    def source(self, declaration: Sequence[str]) -> str:
        """`declaration` is the subject's lines that name the class `Generator`."""
        macros = [("TUNE_THREADS", ", ".join(map(str, self.threads))), *self.parameters]
        if self.blocks:
            macros.append(("TUNE_BLOCKS", self.blocks))
        if cases := self._built_cases():
            macros.append(("TUNE_CASES", sum(1 << case.code for case in cases)))
        lines = [f"#define {name} {value}" for name, value in macros]
        return "\n".join([*lines, *declaration, '#include "platform/variant.hpp"', ""])

    def _built_cases(self) -> set[Case]:
        """Empty for all. The checks need plain words, whichever cases a generator declares."""
        generator = self.generator
        if self.cases or generator.cases == generator.possible_cases:
            return set(self.cases)
        return {*generator.cases, generator.own_words, Case("uint32", "uniform")}
