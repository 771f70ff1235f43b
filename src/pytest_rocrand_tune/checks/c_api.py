"""Checks of the C API's contract: restarts, default seeds, memory, streams and host generators."""

from collections.abc import Iterator
from contextlib import ExitStack
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..device.driver import SECOND_POISON, Driver
from ..device.library import DeviceError, Runnable
from ..device.rocrand import Handle, Kind
from ..model.evidence import LeakAfterRestarts
from ..model.result import Check
from ..model.workload import Case, Request
from ..rocrand.contracts import Ordering
from .calls import GUARD_BYTES, POISSON, Scope, at_lambda, battery_requests, compare, prepare
from .session import DIMENSIONS, SEED, Session, Values, same_values
from .statuses import check_statuses, generate_name
from .tables import WEIGHTS, check_tables
from .verdicts import conclude, exact, has_failed, with_evidence

_OFFSET, _COUNT = 1001, 4099
_STREAM = 0x5EA0  # The stub HIP runtime accepts any number as a stream.
# The entries of the stub runtime's log that queue work on a stream. All others wait or allocate.
_QUEUED_WORK = ("kernel", "function", "copy")

Setting = tuple[str, int]  # It stands for the call `rocrand_set_<name>(value)`.


class _MemoryUse(NamedTuple):
    """The bytes that a generator holds once it is initialized, and after it is destroyed."""

    in_use: int
    leaked: int


class ApiContractSuite:
    """The suite that checks the C API against rocrand/contracts.py."""

    def __init__(self, driver: Driver, target: Runnable, scope: Scope) -> None:
        self._session = Session(driver, target)
        self._target = target
        self._avoids_seeding = target.generator.deviations.seeds_slowly and not scope.is_thorough

    def run(self, case: Case) -> list[Check]:
        """Run the suite's checks for one case."""
        checks = list(self._generator_checks)
        if has_failed(checks, "status"):
            return checks  # The other checks would stop at the same calls.
        if self._session.on_cpu:
            checks += self._check_stream(case)
        elif hasattr(self._session.api.library, "tune_generate_in_graph"):
            checks += self._check_graph(case)
        return conclude(checks, self._target, case)

    def close(self) -> None:
        """Do nothing, because no generator of this suite outlives a case."""

    @cached_property
    def _generator_checks(self) -> list[Check]:
        """Run the checks that are the same for every case."""
        session, target = self._session, self._target
        native_case = target.generator.native_case
        checks = conclude(check_statuses(session.driver, target), target, native_case)
        if has_failed(checks):
            return checks
        if self._avoids_seeding:
            checks += self._check_restarts_without_output()
        else:
            checks += self._check_restarts()
            checks += self._check_default_seeds()
        if hasattr(session.api.library, "tune_held_bytes"):  # A built library on a GPU lacks this.
            checks += self._check_generator_memory()
            checks.append(self._check_table_memory())
        checks += check_tables(session)
        return conclude(checks, target, native_case)

    def _check_restarts(self) -> Iterator[Check]:
        """Check that each setter restarts a used generator, and keeps its other settings."""
        session, contract = self._session, self._session.contract
        offset = _OFFSET if contract.takes_offset else 0
        keeps_settings = "it restarts with the seed and the offset that it had"
        with session.create() as handle:
            reference = session.draw(session.start(handle), offset + _COUNT)[offset:]

            def check_after(call: str, expected: str) -> Check:
                values = session.draw(handle, _COUNT)
                origin = f"after {call} on a used generator"
                return same_values("restart", values, reference, origin, expected)

            if offset:
                handle.set("offset", offset)
                call = f"rocrand_set_offset({offset})"
                yield check_after(call, "it restarts at that offset, with the seed that it had")
            if session.generator.quasi:
                handle.set(DIMENSIONS, 1)
                yield check_after(f"rocrand_set_{DIMENSIONS}", keeps_settings)
            else:
                handle.set("seed", SEED)
                yield check_after("rocrand_set_seed with the same seed", keeps_settings)
            if len(contract.unset_seed) == 4:
                handle.set("seed", 42)
                session.draw(handle, 1)
                # These are the four words that lfsr113 derives from SEED.
                handle.seed([SEED >> bits & 0xFFFF_FFFF for bits in (0, 16, 32, 48)])
                yield check_after("rocrand_set_seed_uint4", "it restarts")
            if contract.has_dynamic_ordering and not session.on_cpu:
                yield self._check_dynamic_ordering(handle)
            for ordering in contract.orderings:
                handle.set("ordering", ordering)
                yield check_after(
                    f"rocrand_set_ordering(ROCRAND_ORDERING_{ordering.name})",
                    f"{keeps_settings}, and gives the default ordering's values",
                )

    def _check_dynamic_ordering(self, handle: Handle) -> Check:
        """Check that setting the dynamic ordering twice gives the same values twice."""
        draws = []
        for _ in range(2):
            handle.set("ordering", Ordering.PSEUDO_DYNAMIC)
            draws.append(self._session.draw(handle, _COUNT))
        first, second = draws
        if len(np.unique(first)) < _COUNT // 2:
            seen = "under the dynamic ordering, most values are unwritten or repeated"
            return exact("restart", 1, seen, "random values")
        origin = "after the dynamic ordering is set a second time"
        return same_values("restart", second, first, origin, "the same values again")

    def _check_default_seeds(self) -> Iterator[Check]:
        """Check which seed a generator uses if it gets none, or if it gets the seed 0."""
        session, contract = self._session, self._session.contract
        if session.generator.quasi:
            return
        expected = f"the values of the seed {', '.join(map(str, contract.unset_seed))}"
        with session.create() as handle:
            unseeded = session.draw(handle, _COUNT)
            handle.seed(contract.unset_seed)
            reference = session.draw(handle, _COUNT)
            if contract.seed_for_zero:
                handle.set("seed", 0)
                values = session.draw(handle, _COUNT)
                yield same_values("default_seed", values, reference, "with the seed 0", expected)
            origin = "in a generator that was never seeded"
            yield same_values("default_seed", unseeded, reference, origin, expected)

    def _check_restarts_without_output(self) -> Iterator[Check]:
        """Check restarts and the default seed without paying for seeding.

        A device generator's kernels do not run on `cpu`, but the stub runtime logs their launches.
        """
        session, contract = self._session, self._session.contract
        (default_seed,) = contract.unset_seed
        settings: list[Setting] = [("seed", SEED)]
        settings += [("ordering", ordering) for ordering in contract.orderings]
        with session.create("device") as handle:
            seed = handle.stored_seed()
            if seed is not None:
                seen = f"a generator that was never seeded has the seed {seed}"
                expected = f"the seed {default_seed}"
                yield exact("default_seed", int(seed != default_seed), seen, expected)
            session.start(handle).initialize()
            for name, value in settings:
                handle.set(name, value)
                with session.api.logging() as log:
                    handle.initialize()
                has_restarted = ("kernel", 0) in log and handle.stored_seed() in (SEED, None)
                seen = f"after rocrand_set_{name}, a used generator does not start from its seed"
                yield exact("restart", int(not has_restarted), seen, "it restarts")

    def _check_generator_memory(self) -> Iterator[Check]:
        """Check that destroying a generator frees all its memory, also after restarts."""
        session, contract = self._session, self._session.contract
        expected = "no memory allocated after rocrand_destroy_generator"
        # Sobol keeps one copy of its tables until the process ends, so the first use is ignored.
        self._measure_memory("device", [])
        kinds: list[Kind] = ["device"]
        if not session.generator.deviations.seeds_slowly:
            kinds.append("blocking host")
        for kind in kinds:
            leaked = self._measure_memory(kind, []).leaked
            seen = f"{leaked} bytes stay allocated after a {kind} generator is used and destroyed"
            yield exact("leak", max(leaked, 0), seen, expected)

        restarts: list[Setting] = [("ordering", contract.orderings[0])]
        if contract.takes_offset:
            restarts.append(("offset", _OFFSET))
        restarts += [(DIMENSIONS, 2)] if session.generator.quasi else [("seed", 1), ("seed", 2)]
        in_use, leaked = self._measure_memory("device", restarts)
        calls = ", ".join(f"rocrand_set_{name}" for name, _ in restarts)
        seen = f"{leaked} bytes stay allocated after {calls} and rocrand_destroy_generator"
        check = exact("leak", max(leaked, 0), seen, expected)
        yield with_evidence(check, LeakAfterRestarts(leaked, in_use, len(restarts)))

    def _check_table_memory(self) -> Check:
        api = self._session.api
        held_before = api.held_bytes()
        with api.table(30.0), api.table(WEIGHTS):
            pass
        leaked = api.held_bytes() - held_before
        seen = f"{leaked} bytes stay allocated after rocrand_destroy_discrete_distribution"
        return exact("leak", max(leaked, 0), seen, "no memory allocated")

    def _measure_memory(self, kind: Kind, restarts: list[Setting]) -> _MemoryUse:
        """Create a generator, use it before and after each restart, and destroy it."""
        session, api = self._session, self._session.api
        on_host = np.empty(16, np.uint32)
        output = session.driver.buffer("first", 64) if kind == "device" else on_host.ctypes.data
        held_before = api.held_bytes()
        with session.create(kind) as handle:
            handle.initialize()
            in_use = api.held_bytes() - held_before
            for restart in [None, *restarts]:
                if restart:
                    handle.set(*restart)
                for mean in (10.0, 1000.0, 1e5, 0.5):  # A new lambda replaces the Poisson table.
                    handle.generate(Request(POISSON, mean), output, len(on_host))
                    session.driver.synchronize()
        return _MemoryUse(in_use, api.held_bytes() - held_before)

    def _check_stream(self, case: Case) -> Iterator[Check]:
        """Check on `cpu` where a device generator sends its work, from the stub runtime's log."""
        session = self._session
        function_name = generate_name(case)
        output = session.driver.buffer("first", 8 * _COUNT)
        with session.create("device") as handle:
            handle.set("stream", _STREAM)
            with session.api.logging() as seeding_log:
                handle.initialize()
            with session.api.logging() as log:
                for request in battery_requests(case):
                    handle.generate(request, output, _COUNT)
        call = f"{function_name} on a device generator"
        yield _check_queued([*seeding_log, *log], "kernel", call)
        uncapturable = sorted({entry for entry, _ in log if entry not in _QUEUED_WORK})
        seen = f"{function_name} calls {', '.join(uncapturable)} after the generator is initialized"
        yield exact("graph", len(uncapturable), seen, "only calls that a graph can capture")

    def _check_graph(self, case: Case) -> Iterator[Check]:
        """Check on a GPU that a call gives the same values when it is captured in a graph."""
        session, driver = self._session, self._session.driver
        request = battery_requests(case)[0]
        name = generate_name(case)
        expected = "the same values from a graph as from a plain call"
        with session.create() as plain, session.create() as captured:
            session.start(plain)
            session.start(captured).initialize()
            driver.synchronize()
            stream = driver.streams[0]
            captured.set("stream", stream)
            for count in (1, _COUNT, 2**20 + 1):
                sample = prepare(driver, request, count)
                plain.generate(request, sample.first, count)
                driver.synchronize()
                try:
                    captured.generate_in_graph(request, sample.second, count, SECOND_POISON, stream)
                except DeviceError as error:
                    yield exact("graph", 1, f"{name} cannot be captured: {error}", expected)
                    return
                different = compare(driver, sample).different.total
                seen = f"{different} of {count} values differ when {name} is captured in a graph"
                yield exact("graph", different, seen, expected)


def _check_queued(log: list[tuple[str, int]], work: str, call: str) -> Check:
    """Check that a call queued this kind of work on the stream that was set, and none elsewhere."""
    expected = "all work goes to the stream that was set"
    misdirected = [entry for entry, stream in log if entry in _QUEUED_WORK and stream != _STREAM]
    if misdirected:
        seen = f"after rocrand_set_stream, {call} sends a {misdirected[0]} to another stream"
        return exact("stream", len(misdirected), seen, expected)
    seen = f"after rocrand_set_stream, {call} sends no {work} to that stream"
    return exact("stream", int((work, _STREAM) not in log), seen, expected)


# How far a host generator's normal value may lie from a GPU's, in standard deviations. A GPU
# computes half-precision normals in half precision, and uses a fast sine for floats.
_NORMAL_TOLERANCE = {"half": 0.06, "float": 2e-3, "double": 1e-7}
_UNIFORM_TOLERANCE = {"half": 2.0**-10, "float": 2.0**-23, "double": 2.0**-52}
_HOST_VALUES = 2**18 + 2**12


def aligned_like(values: Values) -> Values:
    """Return a zeroed host array of the same size and type, aligned like a device buffer.

    A generator's output can depend on the alignment of its buffer.
    """
    memory = np.zeros(values.nbytes + GUARD_BYTES, np.uint8)
    start = -memory.ctypes.data % GUARD_BYTES
    return memory[start : start + values.nbytes].view(values.dtype)


class HostGenerators:
    """The suite that compares the host generators with the kind of generator the battery checks."""

    def __init__(self, driver: Driver, target: Runnable, scope: Scope) -> None:
        self._session = Session(driver, target)
        self._target = target
        self._stack = ExitStack()

    def run(self, case: Case) -> list[Check]:
        """Run the suite's checks for one case."""
        session = self._session
        checks: list[Check] = []
        for request in battery_requests(case):
            reference = session.draw(self._handles[session.working_kind], _HOST_VALUES, request)
            for kind in self._handles:
                if kind != session.working_kind:
                    checks += self._check_kind(kind, request, reference)
        return conclude(checks, self._target, case)

    def close(self) -> None:
        """Destroy the suite's generators."""
        self._stack.close()

    @cached_property
    def _handles(self) -> dict[Kind, Handle]:
        """Create one generator of each kind, all with the same seed."""
        session = self._session
        kinds: list[Kind] = ["host", "blocking host", session.working_kind]
        handles = {
            kind: session.start(self._stack.enter_context(session.create(kind)))
            for kind in dict.fromkeys(kinds)
        }
        handles["host"].set("stream", _STREAM if session.on_cpu else None)
        return handles

    def _check_kind(self, kind: Kind, request: Request, reference: Values) -> Iterator[Check]:
        """Check one host generator's values, and on `cpu` also the stream that it uses."""
        session = self._session
        call = f"{generate_name(request.case)}{at_lambda(request)} on a {kind} generator"
        values = aligned_like(reference)
        with ExitStack() as stack:
            log = stack.enter_context(session.api.logging()) if session.on_cpu else None
            self._handles[kind].generate(request, values.ctypes.data, len(values))
            session.driver.synchronize()
        if log is not None:
            yield _check_queued(log, "function", call)
        if not session.on_cpu:
            values = np.where(
                _differ_beyond_rounding(values, reference, request), values, reference
            )
        expected = f"the values of a {session.working_kind} generator"
        yield same_values("host_generator", values, reference, f"in {call}", expected)


def _differ_beyond_rounding(on_host: Values, on_gpu: Values, request: Request) -> NDArray[np.bool_]:
    """Return, for each value, whether a GPU's arithmetic cannot explain its difference."""
    case = request.case
    if case.type in _NORMAL_TOLERANCE:
        host_reals, gpu_reals = on_host.astype(float), on_gpu.astype(float)
        if case.distribution == "log_normal":
            with np.errstate(divide="ignore", invalid="ignore"):
                host_reals, gpu_reals = np.log(host_reals), np.log(gpu_reals)
        tolerances = _UNIFORM_TOLERANCE if case.distribution == "uniform" else _NORMAL_TOLERANCE
        is_close = np.abs(host_reals - gpu_reals) <= tolerances[case.type] * request.scale
        return np.asarray(~is_close)
    differs = on_host != on_gpu
    if case == POISSON and differs.mean() < 1e-3:  # A rounded normal can round the other way.
        differs = np.abs(on_host.astype(float) - on_gpu.astype(float)) > 1
    return np.asarray(differs)
