"""rocRAND's four Sobol generators. They have one fixed launch, and so no config header."""

import re
from pathlib import Path

from ..build.recipe import read_files
from ..model.config import Config
from ..model.generator import Deviations, Generator, Registry, Template
from .generators import known_answers_of, template_of

_LARGEST_LAUNCH = Config(256, 4096)
_DIMENSIONS = 20_000
_HEX_NUMBER = re.compile(rb"0[xX]([0-9a-fA-F]+)")
_COMMENT = re.compile(rb"/(?:/[^\n]*|\*.*?\*/)", re.DOTALL)


def _sobol(bits: int, *, is_scrambled: bool) -> Generator:
    name = f"scrambled_sobol{bits}" if is_scrambled else f"sobol{bits}"
    # Each entry of a scrambled table is Sobol's direction number plus the length of the table.
    table_length = _DIMENSIONS * bits
    return Generator(
        name,
        _LARGEST_LAUNCH,
        code=Template(
            "sobol.hpp",
            f"sobol_generator_template<System, {int(bits == 64)}, {int(is_scrambled)}>",
            shapes="SobolShapes",
            extra_source=f"rocrand_{name}_precomputed.cpp",
        ),
        word_bits=bits,
        quasi="scrambled" if is_scrambled else "sobol",
        known_answers=known_answers_of(name),
        deviations=Deviations(added_to_directions=table_length if is_scrambled else 0),
    )


QUASI_GENERATORS = Registry.of(
    _sobol(bits, is_scrambled=is_scrambled) for is_scrambled in (False, True) for bits in (32, 64)
)


def table_files(root: Path, generator: Generator) -> dict[str, bytes]:
    """Return the `.bin` and `.cpp` forms of a generator's table, as far as the tree has them."""
    source = Path(str(template_of(generator).extra_source))
    return read_files(root / "library/src", (source.with_suffix(".bin").name, source.name))


def table_problems(root: Path, generator: Generator) -> list[str]:
    """Return a message if the `.cpp` and `.bin` forms of a generator's table differ.

    rocRAND's build embeds the `.bin` file where it can, and compiles the `.cpp` file elsewhere.
    """
    contents = table_files(root, generator)
    if len(contents) < 2:
        return []
    binary, source = sorted(contents)
    bits = generator.word_bits
    code = _COMMENT.sub(b" ", contents[source])
    in_source = [int(digits, 16) for digits in _HEX_NUMBER.findall(code)]
    in_binary = _as_words(contents[binary], bits)
    if in_source == in_binary:
        return []
    dimension, number = divmod(_first_difference(in_source, in_binary), bits)
    return [
        f"{source} and {binary} differ, first in direction number {number} of dimension {dimension}"
    ]


def _as_words(content: bytes, bits: int) -> list[int]:
    """Read bytes as unsigned words, and ignore an incomplete word at the end."""
    usable_bytes = len(content) - len(content) % (bits // 8)
    view = memoryview(content)[:usable_bytes]
    return (view.cast("Q") if bits == 64 else view.cast("I")).tolist()


def _first_difference(first: list[int], second: list[int]) -> int:
    """Return the first index at which two lists differ, or at which the shorter one ends."""
    for index, (one, other) in enumerate(zip(first, second, strict=False)):
        if one != other:
            return index
    return min(len(first), len(second))
