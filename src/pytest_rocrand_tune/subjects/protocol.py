"""What the rest of the package may ask of a subject. It never asks which one it has."""

from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from ..build.snapshot import Snapshot
from ..build.variant import Variant
from ..model.config import Config
from ..model.generator import Generator, Registry
from ..model.result import Effect, Kernels, Result
from ..platforms.toolchain import Toolchain
from .own_files import Relocate
from .patched import Patched
from .rocrand.headers.destination import Destination


class Subject(Protocol):
    name: Kernels  # as results store it
    description: str
    options: dict[str, Path | None]  # that name it on a command line
    folder: Path | None  # of the user's source, where a run must leave nothing
    home: Path  # the folder that its generators come from
    generators: Registry
    snapshot: Snapshot
    threads_per_build: int  # how many numbers of threads one variant may hold
    has_default_ordering: bool  # whether most users run other code than is tuned
    destination: Destination  # where incumbents come from and choices go

    def at(self, home: Path, elsewhere: Relocate | None = None) -> "Subject":
        """The same subject from another folder. One of another kind raises TuneError.

        `elsewhere` is for the folders of a user's generators that are outside its home.
        """

    def toolchain(self, arch: str, compiler: str | None) -> Toolchain: ...

    def declaration(self, variant: Variant) -> list[str]:
        """Lines of C++ that name the class `Generator` of kernels/platform/variant.hpp."""

    def own_source(self, generator: Generator) -> str | None:
        """Text that compiles the generator as the subject's own build does, if it has one."""

    def faults(self, generator: Generator) -> list[str]:
        """What is wrong in the generator's source that no build of ours would show."""

    def patched(self, generator: Generator, config: Config, arch: str) -> Patched | Effect | None:
        """A copy with the choice in it, or why none need run. None if no header is read."""

    def default(self, generator: Generator) -> Config:
        """What runs on an architecture that has no value of its own."""

    def timed_part(self, name: str) -> bytes | None:
        """As much of a file of the snapshot as can change a candidate's time."""

    def library_header(self, results: Sequence[Result]) -> str | None:
        """The text that brings these results' choices to programs that include the kernels."""

    def check_tunable(self, arch: str) -> None:
        """Refuse a run whose choices could not be written, before anything is measured."""

    def next_step(self, arch: str, *, has_changed: bool) -> str:
        """What the user should do with a finished run."""
