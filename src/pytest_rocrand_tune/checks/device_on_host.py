"""Checks of the device API as host code: its state types, and its functions as g++ builds them."""

from collections.abc import Iterator
from contextlib import ExitStack
from ctypes import byref, c_char_p, c_double, c_int, c_uint64, c_void_p
from dataclasses import replace
from itertools import pairwise

import numpy as np

from ..device.library import function
from ..model.evidence import ReorderedValues
from ..model.footprint import StateLayout
from ..model.result import Check
from ..model.workload import Request
from ..rocrand.contracts import Function
from ..rocrand.generators import source_name
from .calls import at_lambda
from .device_states import Move, Route, States, Step, describe_route, init
from .session import Values, same_values
from .tables import FIRST_VALUE, WEIGHTS
from .verdicts import exact, with_evidence

_HOST_VALUES = 240
# A GPU has its own, faster sine and logarithm. The host's compilers call the same library.
_GPU_TOLERANCE = 2e-3
# Each key is a label of the report, and must have the values of the other label.
_EQUAL_MEMBERS = {
    "operator()": "next()",
    "current()": "next()",
    "discard(8)": "8 calls of next()",
    "discard_stride(8)": "8 calls of next()",
    "seed() with the constructor's arguments": "the constructor",
    "rocrand_make_constant": "the parameter sets",
}


class StateReport:
    """What kernels/rocrand/state_report.hpp finds out about a generator's state type."""

    def __init__(self, states: States) -> None:
        self.name = f"rocrand_state_{source_name(states.target.generator)}"
        text = c_char_p()
        function(states.session.api.library, "tune_state_report", c_void_p)(byref(text))
        lines = (line.split("\t") for line in (text.value or b"").decode().splitlines())
        self._results = {label: np.array(numbers.split(), np.uint64) for label, numbers in lines}
        self.members = self._section("member: ")

    def _section(self, prefix: str) -> dict[str, Values]:
        labels = (label for label in self._results if label.startswith(prefix))
        return {label.removeprefix(prefix): self._results[label] for label in labels}

    def layout(self) -> StateLayout:
        """Return the type's size, and the words that its constructor and its functions write."""
        size, alignment, _ = self._results["type"].tolist()
        snapshots = self._section("bytes: ")
        written = {
            step: np.flatnonzero(snapshots[step] != snapshots[previous]).tolist()
            for previous, step in pairwise(snapshots)
        }
        are_set = set(written.pop("the constructor"))
        initial = enumerate(snapshots["the constructor"].tolist())
        return StateLayout(
            name=self.name,
            size=size,
            alignment=alignment,
            initial_words=[word if index in are_set else None for index, word in initial],
            written_words=written,
            first_values=self.members["the constructor"].tolist(),
        )

    def checks(self) -> Iterator[Check]:
        """Check that the type can be copied as bytes, and that its members agree."""
        _, _, is_copyable = self._results["type"]
        seen = f"{self.name} is not trivially copyable"
        yield exact("copyable", int(not is_copyable), seen, "a type that hipMemcpy may copy")
        yield same_values(
            "initial_state",
            self._results["over a pattern"],
            self._results["over zeros"],
            f"from a {self.name} that is constructed in used memory",
            "the values of one that is constructed in zeroed memory",
        )
        for label, reference in _EQUAL_MEMBERS.items():
            if label in self.members:
                values, expected = self.members[label], self.members[reference]
                origin = f"with {label} of {self.name}"
                yield same_values("member", values, expected, origin, f"the values of {reference}")


def check_host_compiler(states: States, called: Function) -> Iterator[Check]:
    """Check that g++ gives a function the values that it has in the adapter.

    Nothing is checked if the machine has no g++, or if the function exists only in device code.
    """
    if not hasattr(states.session.api.library, "tune_host_move"):
        return
    on_cpu = states.session.on_cpu
    if called.kind == "discrete" and not on_cpu:
        return  # The C API puts a table into the GPU's memory.
    # Where the two sides round differently, Poisson's other methods may fall out of step.
    requests = states.requests(called)[: None if on_cpu else 1]
    routes: list[Route] = [(init(5, 1001),)]
    if called == Function(states.target.generator.native_case.type, "uniform"):
        skips = [Move.skipahead] if states.is_sobol else list(Move)[Move.skipahead :]
        routes += [(init(5, 1001), Step(move, 2**20 + 3)) for move in skips]
    for route in routes:
        for request in requests:
            if called.kind == "normal":  # These functions take no mean and no deviation.
                request = replace(request, location=0.0, scale=1.0)
            yield _compare_compilers(states, called, route, request)


def _compare_compilers(states: States, called: Function, route: Route, request: Request) -> Check:
    with states.open() as instance:
        reference = states.values_after(instance, route, called, request, _HOST_VALUES)
    library = states.session.api.library
    move = function(library, "tune_host_move", c_int, *[c_uint64] * 3)
    for step in route:
        move(*step.arguments)
    values = np.zeros_like(reference)
    types = (c_void_p, c_uint64, c_double, c_double, c_void_p)
    with ExitStack() as stack:
        table = None
        if called.kind == "discrete":
            table = stack.enter_context(states.session.api.table(WEIGHTS, FIRST_VALUE))
        draw = function(library, f"tune_host_{called.name}", *types)
        draw(values.ctypes.data, len(values), request.location, request.scale, table)

    if values.dtype.kind == "f":
        tolerance = 16 * float(np.finfo(values.dtype.name).eps)
        if called.kind != "uniform" and not states.session.on_cpu:
            tolerance = _GPU_TOLERANCE
        is_close = np.isclose(values, reference, rtol=tolerance, atol=tolerance)
        values = np.where(is_close, reference, values)
    parameters = "" if called.kind == "discrete" else at_lambda(request)
    origin = f"when g++ builds it for the host,{parameters} after {describe_route(route)}"
    check = same_values(
        "compiler", values, reference, origin, "the same values with every compiler"
    )
    by_call, reference_by_call = np.sort(np.reshape([values, reference], (2, -1, called.form)))
    are_reordered = np.array_equal(by_call, reference_by_call)
    return with_evidence(check, ReorderedValues(called.name, are_reordered))
