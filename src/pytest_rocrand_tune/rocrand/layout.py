"""The locations and names of the files in a rocRAND source tree."""

from pathlib import Path

from ..model.errors import TuneError
from ..model.generator import Generator

DEFAULTS = "config_defaults.hpp"
TYPES = "config_types.hpp"


def rng_folder(tree: Path) -> Path:
    """Return the folder that holds the generators' source."""
    return tree / "library" / "src" / "rng"


def config_folder(tree: Path) -> Path:
    """Return the folder that holds the config headers."""
    return rng_folder(tree) / "config"


def header_name(generator: Generator) -> str:
    """Return the file name of a generator's config header."""
    return f"{generator.name}_config.hpp"


def enum_name(generator: Generator) -> str:
    """Return a generator's value of `rocrand_rng_type`, as it is written in C++."""
    return f"ROCRAND_RNG_PSEUDO_{generator.name.upper()}"


def tree_at(folder: Path) -> Path | None:
    """Return rocRAND's root if `folder` is that root or a rocm-libraries checkout, else None."""
    for root in (folder, folder / "projects/rocrand"):
        if (rng_folder(root) / TYPES).is_file():
            return root
    return None


def find_tree(given: Path | None, start: Path) -> Path | None:
    """Return the tree that the user named, or else the one that contains `start`, if any."""
    if given is not None:
        return named_tree(given)
    for folder in (start, *start.parents):
        if tree := tree_at(folder):
            return tree
    return None


def named_tree(given: Path) -> Path:
    """Return the root of the tree that the user named, or raise an error that says why not."""
    if tree := tree_at(given):
        return tree
    if not given.is_dir():
        raise TuneError(f"rocRAND's source {given} is not a folder.")
    if rng_folder(given).is_dir():
        raise TuneError(too_old(given))
    required_file = rng_folder(Path()) / TYPES
    raise TuneError(
        f"{given} is not a rocRAND tree that can be tuned: it has no {required_file}. "
        "Name the root of a rocRAND or rocm-libraries checkout."
    )


def too_old(tree: Path) -> str:
    """Return the error message for a tree that is older than any supported version."""
    return f"The rocRAND in {tree} is too old: it is from ROCm 6.2 or earlier, so use 6.4 or later."


def tree_of(folder: Path) -> Path | None:
    """Return the rocRAND tree that keeps its config headers in `folder`, or None."""
    folder = folder.resolve()
    if folder.parts[-4:] == config_folder(Path()).parts and (folder.parent / TYPES).is_file():
        return folder.parents[3]
    return None
