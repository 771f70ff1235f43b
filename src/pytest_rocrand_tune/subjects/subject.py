"""Defines `Subject`, the code under test: a rocRAND tree, a built library or the bundled kernels.

The rest of the package uses only this interface, and never tests which kind of subject it has.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from ..build.recipe import Recipe, Snapshot, read_files
from ..files import packaged_kernels
from ..headers.destination import Destination
from ..model.config import Config
from ..model.config_change import ConfigChange
from ..model.generator import Generator, Registry
from ..model.result import Kernels, Result
from ..options.settings import Settings
from ..platforms.toolchain import Toolchain
from .candidates import Candidates, Target
from .declared import Relocate
from .git import describe


@dataclass(frozen=True)
class SourceProblem:
    """Represents a bug that is found by reading the source, since no build would reveal it."""

    key: object  # This is equal for the same bug in another copy of the source.
    text: str = field(compare=False)


class Subject(ABC):
    """Represents the code under test, and knows how to build its generators."""

    name: Kernels  # Results store this name.
    description: str
    release: str = ""  # This names rocRAND's version in messages.
    has_source = True  # Without source, no config can be applied and no device code emulated.
    has_headers = True
    settings: Settings
    options: dict[str, Path | None]  # These command-line options select this subject.
    folder: Path | None = None  # This holds the user's source, so a run must leave no files in it.
    home: Path  # The generators come from this folder.
    generators: Registry
    snapshot: Snapshot
    destination: Destination  # Current configs are read from here, and new ones are written here.

    @abstractmethod
    def at(self, home: Path, relocate: Relocate | None = None) -> "Subject":
        """Return the same kind of subject from another folder, or raise TuneError if it has none.

        `relocate` maps the folders of a user's generators that are outside `self.home`.
        """

    @abstractmethod
    def toolchain(self, target: str, compiler: str | None) -> Toolchain:
        """Return the toolchain that builds this subject for a target."""

    @abstractmethod
    def candidates(self, generator: str, target: Target) -> Candidates:
        """Return the object that writes the build recipes of one generator."""

    def next_step(self, arch: str, *, has_changed: bool) -> str:
        """Say what the user should do after a tuning run."""
        return "open report.html"

    def revision(self) -> str | None:
        """Return the source's commit, or None if it is not in a git repository."""
        return describe(self.home) if self.has_source else None

    def omitted(self, device_is_gpu: bool) -> list[str]:
        """Return sentences that say what cannot be checked for this subject."""
        return []

    def amd_targets(self) -> list[str] | None:
        """Return the AMD targets that it has code for, or None if it can be built for any."""
        return None

    def with_release(self, known: str) -> str:
        """Return the text of a known issue, with the version under test inserted."""
        return known.replace("issue: ", f"issue: in {self.release}, ") if self.release else known

    def driver(self, target: Target) -> Recipe:
        """Return the recipe of the library that provides memory, streams, timers and probes."""
        return Recipe(
            name="the driver",
            snapshot=self.snapshot,
            translation_unit='#include "driver/driver.hip"\n',
            toolchain=replace(target.toolchain, flags=target.toolchain.driver_flags),
        )

    def default(self, generator: Generator) -> Config:
        """Return the config of an architecture that has no tuned value."""
        return generator.default

    def config_changes(self, base: "Subject", generator: str) -> list[ConfigChange]:
        """Return the launch configs of a generator that differ from those in the base's source."""
        return []

    def problems(self, generator: Generator) -> list[SourceProblem]:
        """Return the source's problems. This base method finds configs that break a limit."""
        if self.settings.ignore_limits:
            return []
        broken = self.destination.broken_limits(generator, self.default(generator))
        return [SourceProblem((arch, config), text) for arch, config, text in broken]

    def added_problems(self, base: "Subject", generator: str) -> list[SourceProblem]:
        """Return the problems of a generator that the base's source does not have."""
        problems = self.problems(self.generators[generator])
        inherited = base.problems(base.generators[generator]) if problems else []
        return [problem for problem in problems if problem not in inherited]

    @property
    def has_own_generators(self) -> bool:
        return any(name.startswith("own_") for name in self.snapshot.origins)

    def lacks_generator(self, generator: Generator, later: "Subject") -> bool:
        """Return True if only `later` has the header or one of the types of a user's generator."""
        if not (generator.declared_in and generator.code):
            return False
        own = f"own_{generator.name}/"
        if _files_in(later.snapshot, own).files and not _files_in(self.snapshot, own).files:
            return True
        old, new = self.snapshot, later.snapshot
        if isinstance(generator.code.header, Path):
            # A user's header defines its types itself, or takes them from rocRAND.
            old = _files_in(old, own, "rocrand/")
            new = _files_in(new, own, "rocrand/")
        identifiers = re.findall(r"\w+", generator.code.name)
        return any(new.mentions(word) and not old.mentions(word) for word in identifiers)

    def is_public_header(self, name: str) -> bool:
        """Return True if applications compile this file of the snapshot into their own code."""
        return False

    def without_tuned_values(self, name: str) -> bytes | None:
        """Return a file of the snapshot, without the parts that a tuning patch may change."""
        return self.snapshot.files.get(name)

    def library_header(self, results: Sequence[Result]) -> str | None:
        """Return a header that applies these results in applications that include the kernels."""
        return None

    def check_tunable(self, arch: str) -> None:
        """Raise TuneError, before anything is measured, if the results could not be written."""
        self.destination.check(arch)


def _files_in(snapshot: Snapshot, *folders: str) -> Snapshot:
    """Return the part of a snapshot that lies in these folders, whose names end in a slash."""
    files = {name: content for name, content in snapshot.files.items() if name.startswith(folders)}
    return replace(snapshot, files=files)


def read_kernels(part: str, copy: Path | None = None) -> Snapshot:
    """Read the C++ harness and the folder `part` of `kernels/`, or `part` of a user's copy."""
    files = read_files(packaged_kernels(), ["platform/**/*", "driver/**/*"])
    files |= read_files(copy or packaged_kernels(), [f"{part}/**/*"])
    return Snapshot(
        {f"kernels/{name}": content for name, content in files.items()},
        includes=("kernels",),
        origins={"kernels": copy or packaged_kernels()},
    )
