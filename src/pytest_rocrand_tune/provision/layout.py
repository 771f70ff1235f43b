"""The folders that `rocrand-tune setup` fills. Each one is either complete or absent."""

import re
from pathlib import Path

from ..files import cache_folder

# This version is fetched for as long as Debian has it.
ROCRAND_VERSION = "6.4.3"
LIBRARY_VERSIONS = ("6.4.3", "7.2.4")  # the versions of Debian's built librocrand
ROCRAND_MARK = "library/src/rng/config_types.hpp"  # a file that every rocRAND tree has


def rocrand_version() -> str:
    """Return the version of the oldest fetched tree, or else the one that setup tries first."""
    names = (path.name.removeprefix("rocrand-") for path in cache_folder().glob("rocrand-[0-9]*"))
    complete = [name for name in names if (rocrand_folder(name) / ROCRAND_MARK).is_file()]
    return min(complete, key=version_key, default=ROCRAND_VERSION)


def rocrand_folder(version: str | None = None) -> Path:
    """Return the root of a fetched tree, with `CMakeLists.txt`, the licence and `library/`."""
    return cache_folder() / f"rocrand-{version or rocrand_version()}"


def library_prefix(version: str) -> Path:
    """Return the prefix of a fetched built librocrand and its headers, for --rocrand-lib."""
    return cache_folder() / f"librocrand-{version}"


def version_key(version: str) -> list[int]:
    """Return a key by which versions sort numerically."""
    return [int(number) for number in re.findall(r"\d+", version)]


def hip_root() -> Path:
    """Return the folder for clang's `--rocm-path`, which contains `include/hip/`."""
    return cache_folder() / "amd" / "hip"


def device_libraries() -> Path:
    """Return the folder for clang's `--rocm-device-lib-path`, which contains `ocml.bc`."""
    return cache_folder() / "amd" / "bitcode"


def hip_runtime_folder() -> Path:
    """Return the folder that contains `libamdhip64.so` and the libraries that it loads."""
    return cache_folder() / "amd" / "runtime"
