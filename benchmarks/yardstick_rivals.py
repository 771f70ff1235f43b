"""cuRAND and cudaMemset, as generators that the driver can time."""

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

# The values of cuRAND's enums. Its "best" ordering is its default one. The "seeded" one differs
# only in set-up, by giving up disjoint subsequences.
CURAND_TYPES = {"mrg32k3a": 121, "mt19937": 142, "mtgp32": 141, "philox4_32_10": 161, "xorwow": 101}
CURAND_ORDERINGS = {"default": 101, "legacy": 103, "dynamic": 104}
CURAND_OUTPUTS = ("uint32", "float", "double")


class Rivals:
    def __init__(self, toolchain: Toolchain, curand: Path | None) -> None:
        kernels, source = packaged_kernels(), Path(__file__).with_suffix(".hip")
        command = [
            toolchain.compiler,
            *toolchain.flags,
            f"-I{kernels}",
            f"-I{kernels}/platform/cuda",
        ]
        with tempfile.TemporaryDirectory() as folder:
            library = Path(folder, "rivals.so")
            command += [source, "-o", library, *toolchain.link_flags, "-ldl"]
            subprocess.run(command, check=True)
            self._library = load(library)
        wheels = Path(sysconfig.get_path("platlib")).glob("nvidia/*/lib/libcurand.so.*")
        path, version = curand or next(wheels, "libcurand.so.10"), c_int()
        function(self._library, "load_curand", c_char_p, c_void_p)(
            str(path).encode(), byref(version)
        )
        self.curand_version = version.value

    def memset(self) -> Instance:
        return Instance(self._library, c_void_p())

    def curand(self, generator: str) -> dict[str, Callable[[], Instance]]:
        """What makes the generator under each ordering, if cuRAND has it."""
        return {
            name: partial(self._create, CURAND_TYPES[generator], ordering)
            for name, ordering in CURAND_ORDERINGS.items()
            if generator in CURAND_TYPES and (generator, name) != ("mt19937", "dynamic")  # refused
        }

    def _create(self, kind: int, ordering: int) -> Instance:
        handle = c_void_p()
        create = function(self._library, "create_curand", c_int, c_int, c_void_p)
        create(kind, ordering, byref(handle))
        return Instance(self._library, handle)
