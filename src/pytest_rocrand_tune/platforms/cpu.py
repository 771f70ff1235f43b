"""This machine's processor, as a device and as the place where compilers run."""

import math
import os
import platform
from contextlib import suppress
from pathlib import Path

import psutil

from .device import Device

_CGROUP = Path("/sys/fs/cgroup")


def find_devices() -> list[Device]:
    return [
        Device(
            arch="cpu",
            name=cpuinfo("model name") or platform.machine(),
            index=0,
            compute_units=usable_cores(),
            wave_size=1,
            max_threads=1024,  # as on the GPUs, whose kernels these are
            cache_bytes=_last_level_cache(),
            driver=f"{platform.system()} {platform.release()}",
        )
    ]


def cpuinfo(key: str) -> str:
    with suppress(OSError), Path("/proc/cpuinfo").open(errors="replace") as lines:
        for line in lines:
            name, _, value = line.partition(":")
            if name.strip() == key:
                return value.strip()
    return ""


def usable_cores() -> int:
    """The cores this process may run on, within a container's quota."""
    cores = len(os.sched_getaffinity(0))
    with suppress(OSError, ValueError):  # no such file, or "max"
        quota, period = (_CGROUP / "cpu.max").read_text().split()
        cores = min(cores, math.ceil(int(quota) / int(period)))
    return cores


def usable_memory() -> int:
    """Bytes that compilers can take, within a container's limit."""
    memory = psutil.virtual_memory()
    available = int(memory.available)
    with suppress(OSError, ValueError):
        available = min(available, int((_CGROUP / "memory.max").read_text()))
    return available


def _last_level_cache() -> int:
    sizes = [0]
    for path in Path("/sys/devices/system/cpu/cpu0/cache").glob("index*/size"):
        with suppress(OSError, ValueError):
            sizes.append(int(path.read_text().strip().removesuffix("K")) * 1024)
    return max(sizes)
