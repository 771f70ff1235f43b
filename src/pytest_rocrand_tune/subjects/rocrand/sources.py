"""Decides which of a tree's source files and symbols belong to which generator.

A file or a symbol belongs to the generator whose name it contains. Everything else is shared, so a
source file that a later release adds is built with every generator.
"""

import re
from collections.abc import Iterable
from pathlib import PurePosixPath

from ...model.generator import Generator
from ...rocrand.generators import GENERATORS, source_name
from ...rocrand.sobol import QUASI_GENERATORS
from .cmake import CMakeProject

C_API_SOURCE = "rocrand.cpp"
# Generators of one family share headers and templates.
FAMILY = re.compile(r"xorwow|mrg|mtgp|mt19937|philox|lfsr|threefry|sobol")

_COMPILED = (".cpp", ".cc", ".cxx", ".hip", ".cu", ".S")
_BUILT_IN = (*GENERATORS.values(), *QUASI_GENERATORS.values())


def is_compiled(name: str) -> bool:
    """Return True if this file's extension is that of a translation unit."""
    return name.endswith(_COMPILED)


def library_sources(names: Iterable[str], project: CMakeProject | None) -> list[str]:
    """Return those of the files in `library/src` that rocRAND's own build compiles.

    A file that CMake names but that is missing is included, so that its build fails. Without CMake
    files, every translation unit counts.
    """
    sources = set(filter(is_compiled, names))
    # On Linux, CMake prefers a table's assembly form to its C++ form.
    twins = {name.removesuffix(".S") + ".cpp" for name in sources if name.endswith(".S")}
    if project:
        sources = set(filter(project.lists, sources))
        named = (word for word in project.words if re.fullmatch(r"src/[\w./-]+", word))
        sources |= {word.removeprefix("src/") for word in named if is_compiled(word)}
    return sorted(sources - twins)


def owner_of(name: str, declared: Iterable[Generator]) -> str | None:
    """Return the name of the generator that a file belongs to, or None if the file is shared."""
    stem = f"_{PurePosixPath(name).stem}_"
    owners = [owner for owner in (*_BUILT_IN, *declared) if f"_{source_name(owner)}_" in stem]
    # The files of scrambled_sobol32 also contain the name sobol32.
    return max(owners, key=lambda owner: len(owner.name)).name if owners else None


def instantiates_generator(name: str) -> bool:
    """Return True if this source file instantiates a generator's templates, and so its kernels."""
    return PurePosixPath(name).name.startswith("generator_type_")


def symbols_of_other_generators(generator: Generator) -> str:
    """Return a pattern for the mangled names that this generator's library may leave undefined."""
    own = rf"(?<!scrambled_){source_name(generator)}"
    if generator.quasi:
        # Sobol's four generators are one template, which takes two flags.
        is_wide, is_scrambled = generator.word_bits == 64, generator.quasi == "scrambled"
        own += rf"|sobol_generator.*Lb{is_wide:d}ELb{is_scrambled:d}E"
    return rf"(?!.*(?:{own})).*(?:{FAMILY.pattern}).*"


def files_of_other_generators(generator: Generator) -> str:
    """Return a pattern for the snapshot's files that belong to another family of generators."""
    own = "|".join(FAMILY.findall(generator.name)) or generator.name
    return rf"rocrand/(?!.*(?:{own})).*(?:{FAMILY.pattern}).*"
