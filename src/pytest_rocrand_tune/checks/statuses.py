"""The status that each call of rocRAND's C API returns, and the one that rocrand.h promises."""

from collections.abc import Callable, Iterator
from ctypes import byref, c_double, c_int, c_void_p
from functools import partial
from typing import NamedTuple

from ..device.driver import Driver
from ..device.library import Runnable
from ..device.rocrand import CREATORS, Api, Handle, Kind
from ..model.generator import Generator, KnownIssue
from ..model.result import Check
from ..model.workload import CASES, Case, Request
from ..rocrand.contracts import CONTRACTS, Ordering, Status
from .calls import GUARD_BYTES, battery_requests
from .quasi import ALL_DIMENSIONS
from .structure import as_known, exact

DIMENSIONS = "quasi_random_generator_dimensions"
_POISSON = Case("uint32", "poisson")
_NO_SUCH_VALUE = 399  # of any of rocRAND's enumerations
_DIRECTION_SETS = {32: (101, 102), 64: (103, 104)}


class Row(NamedTuple):
    call: str
    returned: int
    promised: tuple[Status, ...]  # any of these
    known: KnownIssue | None = None  # if it succeeds against the promise


def generate_name(case: Case) -> str:
    """The function of the C API that gives this case."""
    if case.distribution == "poisson":
        return "rocrand_generate_poisson"
    of_type = {"uint8": "_char", "uint16": "_short", "uint64": "_long_long"}
    if case.type.startswith("uint"):
        return f"rocrand_generate{of_type.get(case.type, '')}"
    return f"rocrand_generate_{case.distribution}" + f"_{case.type}" * (case.type != "float")


def status_name(status: int) -> str:
    return f"ROCRAND_STATUS_{Status(status).name}" if status in list(Status) else str(status)


def check_statuses(driver: Driver, target: Runnable) -> Iterator[Check]:
    for row in status_rows(driver, target):
        seen = f"{row.call} returns {status_name(row.returned)}"
        is_wrong = row.returned not in row.promised
        promised = " or ".join(map(status_name, row.promised)) if is_wrong else "as in rocrand.h"
        check = exact("status", int(is_wrong), seen, promised)
        is_known = is_wrong and row.returned == Status.SUCCESS
        yield as_known(check, row.known) if row.known and is_known else check


def status_rows(driver: Driver, target: Runnable) -> Iterator[Row]:
    """No host generator is seeded here, and on `cpu` no kernel runs, so this takes no time."""
    api, generator = Api(target.library), target.generator
    output = driver.buffer("first", GUARD_BYTES)
    for kind in CREATORS:
        rows = list(_of_creation(api, kind, generator))
        yield from rows
        if rows[0].returned != Status.SUCCESS:
            continue
        for call, make, promised, known in _of_a_generator(kind, generator, output):
            with api.create(kind, CONTRACTS[generator.name].rng_type) as handle:
                yield Row(f"{call} on a {kind} generator", make(handle), promised, known)
                driver.synchronize()
    yield from _of_no_generator(Handle(api, c_void_p()), output)
    yield from _of_tables(api)


def _of_creation(api: Api, kind: Kind, generator: Generator) -> Iterator[Row]:
    contract = CONTRACTS[generator.name]
    for rng_type in filter(None, (contract.rng_type, contract.also_created_by, _NO_SUCH_VALUE)):
        pointer = c_void_p()
        status = api.status(CREATORS[kind], byref(pointer), rng_type)
        promised = Status.TYPE_ERROR if rng_type == _NO_SUCH_VALUE else Status.SUCCESS
        yield Row(f"{CREATORS[kind]} with the type {rng_type}", status, (promised,))
        if status == Status.SUCCESS:
            call = f"rocrand_destroy_generator after {CREATORS[kind]} with the type {rng_type}"
            yield Row(call, api.status("rocrand_destroy_generator", pointer), (Status.SUCCESS,))


class _Call(NamedTuple):
    text: str
    make: Callable[[Handle], int]
    promised: tuple[Status, ...]
    known: KnownIssue | None = None


def _either(is_accepted: object, refusal: Status) -> tuple[Status]:
    return (Status.SUCCESS if is_accepted else refusal,)


def _setting(
    name: str, value: int, promised: tuple[Status], known: KnownIssue | None = None
) -> _Call:
    shown = f"ROCRAND_ORDERING_{value.name}" if isinstance(value, Ordering) else value
    return _Call(f"rocrand_set_{name}({shown})", lambda x: x.try_set(name, value), promised, known)


def _of_a_generator(kind: Kind, generator: Generator, output: int) -> Iterator[_Call]:
    contract, wrong_type = CONTRACTS[generator.name], Status.TYPE_ERROR
    dynamic = [Ordering.PSEUDO_DYNAMIC] * (contract.has_dynamic_ordering and kind == "device")
    for ordering in (*Ordering, _NO_SUCH_VALUE):
        is_accepted = ordering in (*contract.orderings, *dynamic)
        yield _setting("ordering", ordering, _either(is_accepted, Status.OUT_OF_RANGE))
    takes_seed = _either(not generator.quasi, wrong_type)
    yield _setting("seed", 42, takes_seed, contract.seed_against_header)
    takes_offset = _either(contract.takes_offset and not contract.offset_against_header, wrong_type)
    yield _setting("offset", 1001, takes_offset, contract.offset_against_header)
    yield _setting("stream", 0, (Status.SUCCESS,))
    yield _Call(
        "rocrand_set_seed_uint4",
        lambda x: x.try_four_seeds((11, 22, 33, 444)),
        _either(len(contract.unset_seed) == 4, wrong_type),
    )
    for count in (0, 1, ALL_DIMENSIONS, ALL_DIMENSIONS + 1):
        in_range = _either(1 <= count <= ALL_DIMENSIONS, Status.OUT_OF_RANGE)
        yield _setting(DIMENSIONS, count, in_range if generator.quasi else (wrong_type,))

    def generate(request: Request, count: int, handle: Handle) -> int:
        if generator.quasi:
            handle.try_set(DIMENSIONS, 3)
        return handle.try_generate(request, output, count)

    for value in (0, -1):
        make = partial(generate, Request(_POISSON, value), 12)
        yield _Call(f"rocrand_generate_poisson at lambda {value}", make, (Status.OUT_OF_RANGE,))
    for case in CASES:
        name, request = generate_name(case), battery_requests(case)[0]
        if case not in generator.possible_cases:
            yield _Call(name, partial(generate, request, 12), (wrong_type,))
            continue
        if generator.quasi:
            text = f"{name} for 13 values in 3 dimensions"
            yield _Call(text, partial(generate, request, 13), (Status.LENGTH_NOT_MULTIPLE,))
        if kind == "device":
            yield _Call(name, partial(generate, request, 12), (Status.SUCCESS,))
    if kind == "device":
        yield _Call("rocrand_initialize_generator", Handle.try_initialize, (Status.SUCCESS,))


def _of_no_generator(null: Handle, output: int) -> Iterator[Row]:
    returned = {
        f"rocrand_set_{name}": null.try_set(name, 1)
        for name in ("seed", "offset", "ordering", "stream", DIMENSIONS)
    }
    returned["rocrand_set_seed_uint4"] = null.try_four_seeds((11, 22, 33, 444))
    returned["rocrand_initialize_generator"] = null.try_initialize()
    for case in CASES:
        returned[generate_name(case)] = null.try_generate(battery_requests(case)[0], output, 12)
    for name, status in returned.items():
        yield Row(f"{name} with a null generator", status, (Status.NOT_CREATED,))
    # rocrand.h names the first. The library gives the second, and its own wrapper accepts both.
    status = null.api.status("rocrand_destroy_generator", None)
    either = Status.NOT_CREATED, Status.SUCCESS
    yield Row("rocrand_destroy_generator with a null generator", status, either)


def _of_tables(api: Api) -> Iterator[Row]:
    result, weights = byref(c_void_p()), (c_double * 2)(0.5, 0.5)
    refused: list[tuple[str, str, tuple[object, ...]]] = [
        ("get_version", "a null result", (None,)),
        ("create_poisson_distribution", "a null result", (c_double(10), None)),
        ("create_poisson_distribution", "lambda 0", (c_double(0), result)),
        ("create_poisson_distribution", "lambda -1", (c_double(-1), result)),
        ("create_discrete_distribution", "a null result", (weights, 2, 0, None)),
        ("create_discrete_distribution", "no weights", (weights, 0, 0, result)),
        ("destroy_discrete_distribution", "null", (None,)),
    ]
    for name, given, arguments in refused:
        status = api.status(f"rocrand_{name}", *arguments)
        yield Row(f"rocrand_{name} with {given}", status, (Status.OUT_OF_RANGE,))
    status = api.status("rocrand_get_version", byref(c_int()))
    yield Row("rocrand_get_version", status, (Status.SUCCESS,))
    for bits, own in _DIRECTION_SETS.items():
        name = f"rocrand_get_scramble_constants{bits}"
        yield Row(name, api.status(name, result), (Status.SUCCESS,))
        for number in (*_DIRECTION_SETS[32], *_DIRECTION_SETS[64], _NO_SUCH_VALUE):
            name = f"rocrand_get_direction_vectors{bits}"
            promised = _either(number in own, Status.OUT_OF_RANGE)
            yield Row(f"{name} with the set {number}", api.status(name, result, number), promised)
