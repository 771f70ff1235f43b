"""Every exemption, in one place: approximations that are sound, and known findings in rocRAND."""

from dataclasses import replace

from ..catalogue import Case
from .requests import Request, Target
from .statistics import Allowance

# Above this, a Poisson value is a rounded normal.
_NORMAL_LAMBDA = 4000

# rocRAND's inverse error function is a closed form that is good to 0.2%. Each allowance here is
# about twice the error that tests/test_allowances.py computes for its approximation.
_CLOSED_FORM_INVERSE = Allowance(moments=(1e-4, 2e-3, 1e-4, 2.2e-2), fit=8e-6, tails=0.08)
# Half normals are rounded at every step, and on a GPU rocRAND computes them in half precision.
_HALF_ARITHMETIC = Allowance(moments=(1.5e-3, 2e-3, 4e-3, 1.2e-2), fit=8e-5, tails=0.04)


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
        moments = (first, second, third + request.location**-0.5, fourth)
        return replace(base, moments=moments, fit=base.fit + 0.5 / request.location)
    if case.distribution == "uniform":
        return Allowance()
    if case.type == "half":
        return _HALF_ARITHMETIC
    if is_rocrand and target.generator == "threefry2_32_20" and case.type == "double":
        return _CLOSED_FORM_INVERSE
    return Allowance()


def known_reuse(target: Target, case: Case) -> str | None:
    """The finding that explains values reused after a misaligned call, if there is one."""
    is_affected = target.kernels == "rocrand" and target.generator.startswith("threefry4")
    if is_affected and case.distribution in ("normal", "log_normal"):
        return "rocRAND 6.4.3's Threefry 4x32 and 4x64 repeat two normals after a misaligned call"
    return None


def known_wrong_ends(target: Target) -> str | None:
    """The finding that explains wrong values in a partial vector at a buffer's end, if any."""
    if (target.kernels, target.generator, target.platform) == ("rocrand", "mt19937", "cpu"):
        return "on its host system, rocRAND 6.4.3's mt19937 writes wrong values in a buffer's tail"
    return None
