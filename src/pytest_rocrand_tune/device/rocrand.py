"""The bindings to rocRAND's C API, in a library that includes kernels/rocrand/c_calls.hpp."""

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
# These are the argument types of the functions rocrand_set_<name>.
_SETTING_TYPES = {
    "seed": c_uint64,
    "offset": c_uint64,
    "ordering": c_int,
    "stream": c_void_p,
    "quasi_random_generator_dimensions": c_uint,
}
# These are the values of ROCRAND_SCRAMBLED_DIRECTION_VECTORS_{32,64}_JOEKUO6, by word size.
_SCRAMBLED_VECTOR_SETS = {32: 102, 64: 104}


class Table(ctypes.Structure):
    """rocRAND's `rocrand_discrete_distribution_st`."""

    _fields_ = (
        ("size", c_uint),
        ("offset", c_uint),
        ("alias", c_void_p),
        ("probability", c_void_p),
        ("cdf", c_void_p),
    )


def exported_text(path: Path, name: str) -> str:
    """Return the string that an exported function returns, or "" if the library lacks it."""
    library = load(path)
    if not hasattr(library, name):
        return ""
    exported = library[name]
    exported.restype = c_char_p
    return str(exported().decode())


def _check_status(status: int, function_name: str) -> None:
    if status:
        raise DeviceError(f"rocRAND's {function_name} returned status {status}")


class Api:
    """The functions of rocRAND's C API that do not take a generator."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.library = load(path)

    def status(self, name: str, *arguments: object) -> int:
        """Call the named function, and return its `rocrand_status`."""
        try:
            return int(self.library[name](*arguments))
        except AttributeError as error:
            raise DeviceError(f"the library lacks the symbol {name}") from error

    @contextmanager
    def create(self, kind: Kind, rng_type: int) -> Iterator["Handle"]:
        """Create a generator that is destroyed when the context ends."""
        handle = self.open(kind, rng_type)
        try:
            yield handle
        finally:
            handle.close()

    def open(self, kind: Kind, rng_type: int) -> "Handle":
        """Create a generator that the caller must close."""
        pointer = c_void_p()
        _check_status(self.status(CREATORS[kind], byref(pointer), rng_type), CREATORS[kind])
        return Handle(self, pointer)

    @contextmanager
    def table(self, source: float | Sequence[float], offset: int = 0) -> Iterator[int]:
        """Create a discrete distribution for the context, and yield its address.

        `source` is either the lambda of a Poisson distribution or a list of weights.
        """
        address = c_void_p()
        arguments: list[object]
        if isinstance(source, float | int):
            name = "rocrand_create_poisson_distribution"
            arguments = [c_double(source)]
        else:
            name = "rocrand_create_discrete_distribution"
            arguments = [(c_double * len(source))(*source), len(source), c_uint(offset)]
        _check_status(self.status(name, *arguments, byref(address)), name)
        try:
            yield address.value or 0
        finally:
            name = "rocrand_destroy_discrete_distribution"
            _check_status(self.status(name, address), name)

    def scrambling(self, bits: int, count: int) -> tuple[NDArray[Any], NDArray[Any]]:
        """Return scrambled Sobol's first `count` constants and first `count` direction numbers."""
        word = c_uint if bits == 32 else c_uint64
        constants, directions = ctypes.POINTER(word)(), ctypes.POINTER(word)()
        name = f"rocrand_get_scramble_constants{bits}"
        _check_status(self.status(name, byref(constants)), name)
        name = f"rocrand_get_direction_vectors{bits}"
        _check_status(self.status(name, byref(directions), _SCRAMBLED_VECTOR_SETS[bits]), name)
        return np.array(constants[:count], word), np.array(directions[:count], word)

    def held_bytes(self) -> int:
        """Return all the memory that the library holds: on the device, pinned, and from `new`."""
        count = c_uint64()
        function(self.library, "tune_held_bytes", c_void_p)(byref(count))
        return count.value

    @contextmanager
    def logging(self) -> Iterator[list[tuple[str, int]]]:
        """Log the library's calls of the stub HIP runtime.

        The yielded list is filled when the context ends, with the kind and the stream of each call.
        """
        entries: list[tuple[str, int]] = []
        self.library.tune_open_log()
        try:
            yield entries
        finally:
            lines = exported_text(self.path, "tune_close_log").splitlines()
            entries += ((kind, int(stream)) for kind, stream in map(str.split, lines))


@dataclass(frozen=True)
class Handle:
    """A `rocrand_generator`.

    The `try_` methods return the call's status. The others raise `DeviceError` if it fails.
    """

    api: Api
    pointer: c_void_p

    def try_set(self, setting: str, value: int | None) -> int:
        """Call rocrand_set_<setting>."""
        argument = _SETTING_TYPES[setting](value)  # type: ignore[arg-type]
        return self.api.status(f"rocrand_set_{setting}", self.pointer, argument)

    def try_four_seeds(self, words: Sequence[int]) -> int:
        """Call rocrand_set_seed_uint4."""
        return self.api.status("tune_rocrand_set_seed_uint4", self.pointer, (c_uint * 4)(*words))

    def try_initialize(self) -> int:
        return self.api.status("rocrand_initialize_generator", self.pointer)

    def try_generate(self, request: Request, address: int, count: int) -> int:
        """Call the rocrand_generate function that serves `request`."""
        call = byref(c_request(request, count))
        return self.api.status("tune_rocrand_generate", self.pointer, call, c_void_p(address))

    def set(self, setting: str, value: int | None) -> None:
        _check_status(self.try_set(setting, value), f"rocrand_set_{setting}")

    def seed(self, words: Sequence[int]) -> None:
        """Seed the generator with one word, or with four words for lfsr113."""
        if len(words) > 1:
            _check_status(self.try_four_seeds(words), "rocrand_set_seed_uint4")
        else:
            self.set("seed", words[0])

    def initialize(self) -> None:
        _check_status(self.try_initialize(), "rocrand_initialize_generator")

    def generate(self, request: Request, address: int, count: int) -> None:
        _check_status(self.try_generate(request, address, count), "rocrand_generate")

    def generate_in_graph(
        self, request: Request, address: int, count: int, poison: int, stream: int | None
    ) -> None:
        """Capture a call in a HIP graph, fill the output with `poison`, and then run the graph."""
        types = (c_void_p, c_void_p, c_void_p, c_size_t, c_int, c_void_p)
        call = byref(c_request(request, count))
        size = count * request.case.value_bytes
        function(self.api.library, "tune_generate_in_graph", *types)(
            self.pointer, call, address, size, poison, stream
        )

    def stored_seed(self) -> int | None:
        """Return the seed that the generator holds, or None for a built library, which hides it."""
        if not hasattr(self.api.library, "tune_seed_of"):
            return None
        exported = self.api.library["tune_seed_of"]
        exported.restype = c_uint64
        return int(exported(self.pointer))

    def close(self) -> None:
        name = "rocrand_destroy_generator"
        _check_status(self.api.status(name, self.pointer), name)
