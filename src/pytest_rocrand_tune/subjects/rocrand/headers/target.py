"""Which results may go where."""

from contextlib import suppress
from pathlib import Path

from ....model.arch import platform_of
from ....model.errors import TuneError
from ....model.result import Kernels
from ..layout import DEFAULTS, config_folder, tree_at, tree_of
from .merge import kernels_of
from .syntax import read_source


def check_target(
    kernels: Kernels, arch: str, *, existing: Path | None, tree: Path | None, in_place: bool
) -> None:
    """Refuse a request that `publish` would refuse, so that nothing is measured in vain."""
    if existing and not existing.is_dir() and not (tree and existing == config_folder(tree)):
        raise TuneError(f"{existing} is not a folder of headers.")
    theirs = _kernels_in(existing) if existing else set()
    if kernels == "bundled" and (in_place or tree or "rocrand" in theirs):
        where = f" in {tree or existing}" if tree or existing else ""
        raise TuneError(
            f"Results from the bundled kernels cannot change rocRAND's headers{where}: they "
            "were measured on other code than rocRAND's. Tune its own kernels with "
            "--rocrand-src=DIR."
        )
    if kernels == "rocrand" and "bundled" in theirs:
        raise TuneError(
            f"The headers in {existing} hold values for the bundled kernels, which must not "
            "be mixed with values for rocRAND's. Merge into other headers."
        )
    if in_place and tree is None:
        raise TuneError("Writing in place needs a rocRAND tree: give --rocrand-src=DIR.")
    if in_place and platform_of(arch) != "amd":
        raise TuneError(
            f"Values for {arch} are for reading only and never enter a rocRAND tree, which has "
            "configs for AMD GPUs alone. They cannot be written in place."
        )


def tree_holding(folder: Path) -> Path | None:
    """The tree whose config headers are in `folder`, even if its `config` is a link."""
    trees = filter(None, map(tree_at, folder.absolute().parents))
    linked = (x.resolve() for x in trees if config_folder(x).resolve() == folder.resolve())
    return tree_of(folder) or next(linked, None)


def _kernels_in(folder: Path) -> set[Kernels | None]:
    found: set[Kernels | None] = {"rocrand"} if (folder / DEFAULTS).exists() else set()
    for path in folder.glob("*_config.hpp"):
        with suppress(TuneError):  # the merge reports a bad header
            found.add(kernels_of(read_source(path)))
    return found
