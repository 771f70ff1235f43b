"""Architecture names: `gfx942`, `sm_90` and `cpu`."""

import re
from typing import Literal

from .errors import TuneError

Platform = Literal["amd", "nvidia", "cpu"]

_ARCH = re.compile(
    r"(gfx[1-9][0-9]?[0-9][0-9a-f])(?::(?:sramecc|xnack)[+-]){0,2}|(sm_[1-9][0-9]{1,2})|(cpu)"
)


def parse_arch(text: str) -> str:
    """The name that results and headers use: lower case, without AMD's feature flags."""
    match = _ARCH.fullmatch(text.strip().lower())
    if not match:
        raise TuneError(
            f"{text[:60]!r} is not an architecture. "
            "Write it like gfx942, gfx942:sramecc+:xnack-, sm_90 or cpu."
        )
    return match[1] or match[2] or match[3]


def platform_of(arch: str) -> Platform:
    if arch.startswith("gfx"):
        return "amd"
    return "nvidia" if arch.startswith("sm_") else "cpu"
