"""AMD's device libraries and HIP runtime, from conda-forge.

Debian's builds will not do. Debian 12's runtime, 5.2, lacks functions that rocRAND calls
(hipLaunchHostFunc), and sid's needs a newer C library than Debian 12 has.
"""

import importlib.util
import re
import shutil
import sys
from pathlib import Path

from ..model.errors import TuneError
from .elf import clear_executable_stack
from .tools import run_tool

_PACKAGES = (
    # clang cannot read the bitcode of an LLVM newer than itself.
    "rocm-device-libs=6.4.3",
    # Later builds need a newer libstdc++ than Debian 12's. A process has only one, and NumPy
    # loads the system's, so they cannot be loaded after `import numpy`.
    "hip-runtime-amd=6.0.2",
)
_CLIENTS = ("micromamba", "mamba", "conda")


def create_environment(folder: Path) -> Path:
    """Install the packages somewhere below `folder`, and return the prefix."""
    # The environment is thrown away, so it gets a package cache of its own.
    prefix, cache = folder / "prefix", folder / "packages"
    if client := next(filter(shutil.which, _CLIENTS), None):
        options = ["--yes", "--quiet", "--override-channels", "--channel", "conda-forge"]
        run_tool(
            [client, "create", *options, "--prefix", prefix, *_PACKAGES],
            environment={"CONDA_PKGS_DIRS": str(cache)},
        )
    elif importlib.util.find_spec("rattler"):
        run_tool([sys.executable, "-m", f"{__package__}.rattler_client", prefix, cache, *_PACKAGES])
    else:
        raise TuneError(
            "AMD's device libraries and HIP runtime come from conda-forge, and none of "
            f"{', '.join(_CLIENTS)} is on PATH. Install one of them, or `pip install py-rattler`, "
            "and run this again. rocRAND and HIP's headers are in place, which is enough for "
            "--arch cpu and for NVIDIA GPUs."
        )
    return prefix


def copy_runtime(prefix: Path, target: Path) -> None:
    """Copy `libamdhip64` and what it loads from `prefix`, but no other link name.

    The linker searches `target` too, and must not find conda's `libstdc++.so` there.
    """
    library = prefix / "lib" / "libamdhip64.so.6"
    listing = run_tool(["ldd", library], environment={"LD_LIBRARY_PATH": ""})
    if missing := re.findall(r"(\S+) => not found", listing):
        raise TuneError(f"conda-forge's HIP runtime cannot load: it lacks {', '.join(missing)}.")
    needed = [Path(path) for path in re.findall(r"=> (.+) \(0x", listing)]
    target.mkdir()
    for path in [library, *needed]:
        if path.resolve().is_relative_to(prefix.resolve()):
            shutil.copy(path, target / path.name)
    # It asks for an executable stack only because an assembly file in it lacks a marker, and
    # from glibc 2.41 (Debian 13) on, dlopen refuses that.
    clear_executable_stack(target / library.name)
    (target / "libamdhip64.so").symlink_to(library.name)
