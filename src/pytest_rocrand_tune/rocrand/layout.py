"""Where things are in a rocRAND tree, and what they are called."""

from pathlib import Path

from ..model.errors import TuneError
from ..model.generator import Generator

DEFAULTS = "config_defaults.hpp"
TYPES = "config_types.hpp"


def rng_folder(tree: Path) -> Path:
    return tree / "library" / "src" / "rng"


def config_folder(tree: Path) -> Path:
    return rng_folder(tree) / "config"


def header_name(generator: Generator) -> str:
    return f"{generator.name}_config.hpp"


def enum_name(generator: Generator) -> str:
    return f"ROCRAND_RNG_PSEUDO_{generator.name.upper()}"


def tree_at(folder: Path) -> Path | None:
    """rocRAND's root, if `folder` is that root or a rocm-libraries checkout."""
    roots = (folder, folder / "projects/rocrand")
    return next((root for root in roots if (rng_folder(root) / TYPES).is_file()), None)


def find_tree(given: Path | None, start: Path) -> Path | None:
    """The tree that was named, or else the one that `start` is inside."""
    if given is None:
        return next(filter(None, map(tree_at, (start, *start.parents))), None)
    return named_tree(given)


def named_tree(given: Path) -> Path:
    if tree := tree_at(given):
        return tree
    if not given.is_dir():
        raise TuneError(f"rocRAND's source {given} is not a folder.")
    if rng_folder(given).is_dir():
        raise TuneError(too_old(given))
    landmark = rng_folder(Path()) / TYPES
    raise TuneError(
        f"{given} is not a rocRAND tree that can be tuned: it has no {landmark}. "
        "Name the root of a rocRAND or rocm-libraries checkout."
    )


def too_old(tree: Path) -> str:
    return f"The rocRAND in {tree} is too old: it is from ROCm 6.2 or earlier, so use 6.4 or later."


def tree_of(folder: Path) -> Path | None:
    """The rocRAND tree that keeps its config headers in `folder`, if there is one."""
    folder = folder.resolve()
    if folder.parts[-4:] == config_folder(Path()).parts and (folder.parent / TYPES).is_file():
        return folder.parents[3]
    return None
