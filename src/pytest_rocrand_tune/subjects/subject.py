"""A subject is whose code runs. The rest of the package never asks which one it has."""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from ..build.recipe import Recipe, Snapshot, read_files
from ..files import packaged_kernels
from ..headers.destination import Destination
from ..model.config import Config
from ..model.generator import Generator, Registry
from ..model.result import Kernels, Result
from ..options.settings import Settings
from ..platforms.device import Device
from ..platforms.toolchain import Toolchain
from .candidates import Candidates, Target
from .declared import Relocate
from .git import describe


@dataclass(frozen=True)
class SourceProblem:
    """What is wrong in a source that no build of ours would show."""

    key: object  # equal for the same fault in another copy of the source
    text: str = field(compare=False)


class Subject(ABC):
    name: Kernels  # as results store it
    description: str
    release: str = ""  # the version of rocRAND, in words
    has_source = True  # a built library takes no config, and its device code cannot be emulated
    has_headers = True
    settings: Settings
    options: dict[str, Path | None]  # that name it on a command line
    folder: Path | None = None  # of the user's source, where a run must leave nothing
    home: Path  # the folder that its generators come from
    generators: Registry
    snapshot: Snapshot
    destination: Destination  # where incumbents come from and choices go

    @abstractmethod
    def at(self, home: Path, relocate: Relocate | None = None) -> "Subject":
        """The same subject from another folder. One of another kind raises TuneError.

        `elsewhere` is for the folders of a user's generators that are outside its home.
        """

    @abstractmethod
    def toolchain(self, target: str, compiler: str | None) -> Toolchain: ...

    @abstractmethod
    def candidates(self, generator: str, target: Target) -> Candidates: ...

    def next_step(self, arch: str, *, has_changed: bool) -> str:
        """What the user should do with a finished tuning."""
        return "open report.html"

    def revision(self) -> str | None:
        """The commit that its source is at, if that is in a repository."""
        return describe(self.home) if self.has_source else None

    def omitted(self, device_is_gpu: bool) -> list[str]:
        """Sentences on what no run can check of it."""
        return []

    def amd_targets(self) -> list[str] | None:
        """Those that it has code for. A source has it for any."""
        return None

    def with_release(self, known: str) -> str:
        """Return the text of a known issue, with the version under test inserted."""
        return known.replace("issue: ", f"issue: in {self.release}, ") if self.release else known

    def driver(self, target: Target) -> Recipe:
        """The library that holds memory, streams, timers and probes for every candidate."""
        return Recipe(
            name="the driver",
            snapshot=self.snapshot,
            translation_unit='#include "driver/driver.hip"\n',
            toolchain=replace(target.toolchain, flags=target.toolchain.driver_flags),
        )

    def default(self, generator: Generator) -> Config:
        """What runs on an architecture that has no value of its own."""
        return generator.default

    def problems(self, generator: Generator) -> list[SourceProblem]:
        """Here, the header's values that cannot work, for any architecture."""
        if self.settings.ignore_limits:
            return []
        broken = self.destination.broken_limits(generator, self.default(generator))
        return [SourceProblem((arch, config), text) for arch, config, text in broken]

    @property
    def has_own_generators(self) -> bool:
        return any(name.startswith("own_") for name in self.snapshot.origins)

    def lacks_generator(self, generator: Generator, later: "Subject") -> bool:
        """Whether a user's generator has its header or one of its types only in `later`."""
        if not (generator.declared_in and generator.code):
            return False
        own, words = f"own_{generator.name}/", re.findall(r"\w+", generator.code.name)
        # A header of the user's defines its types itself, or takes them from rocRAND.
        places = (own, "rocrand/") if isinstance(generator.code.header, Path) else ("",)
        old, new = (
            replace(
                x.snapshot,
                files={k: y for k, y in x.snapshot.files.items() if k.startswith(places)},
            )
            for x in (self, later)
        )
        has_header = [any(name.startswith(own) for name in x.files) for x in (old, new)]
        return has_header == [False, True] or any(new.mentions(x) > old.mentions(x) for x in words)

    def reason_not_run(self, name: str, base: "Subject", device: Device) -> str | None:
        """What a change of this file holds that builds read, but that this device never runs."""
        return None

    def without_tuned_values(self, name: str) -> bytes | None:
        """A file of the snapshot, less whatever our own patch may change in it."""
        return self.snapshot.files.get(name)

    def library_header(self, results: Sequence[Result]) -> str | None:
        """The text that brings these results' choices to programs that include the kernels."""
        return None

    def check_tunable(self, arch: str) -> None:
        """Refuse a run whose choices could not be written, before anything is measured."""
        self.destination.check(arch)


def read_kernels(part: str, copy: Path | None = None) -> Snapshot:
    """Our harness, and the folder `part` of `kernels/`, which may come from a user's copy."""
    files = read_files(packaged_kernels(), ["platform/**/*", "driver/**/*"])
    files |= read_files(copy or packaged_kernels(), [f"{part}/**/*"])
    return Snapshot(
        {f"kernels/{name}": content for name, content in files.items()},
        includes=("kernels",),
        origins={"kernels": copy or packaged_kernels()},
    )
