"""Records what a run or a command wrote, and renames outdated files from earlier runs."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from ..files import write_atomically
from ..headers.destination import Destination
from ..headers.merge import Choice
from ..headers.selector import parse_selector
from ..headers.syntax import read_source
from ..model.errors import TuneError
from ..model.formatting import Sentences
from ..model.generator import Generator
from ..model.result import Result
from ..rocrand.layout import config_folder, header_name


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
    decided: list[Result] = field(default_factory=list)  # a run's results, as they were published


# A header's values, by their name and architecture.
_HeaderValues = set[tuple[tuple[str, str], int]]


@contextmanager
def keeping_replaced_values(destination: Destination, written: WrittenFiles) -> Iterator[None]:
    """Keep a copy of each earlier header and patch whose values are lost within this context.

    Those are the values that were written into the output folder, and that neither the tree nor
    the existing headers have.
    """
    tree_folder = destination.tree and config_folder(destination.tree)
    existing = None if destination.merges_into_output else destination.existing
    earlier: dict[Generator, _HeaderValues] = {}
    for generator in destination.generators.values():
        if values := _values_in(destination.headers, generator):
            earlier[generator] = (
                values - _values_in(tree_folder, generator) - _values_in(existing, generator)
            )
    paths = [destination.patch, *(destination.header(generator.name) for generator in earlier)]
    contents = {path: path.read_bytes() for path in paths if path and path.is_file()}
    yield

    for generator, values in earlier.items():
        header = destination.header(generator.name)
        if not header.exists():
            continue  # It was set aside, with a note.
        in_header = _values_in(destination.headers, generator)
        chosen_archs = {choice.arch for choice in written.choices if choice.generator is generator}
        in_patch = {
            ((name, arch), value) for (name, arch), value in in_header if arch in chosen_archs
        }
        for path, lost in ((header, values - in_header), (written.patch, values - in_patch)):
            if path and lost and contents.get(path) and contents[path] != path.read_bytes():
                write_atomically(_previous(path), contents[path])
                archs = ", ".join(sorted({arch for (_, arch), _ in lost}))
                written.warnings.add(
                    f"{path.name} no longer has the earlier values of ",
                    f"{generator.name} on {archs}",
                    f"; the old file is kept as {_previous(path).name}. To write several results "
                    "together, name them all in one command.",
                )


def _values_in(folder: Path | None, generator: Generator) -> _HeaderValues:
    """Return the values of a generator's header in `folder`, or none if it cannot be read."""
    if not folder or not (folder / header_name(generator)).is_file():
        return set()
    try:
        selector = parse_selector(read_source(folder / header_name(generator)), generator)
    except TuneError:
        return set()
    return set(selector.known_values().items())


def _previous(path: Path) -> Path:
    return path.with_name(f"{path.name}.previous")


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
            name = path.replace(_previous(path)).name
            written.notes.add("Renamed outdated files from an earlier run: ", name, ".")
