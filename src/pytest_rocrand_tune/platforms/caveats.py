"""Why times on a GPU may not speak for its whole architecture, as a header's values must."""

import os
import re
from contextlib import suppress

from .probes import amd_sysfs

# A number after the name restricts it to one GPU.
_OVERRIDE = re.compile(r"HSA_OVERRIDE_GFX_VERSION(_\d+)?")
_AMD_MASKS = re.compile(r"HSA_CU_MASK|ROC_GLOBAL_CU_MASK")
_NVIDIA_MASKS = re.compile(r"CUDA_MPS_ACTIVE_THREAD_PERCENTAGE")
_WHOLE_GPU = "SPX"


def amd_caveats(arch: str, pci_address: str) -> tuple[str, ...]:
    found = [
        f"{setting} is set, so this GPU may only pass for a {arch}."
        for setting in _settings(_OVERRIDE)
    ]
    with suppress(OSError):  # only a GPU that can be partitioned has the file
        path = amd_sysfs.device_folder(pci_address) / "current_compute_partition"
        if (mode := path.read_text().strip()) not in (_WHOLE_GPU, "UNKNOWN"):
            found.append(f"The GPU is partitioned ({mode}), so this device is only a part of it.")
    return (*found, *_masks(_AMD_MASKS))


def nvidia_caveats(name: str) -> tuple[str, ...]:
    partitioned = "The GPU is partitioned (MIG), so this device is only a part of it."
    return (*([partitioned] if "MIG" in name.split() else []), *_masks(_NVIDIA_MASKS))


def _masks(names: re.Pattern[str]) -> list[str]:
    return [
        f"{setting} is set, so kernels may get only some of the GPU's compute units."
        for setting in _settings(names)
    ]


def _settings(names: re.Pattern[str]) -> list[str]:
    variables = sorted(os.environ.items())
    return [f"{name}={value}" for name, value in variables if value and names.fullmatch(name)]
