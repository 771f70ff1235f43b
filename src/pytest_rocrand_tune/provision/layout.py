"""Where `rocrand-tune setup` puts things. Each folder appears whole or not at all."""

import re
from pathlib import Path

from ..files import cache_folder

# The version that is fetched for as long as Debian has it.
ROCRAND_VERSION = "6.4.3"
LIBRARY_VERSIONS = ("6.4.3", "7.2.4")  # of Debian's built libraries
ROCRAND_MARK = "library/src/rng/config_types.hpp"


def rocrand_version() -> str:
    """That of the oldest tree that was fetched; before any was, the one that will be tried."""
    names = (x.name.removeprefix("rocrand-") for x in cache_folder().glob("rocrand-[0-9]*"))
    whole = [name for name in names if (rocrand_folder(name) / ROCRAND_MARK).is_file()]
    return min(whole, key=version_key, default=ROCRAND_VERSION)


def rocrand_folder(version: str | None = None) -> Path:
    """The root of rocRAND's tree: `CMakeLists.txt`, its licence and `library/`."""
    return cache_folder() / f"rocrand-{version or rocrand_version()}"


def library_prefix(version: str) -> Path:
    """It holds a built librocrand and its headers, for --rocrand-lib."""
    return cache_folder() / f"librocrand-{version}"


def version_key(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)]


def hip_root() -> Path:
    """For clang's `--rocm-path`. It holds `include/hip/`."""
    return cache_folder() / "amd" / "hip"


def device_libraries() -> Path:
    """For clang's `--rocm-device-lib-path`. It holds `ocml.bc` and its kin."""
    return cache_folder() / "amd" / "bitcode"


def hip_runtime_folder() -> Path:
    """It holds `libamdhip64.so` and the libraries that this one finds beside itself."""
    return cache_folder() / "amd" / "runtime"
