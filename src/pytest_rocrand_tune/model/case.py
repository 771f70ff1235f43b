"""A case: one output type with one distribution."""

from dataclasses import dataclass

# Bytes per value. Both orders are those of kernels/platform/interface.hpp.
TYPES = {"uint8": 1, "uint16": 2, "uint32": 4, "uint64": 8, "half": 2, "float": 4, "double": 8}
DISTRIBUTIONS = ("uniform", "normal", "log_normal", "poisson")
REAL_TYPES = ("half", "float", "double")


@dataclass(frozen=True)
class Case:
    type: str
    distribution: str

    @property
    def name(self) -> str:
        return f"{self.type}-{self.distribution}"

    @property
    def value_bytes(self) -> int:
        return TYPES[self.type]

    @property
    def code(self) -> int:
        """Its bit in the mask TUNE_CASES."""
        return 4 * list(TYPES).index(self.type) + DISTRIBUTIONS.index(self.distribution)


CASES = (
    *(Case(name, "uniform") for name in TYPES if name not in REAL_TYPES),
    Case("uint32", "poisson"),
    *(Case(name, shape) for name in REAL_TYPES for shape in DISTRIBUTIONS[:3]),
)


@dataclass(frozen=True)
class Request:
    """A case with its distribution's parameters."""

    case: Case
    location: float = 0.0  # the mean of a normal or of a log-normal's logarithm, or lambda
    scale: float = 1.0
