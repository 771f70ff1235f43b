"""Architecture names: `gfx942`, `sm_90` and `cpu`; and targets, which a compiler builds for.

A target is an architecture that keeps its feature flags, such as `gfx90a:xnack+`; a generic
target, such as `gfx11-generic`; or `amdgcnspirv`. No device reports the last two.
"""

import re
from typing import Literal

from .errors import TuneError

Platform = Literal["amd", "nvidia", "cpu", "emulated"]
# Where kernels run on this machine's processor. "emulated" is an AMD GPU's code that does.
ON_HOST: tuple[Platform, ...] = ("cpu", "emulated")

_ARCH = re.compile(
    r"(gfx[1-9][0-9]?[0-9][0-9a-f])(?::(?:sramecc|xnack)[+-]){0,2}|(sm_[1-9][0-9]{1,2})|(cpu)"
)
_GENERIC = re.compile(r"gfx[1-9][0-9]?(?:-[0-9])?-generic")
_FEATURE = re.compile(r"(?:sramecc|xnack)[+-]")

SPIRV = "amdgcnspirv"


def parse_arch(text: str) -> str:
    """The name that results and headers use: lower case, without AMD's feature flags."""
    match = _ARCH.fullmatch(text.strip().lower())
    if not match:
        raise TuneError(
            f"{text[:60]!r} is not an architecture. "
            "Write it like gfx942, gfx942:sramecc+:xnack-, sm_90 or cpu."
        )
    return match[1] or match[2] or match[3]


def parse_target(text: str) -> str:
    """The name that compilers use: lower case, with AMD's feature flags in their order."""
    name, *features = text.strip().lower().split(":")
    is_known = name == SPIRV or _GENERIC.fullmatch(name) or _ARCH.fullmatch(name)
    may_have_features = name.startswith("gfx")
    if not is_known or not all(may_have_features and _FEATURE.fullmatch(x) for x in features):
        raise TuneError(
            f"{text[:60]!r} is not an architecture. Write it like gfx942, gfx942:sramecc+:xnack-, "
            f"gfx11-generic, {SPIRV}, sm_90 or cpu."
        )
    if len({feature[:-1] for feature in features}) < len(features):
        raise TuneError(f"{text[:60]!r} sets a feature twice.")
    return ":".join([name, *sorted(features)])


def parse_targets(text: str) -> tuple[str, ...]:
    """A list with commas, or with the semicolons of CMake's GPU_TARGETS. Each target stays once."""
    return tuple(dict.fromkeys(parse_target(word) for word in re.split("[,;]", text)))


def without_features(target: str) -> str:
    return target.partition(":")[0]


def is_generic(target: str) -> bool:
    return bool(_GENERIC.fullmatch(without_features(target)))


def names_a_device(target: str) -> bool:
    """Whether a device can have this architecture, so that `parse_arch` accepts the target."""
    return target != SPIRV and not is_generic(target)


def wave_size_of(target: str) -> int:
    """What a GPU's compiler assumes. SPIR-V leaves it open; HIP 6's headers then take only 32."""
    is_before_rdna = re.match("gfx[6-9]", target)
    return 64 if is_before_rdna else 32


def platform_of(arch: str) -> Platform:
    """It takes targets too."""
    if arch.startswith("gfx") or arch == SPIRV:
        return "amd"
    return "nvidia" if arch.startswith("sm_") else "cpu"
