"""Describes this machine's processor, both as a device and as a resource for compilers."""

import math
import os
import platform
from contextlib import suppress
from pathlib import Path

import psutil

from .device import Device

_CGROUP = Path("/sys/fs/cgroup")


def find_devices() -> list[Device]:
    """Return the processor as the only device of its platform."""
    return [
        Device(
            arch="cpu",
            name=cpuinfo("model name") or platform.machine(),
            index=0,
            compute_units=usable_cores(),
            wave_size=1,
            max_threads=1024,  # the same as on a GPU, because it runs the same kernels
            cache_bytes=_last_level_cache(),
            driver=f"{platform.system()} {platform.release()}",
        )
    ]


def cpuinfo(key: str) -> str:
    """Return the first value of a key in /proc/cpuinfo, or an empty string."""
    with suppress(OSError), Path("/proc/cpuinfo").open(errors="replace") as lines:
        for line in lines:
            name, _, value = line.partition(":")
            if name.strip() == key:
                return value.strip()
    return ""


def usable_cores() -> int:
    """Return the number of cores that this process may use, within a container's quota."""
    cores = len(os.sched_getaffinity(0))
    with suppress(OSError, ValueError):  # the file is missing, or says "max" for no quota
        quota, period = (_CGROUP / "cpu.max").read_text().split()
        cores = min(cores, math.ceil(int(quota) / int(period)))
    return cores


def usable_memory() -> int:
    """Return the bytes of memory that compilers may use, within a container's limit."""
    available = int(psutil.virtual_memory().available)
    with suppress(OSError, ValueError):
        available = min(available, int((_CGROUP / "memory.max").read_text()))
    return available


def _last_level_cache() -> int:
    """Return the size of the processor's largest cache in bytes, or 0 if it is unknown."""
    sizes = [0]
    for path in Path("/sys/devices/system/cpu/cpu0/cache").glob("index*/size"):
        with suppress(OSError, ValueError):
            sizes.append(int(path.read_text().strip().removesuffix("K")) * 1024)
    return max(sizes)
