"""Where `rocrand-tune generate` reads headers and writes them, as its flags say or imply."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ....model.errors import TuneError
from ....model.generator import Generator
from ..layout import DEFAULTS, config_folder, find_tree, header_name, tree_at
from .selector import read_default, read_incumbent
from .syntax import read_source
from .target import tree_holding


@dataclass(frozen=True)
class Places:
    output: Path
    existing: Path  # the headers to merge into
    tree: Path | None
    in_place: bool

    @classmethod
    def of(cls, output: Path, existing: Path | None, source: Path | None) -> "Places":
        if existing and not existing.is_dir():
            raise TuneError(f"{existing} is not a folder of headers.")
        tree = find_tree(source.resolve(), Path()) if source else None
        if existing and (root := tree_at(existing)):
            existing = config_folder(root)
        # Upstream's scripts name the tree's own folder as the output, and mean it to be changed.
        if home := tree_holding(output):
            if (tree and tree != home) or (existing and tree_holding(existing) != home):
                raise TuneError(
                    f"{output} is in a rocRAND tree, whose own headers are merged into. "
                    "Leave out -e and --rocrand-src, or choose another output folder."
                )
            return cls(output, output, home, in_place=True)
        tree = tree or (tree_holding(existing) if existing else None)
        # Starting from the headers in the output folder keeps their other architectures.
        return cls(output, existing or (config_folder(tree) if tree else output), tree, False)

    @property
    def merges_into_output(self) -> bool:
        return self.existing.resolve() == self.output.resolve()

    def replaced_values(self, generator: Generator, arch: str) -> list[dict[str, int]]:
        """Of each header that a choice would change: the one merged into, and the tree's."""
        folders = [self.existing, *([config_folder(self.tree)] if self.tree else [])]
        return [_values(folder, generator, arch) for folder in folders]

    def values_in_force(self, generator: Generator, arch: str) -> dict[str, int]:
        """The header's values, or where it has none the defaults. Empty with no header."""
        if not (self.existing / header_name(generator)).exists():
            return {}
        default, folder = None, config_folder(self.tree) if self.tree else self.existing
        with suppress(TuneError):
            default = read_default(read_source(folder / DEFAULTS), generator)
        return (default or generator.default).as_dict() | _values(self.existing, generator, arch)


def _values(folder: Path, generator: Generator, arch: str) -> dict[str, int]:
    try:
        return read_incumbent(folder, generator, arch)
    except TuneError:  # the merge reports a bad header
        return {}
