"""The bindings to kernels/driver/driver.hip: device memory, streams, timing and probes.

A probe is a kernel that inspects a generator's output on the device, so that the output need not be
copied back. Device memory and streams are passed as integer addresses.
"""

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

BINS = 128  # The device's histogram holds at most this many bins.


@dataclass(frozen=True, eq=False)
class Scale:
    """The valid range, the standardization and the bins that `Driver.summarize` uses."""

    lowest: float
    highest: float
    center: float  # The standardized value is z = (x - center) / spread.
    spread: float
    of_logarithm: bool  # If true, z is computed from log(x), as a log-normal needs.
    edges: NDArray[np.float64]  # Bin k ends at edges[k], inclusive. The last bin has no end.


class Tally(NamedTuple):
    """How often a probe found something, and the position at which it first did."""

    total: int
    first: int


class Comparison(NamedTuple):
    """The differences between two outputs that should be the same."""

    different: Tally
    unwritten: Tally
    # These count overwritten guard bytes. A position is the distance from the buffer.
    before: Tally
    behind: Tally

    @property
    def mismatches(self) -> Tally:
        """Return the different and the unwritten elements together."""
        positions = [tally.first for tally in (self.different, self.unwritten) if tally.total]
        return Tally(self.different.total + self.unwritten.total, min(positions, default=0))


class Repeats(NamedTuple):
    """The repeated windows in an output.

    The output is viewed as a table in which each column comes from one stream. A window is a few
    successive words of one column, and is identified by the index of its first word.
    """

    total: int  # This many windows repeat another.
    windows: int  # This many windows were examined.
    first: int  # `first` and `second` identify two equal windows.
    second: int


class Summary(NamedTuple):
    """The moments and the histogram of an output. Invalid values are left out of both."""

    invalid: Tally
    powers: NDArray[np.float64]  # These are the sums of z, z^2, z^3 and z^4.
    counts: NDArray[np.int64]  # There is one count for each bin.


# Two output buffers are filled with these bytes, so that unwritten elements can be recognized.
FIRST_POISON, SECOND_POISON = 0xA5, 0x5A

DISTINCT_BITS = _COLUMN_BITS = 28  # These must match kernels/driver/overlap.hpp.

_DTYPES = {"half": "float16", "float": "float32", "double": "float64"}
_U64, _POINTER = c_uint64, c_void_p


class Series(NamedTuple):
    """A number of back-to-back calls that one pair of events times."""

    calls: int
    warming_calls: int = 1  # These come first, untimed. Large calls get a cache flush instead.


class _Job(ctypes.Structure):
    """The `Job` of kernels/driver/timing.hpp."""

    _fields_ = (
        ("generate", c_void_p),
        ("generator", c_void_p),
        ("request", CRequest),
        ("calls", c_uint),
        ("warming_calls", c_uint),
    )


def _tally(count: int, first_complement: int) -> Tally:
    """Convert the `Tally` of kernels/driver/scan.hpp, whose position is stored complemented."""
    return Tally(count, 2**64 - 1 - first_complement if count else 0)


class Driver:
    """The driver's library, opened on one device, and the buffers that it has allocated."""

    def __init__(self, path: Path, device: int, flush_bytes: int) -> None:
        self.path = path
        self.device = device
        self._library = load(path)
        self._flush_bytes = flush_bytes
        self._is_gpu = hasattr(self._library, "tune_free_bytes")
        self._buffers: dict[str, tuple[int, int]] = {}
        function(self._library, "tune_open", c_int, _U64)(device, flush_bytes)

    def buffer(self, name: str, size: int) -> int:
        """Return the address of a named buffer of at least `size` bytes.

        The address stays valid until a larger buffer of that name is requested.
        """
        address, capacity = self._buffers.get(name, (0, -1))
        if capacity < size:
            self.release(name)
            memory = c_void_p()
            function(self._library, "tune_allocate", _U64, _POINTER)(size, byref(memory))
            address = memory.value or 0
            self._buffers[name] = address, size
        return address

    def release(self, name: str) -> None:
        """Free the named buffer, if there is one."""
        address, _ = self._buffers.pop(name, (0, 0))
        function(self._library, "tune_free", _POINTER)(address)

    def fits(self, size: int) -> bool:
        """Return whether a new buffer of `size` bytes would leave the device some free memory."""
        headroom = min(size, 2**30)
        return size + headroom <= self._free_bytes()

    def _free_bytes(self) -> int:
        if not self._is_gpu:
            return cpu.usable_memory()
        free = ctypes.c_size_t()
        function(self._library, "tune_free_bytes", _POINTER)(byref(free))
        return free.value

    def copy_in(self, address: int, values: NDArray[np.generic]) -> None:
        """Copy an array from the host to the device."""
        call = function(self._library, "tune_copy_in", _POINTER, _POINTER, _U64)
        call(address, values.tobytes(), values.nbytes)

    def fill(self, address: int, byte: int, size: int, stream: int | None = None) -> None:
        """Queue a memset of `size` bytes on `stream`."""
        call = function(self._library, "tune_fill", _POINTER, c_int, _U64, _POINTER)
        call(address, byte, size, stream)

    def copy_back(self, address: int, case: Case, count: int) -> NDArray[np.generic]:
        """Copy `count` values of the case's type from the device to the host."""
        values = np.empty(count, _DTYPES.get(case.type, case.type))
        call = function(self._library, "tune_copy_back", _POINTER, _POINTER, _U64)
        call(values.ctypes.data, address, values.nbytes)
        return values

    def synchronize(self) -> None:
        function(self._library, "tune_synchronize")()

    @cached_property
    def streams(self) -> list[int | None]:
        """Return two streams that do not synchronize with the default stream."""
        streams = [c_void_p(), c_void_p()]
        for stream in streams:
            function(self._library, "tune_create_stream", _POINTER)(byref(stream))
            # A stream's first use is slow and may wait for the device, which would hide a race.
            self.stall(stream.value, 1)
            self.fill(self.buffer("first", 8), FIRST_POISON, 8, stream.value)
        self.synchronize()
        return [stream.value for stream in streams]

    def order_streams(self, earlier: int | None, later: int | None) -> None:
        """Make the stream `later` wait for the work that is now queued on the stream `earlier`."""
        function(self._library, "tune_order", _POINTER, _POINTER)(earlier, later)

    def stall(self, stream: int | None, steps: int) -> None:
        """Queue a kernel that keeps `stream` busy for this many loop iterations."""
        function(self._library, "tune_stall", _POINTER, c_uint)(stream, steps)

    def time(self, work: Sequence[tuple[Instance, Workload, Series]], output: int) -> list[float]:
        """Run each series in order, and return the milliseconds per call of each."""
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
        """Time `series` series of plain writes of `size` bytes, in milliseconds per write."""
        overwrite = ctypes.cast(self._library.tune_overwrite, c_void_p)
        warming_calls = 1 if size < self._flush_bytes else 0
        job = _Job(overwrite, None, CRequest(count=size), calls, warming_calls)
        return self._time([job] * series, output)

    def _time(self, jobs: list[_Job], output: int) -> list[float]:
        milliseconds = (c_float * len(jobs))()
        call = function(self._library, "tune_time", _POINTER, c_uint, _POINTER, _POINTER)
        call((_Job * len(jobs))(*jobs), len(jobs), output, milliseconds)
        return [ms / job.calls for ms, job in zip(milliseconds, jobs, strict=True)]

    def _run_probe(self, name: str, result_count: int, *arguments: int) -> list[int]:
        """Run a probe whose arguments and results are all 64 bits wide."""
        counts = (_U64 * result_count)()
        function(self._library, name, *[_U64] * len(arguments), _POINTER)(*arguments, counts)
        return counts[:]

    def compare(self, first: int, second: int, count: int, width: int, guard: int) -> Comparison:
        """Compare `count` elements of `width` bytes, and check `guard` bytes on either side."""
        counts = self._run_probe("tune_compare", 8, first, second, count, width, guard)
        return Comparison(*(_tally(*counts[k : k + 2]) for k in range(0, 8, 2)))

    def find_poison(self, address: int, size: int) -> Tally:
        """Count the 8-byte words, among `size` bytes, that still hold the first poison."""
        return _tally(*self._run_probe("tune_find_poison", 2, address, size // 8))

    def find_repeats(
        self, address: int, word_bytes: int, columns: int, height: int, start_rows: int
    ) -> Repeats:
        """Find the repeats among the windows of `height` words that begin in the first rows."""
        windows = columns * start_rows
        slots = 1 << (2 * windows).bit_length()
        table = self.buffer("hash set", 4 * slots)
        count, example = self._run_probe(
            "tune_find_repeats", 2, address, word_bytes, columns, height, windows, table, slots
        )
        return Repeats(count, windows, *sorted(divmod(example, 2**32)))

    def find_overlaps(
        self, address: int, word_bytes: int, columns: int, height: int, word_count: int
    ) -> Repeats:
        """Find the windows anywhere in the output that equal the first window of a column."""
        windows = word_count - (height - 1) * columns
        slots = 1 << (4 * columns).bit_length()
        table = self.buffer("hash set", 4 * slots)
        count, example = self._run_probe(
            "tune_find_overlaps", 2, address, word_bytes, columns, height, windows, table, slots
        )
        later_window, column = divmod(2**64 - 1 - example, 2**_COLUMN_BITS)
        return Repeats(count, windows, column, later_window)

    def count_distinct(self, address: int, size: int) -> tuple[int, int]:
        """Count the 32-bit words below 2^DISTINCT_BITS, and the different values among them."""
        bitmap = self.buffer("hash set", 2**DISTINCT_BITS // 8)
        counted, different = self._run_probe("tune_count_distinct", 2, address, size // 4, bitmap)
        return counted, different

    def find_same_columns(
        self, first: int, second: int, word_bytes: int, columns: int, height: int
    ) -> Tally:
        """Count the columns whose first `height` words are the same in two outputs."""
        return _tally(
            *self._run_probe(
                "tune_find_same_columns", 2, first, second, word_bytes, columns, height
            )
        )

    def find_stuck_lanes(
        self, address: int, word_bytes: int, lanes: int, words_per_lane: int, rows: int
    ) -> Tally:
        """Count the threads whose words have a bit that never changes in `rows` rounds."""
        return _tally(
            *self._run_probe(
                "tune_find_stuck_lanes", 2, address, word_bytes, lanes, words_per_lane, rows
            )
        )

    def count_bytes(self, address: int, size: int) -> NDArray[np.int64]:
        """Return a histogram for each of the eight bytes of a 64-bit word."""
        counts = np.empty((8, 256), np.int64)
        call = function(self._library, "tune_count_bytes", _POINTER, _U64, _POINTER)
        call(address, size // 8, counts.ctypes.data)
        return counts

    def summarize(self, address: int, case: Case, count: int, expected: Scale) -> Summary:
        """Compute the moments and the histogram of `count` values."""
        # `scale` and `raw` are the structs Scale and Summary of kernels/driver/statistics.hpp.
        scale = np.full(5 + BINS, np.inf)
        scale[:4] = expected.lowest, expected.highest, expected.center, expected.spread
        scale.view(np.uint64)[4] = expected.of_logarithm
        scale[5 : 5 + len(expected.edges)] = expected.edges
        raw = np.empty(6 + BINS, np.uint64)
        call = function(self._library, "tune_summarize", c_int, _POINTER, _U64, _POINTER, _POINTER)
        call(type_code(case.type), address, count, scale.ctypes.data, raw.ctypes.data)
        invalid = _tally(*raw[:2].tolist())
        powers = raw[2:6].view(np.float64)
        counts = raw[6 : 7 + len(expected.edges)].astype(np.int64)
        return Summary(invalid, powers, counts)

    def correlate(
        self, address: int, case: Case, count: int, mean: float, lags: Sequence[int]
    ) -> list[float]:
        """Return the sum of (x[i] - mean) * (x[i + lag] - mean) for each lag."""
        sums = (c_double * len(lags))()
        types = (c_int, _POINTER, _U64, c_double, _POINTER, c_uint, _POINTER)
        function(self._library, "tune_correlate", *types)(
            type_code(case.type), address, count, mean, (_U64 * len(lags))(*lags), len(lags), sums
        )
        return list(sums)
