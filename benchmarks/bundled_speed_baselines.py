"""cuRAND and cudaMemset, wrapped as generators that the driver can time for bundled_speed.py."""

import subprocess
import sysconfig
import tempfile
from collections.abc import Callable
from ctypes import byref, c_char_p, c_int, c_void_p
from functools import partial
from pathlib import Path

from pytest_rocrand_tune.device.library import Instance, function, load
from pytest_rocrand_tune.files import packaged_kernels
from pytest_rocrand_tune.platforms.toolchain import Toolchain

# These are the values of cuRAND's enums. Its "best" ordering is the same as its default. Its
# "seeded" ordering is left out, because it only shortens the set-up, by giving up disjoint
# subsequences.
CURAND_TYPES = {"mrg32k3a": 121, "mt19937": 142, "mtgp32": 141, "philox4_32_10": 161, "xorwow": 101}
CURAND_ORDERINGS = {"default": 101, "legacy": 103, "dynamic": 104}
CURAND_OUTPUTS = ("uint32", "float", "double")


class Baselines:
    """The library built from bundled_speed_baselines.hip, with cuRAND loaded into it."""

    def __init__(self, toolchain: Toolchain, curand: Path | None) -> None:
        kernels = packaged_kernels()
        source = Path(__file__).with_suffix(".hip")
        command = [
            toolchain.compiler,
            *toolchain.flags,
            f"-I{kernels}",
            f"-I{kernels}/platform/cuda",
        ]
        with tempfile.TemporaryDirectory() as folder:
            library = Path(folder, "baselines.so")
            command += [source, "-o", library, *toolchain.link_flags, "-ldl"]
            subprocess.run(command, check=True)
            self._library = load(library)
        wheels = Path(sysconfig.get_path("platlib")).glob("nvidia/*/lib/libcurand.so.*")
        path = curand or next(wheels, "libcurand.so.10")
        version = c_int()
        function(self._library, "load_curand", c_char_p, c_void_p)(
            str(path).encode(), byref(version)
        )
        self.curand_version = version.value

    def memset(self) -> Instance:
        """Return a generator whose every call is a cudaMemset."""
        return Instance(self._library, c_void_p())

    def curand(self, generator: str) -> dict[str, Callable[[], Instance]]:
        """Return a factory for each ordering of this generator that cuRAND has."""
        refused = ("mt19937", "dynamic")
        return {
            name: partial(self._create, CURAND_TYPES[generator], ordering)
            for name, ordering in CURAND_ORDERINGS.items()
            if generator in CURAND_TYPES and (generator, name) != refused
        }

    def _create(self, rng_type: int, ordering: int) -> Instance:
        handle = c_void_p()
        create = function(self._library, "create_curand", c_int, c_int, c_void_p)
        create(rng_type, ordering, byref(handle))
        return Instance(self._library, handle)
