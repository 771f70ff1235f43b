"""rocRAND's four Sobol generators. They have one fixed launch, and so no config header."""

import re
from pathlib import Path

from ..build.recipe import read_files
from ..model.config import Config
from ..model.generator import Deviations, Generator, KnownIssue, Registry, Template
from .generators import known_answers_of, template_of

_LARGEST_LAUNCH = Config(256, 4096)
_DIMENSIONS = 20_000
_UNSTRATIFIED = KnownIssue(
    "scrambled_sobol32 is not stratified from 2^13 points on, since its table is "
    "Sobol's plus 640000"
)
_MEAN_AT_ENDS = KnownIssue(
    "Sobol's normals give the mean, not a far tail, for the lowest and highest words"
)
_NUMBER = re.compile(rb"0x([0-9a-fA-F]+)")


def _sobol(bits: int, *, is_scrambled: bool) -> Generator:
    name = f"{'scrambled_' if is_scrambled else ''}sobol{bits}"
    wraps = KnownIssue(f"{name} starts over at an offset of 2^32")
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
        deviations=Deviations(
            offset_wraps=wraps if bits == 64 else None,
            added_to_directions=_DIMENSIONS * bits if is_scrambled else 0,  # the table's length
            unstratified=_UNSTRATIFIED if is_scrambled and bits == 32 else None,
            mean_at_ends=_MEAN_AT_ENDS,
        ),
    )


QUASI_GENERATORS = Registry.of(
    _sobol(bits, is_scrambled=is_scrambled) for is_scrambled in (False, True) for bits in (32, 64)
)


def table_problems(root: Path, generator: Generator) -> list[str]:
    """A build takes the `.bin` file if it can, and else the `.cpp`. So the two must agree."""
    source = root / "library/src" / str(template_of(generator).extra_source)
    names = source.name, source.with_suffix(".bin").name
    if len(files := read_files(source.parent, names)) < 2:
        return []
    bits, binary = generator.word_bits, files[names[1]]
    written = [int(digits, 16) for digits in _NUMBER.findall(files[names[0]])]
    whole = memoryview(binary)[: len(binary) - len(binary) % (bits // 8)]
    embedded = (whole.cast("Q") if bits == 64 else whole.cast("I")).tolist()
    if written == embedded:
        return []
    pairs = enumerate(zip(written, embedded, strict=False))
    first = next((k for k, (x, y) in pairs if x != y), min(len(written), len(embedded)))
    return [
        f"{names[0]} and {names[1]} differ, first in direction number {first % bits} of "
        f"dimension {first // bits}"
    ]
