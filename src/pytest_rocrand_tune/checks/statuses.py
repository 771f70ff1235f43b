"""The status that each call of the C API returns, compared with the one that rocrand.h states."""

from collections.abc import Callable, Iterator
from ctypes import byref, c_double, c_int, c_void_p
from functools import partial
from typing import NamedTuple

from ..device.driver import Driver
from ..device.library import Runnable
from ..device.rocrand import CREATORS, Api, Handle, Kind
from ..model.evidence import SetterStatus
from ..model.generator import Generator
from ..model.result import Check
from ..model.workload import CASES, Case, Request
from ..rocrand.contracts import CONTRACTS, Ordering, Status
from .calls import GUARD_BYTES, POISSON, battery_requests
from .session import DIMENSIONS
from .sobol_model import ALL_DIMENSIONS
from .verdicts import exact, with_evidence

_NO_SUCH_VALUE = 399  # None of rocRAND's enumerations has this value.
_DIRECTION_SETS = {32: (101, 102), 64: (103, 104)}  # These are `rocrand_direction_vector_set`.
_FOUR_SEEDS = (11, 22, 33, 444)
_INTEGER_SUFFIXES = {"uint8": "_char", "uint16": "_short", "uint32": "", "uint64": "_long_long"}


class Row(NamedTuple):
    """A call that was made, the status that it returned, and the statuses that it may return."""

    call: str
    returned: int
    allowed: tuple[Status, ...]
    setting: str | None = None  # For a setter on a valid generator, this is what it sets.


class _Call(NamedTuple):
    """A call to make on a new generator, and the status that it must return."""

    text: str
    make: Callable[[Handle], int]
    expected: Status
    setting: str | None = None


def generate_name(case: Case) -> str:
    """Return the name of the C API's function that generates this case."""
    if case.distribution == "poisson":
        return "rocrand_generate_poisson"
    if case.type in _INTEGER_SUFFIXES:
        return f"rocrand_generate{_INTEGER_SUFFIXES[case.type]}"
    suffix = "" if case.type == "float" else f"_{case.type}"
    return f"rocrand_generate_{case.distribution}{suffix}"


def status_name(status: int) -> str:
    """Return a status as rocrand.h names it, or as a number if it has no name."""
    return f"ROCRAND_STATUS_{Status(status).name}" if status in list(Status) else str(status)


def check_statuses(driver: Driver, target: Runnable) -> Iterator[Check]:
    """Check that valid and invalid calls return the statuses that rocrand.h states."""
    for row in status_rows(driver, target):
        if row.returned in row.allowed:
            yield exact("status", 0, "", "the statuses that rocrand.h states")
            continue
        seen = f"{row.call} returns {status_name(row.returned)}"
        check = exact("status", 1, seen, " or ".join(map(status_name, row.allowed)))
        if row.setting:
            check = with_evidence(check, SetterStatus(row.setting, row.returned == Status.SUCCESS))
        yield check


def status_rows(driver: Driver, target: Runnable) -> Iterator[Row]:
    """Make every call, and yield its status.

    This is quick, because no host generator gets seeded, and on `cpu` no kernel runs.
    """
    api = Api(target.library)
    generator = target.generator
    output = driver.buffer("first", GUARD_BYTES)
    for kind in CREATORS:
        creation_rows = list(_creation_rows(api, kind, generator))
        yield from creation_rows
        if creation_rows[0].returned != Status.SUCCESS:
            continue
        for call in (*_setter_calls(kind, generator), *_generating_calls(kind, generator, output)):
            with api.create(kind, CONTRACTS[generator.name].rng_type) as handle:
                text = f"{call.text} on a {kind} generator"
                yield Row(text, call.make(handle), (call.expected,), call.setting)
                driver.synchronize()
    yield from _null_generator_rows(Handle(api, c_void_p()), output)
    yield from _table_rows(api)


def _creation_rows(api: Api, kind: Kind, generator: Generator) -> Iterator[Row]:
    """Create and destroy generators. The first row is for the generator's own type."""
    contract = CONTRACTS[generator.name]
    for rng_type in filter(None, (contract.rng_type, contract.also_created_by, _NO_SUCH_VALUE)):
        pointer = c_void_p()
        status = api.status(CREATORS[kind], byref(pointer), rng_type)
        call = f"{CREATORS[kind]} with the type {rng_type}"
        yield Row(call, status, (_success_if(rng_type != _NO_SUCH_VALUE, Status.TYPE_ERROR),))
        if status == Status.SUCCESS:
            status = api.status("rocrand_destroy_generator", pointer)
            yield Row(f"rocrand_destroy_generator after {call}", status, (Status.SUCCESS,))


def _success_if(is_valid: bool, refusal: Status) -> Status:
    return Status.SUCCESS if is_valid else refusal


def _setter(name: str, value: int, expected: Status) -> _Call:
    argument = f"ROCRAND_ORDERING_{value.name}" if isinstance(value, Ordering) else value
    text = f"rocrand_set_{name}({argument})"
    return _Call(text, lambda handle: handle.try_set(name, value), expected, name)


def _setter_calls(kind: Kind, generator: Generator) -> Iterator[_Call]:
    contract = CONTRACTS[generator.name]
    orderings = list(contract.orderings)
    if contract.has_dynamic_ordering and kind == "device":
        orderings.append(Ordering.PSEUDO_DYNAMIC)
    for ordering in (*Ordering, _NO_SUCH_VALUE):
        yield _setter("ordering", ordering, _success_if(ordering in orderings, Status.OUT_OF_RANGE))
    yield _setter("seed", 42, _success_if(not generator.quasi, Status.TYPE_ERROR))
    header_allows_offset = contract.takes_offset and not contract.header_refuses_offset
    yield _setter("offset", 1001, _success_if(header_allows_offset, Status.TYPE_ERROR))
    yield _setter("stream", 0, Status.SUCCESS)
    yield _Call(
        "rocrand_set_seed_uint4",
        lambda handle: handle.try_four_seeds(_FOUR_SEEDS),
        _success_if(len(contract.unset_seed) == 4, Status.TYPE_ERROR),
    )
    for count in (0, 1, ALL_DIMENSIONS, ALL_DIMENSIONS + 1):
        for_sobol = _success_if(1 <= count <= ALL_DIMENSIONS, Status.OUT_OF_RANGE)
        yield _setter(DIMENSIONS, count, for_sobol if generator.quasi else Status.TYPE_ERROR)


def _generating_calls(kind: Kind, generator: Generator, output: int) -> Iterator[_Call]:
    """Yield calls that generate values. A host generator gets only those that it must refuse."""

    def generate(request: Request, count: int, handle: Handle) -> int:
        if generator.quasi:
            handle.try_set(DIMENSIONS, 3)
        return handle.try_generate(request, output, count)

    for mean in (0, -1):
        make = partial(generate, Request(POISSON, mean), 12)
        yield _Call(f"rocrand_generate_poisson at lambda {mean}", make, Status.OUT_OF_RANGE)
    for case in CASES:
        name = generate_name(case)
        request = battery_requests(case)[0]
        if case not in generator.possible_cases:
            yield _Call(name, partial(generate, request, 12), Status.TYPE_ERROR)
            continue
        if generator.quasi:
            text = f"{name} for 13 values in 3 dimensions"
            yield _Call(text, partial(generate, request, 13), Status.LENGTH_NOT_MULTIPLE)
        if kind == "device":
            yield _Call(name, partial(generate, request, 12), Status.SUCCESS)
    if kind == "device":
        yield _Call("rocrand_initialize_generator", Handle.try_initialize, Status.SUCCESS)


def _null_generator_rows(null: Handle, output: int) -> Iterator[Row]:
    returned = {
        f"rocrand_set_{name}": null.try_set(name, 1)
        for name in ("seed", "offset", "ordering", "stream", DIMENSIONS)
    }
    returned["rocrand_set_seed_uint4"] = null.try_four_seeds(_FOUR_SEEDS)
    returned["rocrand_initialize_generator"] = null.try_initialize()
    for case in CASES:
        returned[generate_name(case)] = null.try_generate(battery_requests(case)[0], output, 12)
    for name, status in returned.items():
        yield Row(f"{name} with a null generator", status, (Status.NOT_CREATED,))
    # rocrand.h states NOT_CREATED. The library returns SUCCESS, and its own wrapper accepts both.
    status = null.api.status("rocrand_destroy_generator", None)
    allowed = Status.NOT_CREATED, Status.SUCCESS
    yield Row("rocrand_destroy_generator with a null generator", status, allowed)


def _table_rows(api: Api) -> Iterator[Row]:
    """Call the functions that take no generator."""
    result = byref(c_void_p())
    weights = (c_double * 2)(0.5, 0.5)
    invalid_calls: list[tuple[str, str, tuple[object, ...]]] = [
        ("get_version", "a null result", (None,)),
        ("create_poisson_distribution", "a null result", (c_double(10), None)),
        ("create_poisson_distribution", "lambda 0", (c_double(0), result)),
        ("create_poisson_distribution", "lambda -1", (c_double(-1), result)),
        ("create_discrete_distribution", "a null result", (weights, 2, 0, None)),
        ("create_discrete_distribution", "no weights", (weights, 0, 0, result)),
        ("destroy_discrete_distribution", "null", (None,)),
    ]
    for name, description, arguments in invalid_calls:
        status = api.status(f"rocrand_{name}", *arguments)
        yield Row(f"rocrand_{name} with {description}", status, (Status.OUT_OF_RANGE,))
    status = api.status("rocrand_get_version", byref(c_int()))
    yield Row("rocrand_get_version", status, (Status.SUCCESS,))
    for bits, valid_sets in _DIRECTION_SETS.items():
        name = f"rocrand_get_scramble_constants{bits}"
        yield Row(name, api.status(name, result), (Status.SUCCESS,))
        name = f"rocrand_get_direction_vectors{bits}"
        for vector_set in (*_DIRECTION_SETS[32], *_DIRECTION_SETS[64], _NO_SUCH_VALUE):
            status = api.status(name, result, vector_set)
            expected = _success_if(vector_set in valid_sets, Status.OUT_OF_RANGE)
            yield Row(f"{name} with the set {vector_set}", status, (expected,))
