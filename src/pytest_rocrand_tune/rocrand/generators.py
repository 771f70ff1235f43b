"""rocRAND's eleven pseudo-random generators: their templates, defaults, limits and known faults."""

import csv
from dataclasses import replace
from importlib.resources import files

from ..model.config import Config
from ..model.generator import (
    Deviations,
    Generator,
    KnownAnswer,
    KnownIssue,
    Limit,
    Registry,
    Template,
)
from ..model.workload import Case

# From rocRAND's changelog. Its users know it by the ROCm that it came with.
_ROCM_OF = {"3.2": "6.3", "3.3": "6.4", "4.0": "7.0", "4.1": "7.1", "4.2": "7.2", "4.3": "7.12"}
_ROCM_OF |= {"4.5": "7.14", "5.0": "10.0", "5.1": "10.1", "5.2": "10.2", "5.3": "10.3"}


def release_name(version: int) -> str:
    """Of a ROCRAND_VERSION, which is 0 if it is not known."""
    if not version:
        return "this rocRAND"
    minor = f"{version // 100_000}.{version // 100 % 1000}"
    rocm = f" (ROCm {_ROCM_OF[minor]})" if minor in _ROCM_OF else ""
    return f"rocRAND {minor}.{version % 100}{rocm}"


def known_answers_of(generator: str) -> tuple[KnownAnswer, ...]:
    lines = (files(__package__) / "known_answers.csv").read_text().splitlines()
    return tuple(
        KnownAnswer(tuple(int(word, 16) for word in first.split()), sha256)
        for name, first, sha256 in csv.reader(x for x in lines if not x.startswith("#"))
        if name == generator
    )


_OF_ONE_GENERATOR = {
    # It stretches 31 bits to 32, which sets bit 0 a third of the time.
    "mrg31k3p": Deviations(bit_zero=1 / 3, random_bits=31, unfilled_double_bits=22),
    "mt19937": Deviations(
        wrong_ends_on_cpu=KnownIssue(
            "mt19937's host generator writes wrong values in a buffer's tail"
        ),
        seeds_slowly=True,
    ),
    "lfsr113": Deviations(
        ignores_lowest_seed_bit=KnownIssue(
            "lfsr113 gives the same output for seeds 0 and 1, and for 42 and 43"
        ),
        poor_at_small_seeds=KnownIssue(
            "lfsr113 is poor at small seeds, which leave two of its four state words zero"
        ),
        offset_wraps=KnownIssue("lfsr113 starts over at an offset of 2^32 x threads x blocks"),
    ),
}

_PAST_POISSON_TABLE = KnownIssue(
    "the Poisson distribution reads past its table at the 1,024 highest 64-bit words"
)


def with_faults_of_its_distributions(generator: Generator) -> Generator:
    """These are the tree's, so a user's generator that takes its distributions has them too."""
    is_threefry = isinstance(generator.code, Template) and generator.code.shapes == "ThreefryShapes"
    if not is_threefry or generator.word_bits != 64:
        return generator
    deviations = replace(generator.deviations, past_poisson_table=_PAST_POISSON_TABLE)
    return replace(generator, deviations=deviations)


def deviations_of(generator: Generator) -> Deviations:
    return replace(
        _OF_ONE_GENERATOR.get(generator.name, Deviations()),
        closed_form_inverse=frozenset(x for x in generator.cases if _uses_inverse(generator, x)),
        reuse=_reuse(generator),
    )


def _uses_inverse(generator: Generator, case: Case) -> bool:
    """Poisson does for a large lambda, and so do two words, too few for a pair of doubles."""
    is_double_normal = case.type == "double" and case.distribution != "uniform"
    return case.distribution == "poisson" or (
        is_double_normal and generator.name == "threefry2_32_20"
    )


def _reuse(generator: Generator) -> KnownIssue | None:
    """The counter-based kernels miscount the words that a buffer's unaligned head uses up,
    wherever one draw gives several values.
    """
    is_threefry = generator.name.startswith("threefry")
    if not is_threefry and generator.name != "philox4_32_10":
        return None

    def is_affected(case: Case) -> bool:
        is_narrow = 8 * case.value_bytes < generator.word_bits and case.type != "float"
        is_paired = case.distribution != "uniform" and not _uses_inverse(generator, case)
        return case.distribution != "poisson" and (is_narrow or (is_paired and is_threefry))

    text = f"{generator.name} repeats a few values after a misaligned call"
    return KnownIssue(text, frozenset(filter(is_affected, generator.cases)))


def _mrg(name: str, modulus: int) -> tuple[Generator, Template]:
    return (
        Generator(name, Config(256, 512), word_range=(1, modulus)),
        Template(
            "mrg.hpp",
            f"mrg_generator_template<System, rocrand_device::{name}_engine, Provider>",
            shapes="MrgShapes",
        ),
    )


def _threefry(words: int, bits: int) -> tuple[Generator, Template]:
    engine = f"threefry_device_engine<rocrand_device::threefry{words}x{bits}_20_engine>"
    return (
        Generator(
            f"threefry{words}_{bits}_20",
            Config(256, 1024),
            aliases=(f"threefry{words}x{bits}_20", f"three_fry{words}_{bits}_20"),
            word_bits=bits,
        ),
        Template(
            "threefry.hpp",
            f"threefry_generator_template<System, {engine}, Provider>",
            shapes="ThreefryShapes",
            counter_words=words,
        ),
    )


# Names are those of `<name>_config.hpp`, and defaults those of `config_defaults.hpp`.
_CATALOGUE = (
    (
        Generator(
            "lfsr113",
            Config(256, 512),
            limits=(
                Limit(
                    "threads x blocks must be a power of two: rocRAND wraps the engine index "
                    "with a bit mask",
                    power_of_two_in_all=True,
                ),
            ),
        ),
        Template("lfsr113.hpp", "lfsr113_generator_template<System, Provider>"),
    ),
    _mrg("mrg31k3p", 2**31 - 1),
    _mrg("mrg32k3a", 2**32 - 209),
    (
        Generator(
            "mt19937",
            Config(256, 256),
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
            buffered_bytes_per_thread=624 * 4 // 8,
        ),
        Template(
            "mt19937.hpp",
            "mt19937_generator_template<System, Provider>",
            takes_offset=False,
            extra_source="rocrand_mt19937_precomputed.cpp",
        ),
    ),
    (
        Generator(
            "mtgp32",
            Config(256, 512),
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
        Template("mtgp32.hpp", "mtgp32_generator_template<System, Provider>", takes_offset=False),
    ),
    (
        Generator("philox4_32_10", Config(256, 1024), aliases=("philox4x32_10",)),
        Template(
            "philox4x32_10.hpp",
            "philox4x32_10_generator_template<System, Provider>",
            counter_words=4,
        ),
    ),
    *(_threefry(words, bits) for words in (2, 4) for bits in (32, 64)),
    (
        Generator("xorwow", Config(256, 512)),
        Template("xorwow.hpp", "xorwow_generator_template<System, Provider>"),
    ),
)

GENERATORS = Registry.of(
    replace(x, code=template, deviations=deviations_of(x), known_answers=known_answers_of(x.name))
    for x, template in _CATALOGUE
)


def template_of(generator: Generator) -> Template:
    assert isinstance(generator.code, Template)
    return generator.code


def source_name(generator: Generator) -> str:
    """As rocRAND spells it in types and file names."""
    return generator.name if generator.declared_in else (*generator.aliases, generator.name)[0]
