"""The parameters and the seeds with which a generator is checked."""

import hashlib
from dataclasses import dataclass

from ..model.arch import Platform
from ..model.case import Case, Request


@dataclass(frozen=True)
class Scope:
    """How far the checks go."""

    seed: int
    size: int  # bytes of the largest timed call
    is_thorough: bool  # on a GPU, or at full effort: also what takes a CPU minutes
    may_change: frozenset[Case] = frozenset()  # whose output is meant to differ from the known one


def sample_values(platform: Platform) -> int:
    """The least size of a statistical sample."""
    return 2**19 if platform == "cpu" else 2**22


def battery_requests(case: Case) -> list[Request]:
    """The first is checked in every way; the others for their distribution.

    A mean other than 0 and a deviation other than 1 show whether they are used at all. The
    lambdas cover a long table, the timed value, a short table, the rounded normal,
    and values that a float cannot hold.
    """
    parameters = {
        "uniform": [(0.0, 1.0)],
        "normal": [(0.5, 2.0)],
        "log_normal": [(0.25, 0.5)],
        "poisson": [(1000.0, 1.0), (10.0, 1.0), (0.5, 1.0), (100_000.0, 1.0), (1e9, 1.0)],
    }
    return [Request(case, *pair) for pair in parameters[case.distribution]]


def derive_seed(seed: int, *purpose: object) -> int:
    """64 well-mixed bits: some generators ignore a seed's low bits or need its high ones."""
    digest = hashlib.blake2b(repr((seed, *purpose)).encode(), digest_size=8).digest()
    return int.from_bytes(digest, "little")
