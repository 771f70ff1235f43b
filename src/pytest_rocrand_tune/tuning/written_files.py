"""Records what a run or a command wrote, and renames outdated files from earlier runs."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from ..headers.destination import Destination
from ..headers.merge import Choice
from ..model.formatting import Sentences


@dataclass
class WrittenFiles:
    """The files that were written, and what the user must be told about them."""

    headers: list[Path] = field(default_factory=list)
    patch: Path | None = None  # The file may be empty.
    changed_in_place: list[Path] = field(default_factory=list)
    others: list[Path] = field(default_factory=list)  # further files to list; never an empty patch
    choices: list[Choice] = field(default_factory=list)  # the values now in a header or the patch
    notes: Sentences = field(default_factory=Sentences)  # about this run's files
    warnings: Sentences = field(default_factory=Sentences)
    errors: Sentences = field(default_factory=Sentences)  # any of them makes the run a failure
    caveats: Sentences = field(default_factory=Sentences)  # about the headers and their values
    apply_command: str | None = None  # if the patch has changes that are not in the tree yet
    is_stored: bool = True  # whether every result reached the disk


def set_aside_unwritten(
    paths: Iterable[Path], destination: Destination, written: WrittenFiles
) -> None:
    """Rename those of `paths` that this run did not write, so that none looks current.

    A header that results are merged into is left in place, with a warning.
    """
    written_now = {*written.headers, written.patch, *written.others}
    headers = {destination.header(name) for name in destination.generators}
    for path in paths:
        if path in written_now or not path.is_file():
            continue
        if path in headers and destination.merges_into_output:
            written.warnings.add(
                "Not updated by this run, but kept because it may hold other architectures' "
                "values: ",
                path.name,
                ".",
            )
        else:
            name = path.replace(path.with_name(f"{path.name}.previous")).name
            written.notes.add("Renamed outdated files from an earlier run: ", name, ".")
