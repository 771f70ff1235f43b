"""Where a generator's C++ is, and of what kind.

A header is looked for beside the file that declares the generator, and then among the subject's.
"""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Engine:
    """A class that gives one thread's random words. The bundled kernels add all the rest."""

    header: str | Path
    name: str


@dataclass(frozen=True)
class Class:
    """A class with kernels of its own, as kernels/platform/variant.hpp describes it."""

    header: str | Path
    name: str


@dataclass(frozen=True)
class Template:
    """One of rocRAND's generator templates, or a fork's."""

    header: str | Path
    name: str  # with its arguments, among which may be `System` and `Provider`
    shapes: str = "PlainShapes"  # its distributions, from kernels/rocrand/shapes.hpp
    counter_words: int = 0  # words from one counter; 0 where each thread keeps a state
    takes_offset: bool = True
    extra_source: str | None = None  # under `library/src`


Code = Engine | Class | Template
