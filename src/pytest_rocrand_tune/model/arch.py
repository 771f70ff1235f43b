"""The names of architectures and of compiler targets.

An architecture is what a device reports, such as `gfx942`, `sm_90` or `cpu`. A target is what a
compiler builds for. It is an architecture with its feature flags, such as `gfx90a:xnack+`, or a
generic target, such as `gfx11-generic`, or `amdgcnspirv`. No device reports the last two.
"""

import re
from typing import Literal

from .errors import TuneError

Platform = Literal["amd", "nvidia", "cpu", "emulated"]
# On these platforms, kernels run on the host's CPU. "emulated" runs an AMD GPU's code there.
ON_HOST: tuple[Platform, ...] = ("cpu", "emulated")

_ARCH = re.compile(
    r"(gfx[1-9][0-9]?[0-9][0-9a-f])(?::(?:sramecc|xnack)[+-]){0,2}|(sm_[1-9][0-9]{1,2})|(cpu)"
)
_GENERIC = re.compile(r"gfx[1-9][0-9]?(?:-[0-9])?-generic")
_FEATURE = re.compile(r"(?:sramecc|xnack)[+-]")

SPIRV = "amdgcnspirv"


def parse_arch(text: str) -> str:
    """Return the name that results and headers use: in lower case, without AMD's feature flags."""
    match = _ARCH.fullmatch(text.strip().lower())
    if not match:
        raise TuneError(
            f"{text[:60]!r} is not an architecture. "
            "Write it like gfx942, gfx942:sramecc+:xnack-, sm_90 or cpu."
        )
    return match[1] or match[2] or match[3]


def parse_target(text: str) -> str:
    """Return the name that compilers use: in lower case, with AMD's feature flags sorted."""
    name, *features = text.strip().lower().split(":")
    is_known = name == SPIRV or _GENERIC.fullmatch(name) or _ARCH.fullmatch(name)
    may_have_features = name.startswith("gfx")
    are_features_valid = all(may_have_features and _FEATURE.fullmatch(flag) for flag in features)
    if not (is_known and are_features_valid):
        raise TuneError(
            f"{text[:60]!r} is not an architecture. Write it like gfx942, gfx942:sramecc+:xnack-, "
            f"gfx11-generic, {SPIRV}, sm_90 or cpu."
        )
    feature_names = {feature.rstrip("+-") for feature in features}
    if len(feature_names) < len(features):
        raise TuneError(f"{text[:60]!r} sets a feature twice.")
    return ":".join([name, *sorted(features)])


def parse_targets(text: str) -> tuple[str, ...]:
    """Parse a list of targets, without duplicates.

    They are separated by commas, or by semicolons as in CMake's GPU_TARGETS.
    """
    return tuple(dict.fromkeys(parse_target(word) for word in re.split("[,;]", text)))


def without_features(target: str) -> str:
    """Return a target without its feature flags, such as `gfx90a` for `gfx90a:xnack+`."""
    return target.partition(":")[0]


def is_generic(target: str) -> bool:
    """Return whether a target covers a family of GPUs, as `gfx11-generic` does."""
    return bool(_GENERIC.fullmatch(without_features(target)))


def names_a_device(target: str) -> bool:
    """Return whether a device can have this architecture, so that `parse_arch` accepts it."""
    return target != SPIRV and not is_generic(target)


def wave_size_of(target: str) -> int:
    """Return the wave size that a GPU compiler assumes for a target.

    SPIR-V leaves it open, but HIP 6's headers then accept only 32.
    """
    is_before_rdna = re.match("gfx[6-9]", target)
    return 64 if is_before_rdna else 32


def platform_of(arch: str) -> Platform:
    """Return the platform of an architecture or of a target."""
    if arch.startswith("gfx") or arch == SPIRV:
        return "amd"
    return "nvidia" if arch.startswith("sm_") else "cpu"
