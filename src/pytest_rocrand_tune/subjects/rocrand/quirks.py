"""Where rocRAND departs from the ideal: sound approximations, and known faults."""

from dataclasses import replace

from ...model.case import Case
from ...model.code import Template
from ...model.generator import Finding, Generator, Quirks

_OF_ONE_GENERATOR = {
    # It stretches 31 bits to 32, which sets bit 0 a third of the time.
    "mrg31k3p": Quirks(bit_zero=1 / 3, random_bits=31, unfilled_double_bits=22),
    "mt19937": Quirks(
        wrong_ends_on_cpu=Finding(
            "on its host system, rocRAND 6.4.3's mt19937 writes wrong values in a buffer's tail"
        ),
        seeds_slowly=True,
    ),
    "lfsr113": Quirks(
        ignores_lowest_seed_bit=Finding(
            "in rocRAND 6.4.3 and 7.2.4, lfsr113 gives the same output for seeds 0 and 1, "
            "and for 42 and 43"
        ),
        poor_at_small_seeds=Finding(
            "in rocRAND 6.4.3 and 7.2.4, lfsr113 is poor at small seeds, which leave two of its "
            "four state words zero"
        ),
        offset_wraps=Finding(
            "in rocRAND 6.4.3 and 7.2.4, lfsr113 starts over at an offset of "
            "2^32 x threads x blocks"
        ),
    ),
}

_PAST_POISSON_TABLE = Finding(
    "rocRAND 6.4.3's Poisson distribution reads past its table at the 1,024 highest 64-bit words"
)


def with_faults_of_its_distributions(generator: Generator) -> Generator:
    """These are the tree's, so a user's generator that takes its distributions has them too."""
    is_threefry = isinstance(generator.code, Template) and generator.code.shapes == "ThreefryShapes"
    if not is_threefry or generator.word_bits != 64:
        return generator
    quirks = replace(generator.quirks, past_poisson_table=_PAST_POISSON_TABLE)
    return replace(generator, quirks=quirks)


def quirks_of(generator: Generator) -> Quirks:
    return replace(
        _OF_ONE_GENERATOR.get(generator.name, Quirks()),
        closed_form_inverse=frozenset(x for x in generator.cases if _uses_inverse(generator, x)),
        reuse=_reuse(generator),
    )


def _uses_inverse(generator: Generator, case: Case) -> bool:
    """Poisson does for a large lambda, and so do two words, too few for a pair of doubles."""
    is_double_normal = case.type == "double" and case.distribution != "uniform"
    return case.distribution == "poisson" or (
        is_double_normal and generator.name == "threefry2_32_20"
    )


def _reuse(generator: Generator) -> Finding | None:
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

    text = f"rocRAND 6.4.3's {generator.name} repeats a few values after a misaligned call"
    return Finding(text, frozenset(filter(is_affected, generator.cases)))
