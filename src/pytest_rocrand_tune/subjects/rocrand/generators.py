"""rocRAND's eleven pseudo-random generators: their templates, defaults and limits."""

from dataclasses import replace

from ...model.code import Template
from ...model.config import Config
from ...model.generator import Generator, Limit, Registry
from .known_answers import known_answers_of
from .quirks import quirks_of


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
    replace(x, code=template, quirks=quirks_of(x), known_answers=known_answers_of(x.name))
    for x, template in _CATALOGUE
)


def template_of(generator: Generator) -> Template:
    assert isinstance(generator.code, Template)
    return generator.code


def source_name(generator: Generator) -> str:
    """As rocRAND spells it in types and file names."""
    return generator.name if generator.declared_in else (*generator.aliases, generator.name)[0]
