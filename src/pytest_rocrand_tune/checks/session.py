"""Direct calls of rocRAND's C API, which the checks of all three public interfaces rely on."""

from contextlib import AbstractContextManager

import numpy as np
from numpy.typing import NDArray

from ..device.driver import Driver
from ..device.library import Runnable
from ..device.rocrand import Api, Handle, Kind
from ..model.result import Check
from ..model.workload import Request
from ..rocrand.contracts import CONTRACTS
from .calls import prepare
from .verdicts import exact

Values = NDArray[np.generic]

# Bit 7 of each 16 bits is set, so that lfsr113 takes this seed unchanged through every interface.
SEED = 0x01A3_45E7_89AB_CDEF
# The name of the setting that rocrand_set_quasi_random_generator_dimensions changes.
DIMENSIONS = "quasi_random_generator_dimensions"


class Session:
    """The C API in a candidate's library, bound to that candidate's generator type."""

    def __init__(self, driver: Driver, target: Runnable) -> None:
        self.driver = driver
        self.generator = target.generator
        self.api = Api(target.library)
        self.contract = CONTRACTS[target.generator.name]
        self.on_cpu = target.platform == "cpu"
        self.native_request = Request(target.generator.native_case)
        # On `cpu`, a device generator's kernels do not run, so only a host generator gives values.
        self.working_kind: Kind = "blocking host" if self.on_cpu else "device"

    def create(self, kind: Kind | None = None) -> AbstractContextManager[Handle]:
        """Create a generator, by default of the kind that gives values on this platform."""
        return self.api.create(kind or self.working_kind, self.contract.rng_type)

    def start(self, handle: Handle, offset: int = 0) -> Handle:
        """Give a generator the checks' seed and this offset, and return it."""
        if not self.generator.quasi:
            handle.set("seed", SEED)
        if offset:
            handle.set("offset", offset)
        return handle

    def draw(self, handle: Handle, count: int, request: Request | None = None) -> Values:
        """Generate values and copy them to the host. By default they are native words."""
        request = request or self.native_request
        output = prepare(self.driver, request, count).first
        handle.generate(request, output, count)
        self.driver.synchronize()
        return self.driver.copy_back(output, request.case, count)


def same_values(name: str, actual: Values, reference: Values, origin: str, expected: str) -> Check:
    """Return a check that two arrays are equal.

    `origin` says where the actual values come from, and `expected` describes the reference.
    """
    wrong_indices = np.flatnonzero(actual != reference)
    first = int(wrong_indices[0]) if wrong_indices.size else 0
    seen = (
        f"{origin}, {wrong_indices.size} of {reference.size} values differ; element {first} is "
        f"{actual.flat[first]}, not {reference.flat[first]}"
    )
    return exact(name, wrong_indices.size, seen, expected)
