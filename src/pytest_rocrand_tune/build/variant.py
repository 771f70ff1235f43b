"""A variant: one generator with the compile-time part of a config, and its source text."""

from dataclasses import dataclass

from ..catalogue import GENERATORS, Generator
from ..config import Config
from .sources import Sources

# provider.hpp replaces this function, which is safe only while it has this shape.
_DISPATCH = r"auto\s+dynamic_dispatch\s*\(\s*rocrand_ordering\s+\w+\s*,\s*\w+\s*&&\s*\w+\s*\)"


@dataclass(frozen=True)
class Variant:
    generator: str
    threads: int
    blocks: int | None  # None: given at run time, so that many configs share the build
    parameters: tuple[tuple[str, int], ...]

    @classmethod
    def of(cls, generator: Generator, config: Config, *, fixed: bool) -> "Variant":
        blocks = config.blocks if fixed else None
        return cls(generator.name, config.threads, blocks, config.parameters)

    def __str__(self) -> str:
        blocks = f" x {self.blocks}" if self.blocks else " threads"
        added = "".join(f" {name}={value}" for name, value in self.parameters)
        return f"{self.generator} at {self.threads}{blocks}{added}"


def source_text(variant: Variant, sources: Sources) -> str:
    generator = GENERATORS[variant.generator]
    macros = [("TUNE_THREADS", variant.threads), *variant.parameters]
    if variant.blocks:
        macros.append(("TUNE_BLOCKS", variant.blocks))
    lines = [f"#define {name} {value:d}" for name, value in macros]
    if sources.tree:
        lines += _rocrand_lines(generator, sources)
    else:
        lines += [
            f'#include "bundled/{generator.bundled.header}"',
            f"using Generator = tune::bundled::{generator.bundled.type};",
        ]
    return "\n".join([*lines, '#include "platform/variant.hpp"', ""])


def _rocrand_lines(generator: Generator, sources: Sources) -> list[str]:
    lines = ["#define TUNE_ONE_ORDERING"] if sources.search(_DISPATCH) else []
    lines += ['#include "rocrand/adapter.hpp"', f'#include "rng/{generator.rocrand.header}"']
    if f"rocrand/library/src/{generator.extra_source}" in sources.files:
        lines += [
            "#if !defined(__HIP_DEVICE_COMPILE__)",
            f'#include "{generator.extra_source}"',
            "#endif",
        ]
    facts = f"{generator.word_bits}, {generator.counter_words}, {generator.takes_offset:d}"
    return [
        *lines,
        "namespace tune::rocrand {",
        "using namespace rocrand_impl::host;",
        f"using Engine = {generator.rocrand.type};",
        "}",
        f"using Generator = tune::rocrand::Adapter<tune::rocrand::Engine, {facts}>;",
    ]
