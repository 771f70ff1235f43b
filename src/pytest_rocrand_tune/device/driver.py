"""The Python half of kernels/driver/driver.hip. Device memory is known by its address."""

import ctypes
from collections.abc import Sequence
from ctypes import byref, c_double, c_float, c_int, c_uint, c_uint64, c_void_p
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..model.workload import Case, Workload
from ..platforms import cpu
from .library import CRequest, Instance, c_request, function, load, type_code

BINS = 128  # the most that the device's histogram holds


@dataclass(frozen=True, eq=False)
class Scale:
    """How values are summarized."""

    lowest: float
    highest: float
    center: float  # z = (x - center) / spread, of log(x) for a log-normal
    spread: float
    of_logarithm: bool
    edges: NDArray[np.float64]  # bin k ends at edges[k], inclusive; the last bin is open


class Tally(NamedTuple):
    total: int
    first: int  # where it was first seen


class Comparison(NamedTuple):
    """Two outputs that should be the same."""

    different: Tally
    unwritten: Tally
    before: Tally  # bytes changed in the guard before the buffer, by distance
    behind: Tally

    @property
    def mismatches(self) -> Tally:
        first = min((x.first for x in (self.different, self.unwritten) if x.total), default=0)
        return Tally(self.different.total + self.unwritten.total, first)


class Repeats(NamedTuple):
    total: int
    windows: int
    first: int  # the word indices of two equal windows
    second: int


class Summary(NamedTuple):
    invalid: Tally
    powers: NDArray[np.float64]  # the sums of z to z^4
    counts: NDArray[np.int64]  # by bin


FIRST_POISON, SECOND_POISON = 0xA5, 0x5A

DISTINCT_BITS = _COLUMN_BITS = 28  # as in kernels/driver/overlap.hpp

_DTYPES = {"half": "float16", "float": "float32", "double": "float64"}
_U64, _POINTER = c_uint64, c_void_p


class Series(NamedTuple):
    """Calls that are timed together, back to back."""

    calls: int
    warming_calls: int = 1  # that go before them, unless the calls are large


class _Job(ctypes.Structure):
    _fields_ = (
        ("generate", c_void_p),
        ("generator", c_void_p),
        ("request", CRequest),
        ("calls", c_uint),
        ("warming_calls", c_uint),
    )


def _tally(count: int, first_complement: int) -> Tally:
    return Tally(count, 2**64 - 1 - first_complement if count else 0)


class Driver:
    def __init__(self, path: Path, device: int, flush_bytes: int) -> None:
        self._library = load(path)
        self._flush_bytes = flush_bytes
        self._is_gpu = hasattr(self._library, "tune_free_bytes")
        self._buffers: dict[str, tuple[int, int]] = {}
        function(self._library, "tune_open", c_int, _U64)(device, flush_bytes)

    def buffer(self, name: str, size: int) -> int:
        """At least `size` bytes, valid until a larger buffer of that name is asked for."""
        address, capacity = self._buffers.get(name, (0, -1))
        if capacity < size:
            self.release(name)
            memory = c_void_p()
            function(self._library, "tune_allocate", _U64, _POINTER)(size, byref(memory))
            address = memory.value or 0
            self._buffers[name] = address, size
        return address

    def release(self, name: str) -> None:
        function(self._library, "tune_free", _POINTER)(self._buffers.pop(name, (0, 0))[0])

    def fits(self, size: int) -> bool:
        """Whether a new buffer of this size would leave the device some room."""
        free = ctypes.c_size_t(0 if self._is_gpu else cpu.usable_memory())
        if self._is_gpu:
            function(self._library, "tune_free_bytes", _POINTER)(byref(free))
        return size + min(size, 2**30) <= free.value

    def copy_in(self, address: int, values: NDArray[np.generic]) -> None:
        call = function(self._library, "tune_copy_in", _POINTER, _POINTER, _U64)
        call(address, values.tobytes(), values.nbytes)

    def fill(self, address: int, byte: int, size: int, stream: int | None = None) -> None:
        call = function(self._library, "tune_fill", _POINTER, c_int, _U64, _POINTER)
        call(address, byte, size, stream)

    def copy_back(self, address: int, case: Case, count: int) -> NDArray[np.generic]:
        values = np.empty(count, _DTYPES.get(case.type, case.type))
        call = function(self._library, "tune_copy_back", _POINTER, _POINTER, _U64)
        call(values.ctypes.data, address, values.nbytes)
        return values

    def synchronize(self) -> None:
        function(self._library, "tune_synchronize")()

    @cached_property
    def streams(self) -> list[int | None]:
        """Two streams that the default stream does not wait for."""
        streams = [c_void_p(), c_void_p()]
        for stream in streams:
            function(self._library, "tune_create_stream", _POINTER)(byref(stream))
            # First use is slow and may wait for the device, which would hide a race.
            self.stall(stream.value, 1)
            self.fill(self.buffer("first", 8), FIRST_POISON, 8, stream.value)
        self.synchronize()
        return [stream.value for stream in streams]

    def order(self, earlier: int | None, later: int | None) -> None:
        function(self._library, "tune_order", _POINTER, _POINTER)(earlier, later)

    def stall(self, stream: int | None, steps: int) -> None:
        function(self._library, "tune_stall", _POINTER, c_uint)(stream, steps)

    def time(self, work: Sequence[tuple[Instance, Workload, Series]], output: int) -> list[float]:
        """The milliseconds a call, for each series."""
        jobs = [
            _Job(
                ctypes.cast(instance.library.tune_generate, c_void_p),
                instance.handle,
                c_request(workload.request, workload.count),
                series.calls,
                series.warming_calls if workload.size < self._flush_bytes else 0,
            )
            for instance, workload, series in work
        ]
        return self._time(jobs, output)

    def time_overwrite(self, output: int, size: int, calls: int, series: int) -> list[float]:
        overwrite = ctypes.cast(self._library.tune_overwrite, c_void_p)
        job = _Job(overwrite, None, CRequest(count=size), calls, size < self._flush_bytes)
        return self._time([job] * series, output)

    def _time(self, jobs: list[_Job], output: int) -> list[float]:
        milliseconds = (c_float * len(jobs))()
        call = function(self._library, "tune_time", _POINTER, c_uint, _POINTER, _POINTER)
        call((_Job * len(jobs))(*jobs), len(jobs), output, milliseconds)
        return [ms / job.calls for ms, job in zip(milliseconds, jobs, strict=True)]

    def _count(self, name: str, results: int, *arguments: int) -> list[int]:
        """Run a probe whose arguments and results are all 64 bits wide."""
        counts = (_U64 * results)()
        function(self._library, name, *[_U64] * len(arguments), _POINTER)(*arguments, counts)
        return counts[:]

    def compare(self, first: int, second: int, count: int, width: int, guard: int) -> Comparison:
        counts = self._count("tune_compare", 8, first, second, count, width, guard)
        return Comparison(*(_tally(*counts[k : k + 2]) for k in range(0, 8, 2)))

    def find_poison(self, address: int, size: int) -> Tally:
        """In words of eight bytes."""
        return _tally(*self._count("tune_find_poison", 2, address, size // 8))

    def find_repeats(
        self, address: int, word: int, columns: int, height: int, starts: int
    ) -> Repeats:
        """Among the windows of `height` words that begin in the first `starts` rows."""
        windows = columns * starts
        slots = 1 << (2 * windows).bit_length()
        table = self.buffer("hash set", 4 * slots)
        count, example = self._count(
            "tune_find_repeats", 2, address, word, columns, height, windows, table, slots
        )
        return Repeats(count, windows, *sorted(divmod(example, 2**32)))

    def find_overlaps(
        self, address: int, word: int, columns: int, height: int, words: int
    ) -> Repeats:
        """The windows, among so many words, that are equal to a column's first window."""
        windows, slots = words - (height - 1) * columns, 1 << (4 * columns).bit_length()
        table = self.buffer("hash set", 4 * slots)
        count, example = self._count(
            "tune_find_overlaps", 2, address, word, columns, height, windows, table, slots
        )
        later, column = divmod(2**64 - 1 - example, 2**_COLUMN_BITS)
        return Repeats(count, windows, column, later)

    def count_distinct(self, address: int, size: int) -> tuple[int, int]:
        """The 32-bit words below 2^DISTINCT_BITS, and how many different ones there are."""
        bitmap = self.buffer("hash set", 2**DISTINCT_BITS // 8)
        counted, different = self._count("tune_count_distinct", 2, address, size // 4, bitmap)
        return counted, different

    def find_same_columns(
        self, first: int, second: int, word: int, columns: int, height: int
    ) -> Tally:
        return _tally(
            *self._count("tune_find_same_columns", 2, first, second, word, columns, height)
        )

    def find_stuck_lanes(self, address: int, word: int, lanes: int, width: int, rows: int) -> Tally:
        return _tally(*self._count("tune_find_stuck_lanes", 2, address, word, lanes, width, rows))

    def count_bytes(self, address: int, size: int) -> NDArray[np.int64]:
        """A histogram for each byte of a 64-bit word."""
        counts = np.empty((8, 256), np.int64)
        call = function(self._library, "tune_count_bytes", _POINTER, _U64, _POINTER)
        call(address, size // 8, counts.ctypes.data)
        return counts

    def summarize(self, address: int, case: Case, count: int, expected: Scale) -> Summary:
        scale = np.full(5 + BINS, np.inf)
        scale[:4] = expected.lowest, expected.highest, expected.center, expected.spread
        scale.view(np.uint64)[4] = expected.of_logarithm
        scale[5 : 5 + len(expected.edges)] = expected.edges
        raw = np.empty(6 + BINS, np.uint64)
        call = function(self._library, "tune_summarize", c_int, _POINTER, _U64, _POINTER, _POINTER)
        call(type_code(case.type), address, count, scale.ctypes.data, raw.ctypes.data)
        counts = raw[6 : 7 + len(expected.edges)].astype(np.int64)
        return Summary(_tally(*raw[:2].tolist()), raw[2:6].view(np.float64), counts)

    def correlate(
        self, address: int, case: Case, count: int, mean: float, lags: Sequence[int]
    ) -> list[float]:
        """For each lag, the sum of the products of deviations from `mean`."""
        sums = (c_double * len(lags))()
        types = (c_int, _POINTER, _U64, c_double, _POINTER, c_uint, _POINTER)
        function(self._library, "tune_correlate", *types)(
            type_code(case.type), address, count, mean, (_U64 * len(lags))(*lags), len(lags), sums
        )
        return list(sums)
