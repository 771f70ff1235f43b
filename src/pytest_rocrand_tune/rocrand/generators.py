"""rocRAND's eleven pseudo-random generators, with their templates, default configs and limits."""

import csv
from dataclasses import replace
from importlib.resources import files

from ..model.config import Config
from ..model.generator import Deviations, Generator, KnownAnswer, Limit, Registry, Template
from ..model.workload import Case

# Users know rocRAND by the ROCm release that it came with. These are from rocRAND's changelog.
_ROCM_RELEASES = {
    (3, 2): "6.3",
    (3, 3): "6.4",
    (4, 0): "7.0",
    (4, 1): "7.1",
    (4, 2): "7.2",
    (4, 3): "7.12",
    (4, 5): "7.14",
    (5, 0): "10.0",
    (5, 1): "10.1",
    (5, 2): "10.2",
    (5, 3): "10.3",
}


def release_name(version: int) -> str:
    """Return the name for a value of ROCRAND_VERSION, where 0 stands for an unknown version.

    A version that is not in the table is named by its own number alone.
    """
    if not version:
        return "this rocRAND"
    major, minor, patch = version // 100_000, version // 100 % 1000, version % 100
    name = f"rocRAND {major}.{minor}.{patch}"
    rocm = _ROCM_RELEASES.get((major, minor))
    return f"{name} (ROCm {rocm})" if rocm else name


def known_answers_of(generator_name: str) -> tuple[KnownAnswer, ...]:
    """Return a generator's rows of known_answers.csv."""
    lines = (files(__package__) / "known_answers.csv").read_text().splitlines()
    rows = csv.reader(line for line in lines if not line.startswith("#"))
    answers = []
    for name, first_words, sha256 in rows:
        if name == generator_name:
            first_values = tuple(int(word, 16) for word in first_words.split())
            answers.append(KnownAnswer(first_values, sha256))
    return tuple(answers)


def _uses_inverse_cdf(generator: Generator, case: Case) -> bool:
    """Return True if rocRAND computes this case with its approximate inverse of the normal CDF.

    Poisson does so at a large lambda. threefry2_32_20 does so for doubles, because the two words
    of one counter are too few for a pair of doubles.
    """
    if case.distribution == "poisson":
        return True
    is_double_normal = case.type == "double" and case.distribution != "uniform"
    return is_double_normal and generator.name == "threefry2_32_20"


def _completed(generator: Generator) -> Generator:
    """Add the known answers, and the deviations that follow from the generator's cases."""
    inverted = frozenset(case for case in generator.cases if _uses_inverse_cdf(generator, case))
    return replace(
        generator,
        deviations=replace(generator.deviations, closed_form_inverse=inverted),
        known_answers=known_answers_of(generator.name),
    )


def _mrg(name: str, modulus: int, deviations: Deviations) -> Generator:
    return Generator(
        name,
        Config(256, 512),
        code=Template(
            "mrg.hpp",
            f"mrg_generator_template<System, rocrand_device::{name}_engine, Provider>",
            shapes="MrgShapes",
        ),
        word_range=(1, modulus),
        deviations=deviations,
    )


def _threefry(words: int, bits: int) -> Generator:
    engine = f"threefry_device_engine<rocrand_device::threefry{words}x{bits}_20_engine>"
    return Generator(
        f"threefry{words}_{bits}_20",
        Config(256, 1024),
        code=Template(
            "threefry.hpp",
            f"threefry_generator_template<System, {engine}, Provider>",
            shapes="ThreefryShapes",
            counter_words=words,
        ),
        aliases=(f"threefry{words}x{bits}_20", f"three_fry{words}_{bits}_20"),
        word_bits=bits,
    )


# The names are those of `<name>_config.hpp`, and the defaults are those of `config_defaults.hpp`.
_CATALOGUE = (
    Generator(
        "lfsr113",
        Config(256, 512),
        code=Template("lfsr113.hpp", "lfsr113_generator_template<System, Provider>"),
        limits=(
            Limit(
                "threads x blocks must be a power of two: rocRAND wraps the engine index "
                "with a bit mask",
                power_of_two_in_all=True,
            ),
        ),
    ),
    # mrg31k3p scales 31 random bits up to 32, which sets bit 0 in a third of its words.
    _mrg(
        "mrg31k3p", 2**31 - 1, Deviations(bit_zero=1 / 3, random_bits=31, unfilled_double_bits=22)
    ),
    _mrg("mrg32k3a", 2**32 - 209, Deviations()),
    Generator(
        "mt19937",
        Config(256, 256),
        code=Template(
            "mt19937.hpp",
            "mt19937_generator_template<System, Provider>",
            takes_offset=False,
            extra_source="rocrand_mt19937_precomputed.cpp",
        ),
        limits=(
            Limit(
                "threads must be a multiple of 8: eight threads share one state",
                threads_multiple_of=8,
            ),
            Limit(
                "threads x blocks must be at most 524288: the jump-ahead table ends there",
                most_in_all=524_288,
            ),
        ),
        blocks_at_compile_time=True,
        buffered_bytes_per_thread=624 * 4 // 8,  # Eight threads share a state of 624 words.
        deviations=Deviations(seeds_slowly=True),
    ),
    Generator(
        "mtgp32",
        Config(256, 512),
        code=Template(
            "mtgp32.hpp", "mtgp32_generator_template<System, Provider>", takes_offset=False
        ),
        limits=(
            Limit(
                "threads must be at most 256: more would read words that are not computed yet",
                most_threads=256,
            ),
            Limit(
                "blocks must be at most 512: each needs a parameter set of its own",
                most_blocks=512,
            ),
        ),
        upstream_threads=(256,),
    ),
    Generator(
        "philox4_32_10",
        Config(256, 1024),
        code=Template(
            "philox4x32_10.hpp",
            "philox4x32_10_generator_template<System, Provider>",
            counter_words=4,
        ),
        aliases=("philox4x32_10",),
    ),
    *(_threefry(words, bits) for words in (2, 4) for bits in (32, 64)),
    Generator(
        "xorwow",
        Config(256, 512),
        code=Template("xorwow.hpp", "xorwow_generator_template<System, Provider>"),
    ),
)

GENERATORS = Registry.of(map(_completed, _CATALOGUE))


def template_of(generator: Generator) -> Template:
    """Return the template of a generator that is built from a rocRAND tree."""
    assert isinstance(generator.code, Template)
    return generator.code


def source_name(generator: Generator) -> str:
    """Return the generator's name as rocRAND spells it in type names and file names."""
    if generator.aliases and not generator.declared_in:
        return generator.aliases[0]
    return generator.name
