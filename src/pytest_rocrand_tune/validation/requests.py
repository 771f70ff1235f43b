"""What a generator is asked for, and how its answer is laid out."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from ..arch import Platform
from ..catalogue import Case
from ..config import Config
from ..results.model import Kernels


@dataclass(frozen=True)
class Target:
    """A config, and the library that runs it."""

    generator: str
    kernels: Kernels
    platform: Platform
    config: Config
    library: Path


@dataclass(frozen=True)
class Request:
    case: Case
    location: float = 0.0  # the mean of a normal or of a log-normal's logarithm, or lambda
    scale: float = 1.0


@dataclass(frozen=True)
class Layout:
    lane_bytes: int  # what one thread writes side by side
    round_bytes: int  # bytes this far apart come from the same stream

    @property
    def wide_round_bytes(self) -> int:
        """A round that is still whole if a changed kernel stores up to 16 bytes a thread."""
        return self.round_bytes * max(1, 16 // self.lane_bytes)


def timed_request(case: Case) -> Request:
    """The parameters of rocRAND's own tuner."""
    return Request(case, 10.0 if case.distribution == "poisson" else 0.0)


def battery_requests(case: Case) -> list[Request]:
    """The first is checked in every way; the others for their distribution.

    A mean other than 0 and a deviation other than 1 show whether they are used at all. The
    lambdas cover a long table, the timed value, a short table and the rounded normal.
    """
    parameters = {
        "uniform": [(0.0, 1.0)],
        "normal": [(0.5, 2.0)],
        "log_normal": [(0.25, 0.5)],
        "poisson": [(1000.0, 1.0), (10.0, 1.0), (0.5, 1.0), (100_000.0, 1.0)],
    }
    return [Request(case, *pair) for pair in parameters[case.distribution]]


def derive_seed(seed: int, *purpose: object) -> int:
    """64 well-mixed bits: some generators ignore a seed's low bits or need its high ones."""
    digest = hashlib.blake2b(repr((seed, *purpose)).encode(), digest_size=8).digest()
    return int.from_bytes(digest, "little")
