"""Uses of the C API for which rocrand.h states no result, so that only a comparison judges them."""

from collections.abc import Iterator
from ctypes import byref, c_int

import numpy as np

from ..device.rocrand import Handle, Kind
from ..model.workload import Case, Request
from .c_api import aligned_like
from .calls import POISSON, at_lambda, battery_requests
from .session import Session, Values
from .statuses import generate_name, status_name

_FEW_VALUES = 12
_HOST_VALUES = 2**18 + 2**12  # This takes a value from every engine of every generator.
# Earlier releases may write through a null buffer, which would end the whole comparison.
_FIRST_VERSION_WITH_NULL_BUFFERS = 300_300

Results = dict[str, str | Values]


def empty_calls(session: Session, handle: Handle | None) -> Results:
    """Return what calls with a null buffer or for no values do, and the words that follow them.

    Without a `handle`, only a device generator on `cpu` is called, which needs no seeding.
    """
    version = c_int()
    session.api.status("rocrand_get_version", byref(version))
    takes_null = not 0 < version.value < _FIRST_VERSION_WITH_NULL_BUFFERS
    results: Results = {}
    if session.on_cpu:  # No kernel runs here, so a null buffer cannot cause a crash.
        with session.create("device") as on_device:
            on_device.initialize()
            for call, request, output, count in _empty_calls(session, takes_null=True):
                with session.api.logging() as log:
                    status = on_device.try_generate(request, output, count)
                effect = f"returns {status_name(status)}"
                if not output and any(kind == "kernel" for kind, _ in log):
                    effect += " after launching a kernel"
                    takes_null = False
                results[f"for {call} on a device generator"] = effect
    if handle:
        for call, request, output, count in _empty_calls(session, takes_null=takes_null):
            status = handle.try_generate(request, output, count)
            session.driver.synchronize()
            results[f"for {call}"] = f"returns {status_name(status)}"
        results["the words after calls that write nothing"] = session.draw(handle, _FEW_VALUES)
    return results


def _empty_calls(session: Session, *, takes_null: bool) -> Iterator[tuple[str, Request, int, int]]:
    """Yield the description, the request, the buffer and the length of each call."""
    for case in session.generator.cases:
        requests = battery_requests(case)
        # Poisson takes another path for its largest lambdas.
        for request in dict.fromkeys([requests[0], requests[-1]]):
            call = generate_name(case) + at_lambda(request)
            yield f"{call} with no values", request, session.driver.buffer("first", 64), 0
            if takes_null:
                yield f"{call} with a null buffer", request, 0, _FEW_VALUES


def host_generator_values(session: Session) -> dict[Case, Results]:
    """Return the values of both kinds of host generator, for each case."""
    results: dict[Case, Results] = {case: {} for case in session.generator.cases}
    kinds: list[Kind] = ["host", "blocking host"]
    for kind in kinds:
        with session.create(kind) as handle:
            session.start(handle)
            for case, of_case in results.items():
                for request in battery_requests(case):
                    values = aligned_like(np.empty(_HOST_VALUES, f"u{case.value_bytes}"))
                    handle.generate(request, values.ctypes.data, len(values))
                    session.driver.synchronize()
                    call = f"{generate_name(case)}{at_lambda(request)} on a {kind} generator"
                    of_case[call] = values
    return results


def held_bytes(session: Session) -> dict[str, int]:
    """Return the memory that each kind of generator holds after use, under the default ordering."""
    if not hasattr(session.api.library, "tune_held_bytes"):  # A built library on a GPU lacks this.
        return {}
    kinds: list[Kind] = ["device"]
    if not session.generator.deviations.seeds_slowly:
        kinds.append("blocking host")
    # Sobol's generators share tables that the first of them allocates, and that nothing frees.
    for kind in kinds if session.generator.quasi else []:
        _held_after_use(session, kind)
    return {kind: _held_after_use(session, kind) for kind in kinds}


def _held_after_use(session: Session, kind: Kind) -> int:
    on_host = np.empty(_FEW_VALUES, np.uint64)
    output = session.driver.buffer("first", 128) if kind == "device" else on_host.ctypes.data
    held_before = session.api.held_bytes()
    with session.create(kind) as handle:
        for request in (session.native_request, Request(POISSON, 10.0)):
            handle.generate(request, output, _FEW_VALUES)
        session.driver.synchronize()
        return session.api.held_bytes() - held_before
