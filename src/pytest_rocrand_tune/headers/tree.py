"""Where the headers are in a rocRAND tree."""

from pathlib import Path

from ..catalogue import Generator

DEFAULTS = "config_defaults.hpp"
TYPES = "config_types.hpp"


def rng_folder(tree: Path) -> Path:
    return tree / "library" / "src" / "rng"


def config_folder(tree: Path) -> Path:
    return rng_folder(tree) / "config"


def header_name(generator: Generator) -> str:
    return f"{generator.name}_config.hpp"


def tree_of(folder: Path) -> Path | None:
    """The rocRAND tree that keeps its config headers in `folder`, if there is one."""
    folder = folder.resolve()
    if folder.parts[-4:] == config_folder(Path()).parts and (folder.parent / TYPES).is_file():
        return folder.parents[3]
    return None
