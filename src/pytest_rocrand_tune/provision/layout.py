"""Where `rocrand-tune setup` puts things. Each folder appears whole or not at all."""

from pathlib import Path

from ..files import cache_folder

ROCRAND_VERSION = "6.4.3"


def rocrand_folder() -> Path:
    """The root of rocRAND's tree: `CMakeLists.txt`, `LICENSE.txt` and `library/`."""
    return cache_folder() / f"rocrand-{ROCRAND_VERSION}"


def hip_root() -> Path:
    """For clang's `--rocm-path`. It holds `include/hip/`."""
    return cache_folder() / "amd" / "hip"


def device_libraries() -> Path:
    """For clang's `--rocm-device-lib-path`. It holds `ocml.bc` and its kin."""
    return cache_folder() / "amd" / "bitcode"


def hip_runtime_folder() -> Path:
    """It holds `libamdhip64.so` and the libraries that this one finds beside itself."""
    return cache_folder() / "amd" / "runtime"
