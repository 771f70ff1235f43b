"""Every exemption, in one place: approximations that are sound, and known findings in rocRAND."""

import math
from dataclasses import replace

from ..catalogue import GENERATORS, Case
from .requests import Request, Target
from .statistics import Allowance

# Above this, a Poisson value is a rounded normal.
_NORMAL_LAMBDA = 4000

# rocRAND's inverse error function is a closed form that is good to 0.2%. Each allowance here is
# about twice the error that tests/test_allowances.py computes for its approximation.
_CLOSED_FORM_INVERSE = Allowance(moments=(0, 1.2e-3, 0, 1.8e-2), fit=3e-6, tails=0.06)
# Half normals are rounded at every step, and on a GPU rocRAND computes them in half precision.
_HALF_ARITHMETIC = Allowance(moments=(5e-4, 1e-3, 1.5e-3, 6e-3), fit=3e-5, tails=0.025)


def bit_zero_probability(target: Target) -> float:
    """rocRAND's mrg31k3p stretches 31 bits to 32, which sets bit 0 a third of the time."""
    return 1 / 3 if (target.kernels, target.generator) == ("rocrand", "mrg31k3p") else 0.5


def allowance(target: Target, request: Request) -> Allowance:
    case, is_rocrand = request.case, target.kernels == "rocrand"
    if case.distribution == "poisson":
        if request.location <= _NORMAL_LAMBDA:
            return Allowance()
        base = _CLOSED_FORM_INVERSE if is_rocrand else Allowance()
        # A normal lacks Poisson's skewness, which is 1 / sqrt(lambda).
        first, second, third, fourth = base.moments
        moments = (first, second, third + 2 / math.sqrt(request.location), fourth)
        return replace(base, moments=moments, fit=base.fit + 0.5 / request.location)
    if case.distribution == "uniform":
        return Allowance()
    if case.type == "half":
        return _HALF_ARITHMETIC
    return _CLOSED_FORM_INVERSE if _uses_inverse(target, case) else Allowance()


def known_reuse(target: Target, case: Case) -> str | None:
    """The finding that explains a few values repeated after a misaligned call, if there is one.

    rocRAND's counter-based kernels miscount the words that a buffer's unaligned head uses up
    wherever one draw gives several values.
    """
    generator = GENERATORS[target.generator]
    if target.kernels != "rocrand" or not generator.counter_words or case.distribution == "poisson":
        return None
    is_narrow = 8 * case.value_bytes < generator.word_bits and case.type != "float"
    is_paired = case.distribution != "uniform" and not _uses_inverse(target, case)
    if is_narrow or (is_paired and generator.name.startswith("threefry")):
        return f"rocRAND 6.4.3's {generator.name} repeats a few values after a misaligned call"
    return None


def _uses_inverse(target: Target, case: Case) -> bool:
    """Two words are too few for a pair of double normals, so this generator makes them singly."""
    return (target.kernels, target.generator, case.type) == ("rocrand", "threefry2_32_20", "double")


def known_wrong_ends(target: Target) -> str | None:
    """The finding that explains wrong values in a partial vector at a buffer's end, if any."""
    if (target.kernels, target.generator, target.platform) == ("rocrand", "mt19937", "cpu"):
        return "on its host system, rocRAND 6.4.3's mt19937 writes wrong values in a buffer's tail"
    return None
