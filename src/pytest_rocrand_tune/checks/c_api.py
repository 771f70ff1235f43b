"""What rocRAND's C API promises beyond right values: restarts, streams, memory and tables."""

import ctypes
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import special

from ..device.driver import SECOND_POISON, Driver
from ..device.library import DeviceError, Runnable
from ..device.rocrand import Api, Handle, Kind, Table
from ..model.result import Check
from ..model.workload import Case, Request
from ..rocrand.contracts import CONTRACTS, Ordering
from .calls import GUARD_BYTES, Scope, battery_requests, compare, prepare
from .statuses import DIMENSIONS, check_statuses, generate_name
from .structure import as_known, exact, has_failed, merge

Values = NDArray[np.generic]

# Each 16 bits of it have bit 7 set, so that lfsr113 takes it as it is through every interface.
SEED = 0x01A3_45E7_89AB_CDEF
WEIGHTS, FIRST_VALUE = (3.0, 0.0, 0.25, 8.0, 1.0, 1.0, 0.0, 0.01, 5.5), 7  # of a discrete table
_POISSON = Case("uint32", "poisson")
_OFFSET, _COUNT = 1001, 4099
_STREAM = 0x5EA0  # our stand-in for HIP's runtime takes any number for one
_QUEUED = ("kernel", "function", "copy")


class Session:
    """The C API in a candidate's library, for that candidate's generator."""

    def __init__(self, driver: Driver, target: Runnable) -> None:
        self.driver, self.generator, self.api = driver, target.generator, Api(target.library)
        self.contract = CONTRACTS[target.generator.name]
        self.on_cpu, self.words = target.platform == "cpu", Request(target.generator.native_case)
        self.kind_here: Kind = "blocking host" if self.on_cpu else "device"

    def create(self, kind: Kind | None = None) -> AbstractContextManager[Handle]:
        """By default, of the kind that gives values on this platform."""
        return self.api.create(kind or self.kind_here, self.contract.rng_type)

    def start(self, handle: Handle, offset: int = 0) -> Handle:
        if not self.generator.quasi:
            handle.set("seed", SEED)
        if offset:
            handle.set("offset", offset)
        return handle

    def draw(self, handle: Handle, count: int, request: Request | None = None) -> Values:
        request = request or self.words
        output = prepare(self.driver, request, count).first
        handle.generate(request, output, count)
        self.driver.synchronize()
        return self.driver.copy_back(output, request.case, count)


def same_values(name: str, values: Values, wanted: Values, what: str, expected: str) -> Check:
    """`what` says where the first come from, and `expected` what they should be."""
    wrong = np.flatnonzero(values != wanted)
    first = int(wrong[0]) if wrong.size else 0
    seen = (
        f"{what}, {wrong.size} of {wanted.size} values differ; element {first} is "
        f"{values.flat[first]}, not {wanted.flat[first]}"
    )
    return exact(name, wrong.size, seen, expected)


class ApiContractSuite:
    """The suite that holds the C API to the table of promises."""

    def __init__(self, driver: Driver, target: Runnable, scope: Scope) -> None:
        self._session, self._target = Session(driver, target), target
        self._is_slow = target.generator.deviations.seeds_slowly and not scope.is_thorough

    def run(self, case: Case) -> list[Check]:
        if has_failed(checks := self._of_generator, "status"):
            return checks  # the other checks would stop at the same calls
        if self._session.on_cpu:
            return merge([*checks, *self._check_stream(case)])
        has_graphs = hasattr(self._session.api.library, "tune_generate_in_graph")
        return merge([*checks, *(self._check_graph(case) if has_graphs else ())])

    def close(self) -> None:
        """No generator outlives a case."""

    @cached_property
    def _of_generator(self) -> list[Check]:
        session = self._session
        if has_failed(checks := merge(check_statuses(session.driver, self._target))):
            return checks
        if self._is_slow:
            checks += self._check_restarts_without_output()
        else:
            checks += [*self._check_restarts(), *self._check_default_seeds()]
        if hasattr(session.api.library, "tune_held_bytes"):  # not of a built library on a GPU
            checks += self._check_memory()
        return merge([*checks, *_check_tables(session)])

    def _check_restarts(self) -> Iterator[Check]:
        """Each setter starts a used generator anew, and leaves the other settings as they are."""
        session, contract = self._session, self._session.contract
        offset = _OFFSET if contract.takes_offset else 0
        with session.create() as handle:
            wanted = session.draw(session.start(handle), offset + _COUNT)[offset:]

            def after(call: str, expected: str) -> Check:
                values = session.draw(handle, _COUNT)
                return same_values("restart", values, wanted, f"after {call}", expected)

            if offset:
                handle.set("offset", offset)
                call = f"rocrand_set_offset({offset}) on a used generator"
                yield after(call, "it starts anew at that offset, with its seed")
            kept = "it starts anew, with the seed and the offset that it had"
            if session.generator.quasi:
                handle.set(DIMENSIONS, 1)
                yield after(f"rocrand_set_{DIMENSIONS} on a used generator", kept)
            else:
                handle.set("seed", SEED)
                yield after("rocrand_set_seed with the same seed on a used generator", kept)
            if len(contract.unset_seed) == 4:
                handle.set("seed", 42)
                session.draw(handle, 1)
                handle.seed([SEED >> bits & 0xFFFF_FFFF for bits in (0, 16, 32, 48)])
                yield after("rocrand_set_seed_uint4 on a used generator", "it starts anew")
            if contract.has_dynamic_ordering and not session.on_cpu:
                yield self._check_dynamic_ordering(handle)
            for ordering in contract.orderings:
                handle.set("ordering", ordering)
                call = f"rocrand_set_ordering(ROCRAND_ORDERING_{ordering.name}) on a used generator"
                yield after(call, f"{kept}, and gives the default ordering's values")

    def _check_dynamic_ordering(self, handle: Handle) -> Check:
        draws = []
        for _ in range(2):
            handle.set("ordering", Ordering.PSEUDO_DYNAMIC)
            draws.append(self._session.draw(handle, _COUNT))
        what = "after the dynamic ordering is set a second time"
        if len(np.unique(draws[0])) < _COUNT // 2:
            return exact("restart", 1, "the dynamic ordering gives few values, or none", "values")
        return same_values("restart", draws[1], draws[0], what, "the same values again")

    def _check_default_seeds(self) -> Iterator[Check]:
        session, contract = self._session, self._session.contract
        if session.generator.quasi:
            return
        with session.create() as handle:
            unseeded = session.draw(handle, _COUNT)
            handle.seed(contract.unset_seed)
            wanted = session.draw(handle, _COUNT)
            expected = f"the values of the seed {', '.join(map(str, contract.unset_seed))}"
            if contract.seed_for_zero:
                handle.set("seed", 0)
                values = session.draw(handle, _COUNT)
                yield same_values("default_seed", values, wanted, "with the seed 0", expected)
            what = "in a generator that was never seeded"
            yield same_values("default_seed", unseeded, wanted, what, expected)

    def _check_restarts_without_output(self) -> Iterator[Check]:
        """A device generator's kernels do not run on `cpu`, but it shows when it seeds itself."""
        session, contract = self._session, self._session.contract
        with session.create("device") as handle:
            seed, (wanted,) = handle.stored_seed(), contract.unset_seed
            seen = f"a generator that was never seeded has the seed {seed}"
            if seed is not None:
                yield exact("default_seed", int(seed != wanted), seen, f"the seed {wanted}")
            session.start(handle).initialize()
            for setting, value in [("seed", SEED), *(("ordering", x) for x in contract.orderings)]:
                handle.set(setting, value)
                with session.api.logging() as log:
                    handle.initialize()
                is_kept = ("kernel", 0) not in log or handle.stored_seed() not in (SEED, None)
                seen = f"after rocrand_set_{setting}, a used generator does not start from its seed"
                yield exact("restart", int(is_kept), seen, "it starts anew")

    def _check_memory(self) -> Iterator[Check]:
        session, contract = self._session, self._session.contract
        self._held_after("device", [])  # Sobol keeps one copy of its tables for good
        restarts: list[tuple[str, int]] = [("ordering", contract.orderings[0])]
        restarts += [("offset", _OFFSET)] * contract.takes_offset
        restarts += [(DIMENSIONS, 2)] if session.generator.quasi else [("seed", 1), ("seed", 2)]
        expected = "nothing held after rocrand_destroy_generator"
        kinds: list[Kind] = ["device"]
        if not session.generator.deviations.seeds_slowly:
            kinds.append("blocking host")
        for kind in kinds:
            _, left = self._held_after(kind, [])
            seen = f"{left} bytes stay allocated after a {kind} generator is used and destroyed"
            yield exact("leak", max(left, 0), seen, expected)
        in_use, left = self._held_after("device", restarts)
        calls = ", ".join(f"rocrand_set_{setting}" for setting, _ in restarts)
        seen = f"{left} bytes stay allocated after {calls} on a used generator, and a destroy"
        check = exact("leak", max(left, 0), seen, expected)
        is_known = 0 < left <= len(restarts) * in_use
        known = contract.leaks_at_new_seed
        yield as_known(check, known) if known and is_known else check

        before = session.api.held_bytes()
        with session.api.table(30.0), session.api.table(WEIGHTS):
            pass
        left = session.api.held_bytes() - before
        seen = f"{left} bytes stay allocated after rocrand_destroy_discrete_distribution"
        yield exact("leak", max(left, 0), seen, "nothing held")

    def _held_after(self, kind: Kind, restarts: list[tuple[str, int]]) -> tuple[int, int]:
        """The bytes that a new generator holds, and those that are left when it is destroyed."""
        session, api = self._session, self._session.api
        on_host = np.empty(16, np.uint32)
        output = session.driver.buffer("first", 64) if kind == "device" else on_host.ctypes.data
        before = api.held_bytes()
        with session.create(kind) as handle:
            handle.initialize()
            in_use = api.held_bytes() - before
            for restart in [None, *restarts]:
                if restart:
                    handle.set(*restart)
                for value in (10.0, 1000.0, 1e5, 0.5):
                    handle.generate(Request(_POISSON, value), output, len(on_host))
                    session.driver.synchronize()
        return in_use, api.held_bytes() - before

    def _check_stream(self, case: Case) -> Iterator[Check]:
        """On `cpu`, our stand-in for HIP's runtime says where each piece of work was sent."""
        session, name = self._session, generate_name(case)
        output = session.driver.buffer("first", 8 * _COUNT)
        with session.create("device") as handle:
            handle.set("stream", _STREAM)
            with session.api.logging() as of_seeding:
                handle.initialize()
            with session.api.logging() as log:
                for request in battery_requests(case):
                    handle.generate(request, output, _COUNT)
        yield check_queued([*of_seeding, *log], "kernel", f"{name} on a device generator")
        waits = sorted({kind for kind, _ in log if kind not in _QUEUED})
        seen = f"{name} calls {', '.join(waits)} after the generator is initialized"
        yield exact("graph", len(waits), seen, "only calls that a graph can capture")

    def _check_graph(self, case: Case) -> Iterator[Check]:
        session, driver, request = self._session, self._session.driver, battery_requests(case)[0]
        name, expected = generate_name(case), "the same values from a graph as from a plain call"
        with session.create() as plain, session.create() as captured:
            session.start(plain)
            session.start(captured).initialize()
            driver.synchronize()
            captured.set("stream", stream := driver.streams[0])
            for count in (1, _COUNT, 2**20 + 1):
                sample = prepare(driver, request, count)
                plain.generate(request, sample.first, count)
                driver.synchronize()
                try:
                    captured.generate_in_graph(request, sample.second, count, SECOND_POISON, stream)
                except DeviceError as error:
                    yield exact("graph", 1, f"{name} cannot be captured: {error}", expected)
                    return
                wrong = compare(driver, sample).different.total
                seen = f"{wrong} of {count} values differ when {name} is captured in a graph"
                yield exact("graph", wrong, seen, expected)


def check_queued(log: list[tuple[str, int]], work: str, call: str) -> Check:
    astray = [kind for kind, stream in log if kind in _QUEUED and stream != _STREAM]
    seen = f"after rocrand_set_stream, {call} sends a {next(iter(astray), '')} to another stream"
    if not astray and (work, _STREAM) not in log:
        astray, seen = [work], f"after rocrand_set_stream, {call} sends no {work} to that stream"
    return exact("stream", len(astray), seen, "all work goes to the stream that was set")


# How far a host generator's value may lie from a device's, in deviations or as a uniform value.
# A GPU computes half normals in half precision, and takes a fast sine for floats.
_ROUNDING = {"half": 0.06, "float": 2e-3, "double": 1e-7}
_UNIFORM_ROUNDING = {"half": 2.0**-10, "float": 2.0**-23, "double": 2.0**-52}
_HOST_VALUES = 2**18 + 2**12


def aligned_like(values: Values) -> Values:
    """Zeros in the host's memory, aligned as a device's are: output may depend on its address."""
    room = np.zeros(values.nbytes + GUARD_BYTES, np.uint8)
    return room[-room.ctypes.data % GUARD_BYTES :][: values.nbytes].view(values.dtype)


class HostGenerators:
    """The suite in which the other kinds of generator give what the battery's kind gives."""

    def __init__(self, driver: Driver, target: Runnable, scope: Scope) -> None:
        self._session, self._stack = Session(driver, target), ExitStack()
        self._handles: dict[Kind, Handle] = {}

    def run(self, case: Case) -> list[Check]:
        session, checks = self._session, []
        if not self._handles:
            self._open()
        for request in battery_requests(case):
            wanted = session.draw(self._handles[session.kind_here], _HOST_VALUES, request)
            for kind in [x for x in self._handles if x != session.kind_here]:
                call = f"{generate_name(case)} on a {kind} generator"
                values = aligned_like(wanted)
                with ExitStack() as stack:
                    log = stack.enter_context(session.api.logging()) if session.on_cpu else None
                    self._handles[kind].generate(request, values.ctypes.data, len(values))
                    session.driver.synchronize()
                checks += [] if log is None else [check_queued(log, "function", call)]
                checks.append(self._check_close(values, wanted, request, call))
        return merge(checks)

    def close(self) -> None:
        self._stack.close()

    def _open(self) -> None:
        session = self._session
        kinds: list[Kind] = ["host", "blocking host", session.kind_here]
        self._handles = {
            kind: session.start(self._stack.enter_context(session.create(kind)))
            for kind in dict.fromkeys(kinds)
        }
        self._handles["host"].set("stream", _STREAM if session.on_cpu else None)

    def _check_close(self, values: Values, wanted: Values, request: Request, call: str) -> Check:
        session, case = self._session, request.case
        is_wrong = values != wanted
        if not session.on_cpu and case.type in _ROUNDING:
            seen, ideal = values.astype(float), wanted.astype(float)
            if case.distribution == "log_normal":
                with np.errstate(divide="ignore", invalid="ignore"):
                    seen, ideal = np.log(seen), np.log(ideal)
            rounding = _UNIFORM_ROUNDING if case.distribution == "uniform" else _ROUNDING
            is_wrong = ~(np.abs(seen - ideal) <= rounding[case.type] * request.scale)
        elif not session.on_cpu and case == _POISSON and is_wrong.mean() < 1e-3:
            is_wrong = np.abs(values.astype(float) - wanted.astype(float)) > 1
        what, expected = f"in {call}", f"the values of a {session.kind_here} generator"
        excused = np.where(is_wrong, values, wanted)
        return same_values("host_generator", excused, wanted, what, expected)


def poisson_probabilities(mean: float, first: int, count: int) -> NDArray[np.float64]:
    values = np.arange(first, first + count)
    return np.asarray(np.exp(values * np.log(mean) - special.gammaln(values + 1) - mean))


def _check_tables(session: Session) -> Iterator[Check]:
    """Both forms of a table, its aliases and its sums, must give each value its probability."""
    for source in (WEIGHTS, (2.0,), 0.5, 30.0, 4500.0):
        with session.api.table(source, FIRST_VALUE) as address:
            first, implied = read_table(session.driver, address)
        count = len(implied["sums"])
        if isinstance(source, float):
            call = f"rocrand_create_poisson_distribution({source:g})"
            wanted = poisson_probabilities(source, first, count)
            is_whole = wanted.sum() > 1 - 1e-9
        else:
            call = f"rocrand_create_discrete_distribution for {len(source)} weights"
            wanted = np.array(source) / sum(source)
            is_whole = (first, count) == (FIRST_VALUE, len(source))
        expected = "a table that gives each value its probability"
        if not is_whole:
            yield exact("table", 1, f"{call} holds {count} values from {first}", expected)
            continue
        for form, chances in implied.items():
            wrong = np.flatnonzero(~(np.abs(chances - wanted) < 1e-9))
            k = int(wrong[0]) if wrong.size else 0
            seen = (
                f"by its {form}, {call} gives {first + k} the probability {chances[k]:.9g}, "
                f"not {wanted[k]:.9g}"
            )
            yield exact("table", wrong.size, seen, expected)


def read_table(driver: Driver, address: int) -> tuple[int, dict[str, NDArray[np.float64]]]:
    """A discrete distribution's first value, and the probabilities that its two forms imply."""
    raw = driver.copy_back(address, Case("uint8", "uniform"), ctypes.sizeof(Table))
    table = Table.from_buffer_copy(raw.tobytes())
    stays, sums = (
        driver.copy_back(x, Case("double", "uniform"), table.size).astype(float)
        for x in (table.probability, table.cdf)
    )
    alias = driver.copy_back(table.alias, Case("uint32", "uniform"), table.size).astype(np.int64)
    stays = stays.clip(0, 1)
    moved = np.bincount(alias.clip(0, table.size), 1 - stays, table.size + 1)[: table.size]
    return table.offset, {"aliases": (stays + moved) / table.size, "sums": np.diff(sums, prepend=0)}
