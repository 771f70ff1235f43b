"""rocRAND's C API as ctypes calls it, in a library that has kernels/rocrand/c_calls.hpp."""

import ctypes
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from ctypes import byref, c_char_p, c_double, c_int, c_size_t, c_uint, c_uint64, c_void_p
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from ..model.workload import Request
from .library import DeviceError, c_request, function, load

Kind = Literal["device", "host", "blocking host"]
CREATORS: dict[Kind, str] = {
    "device": "rocrand_create_generator",
    "host": "rocrand_create_generator_host",
    "blocking host": "rocrand_create_generator_host_blocking",
}
_SETTINGS = {
    "seed": c_uint64,
    "offset": c_uint64,
    "ordering": c_int,
    "stream": c_void_p,
    "quasi_random_generator_dimensions": c_uint,
}


class Table(ctypes.Structure):
    """A `rocrand_discrete_distribution_st`."""

    _fields_ = (
        ("size", c_uint),
        ("offset", c_uint),
        ("alias", c_void_p),
        ("probability", c_void_p),
        ("cdf", c_void_p),
    )


def text_of(path: Path, name: str) -> str:
    """What an exported function of ours says. It is empty if the library lacks that function."""
    if not hasattr(library := load(path), name):
        return ""
    exported = library[name]
    exported.restype = c_char_p
    return str(exported().decode())


def succeed(status: int, call: str) -> None:
    if status:
        raise DeviceError(f"rocRAND's {call} returned status {status}")


class Api:
    def __init__(self, path: Path) -> None:
        self.path, self.library = path, load(path)

    def status(self, name: str, *arguments: object) -> int:
        try:
            return int(self.library[name](*arguments))
        except AttributeError as error:
            raise DeviceError(f"the library lacks the symbol {name}") from error

    @contextmanager
    def create(self, kind: Kind, rng_type: int) -> Iterator["Handle"]:
        handle = self.open(kind, rng_type)
        try:
            yield handle
        finally:
            handle.close()

    def open(self, kind: Kind, rng_type: int) -> "Handle":
        pointer = c_void_p()
        succeed(self.status(CREATORS[kind], byref(pointer), rng_type), CREATORS[kind])
        return Handle(self, pointer)

    @contextmanager
    def table(self, source: float | Sequence[float], offset: int = 0) -> Iterator[int]:
        """The address of a discrete distribution: Poisson's for a lambda, or one with weights."""
        address = c_void_p()
        if isinstance(source, float | int):
            name, arguments = (
                "rocrand_create_poisson_distribution",
                list[object]([c_double(source)]),
            )
        else:
            name = "rocrand_create_discrete_distribution"
            arguments = [(c_double * len(source))(*source), len(source), c_uint(offset)]
        succeed(self.status(name, *arguments, byref(address)), name)
        try:
            yield address.value or 0
        finally:
            name = "rocrand_destroy_discrete_distribution"
            succeed(self.status(name, address), name)

    def scrambling(self, bits: int, count: int) -> tuple[NDArray[Any], NDArray[Any]]:
        """The first of scrambled Sobol's constants, and the first of its direction numbers."""
        word, vector_set = (c_uint, 102) if bits == 32 else (c_uint64, 104)
        constants, directions = ctypes.POINTER(word)(), ctypes.POINTER(word)()
        name = f"rocrand_get_scramble_constants{bits}"
        succeed(self.status(name, byref(constants)), name)
        name = f"rocrand_get_direction_vectors{bits}"
        succeed(self.status(name, byref(directions), vector_set), name)
        return np.array(constants[:count], word), np.array(directions[:count], word)

    def held_bytes(self) -> int:
        """All that the library holds: on the device, pinned, and from `new`."""
        count = c_uint64()
        function(self.library, "tune_held_bytes", c_void_p)(byref(count))
        return count.value

    @contextmanager
    def logging(self) -> Iterator[list[tuple[str, int]]]:
        """Afterwards, the list has each call of our stand-in for HIP's runtime, with its stream."""
        entries: list[tuple[str, int]] = []
        self.library.tune_open_log()
        try:
            yield entries
        finally:
            lines = text_of(self.path, "tune_close_log").splitlines()
            entries += ((kind, int(stream)) for kind, stream in map(str.split, lines))


@dataclass(frozen=True)
class Handle:
    """A `rocrand_generator`. The methods that begin with `try` return the call's status."""

    api: Api
    pointer: c_void_p

    def try_set(self, setting: str, value: int | None) -> int:
        argument = _SETTINGS[setting](value)  # type: ignore[arg-type]
        return self.api.status(f"rocrand_set_{setting}", self.pointer, argument)

    def try_four_seeds(self, words: Sequence[int]) -> int:
        return self.api.status("tune_rocrand_set_seed_uint4", self.pointer, (c_uint * 4)(*words))

    def try_initialize(self) -> int:
        return self.api.status("rocrand_initialize_generator", self.pointer)

    def try_generate(self, request: Request, address: int, count: int) -> int:
        call = byref(c_request(request, count))
        return self.api.status("tune_rocrand_generate", self.pointer, call, c_void_p(address))

    def set(self, setting: str, value: int | None) -> None:
        succeed(self.try_set(setting, value), f"rocrand_set_{setting}")

    def seed(self, words: Sequence[int]) -> None:
        """With one word, or with lfsr113's four."""
        if words[1:]:
            succeed(self.try_four_seeds(words), "rocrand_set_seed_uint4")
        else:
            self.set("seed", words[0])

    def initialize(self) -> None:
        succeed(self.try_initialize(), "rocrand_initialize_generator")

    def generate(self, request: Request, address: int, count: int) -> None:
        succeed(self.try_generate(request, address, count), "rocrand_generate")

    def generate_in_graph(
        self, request: Request, address: int, count: int, poison: int, stream: int | None
    ) -> None:
        types = (c_void_p, c_void_p, c_void_p, c_size_t, c_int, c_void_p)
        call, size = byref(c_request(request, count)), count * request.case.value_bytes
        function(self.api.library, "tune_generate_in_graph", *types)(
            self.pointer, call, address, size, poison, stream
        )

    def stored_seed(self) -> int | None:
        """A built library does not tell."""
        if not hasattr(self.api.library, "tune_seed_of"):
            return None
        exported = self.api.library["tune_seed_of"]
        exported.restype = c_uint64
        return int(exported(self.pointer))

    def close(self) -> None:
        name = "rocrand_destroy_generator"
        succeed(self.api.status(name, self.pointer), name)
