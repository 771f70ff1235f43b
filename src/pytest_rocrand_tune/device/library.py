"""The bindings to a variant's shared library, as kernels/platform/interface.hpp defines it."""

import ctypes
import functools
import time
from collections.abc import Callable
from ctypes import byref, c_double, c_int, c_uint, c_uint64, c_void_p
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from ..model.arch import Platform
from ..model.config import Config
from ..model.generator import Generator
from ..model.workload import DISTRIBUTIONS, TYPES, Request


class DeviceError(Exception):
    """A library could not be loaded, or one of its functions reported an error."""


class RemoteRuntime(NamedTuple):
    """The driver and environment of a worker that uses another HIP runtime than the run's own."""

    driver: Path
    environment: tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class Runnable:
    """A built candidate, with all that a worker needs to run it."""

    generator: Generator
    config: Config
    platform: Platform
    library: Path
    remote: RemoteRuntime | None = None  # This is set if it needs a worker of its own.

    def create(self, seed: int, offset: int = 0) -> "Instance":
        return Instance.create(self.library, self.config, seed, offset)


@dataclass(frozen=True)
class Layout:
    """How a launch divides its output among its threads."""

    lane_bytes: int  # One thread writes this many adjacent bytes.
    round_bytes: int  # Bytes this far apart come from the same stream.

    @property
    def wide_round_bytes(self) -> int:
        """Return a size that is still whole rounds if a changed kernel stores 16 bytes a thread."""
        return self.round_bytes * max(1, 16 // self.lane_bytes)


class CRequest(ctypes.Structure):
    """The `Request` of kernels/platform/interface.hpp."""

    _fields_ = (
        ("type", c_int),
        ("distribution", c_int),
        ("location", c_double),
        ("scale", c_double),
        ("count", c_uint64),
        ("form", c_uint),
        ("draws", c_uint),
    )


def type_code(name: str) -> int:
    """Return the value of an output type in the C++ enum `Type`."""
    return list(TYPES).index(name)


def c_request(request: Request, count: int) -> CRequest:
    """Return the C struct that asks for `count` values of `request`."""
    return CRequest(
        type=type_code(request.case.type),
        distribution=DISTRIBUTIONS.index(request.case.distribution),
        location=request.location,
        scale=request.scale,
        count=count,
        form=request.form,
        draws=request.draws,
    )


@functools.cache
def load(path: Path) -> ctypes.CDLL:
    """Load a library and keep it loaded, because unloading GPU code is known to cause crashes."""
    try:
        return ctypes.CDLL(str(path))
    except OSError as error:
        raise DeviceError(f"the library cannot be loaded: {error}") from error


@functools.cache
def function(library: ctypes.CDLL, name: str, *argument_types: Any) -> Callable[..., None]:
    """Return an exported function, wrapped so that its error message raises `DeviceError`."""
    try:
        exported = library[name]
    except AttributeError as error:
        raise DeviceError(f"the library lacks the symbol {name}") from error
    exported.argtypes, exported.restype = argument_types, ctypes.c_char_p

    def call(*arguments: Any) -> None:
        if message := exported(*arguments):
            raise DeviceError(message.decode(errors="replace"))

    return call


def can_shape(path: Path) -> bool:
    """Return whether a library can run its distributions on words that the caller chooses."""
    return hasattr(load(path), "tune_shape")


def shape(path: Path, request: Request, words: int, output: int, count: int) -> None:
    """Make `count` values from the chosen words at the address `words`.

    Each 16 bytes of words give 16 bytes of values.
    """
    call = function(load(path), "tune_shape", c_uint64, c_void_p, c_void_p)
    call(words, byref(c_request(request, count)), output)


def allocated_bytes(path: Path) -> int:
    """Return how much device memory a library's generators hold."""
    count = c_uint64()
    function(load(path), "tune_allocated_bytes", c_void_p)(byref(count))
    return count.value


@dataclass(frozen=True)
class Instance:
    """A seeded generator in a variant's library."""

    library: ctypes.CDLL
    handle: c_void_p

    @classmethod
    def create(cls, path: Path, config: Config, seed: int, offset: int = 0) -> "Instance":
        """Load the library at `path`, and create a generator with this launch config."""
        library = load(path)
        handle = c_void_p()
        create = function(library, "tune_create", c_uint64, c_uint64, c_uint, c_void_p, c_uint)
        create(seed, offset, config.blocks, byref(handle), config.threads)
        return cls(library, handle)

    @property
    def takes_offset(self) -> bool:
        return bool(self.library.tune_takes_offset())

    @property
    def takes_new_seed(self) -> bool:
        return bool(self.library.tune_takes_new_seed())

    def set_seed(self, seed: int) -> None:
        function(self.library, "tune_set_seed", c_void_p, c_uint64)(self.handle, seed)

    def set_dimensions(self, count: int) -> None:
        function(self.library, "tune_set_dimensions", c_void_p, c_uint)(self.handle, count)

    def layout(self, request: Request) -> Layout:
        """Return how the kernel for `request` divides its output among its threads."""
        layout = (c_uint64 * 2)()
        call = function(self.library, "tune_layout", c_void_p, c_void_p, c_void_p)
        call(self.handle, byref(c_request(request, 0)), layout)
        return Layout(*layout)

    def set_stream(self, stream: int | None) -> None:
        function(self.library, "tune_set_stream", c_void_p, c_void_p)(self.handle, stream)

    def generate(self, request: Request, address: int, count: int) -> None:
        """Queue a call that writes `count` values to the device at `address`."""
        call = function(self.library, "tune_generate", c_void_p, c_void_p, c_void_p)
        call(self.handle, byref(c_request(request, count)), address)

    def seconds_to_queue(self, request: Request, address: int, count: int, calls: int) -> float:
        """Return the host's seconds for queueing `calls` calls, with minimal Python overhead."""
        call = function(self.library, "tune_generate", c_void_p, c_void_p, c_void_p)
        arguments = self.handle, byref(c_request(request, count)), c_void_p(address)
        start = time.perf_counter()
        for _ in range(calls):
            call(*arguments)
        return time.perf_counter() - start

    def close(self) -> None:
        function(self.library, "tune_destroy", c_void_p)(self.handle)
