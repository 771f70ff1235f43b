"""Where rocRAND departs from the ideal: sound approximations, and known faults."""

from ...model.case import Case
from ...model.generator import Finding, Generator, Quirks


def quirks_of(generator: Generator) -> Quirks:
    name, cases = generator.name, frozenset(generator.cases)
    tail = "on its host system, rocRAND 6.4.3's mt19937 writes wrong values in a buffer's tail"
    return Quirks(
        # mrg31k3p stretches 31 bits to 32, which sets bit 0 a third of the time.
        bit_zero=1 / 3 if name == "mrg31k3p" else 0.5,
        closed_form_inverse=frozenset(x for x in cases if _uses_inverse(generator, x)),
        reuse=_reuse(generator),
        wrong_ends_on_cpu=Finding(tail, cases) if name == "mt19937" else None,
        seeds_on_one_core=True,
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
