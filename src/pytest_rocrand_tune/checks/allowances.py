"""How far the approximations of a sound generator move its output."""

import math
from dataclasses import replace

from ..model.case import Request
from ..model.generator import Quirks
from .statistics import Allowance

# Above this, a Poisson value is a rounded normal.
NORMAL_LAMBDA = 4000

# The closed form of the inverse error function is good to 0.2%. Each allowance here is about
# twice the error that tests/unit/checks/test_allowances.py computes for its approximation.
_CLOSED_FORM_INVERSE = Allowance(moments=(0, 1.2e-3, 0, 1.8e-2), fit=3e-6, tails=0.06)
# Half normals are rounded at every step, and a GPU may compute them in half precision.
_HALF_ARITHMETIC = Allowance(moments=(5e-4, 1e-3, 1.5e-3, 6e-3), fit=3e-5, tails=0.025)


def allowance_for(quirks: Quirks, request: Request) -> Allowance:
    case = request.case
    inverse = _CLOSED_FORM_INVERSE if case in quirks.closed_form_inverse else Allowance()
    if case.distribution == "poisson":
        if request.location <= NORMAL_LAMBDA:
            return Allowance()
        # A normal lacks Poisson's skewness, which is 1 / sqrt(lambda).
        first, second, third, fourth = inverse.moments
        moments = (first, second, third + 2 / math.sqrt(request.location), fourth)
        return replace(inverse, moments=moments, fit=inverse.fit + 0.5 / request.location)
    if case.type == "half" and case.distribution != "uniform":
        return _HALF_ARITHMETIC
    return inverse
