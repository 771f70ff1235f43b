"""The record of what a run or a command wrote, and the setting aside of what it did not."""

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
    patch: Path | None = None  # it may be empty
    changed_in_place: list[Path] = field(default_factory=list)
    others: list[Path] = field(default_factory=list)  # worth naming, so no empty patch
    choices: list[Choice] = field(default_factory=list)  # that are now in a header or the patch
    notes: Sentences = field(default_factory=Sentences)  # about this run's files
    warnings: Sentences = field(default_factory=Sentences)
    errors: Sentences = field(default_factory=Sentences)  # any of them makes the run a failure
    caveats: Sentences = field(default_factory=Sentences)  # about the headers and their values
    apply_command: str | None = None  # if the patch has changes that are not in the tree yet
    is_stored: bool = True  # whether every result reached the disk


def set_aside_unwritten(paths: Iterable[Path], to: Destination, written: WrittenFiles) -> None:
    """Rename those of `paths` that an earlier run wrote, so that none passes for this run's."""
    new = {*written.headers, written.patch, *written.others}
    headers = {to.header(name) for name in to.generators}
    for path in paths:
        if path in new or not path.is_file():
            continue
        if path in headers and to.merges_into_output:
            written.warnings.add(
                "Left as an earlier run wrote it, since it is merged into and may hold other "
                "architectures' values: ",
                path.name,
                ".",
            )
        else:
            name = path.replace(path.with_name(f"{path.name}.previous")).name
            written.notes.add("Renamed, so as not to pass for this run's work: ", name, ".")
