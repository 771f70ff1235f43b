"""A scratch copy of a subject's sources, with one choice written into it."""

from dataclasses import dataclass

from ..build.snapshot import Snapshot
from ..model.config import Config
from ..model.result import Effect
from ..model.workload import Case

# In place of a config, this asks a patched copy's library for the default ordering.
DEFAULT_ORDERING = Config(threads=0, blocks=1)


@dataclass(frozen=True, kw_only=True)
class Patched:
    """Its library is given a config, and reports an error if the copy launches another."""

    snapshot: Snapshot
    text: str  # the source of that library
    cases: tuple[Case, ...]  # that it is built for
    stands_in_for: str | None  # the architecture that the device is taken for, if not its own
    foregone: Effect | None  # if no new value can be seen, so that only harm is looked for
    when_unwritten: str  # a likely cause of a launch that succeeds and does nothing
